"""A kernel with no host at all, which is launched by its name."""

import copy
import numbers
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, counted, listed
from aicprof.profiler.cpp.building import build_files
from aicprof.profiler.cpp.building.preprocessing import preprocess
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.rewriting.declarations import declarations
from aicprof.profiler.cpp.rewriting.tokens import Signature, Unit, kernels
from aicprof.profiler.cpp.toolchain.cache import cached_file
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators import launcher
from aicprof.profiler.operators.bare_arguments import BareArguments, parameter_names
from aicprof.profiler.operators.interface.call_values import CallValues
from aicprof.profiler.operators.repository import Repository
from aicprof.profiler.operators.spans import values_of_launch
from aicprof.profiler.recording.recorder import Recording, Settings

_PRELUDE = '#include "aicprof/bare_kernel.h"'
_KERNEL_NAME = re.compile(r"(?:\w+::)*(?P<function>\w+) *(?P<template_arguments><[\w\s:,<>+*-]*>)?")
_MOST_BLOCKS = 65535


class BareKernel:
    """A `__global__` function of some files. `name` may have template arguments, as in `scale<half>`."""

    def __init__(
        self,
        files: Sequence[Path],
        name: str,
        defines: Mapping[str, object],
        include_dirs: Sequence[Path],
        chip: Chip,
        timeout_s: float,
    ) -> None:
        self.name, self.chip, self._defines, self._timeout_s = name, chip, defines, timeout_s
        files = [file.resolve() for file in files]
        macros = supervisor.as_defines(defines)
        self._repository = Repository(files[0].parent, include_dirs)
        self.build_files = build_files.of_program(files, macros, chip)
        self._includes = [_PRELUDE, *(f'#include "{file}"' for file in files)]
        (self._unit,) = preprocess(self._sources(cached_file(self._includes)), macros, chip)
        self._kernel, template_arguments = _find_kernel(self._unit, name, files[0])
        self._namespaces = _namespaces_around(self._kernel, self._unit)
        self._callee = "::".join((*self._namespaces, self._kernel.name.text)) + template_arguments
        self.parameters = parameter_names(self._kernel)

    def run(self, blocks: int, arguments: Sequence[object], settings: Settings) -> Recording:
        """Launches the kernel, and returns its recording. Arrays are changed in place."""
        self._check_launch(blocks, arguments)
        passed = BareArguments(self._unit, self._kernel, arguments)
        wrapper = cached_file([*self._includes, *self._launch_lines(passed)])
        sources = self._sources(wrapper, launcher.MAIN)
        recording = passed.in_buffers.launch(
            sources, self._defines, blocks, passed.buffers, self.chip, settings, self._timeout_s
        )
        return recording._replace(
            name=self.name,
            params={"blocks": str(blocks)} | passed.as_params() | recording.params,
            warnings=(
                *recording.warnings,
                *passed.warnings,
                *self.build_files.notes(),
            ),
            unused_params=tuple(
                name for name in recording.unused_params if name not in self.build_files.variables
            ),
        )

    def run_on_copies(
        self, blocks: int, arguments: Sequence[object], settings: Settings
    ) -> tuple[Recording, CallValues]:
        """Launches the kernel on copies of `arguments`. Its outputs are the arrays that it writes."""
        copies = [copy.deepcopy(argument) for argument in arguments]
        recording = self.run(blocks, copies, settings)
        given, after = (dict(zip(self.parameters, values, strict=True)) for values in (arguments, copies))
        return recording, values_of_launch(recording.program, given, after)

    def _sources(self, *files: Path) -> Sources:
        return self._repository.kernel_sources(*files)._replace(macros=self.build_files.macros)

    def _check_launch(self, blocks: int, arguments: Sequence[object]) -> None:
        if len(arguments) != len(self.parameters):
            raise InputError(
                counted(
                    "{kernel} takes {count} argument, and got {given}: give {names}",
                    "{kernel} takes {count} arguments, and got {given}: give {names}",
                    len(self.parameters),
                    kernel=self.name,
                    given=len(arguments),
                    names=listed(self.parameters),
                )
            )
        if not isinstance(blocks, numbers.Integral) or not 1 <= int(blocks) <= _MOST_BLOCKS:
            raise InputError(
                Message(
                    "{kernel} is given {blocks!r} blocks: give a whole number from 1 to {most}",
                    kernel=self.name,
                    blocks=blocks,
                    most=_MOST_BLOCKS,
                )
            )

    def _launch_lines(self, passed: BareArguments) -> list[str]:
        """The C++ that launches the kernel. A template argument may be a name in one of its namespaces."""
        setup = ""
        for depth in range(1, len(self._namespaces) + 1):
            setup += f"using namespace ::{'::'.join(self._namespaces[:depth])}; "
        setup += passed.setup(self._callee)
        return launcher.launch_lines(self._kernel.name, self._callee, passed.expressions, setup)


def _find_kernel(unit: Unit, name: str, file: Path) -> tuple[Signature, str]:
    """The kernel that `name` names, and the template arguments in `name`, with their angle brackets."""
    by_name = {kernel.name.text: kernel for kernel in kernels(unit)}
    wanted = _KERNEL_NAME.fullmatch(name)
    if wanted is None or wanted["function"] not in by_name:
        raise InputError(
            Message(
                "{file} has no kernel {name}: it has {names}",
                file=file.name,
                name=name,
                names=listed(by_name) or Message("none"),
            )
        )
    function, template_arguments = wanted["function"], wanted["template_arguments"] or ""
    kernel = by_name[function]
    if kernel.is_template and not template_arguments:
        raise InputError(
            Message("{kernel} is a template: give its arguments, as in {kernel}<half>", kernel=function)
        )
    if template_arguments and not kernel.is_template:
        raise InputError(Message("{kernel} is not a template: leave out its <>", kernel=function))
    return kernel, template_arguments


def _namespaces_around(kernel: Signature, unit: Unit) -> tuple[str, ...]:
    """The namespaces that hold the kernel, the outermost first."""
    return next(declaration.scope for declaration in declarations(unit) if declaration.end > kernel.start)
