"""The user's numpy function that says what the outputs of a launch should be."""

import contextlib
import copy
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import (
    Message,
    counted,
    listed,
    on_lines,
    sentences,
    verbatim,
    with_semicolons,
)
from aicprof.profiler.operators.comparison import Tolerance, difference, rounding_hint
from aicprof.profiler.operators.interface.call_values import CallValues, Tensors
from aicprof.profiler.operators.interface.inputs import as_array
from aicprof.profiler.python.locations import Locations
from aicprof.profiler.python.user_modules import importing_from
from aicprof.profiler.recording.dtypes import Array

_MODULE_NAME = "aicprof_reference"


class ReferenceCheck(NamedTuple):
    """`message` is one line if the outputs match, and else has a line for each that is wrong."""

    matches: bool
    message: Message


class _CountMismatchError(Exception):
    """What the reference returns cannot be paired with the outputs."""

    def __init__(self, message: Message) -> None:
        self.message = message


class Reference:
    """A function that is named as `FILE.py:FUNCTION`. Making one runs that file."""

    def __init__(self, name: str) -> None:
        file, _, function_name = name.rpartition(":")
        if not file.endswith(".py") or not function_name.isidentifier():
            raise InputError(
                Message("--reference {name} names no function: write it as FILE.py:FUNCTION", name=name)
            )
        self.name, self.path = name, Path(file)
        if not self.path.is_file():
            raise InputError(Message("the file of --reference, {path}, does not exist", path=file))
        self._module = ModuleType(_MODULE_NAME)
        self._module.__file__ = str(self.path.absolute())
        source = read_text(self.path)
        with self._running_users_code():
            exec(compile(source, self._module.__file__, "exec"), vars(self._module))
        self._function = self._function_named(function_name)

    def compare(self, values: CallValues) -> ReferenceCheck:
        """Calls the function, and compares the outputs with what it returns."""
        returned = self._call(values.given)
        try:
            pairs = [*_paired_tensors(values, returned)]
        except _CountMismatchError as mismatch:
            return self._mismatch([mismatch.message])
        if not pairs:
            raise self._nothing_returned()
        agreements, differences = [], []
        for name, actual, expected in pairs:
            tolerance = Tolerance.of(actual.dtype, expected)
            if found := difference(name, actual, expected, tolerance):
                differences.append(sentences(found, rounding_hint(name, actual, expected)))
            else:
                agreements.append(
                    Message("`{name}` agrees {tolerance}", name=name, tolerance=tolerance.words)
                )
        if differences:
            return self._mismatch(differences)
        details = with_semicolons(agreements)
        return ReferenceCheck(
            True, Message("the outputs match {reference}: {details}", reference=self.name, details=details)
        )

    def _mismatch(self, differences: list[Message]) -> ReferenceCheck:
        heading = Message("the outputs do not match {reference}:", reference=self.name)
        return ReferenceCheck(False, on_lines(heading, *differences))

    def _nothing_returned(self) -> InputError:
        message = Message(
            "the reference returned nothing to compare: return an array, a tuple or a dict of the outputs"
        )
        return InputError(message, self._location)

    @property
    def _location(self) -> Location:
        """The line that defines the function, or its file if it comes from elsewhere."""
        code = getattr(self._function, "__code__", None)
        is_in_file = code is not None and code.co_filename == self._module.__file__
        return Location(str(self.path), code.co_firstlineno if code and is_in_file else 0)

    def _function_named(self, name: str) -> Callable[..., object]:
        function: Callable[..., object] | None = getattr(self._module, name, None)
        if callable(function):
            return function
        defined = [key for key, value in vars(self._module).items() if inspect.isfunction(value)]
        raise InputError(
            Message(
                "{path} has no function {name}: it has {names}",
                path=self.path,
                name=name,
                names=listed(defined) or Message("none"),
            )
        )

    def _call(self, given: Mapping[str, object]) -> object:
        """Gives the function a copy of each value that it names, and of all others if it takes `**`."""
        with self._running_users_code():
            parameters = inspect.signature(self._function).parameters.values()
        positional: list[object] = []
        named: dict[str, object] = {}
        remaining = dict(given)
        for parameter in parameters:
            if parameter.kind is parameter.VAR_KEYWORD:
                named |= copy.deepcopy(remaining)
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                value = self._value_for(parameter, given)
                remaining.pop(parameter.name, None)
                if parameter.kind is parameter.POSITIONAL_ONLY:
                    positional.append(value)
                else:
                    named[parameter.name] = value
        with self._running_users_code():
            returned = self._function(*positional, **named)
        if returned is None:
            raise self._nothing_returned()
        return returned

    def _value_for(self, parameter: inspect.Parameter, given: Mapping[str, object]) -> object:
        if given.get(parameter.name) is not None:
            return copy.deepcopy(given[parameter.name])
        if parameter.default is not parameter.empty:
            return parameter.default
        if parameter.name in given:
            return None
        message = Message(
            "the reference takes {name}, which this call does not have: it has {names}",
            name=parameter.name,
            names=listed(given) or Message("none"),
        )
        raise InputError(message, self._location)

    @contextlib.contextmanager
    def _running_users_code(self) -> Iterator[None]:
        """Lets it import the modules beside it, and turns whatever it raises into one error at its line."""
        sys.modules[_MODULE_NAME] = self._module  # dataclasses look for it there
        locations = Locations(Path.cwd())
        try:
            with importing_from(self.path.absolute().parent):
                yield
        except SyntaxError as error:
            location = Location(os.path.relpath(error.filename or self.path), error.lineno or 0)
            raise InputError(verbatim(error.msg), location) from error
        except (Exception, SystemExit) as error:
            message = Message("the reference raised {error}", error=f"{type(error).__name__}: {error}")
            raise InputError(message, locations.of_error(error) or Location(str(self.path))) from error
        finally:
            sys.modules.pop(_MODULE_NAME, None)


def _paired_tensors(values: CallValues, returned: object) -> Iterator[tuple[str, Array, Array]]:
    """The name, the actual values and the expected values of each tensor. None leaves an output out."""
    tensors: dict[str, Tensors] = {**values.outputs, **values.untouched}
    for name, expected in _by_name(values, returned).items():
        actual = tensors[name]
        if expected is None:
            continue
        if not isinstance(actual, list):
            yield name, actual, _numbers(name, expected)
            continue
        members = [*expected] if isinstance(expected, list | tuple) else [expected]
        if len(members) != len(actual):
            raise _CountMismatchError(
                counted(
                    "`{name}` has {count} tensor, and the reference gives {given}.",
                    "`{name}` has {count} tensors, and the reference gives {given}.",
                    len(actual),
                    name=name,
                    given=len(members),
                )
            )
        for index, (tensor, member) in enumerate(zip(actual, members, strict=True)):
            yield f"{name}[{index}]", tensor, _numbers(f"{name}[{index}]", member)


def _by_name(values: CallValues, returned: object) -> Mapping[str, object]:
    """What the reference gives for each output."""
    names = [*values.outputs]
    all_names = listed(names) or Message("none")
    if isinstance(returned, Mapping):
        if unknown := [name for name in returned if name not in names and name not in values.untouched]:
            raise _CountMismatchError(
                Message(
                    "The reference gives `{name}`, which is not an output. The outputs are: {names}.",
                    name=unknown[0],
                    names=all_names,
                )
            )
        if missing := [name for name in names if name not in returned]:
            raise _CountMismatchError(
                Message(
                    "The reference does not give {names}. "
                    "Give None for an output that is not to be compared.",
                    names=listed(missing),
                )
            )
        return returned
    results = [returned]
    if isinstance(returned, tuple) or (isinstance(returned, list) and len(names) > 1):
        results = [*returned]
    if len(results) != len(names):
        raise _CountMismatchError(
            counted(
                "The kernel has {count} output ({names}), and the reference gives {given}. "
                "Give None for an output that is not to be compared.",
                "The kernel has {count} outputs ({names}), and the reference gives {given}. "
                "Give None for an output that is not to be compared.",
                len(names),
                names=all_names,
                given=len(results),
            )
        )
    return dict(zip(names, results, strict=True))


def _numbers(name: str, expected: object) -> Array:
    """What the reference gives for one tensor, as an array."""
    with contextlib.suppress(ValueError, TypeError):
        array = np.asarray(expected) if isinstance(expected, np.ndarray) else as_array(name, expected)
        if np.can_cast(array.dtype, np.complex128, "same_kind"):
            return array
    raise InputError(
        Message(
            "the reference gives a {type} for `{name}`: return an array of numbers",
            type=type(expected).__name__,
            name=name,
        )
    )
