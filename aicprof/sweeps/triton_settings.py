"""What `tune` does with a Triton kernel when it is given nothing to vary."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, on_lines, verbatim
from aicprof.profiler.model.triton_call import is_named_as_block
from aicprof.profiler.triton import arguments
from aicprof.profiler.triton.kernel import TritonKernel
from aicprof.profiler.triton.toolchain import triton
from aicprof.sources.running import Setup
from aicprof.sources.triton_launch import TritonLaunch

_USUAL_BLOCK = 1024


def autotune_settings(
    setup: Setup, launch: TritonLaunch, params: Mapping[str, object]
) -> list[dict[str, object]]:
    """The configurations of `triton.autotune`, all with the same names.

    Without any, it raises the `InputError` that lists the kernel's constexprs.
    """
    kernel = launch.kernel(setup.chip, setup.timeout_s)
    _, given = launch._replace(blocks=launch.blocks or 1).grid_and_arguments(kernel, params)
    configurations, defaults = arguments.configurations(kernel.function, given), _defaults(kernel)
    names = dict.fromkeys(
        name
        for configuration in configurations
        for name, value in configuration.items()
        if name in kernel.parameters or value != defaults.get(name)
    )
    if not names:
        raise InputError(on_lines(*_what_can_vary(kernel, defaults | given, params)))
    # A trial that left a name out would choose among the configurations again.
    complete = (defaults | configuration for configuration in configurations)
    return [{name: _as_given(values.get(name)) for name in names} for values in complete]


def _defaults(kernel: TritonKernel) -> dict[str, Any]:
    options = triton().backends.ascend.compiler.NPUOptions()
    parameters = arguments.function_of(kernel.function).params
    defaults = {p.name: p.default for p in parameters if p.default is not inspect.Parameter.empty}
    return {**vars(options), **defaults}


def _as_given(value: object) -> object:
    """As `-D` takes it."""
    if isinstance(value, triton().language.dtype):
        return f"tl.{value.codegen_name()}"
    return repr(value) if isinstance(value, str) else value


def _what_can_vary(
    kernel: TritonKernel, values: Mapping[str, Any], params: Mapping[str, object]
) -> Iterator[Message]:
    names = [p.name for p in arguments.function_of(kernel.function).params if p.is_constexpr]
    names.sort(key=lambda name: not is_named_as_block(name))
    yield Message("there is nothing to vary: give --vary NAME=A,B,C. These can be varied:")
    for name in names:
        yield verbatim(f"  {name} = {values[name]}" if name in values else f"  {name}")
    yield Message("  grid, and options of the compiler such as multibuffer")
    block = next((name for name in names if type(values.get(name, _USUAL_BLOCK)) is int), None)
    if block is None:
        yield Message("For example, add: {options}", options="--vary multibuffer=True,False")
        return
    value = max(4, values.get(block, _USUAL_BLOCK))
    options = f"--vary {block}={value // 4}..{4 * value}:x2"
    if block in params:
        yield Message("For example, in place of -D {name}: {options}", name=block, options=options)
    else:
        yield Message("For example, add: {options}", options=options)
