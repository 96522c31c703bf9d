"""Binds a launch's arguments as Triton does: heuristics, constexprs, what is specialised, and the grid."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import math
import numbers
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, listed, verbatim
from aicprof.profiler.operators.interface.inputs import as_array, tensor_text
from aicprof.profiler.python.locations import is_library
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.triton.addresses import BY_ADDRESS, addressed
from aicprof.profiler.triton.stand_ins import TorchLikeArray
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
    notes: tuple[Message, ...] = ()

    @property
    def passed(self) -> dict[str, Any]:
        """The arguments that the compiled kernel still takes, in order."""
        return {name: self.values[name] for name in self.types if name not in self.constants}

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: value for name, value in self.passed.items() if isinstance(value, np.ndarray)}

    @property
    def constexprs(self) -> dict[str, Any]:
        return {p.name: self.values[p.name] for p in self.function.params if p.is_constexpr}

    def as_params(self) -> dict[str, str]:
        grid = self.grid[: max((place for place, size in enumerate(self.grid, 1) if size > 1), default=1)]
        texts = {
            name: tensor_text(value) if isinstance(value, np.ndarray) else str(value)
            for name, value in {**self.values, **self.options}.items()
        }
        return {"grid": "x".join(map(str, grid))} | texts


def layers_of(kernel: Any) -> Iterator[Any]:
    """Its decorators from the outside in, and last the `triton.jit` function."""
    while not isinstance(kernel, triton().JITFunction):
        yield kernel
        kernel = kernel.fn
    yield kernel


def function_of(kernel: Any) -> Any:
    *_, function = layers_of(kernel)
    return function


def tuner_of(kernel: Any) -> Any:
    """Its `triton.autotune`, or None."""
    return next((layer for layer in layers_of(kernel) if hasattr(layer, "configs")), None)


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
    _check_names(function, keywords)
    return {
        name: addressed(value) if name == BY_ADDRESS else _plain(name, value)
        for name, value in {**given, **keywords}.items()
    }


def configurations(kernel: Any, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those of `triton.autotune` that differ in what is not given. Without it, one that is empty."""
    found: list[dict[str, Any]] = []
    for config in _pruned(tuner, given) if (tuner := tuner_of(kernel)) else ():
        options = {
            name: value for name, value in _options_of(config).items() if not name.startswith(_OF_GPUS)
        }
        own = {name: value for name, value in (config.kwargs | options).items() if name not in given}
        if own not in found:
            found.append(own)
    return found or [{}]


def configured_options(kernel: Any) -> list[str]:
    """The options that any of its configurations sets."""
    return [name for config in getattr(tuner_of(kernel), "configs", ()) for name in _options_of(config)]


def run_hooks(kernel: Any, values: Mapping[str, Any], has_tuned: bool) -> None:
    """What `triton.autotune` does before a launch, which is mostly to zero an output."""
    if (tuner := tuner_of(kernel)) is None:
        return
    if has_tuned:
        _of_users_code(tuner.pre_hook, _as_tensors(values), reset_only=True)
    for config in tuner.configs:
        if all(values.get(name) == value for name, value in config.kwargs.items()):
            break
    else:
        config = tuner.configs[0]  # the caller has given values of its own
    if config.pre_hook:
        _of_users_code(config.pre_hook, _as_tensors(values))


def bound(kernel: Any, grid: Grid, given: Mapping[str, Any]) -> BoundLaunch:
    function = function_of(kernel)
    defaults = {p.name: p.default for p in function.params if p.default is not inspect.Parameter.empty}
    heuristics = {
        name: rule for layer in layers_of(kernel) for name, rule in getattr(layer, "values", {}).items()
    }
    values, notes = defaults | dict(given), list[Message]()
    if missing := [name for name in function.arg_names if name not in values and name not in heuristics]:
        raise InputError(
            Message("{kernel} needs a value for {names}", kernel=function.__name__, names=listed(missing))
        )
    for name, heuristic in heuristics.items():
        if name in given:
            notes += _overruled(name, heuristic, values)
        else:
            values[name] = _plain(name, _of_users_code(heuristic, _as_tensors(values)))
    options = {name: value for name, value in values.items() if name not in (*function.arg_names, BY_ADDRESS)}
    options |= function.bishengir_option or {}
    _check_names(function, options)
    values = {name: values[name] for name in function.arg_names}
    seen = _as_tensors(values)
    types = {p.name: _type_of(p, seen[p.name]) for p in function.params if not p.is_constexpr}
    attributes = triton().backends.ascend.compiler.AscendAttrsDescriptor(function.params, [*seen.values()])
    constants = {
        p.name: _constant(p.name, values[p.name])
        for p in function.params
        if p.is_constexpr or p.num in attributes.get_constants() or values[p.name] is None
    }
    return BoundLaunch(function, values, types, constants, attributes, options, _sizes(grid, seen), (*notes,))


def _check_names(function: Any, keywords: Mapping[str, object]) -> None:
    if unknown := keywords.keys() - {*function.arg_names, *option_names(), BY_ADDRESS}:
        raise InputError(
            Message(
                "{name} is neither a parameter of {kernel} nor an option of the compiler: it takes {names}",
                name=min(unknown),
                kernel=function.__name__,
                names=listed(function.arg_names),
            )
        )


def _pruned(tuner: Any, given: Mapping[str, Any]) -> Any:
    """Triton gives `early_config_prune` each argument as it was passed. Here it may read any either way."""
    tuner = copy.copy(tuner)
    tuner.nargs = _as_tensors(given)
    if (prune := tuner.early_config_prune) and inspect.getfullargspec(prune).varkw:
        tuner.early_config_prune = functools.partial(prune, **tuner.nargs)
    return _of_users_code(tuner.prune_configs, {})


def _options_of(config: Any) -> dict[str, Any]:
    """Those that are not as in an empty `triton.Config`."""
    usual = triton().Config({}).all_kwargs()
    options = ((name, value) for name, value in config.all_kwargs().items() if name not in config.kwargs)
    return {name: value for name, value in options if value != usual.get(name)}


def _overruled(name: str, heuristic: Callable[..., Any], values: Mapping[str, Any]) -> Iterator[Message]:
    with contextlib.suppress(InputError):  # a value may be given just because its heuristic cannot run here
        if (own := _of_users_code(heuristic, _as_tensors(values))) != values[name]:
            yield Message(
                "{name}={value} is used as it was given. Triton would take {own}, from its heuristic.",
                name=name,
                value=str(values[name]),
                own=str(own),
            )


def _plain(name: str, value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not hasattr(value, "__dlpack__"):
        return value
    tensor: Any = value  # Triton takes a tensor that has a gradient, and DLPack does not
    array = as_array(name, tensor.detach() if getattr(tensor, "requires_grad", False) else tensor)
    if min(array.strides, default=0) < 0:
        raise InputError(
            Message("{name} has a negative stride, as no tensor of torch can: give a copy", name=name)
        )
    return array


def _as_tensors(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value.view(TorchLikeArray) if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }


def _constant(name: str, value: object) -> object:
    if isinstance(value, np.ndarray):
        raise InputError(Message("{name} is a constexpr, and got an array: check the order", name=name))
    return value


def _type_of(parameter: Any, value: object) -> str:
    if value is None:
        return "*i8"
    if not isinstance(value, np.ndarray | int | float):
        raise InputError(
            Message(
                "{name} is a {type}: give an array, a number or None",
                name=parameter.name,
                type=type(value).__name__,
            )
        )
    if parameter.annotation_type and not isinstance(value, int):
        raise InputError(
            Message(
                "{name} is declared as {type}: give a whole number",
                name=parameter.name,
                type=parameter.annotation,
            )
        )
    try:
        return str(parameter.annotation_type or triton().runtime.jit.mangle_type(value, parameter.is_const))
    except KeyError as error:
        raise InputError(
            Message("{name} has the type {type}, which Triton lacks", name=parameter.name, type=error)
        ) from error


def _sizes(grid: Grid, values: Mapping[str, Any]) -> tuple[int, int, int]:
    given = _of_users_code(grid, dict(values)) if callable(grid) else grid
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


def _of_users_code(function: Callable[..., Any], *arguments: object, **keywords: object) -> Any:
    try:
        return function(*arguments, **keywords)
    except InputError:
        raise
    except Exception as error:
        location = NOWHERE
        for frame, line in traceback.walk_tb(error.__traceback__):
            is_ours = frame.f_globals.get("__name__", "").startswith("aicprof.")
            if not (is_ours or is_library(frame.f_code.co_filename)):
                location = Location(Path(frame.f_code.co_filename).name, line)
        problem = verbatim(f"{type(error).__name__}: {error}")
        raise InputError(
            Message("the kernel's grid or heuristics raised {error}", error=problem), location
        ) from error
