"""Finds the values of `-D` that would override an edit of the source."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence

from aicprof.analyzers.patch import Edit
from aicprof.patches.diffs import edited
from aicprof.profiler.cpp.toolchain.sources import without_comments

_OTHER_NUMBER = str(2**80)


def overriding(names: Iterable[str], before: str, edits: Sequence[Edit]) -> list[str]:
    """Those of these names whose default the edits of one file set: in a `main`, a constant or a macro.

    An edit may write the number that is already there. So each number is taken as one that no source has.
    """
    marked = (edit._replace(text=_OTHER_NUMBER) if edit.text.isdecimal() else edit for edit in edits)
    after = edited(before, marked)
    if edits[0].path.suffix == ".py":
        old, new = _defaults_of_main(before), _defaults_of_main(after)
        return [name for name in names if name in new and old.get(name) != new[name]]
    before, after = without_comments(before), without_comments(after)
    return [name for name in names if _definitions(name, before) != _definitions(name, after)]


def _defaults_of_main(text: str) -> Mapping[str, str]:
    try:
        module = ast.parse(text)
    except SyntaxError:  # the run will say where
        return {}
    defaults = {}
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == "main":
            positional = zip(reversed(node.args.args), reversed(node.args.defaults), strict=False)
            keyword_only = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
            pairs = (*positional, *keyword_only)
            defaults = {argument.arg: ast.unparse(default) for argument, default in pairs if default}
    return defaults


def _definitions(name: str, code: str) -> list[str]:
    as_macro = rf"#\s*define\s+{re.escape(name)}\b(.*)"
    as_constant = rf"\bconst(?:expr)?\b[^;(){{}}]*?\b{re.escape(name)}\s*[={{]([^,;]*)"
    return [*re.findall(as_macro, code), *re.findall(as_constant, code)]
