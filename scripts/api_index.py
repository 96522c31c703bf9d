"""Checks our headers against the vendor's API reference for the A2, and prints what they have of it.

    python scripts/api_index.py ASC_DEVKIT [--only WORD]

ASC_DEVKIT is a checkout of the vendor's asc-devkit. A call is a page that has a prototype. For each one,
a call with its own parameters is compiled. The exit status is 1 if a call is neither there nor refused.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from api_pages import Page, pages_for_a2
from api_probes import lacking, parse

from aicprof.profiler.cpp.toolchain.refusals import reason_for

TESTS = Path(__file__).resolve().parents[1] / "tests"
# The first pattern that is in a page's path gives its group.
_GROUPS = {
    "Convolution and calls between ranks": "卷积计算|HCCL",
    "C API": "C-API",
    "Tiling functions": r"高阶API.*(Tiling(类|接口|\.md)|Tmp\w*Size|IsBasicBlock)",
    "High-level calls": "高阶API",
    "Basic calls": "基础API",
    "Utilities and registration": "Utils-API",
}
_COLUMNS = ("calls", "there", "called by a test", "refused", "missing", "prototypes", "prototypes there")


def _group(page: Page) -> str:
    return next(group for group, pattern in _GROUPS.items() if re.search(pattern, page.path.as_posix()))


def _words_in_tests() -> set[str]:
    files = (file for file in TESTS.rglob("*") if file.suffix in (".py", ".asc", ".cpp", ".h"))
    return {word for file in files for word in re.findall(r"\w+", file.read_text("latin-1"))}


def _is_refused(page: Page, names: set[str]) -> bool:
    """A member is refused with its class, after which its folder is named."""
    owner = re.split(r"\W", page.path.parent.name, flags=re.ASCII)[0]
    return bool(reason_for(owner)) or all(reason_for(name) for name in names)


def _count(pages: list[Page]) -> dict[str, Counter[str]]:
    """Returns the columns of each group, and prints what falls short."""
    prototypes = [parse(page, text) for page in pages for text in page.prototypes]
    reasons, tested = lacking(prototypes), _words_in_tests()
    counts = {group: Counter[str]() for group in _GROUPS}
    for page in pages:
        own = {index: prototype for index, prototype in enumerate(prototypes) if prototype.page is page}
        names = {prototype.name for prototype in own.values()}
        count = counts[_group(page)]
        count["calls"] += 1
        if _is_refused(page, names):
            count["refused"] += 1
            continue
        absent = [index for index in own if index in reasons]
        count["prototypes"] += len(own)
        count["prototypes there"] += len(own) - len(absent)
        if len(absent) == len(own):
            count["missing"] += 1
            print(f"missing: {page.path}")
        else:
            count["there"] += 1
            if absent:
                print(f"some forms are missing: {page.path}")
            if untested := names - tested:
                print(f"no test calls {', '.join(sorted(untested))}: {page.path}")
            else:
                count["called by a test"] += 1
        for index in absent:
            print(f"    {own[index].text}\n        {reasons[index]}")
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
