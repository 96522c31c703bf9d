"""Binds a launch's arguments as Triton does: heuristics, constexprs, what is specialised, and the grid."""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, verbatim
from aicprof.profiler.operators.interface.inputs import as_array, tensor_text
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.triton.toolchain import triton

MOST_BLOCKS = 65535
_DIMENSIONS = 3
_OF_GPUS = ("num_", "reg_", "maxnreg")  # options such as num_warps, which this compiler does not read

Grid = int | Sequence[int] | Callable[[dict[str, Any]], int | Sequence[int]]


class BoundLaunch(NamedTuple):
    """`values` has every parameter, and `constants` those that the compiler knows."""

    function: Any
    values: Mapping[str, Any]
    types: Mapping[str, str]
    constants: Mapping[str, Any]
    attributes: Any
    options: Mapping[str, object]
    grid: tuple[int, int, int]

    @property
    def passed(self) -> dict[str, Any]:
        """The arguments that the compiled kernel still takes, in order."""
        return {name: self.values[name] for name in self.types if name not in self.constants}

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: value for name, value in self.passed.items() if isinstance(value, np.ndarray)}

    def as_params(self) -> dict[str, str]:
        grid = self.grid[: max((place for place, size in enumerate(self.grid, 1) if size > 1), default=1)]
        texts = {
            name: tensor_text(value) if isinstance(value, np.ndarray) else str(value)
            for name, value in {**self.values, **self.options}.items()
        }
        return {"grid": "x".join(map(str, grid))} | texts


class _Pointer(NamedTuple):
    """What Triton asks of a tensor. Each allocation on a chip is aligned, so only a view's offset counts."""

    dtype: str
    offset_bytes: int

    def data_ptr(self) -> int:
        return self.offset_bytes


def layers_of(kernel: Any) -> Iterator[Any]:
    """Its decorators from the outside in, and last the `triton.jit` function."""
    while not isinstance(kernel, triton().JITFunction):
        yield kernel
        kernel = kernel.fn
    yield kernel


def function_of(kernel: Any) -> Any:
    *_, function = layers_of(kernel)
    return function


def required_names(kernel: Any) -> list[str]:
    """The parameters that get no value from a default, a heuristic or a configuration."""
    supplied = {name for layer in layers_of(kernel) for name in getattr(layer, "values", ())}
    supplied.update(
        name
        for layer in layers_of(kernel)
        for config in getattr(layer, "configs", ())
        for name in config.kwargs
    )
    return [
        p.name
        for p in function_of(kernel).params
        if p.default is inspect.Parameter.empty and p.name not in supplied
    ]


def option_names() -> list[str]:
    options = triton().backends.ascend.compiler.NPUOptions
    return [field.name for field in dataclasses.fields(options)]


def named(kernel: Any, arguments: Sequence[object], keywords: Mapping[str, object]) -> dict[str, Any]:
    """All by name. Tensors of other libraries become arrays that share their memory."""
    function = function_of(kernel)
    if len(arguments) > len(function.arg_names):
        raise InputError(
            Message(
                "{kernel} got {count} arguments, and takes only {names}",
                kernel=function.__name__,
                count=len(arguments),
                names=listed(function.arg_names),
            )
        )
    given = dict(zip(function.arg_names, arguments, strict=False))
    if twice := given.keys() & keywords.keys():
        raise InputError(Message("{name} is given twice: by its place, and by its name", name=min(twice)))
    if unknown := keywords.keys() - {*function.arg_names, *option_names()}:
        raise InputError(
            Message(
                "{name} is neither a parameter of {kernel} nor an option of the compiler: it takes {names}",
                name=min(unknown),
                kernel=function.__name__,
                names=listed(function.arg_names),
            )
        )
    return {name: _plain(name, value) for name, value in {**given, **keywords}.items()}


def configurations(kernel: Any, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those of `triton.autotune` that differ in what is not given. Without it, one that is empty."""
    tuner = next((layer for layer in layers_of(kernel) if hasattr(layer, "configs")), None)
    configs = tuner.configs if tuner else []
    if tuner and tuner.early_config_prune:
        configs = _of_users_code(lambda: tuner.early_config_prune(configs, dict(given)))
    found: list[dict[str, Any]] = []
    for config in configs:
        own = {name: value for name, value in config.all_kwargs().items() if name not in given}
        own = {
            name: value
            for name, value in own.items()
            if name in config.kwargs or not name.startswith(_OF_GPUS)
        }
        if own not in found:
            found.append(own)
    return found or [{}]


def bound(kernel: Any, grid: Grid, given: Mapping[str, Any]) -> BoundLaunch:
    function, values = function_of(kernel), dict(given)
    for layer in layers_of(kernel):
        for name, heuristic in getattr(layer, "values", {}).items():
            if name not in given:
                values[name] = _plain(name, _of_users_code(lambda: heuristic(dict(values))))  # noqa: B023
    options = {name: values.pop(name) for name in [*values] if name not in function.arg_names}
    defaults = {p.name: p.default for p in function.params if p.default is not inspect.Parameter.empty}
    if missing := [name for name in function.arg_names if name not in values and name not in defaults]:
        raise InputError(
            Message("{kernel} needs a value for {names}", kernel=function.__name__, names=listed(missing))
        )
    values = {name: values.get(name, defaults.get(name)) for name in function.arg_names}
    seen = [_pointer_to(value) if isinstance(value, np.ndarray) else value for value in values.values()]
    attributes = triton().backends.ascend.compiler.AscendAttrsDescriptor(function.params, seen)
    types, constants = {}, {}
    for parameter, value in zip(function.params, seen, strict=True):
        if not parameter.is_constexpr:
            types[parameter.name] = _type_of(parameter, value)
        if parameter.is_constexpr or parameter.num in attributes.get_constants() or value is None:
            constants[parameter.name] = value
    options = {**options, **(function.bishengir_option or {})}
    return BoundLaunch(function, values, types, constants, attributes, options, _sizes(grid, values))


def _plain(name: str, value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not hasattr(value, "__dlpack__"):
        return value
    array = as_array(name, value)
    if min(array.strides, default=0) < 0:
        raise InputError(
            Message("{name} has a negative stride, as no tensor of torch can: give a copy", name=name)
        )
    return array


def _pointer_to(array: Array) -> _Pointer:
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return _Pointer(array.dtype.name, array.ctypes.data - owner.ctypes.data)


def _type_of(parameter: Any, value: object) -> str:
    if value is None:
        return "*i8"
    if not isinstance(value, _Pointer | int | float):
        raise InputError(
            Message(
                "{name} is a {type}: give an array, a number or None",
                name=parameter.name,
                type=type(value).__name__,
            )
        )
    try:
        return str(parameter.annotation_type or triton().runtime.jit.mangle_type(value, parameter.is_const))
    except KeyError as error:
        raise InputError(
            Message("{name} has the type {type}, which Triton lacks", name=parameter.name, type=error)
        ) from error


def _sizes(grid: Grid, values: Mapping[str, Any]) -> tuple[int, int, int]:
    given = _of_users_code(lambda: grid(dict(values))) if callable(grid) else grid
    sizes: list[Any] = [*given] if isinstance(given, tuple | list) else [given]
    are_counts = all(isinstance(size, numbers.Integral) and int(size) >= 1 for size in sizes)
    if not (1 <= len(sizes) <= _DIMENSIONS and are_counts and math.prod(sizes) <= MOST_BLOCKS):
        raise InputError(
            Message(
                "the grid is {grid}: give up to three whole numbers, with a product from 1 to {most}",
                grid=given,
                most=MOST_BLOCKS,
            )
        )
    x, y, z, *_ = (*map(int, sizes), 1, 1)
    return x, y, z


def _of_users_code(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except InputError:
        raise
    except Exception as error:
        problem = verbatim(f"{type(error).__name__}: {error}")
        raise InputError(Message("the kernel's grid or heuristics raised {error}", error=problem)) from error
