"""Checks our headers against the vendor's API reference for the A2, and prints what they have of it.

    python scripts/api_index.py ASC_DEVKIT [--only WORD]

ASC_DEVKIT is a checkout of the vendor's asc-devkit. A call is a page, and its forms are the prototypes
there. A use of each form is compiled. The exit status is 1 if a call is neither there nor refused.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from api_pages import Page, pages_for_a2
from api_probes import is_refused, lacking, parse

# The first pattern that is in a page's path gives its group.
_GROUPS = {
    "Convolution and calls between ranks": "卷积计算|HCCL",
    "C API": "C-API",
    "Tiling functions": r"高阶API.*(Tiling(类|接口|\.md)|Tmp\w*Size|IsBasicBlock)",
    "High-level calls": "高阶API",
    "Basic calls": "基础API",
    "Utilities and registration": "Utils-API",
}
_COLUMNS = ("calls", "there", "refused", "missing", "forms", "forms missing")


def _group(page: Page) -> str:
    return next(group for group, pattern in _GROUPS.items() if re.search(pattern, page.path.as_posix()))


def _count(pages: list[Page]) -> dict[str, Counter[str]]:
    """Returns the columns of each group, and prints what falls short."""
    prototypes = [parse(page, text) for page in pages for text in page.prototypes]
    reasons = lacking(prototypes)
    counts = {group: Counter[str]() for group in _GROUPS}
    for page in pages:
        owner = re.split(r"\W", page.path.parent.name, flags=re.ASCII)[0]  # a folder is named after its class
        own = [index for index, prototype in enumerate(prototypes) if prototype.page is page]
        absent = [index for index in own if index in reasons or is_refused(owner)]
        missing = [index for index in absent if not is_refused(f"{owner} {prototypes[index].text}", owner)]
        state = "there" if len(absent) < len(own) else "missing" if missing else "refused"
        counts[_group(page)].update({"calls": 1, state: 1, "forms": len(own), "forms missing": len(missing)})
        for index in missing:
            print(f"{page.path}\n    {prototypes[index].text}\n    {reasons[index]}")
    return {group: count for group, count in counts.items() if count}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reference", type=Path, metavar="ASC_DEVKIT")
    parser.add_argument(
        "--only", default="", metavar="WORD", help="check only pages whose path has this word"
    )
    options = parser.parse_args()
    pages = [page for page in pages_for_a2(options.reference) if options.only in page.path.as_posix()]
    if not pages:
        parser.error("there is no such page in that folder")
    counts = _count(pages)
    total = sum(counts.values(), Counter[str]())
    print(f"\n| group | {' | '.join(_COLUMNS)} |\n|---|{'---:|' * len(_COLUMNS)}")
    for group, count in {**counts, "All": total}.items():
        print(f"| {group} | {' | '.join(f'{count[column]:,}' for column in _COLUMNS)} |")
    return 1 if total["missing"] else 0


if __name__ == "__main__":
    sys.exit(main())
