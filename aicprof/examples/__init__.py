"""Kernels to learn from and to start from. Each checks its result."""

import ast
import re
from pathlib import Path


def example_files() -> dict[str, Path]:
    return {
        path.stem: path
        for path in sorted(Path(__file__).parent.glob("[!_]*.*"))
        if path.suffix in (".py", ".asc")
    }


def describe(path: Path) -> tuple[str, str]:
    """The first line of an example's docstring, and the parameters of its `main`, or its constants."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".asc":
        constants = re.findall(r"(\w+) = (\w+)[,;]", "".join(re.findall(r"(?m)^constexpr .*?;", text)))
        return text.splitlines()[0].removeprefix("// "), " ".join(map("=".join, constants))
    module = ast.parse(text)
    main = next(node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "main")
    pairs = zip(main.args.args, main.args.defaults, strict=True)
    parameters = " ".join(f"{argument.arg}={ast.unparse(default)}" for argument, default in pairs)
    return (ast.get_docstring(module) or "").splitlines()[0], parameters
