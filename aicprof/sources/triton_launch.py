"""A launch of a Triton kernel, as the command line gives it."""

import ast
import contextlib
import operator
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind, ceil_div
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.sources.targets import KernelLaunch, Params, argument_of

if TYPE_CHECKING:
    from aicprof.profiler.operators.interface.call_values import CallValues
    from aicprof.profiler.triton.arguments import Grid
    from aicprof.profiler.triton.kernel import TritonKernel

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {"cdiv": ceil_div, "min": min, "max": max}


class TritonLaunch(KernelLaunch):
    """Its one source is the Python file, and `blocks` may be the text of a grid."""

    def kernel(self, chip: Chip, timeout_s: float) -> "TritonKernel":
        from aicprof.profiler.triton.kernel import TritonKernel

        return TritonKernel(self.sources.files[0], self.name, self.sources.include_dirs, chip, timeout_s)

    def record(self, params: Params, chip: Chip, settings: Settings, timeout_s: float) -> Recording:
        return self.record_with_values(params, chip, settings, timeout_s)[0]

    def record_with_values(
        self, params: Params, chip: Chip, settings: Settings, timeout_s: float
    ) -> tuple[Recording, "CallValues"]:
        kernel = self.kernel(chip, timeout_s)
        return kernel.run_on_copies(*self.grid_and_arguments(kernel, params), settings)

    def grid_and_arguments(self, kernel: "TritonKernel", params: Params) -> tuple["Grid", dict[str, Any]]:
        """The arguments fill the kernel's parameters in order. `params` then set any by name, or the grid."""
        named = dict(params)
        grid: Any = self.blocks
        for name in {"grid", "blocks"}.intersection(named).difference(kernel.parameters):
            grid = named.pop(name)
        if grid is None:
            raise InputError(
                Message(
                    "give the grid for {name}, as with --grid 8 or --grid 'cdiv(n, BLOCK), 4'", name=self.name
                )
            )
        given = dict(zip(kernel.parameters, self.arguments, strict=False)) | named
        kernel.named([None] * len(self.arguments), {})  # which refuses too many
        values = kernel.named((), {name: _value_of(name, value) for name, value in given.items()})
        return _grid_of(grid, kernel.chip) if isinstance(grid, str) else grid, values


def script_context(path: Path, chip: Chip) -> AbstractContextManager[object]:
    """Within this, a script's own Triton kernels find the chip. A file of kernels alone is refused."""
    text = read_text(path)
    if "triton" in text:
        from aicprof.profiler.triton.slicing import Slicer, kernels_in, parsed
        from aicprof.profiler.triton.toolchain import compiling_for

        body = parsed(path, text)
        if kernels := kernels_in(body):
            has_main = Slicer(path, body).binds("main")
            if "load_kernel" in text and has_main:
                return compiling_for(chip)
            if "aicprof" not in text or not has_main:
                raise InputError(
                    Message(
                        "{file} has Triton kernels: name one with --launch ({names}), or launch it from a "
                        "main() with aicprof.load_kernel",
                        file=path.name,
                        names=listed(dict.fromkeys(kernel.name for kernel in kernels)),
                    )
                )
    return contextlib.nullcontext()


def _value_of(name: str, given: object) -> object:
    """Text is a literal of Python, a type such as tl.float16, or what --arg takes. Any other is itself."""
    if not isinstance(given, str):
        return given
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(given)
    if given.startswith("tl."):
        from aicprof.profiler.triton.toolchain import triton

        if not hasattr(triton().language, given.removeprefix("tl.")):
            raise InputError(Message("{name} is {given}, which Triton lacks", name=name, given=given))
        return getattr(triton().language, given.removeprefix("tl."))
    if given in ("inf", "-inf", "nan"):
        return float(given)
    is_word = given.replace("-", "_").isidentifier() and given not in ("null", "true", "false")
    return given if is_word else argument_of(name, given)


def _grid_of(text: str, chip: Chip) -> "Grid":
    """Such as `8`, `8x4` or `cdiv(n, BLOCK), 4`. It may name the kernel's arguments and the chip's cores."""
    sizes = text.split("x")
    if all(map(str.isdecimal, sizes)):
        return [*map(int, sizes)]
    cores = {"num_vectorcore": chip.core_count(CoreKind.VECTOR), "num_aicore": chip.core_count(CoreKind.CUBE)}
    refusal = InputError(
        Message(
            "the grid {text} is not known: give numbers, or names of arguments, as in 'cdiv(n, BLOCK), 4'",
            text=text,
        )
    )

    def value_of(node: ast.expr, values: Mapping[str, Any]) -> Any:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name) if name in values:
                return values[name]
            case ast.Tuple(elts=parts):
                return [value_of(part, values) for part in parts]
            case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATORS:
                return _OPERATORS[type(operation)](value_of(left, values), value_of(right, values))
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=parts) if (
                name in _FUNCTIONS
            ):
                return _FUNCTIONS[name](*(value_of(part, values) for part in parts))
        raise refusal

    try:
        expression = ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        raise refusal from None
    return lambda values: value_of(expression, cores | values)
