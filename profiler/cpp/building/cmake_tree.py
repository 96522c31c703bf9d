"""Reads a CMakeLists.txt as a part of its project: after those above it, with their includes and macros."""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.cpp.building.cmake import UNKNOWN, CMakeFile, Command, Written, written_in

_MOST_DEPTH = 8  # of calls and includes
_SET_WHAT_IS_NOT_KNOWN = (
    "string",
    "file",
    "math",
    "execute_process",
    "get_filename_component",
    "find_program",
)


class _Definition(NamedTuple):
    """A macro, or a function, which has variables of its own."""

    is_function: bool
    parameters: list[str]
    body: Written


def _of_string(arguments: list[str]) -> dict[str, str]:
    """The variable that a `string` command sets, with its value. It is empty if that is not known."""
    if not any(UNKNOWN in argument for argument in arguments):
        match arguments:
            case ["REGEX", "MATCH", pattern, variable, text]:
                with contextlib.suppress(re.error):
                    found = re.search(pattern, text)
                    return {variable: found[0] if found else ""}
            case ["TOUPPER" | "TOLOWER" as case, text, variable]:
                return {variable: text.upper() if case == "TOUPPER" else text.lower()}
    return {}


class CMakeTree(CMakeFile):
    """`top` is the project's folder. The folders of `include_directories` and the like are absolute."""

    def _start(self, path: Path, written: Written) -> None:
        files = [path]
        while (
            not self.is_top and (above := files[0].parent.parent / path.name).is_file() and above != files[0]
        ):
            files.insert(0, above)
            self.is_top = any(name == "project" for name, _ in written_in(above))
        self.top, self._knows_all_variables = files[0].parent, self.is_top
        self._definitions: dict[str, _Definition] = {}
        self._depth = 0
        self.variables |= dict.fromkeys(("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"), str(self.top))
        for file in files:
            self._folder = file.parent
            self.variables["CMAKE_CURRENT_SOURCE_DIR"] = str(file.parent)
            self._run_file(file, is_certain=True)

    def _run_file(self, path: Path, is_certain: bool) -> None:
        outer_folder = self.variables.get("CMAKE_CURRENT_LIST_DIR", "")
        self.variables["CMAKE_CURRENT_LIST_DIR"] = str(path.parent)
        self._run_all(self._without_definitions(written_in(path)), is_certain)
        self.variables["CMAKE_CURRENT_LIST_DIR"] = outer_folder

    def _without_definitions(self, written: Written) -> Written:
        """Keeps the functions and macros for their calls, and returns the other commands."""
        others: Written = []
        into = others
        for name, words in written:
            if name in ("function", "macro") and words:
                into = []
                self._definitions[words[0].lower()] = _Definition(name == "function", words[1:], into)
            elif name in ("endfunction", "endmacro"):
                into = others
            else:
                into.append((name, words))
        return others

    def _run(self, command: Command) -> None:
        name, arguments = command.name, command.arguments
        self._depth += 1
        if name in self._definitions and self._depth < _MOST_DEPTH:
            self._call(self._definitions[name], command)
        elif name == "include" and self._depth < _MOST_DEPTH and (file := self._file_named(arguments)):
            self._run_file(file, command.is_certain)
        elif name == "string" and command.is_certain and (assigned := _of_string(arguments)):
            self.variables |= assigned
        elif name in _SET_WHAT_IS_NOT_KNOWN:
            self.variables |= {word: UNKNOWN for word in arguments if word.isidentifier()}
        elif name.endswith(("include_directories", "add_executable", "_library")):
            first_path = 0 if name == "include_directories" else 1  # the others name a target first
            located = [*arguments[:first_path], *map(self._located, arguments[first_path:])]
            super()._run(command._replace(arguments=located))
        else:
            super()._run(command)
        self._depth -= 1

    def _file_named(self, arguments: list[str]) -> Path | None:
        is_known = arguments and UNKNOWN not in arguments[0]
        return file if is_known and (file := self._folder / arguments[0]).is_file() else None

    def _located(self, argument: str) -> str:
        """The whole path of a file or a folder that exists. Any other argument stays as it is."""
        exists = UNKNOWN not in argument and (self._folder / argument).exists()
        return str(self._folder / argument) if exists else argument

    def _call(self, definition: _Definition, call: Command) -> None:
        named, outer = len(definition.parameters), dict(self.variables)
        bound = dict(zip(definition.parameters, call.arguments, strict=False))
        bound |= {f"ARGV{place}": argument for place, argument in enumerate(call.arguments)}
        bound |= {"ARGV": ";".join(call.arguments), "ARGN": ";".join(call.arguments[named:])}
        self.variables |= bound
        first_command = len(self.commands)
        self._run_all(definition.body, call.is_certain)
        if definition.is_function:
            for command in self.commands[first_command:]:
                if command.name == "set" and {"PARENT_SCOPE", "CACHE"} & {*command.arguments}:
                    outer[command.arguments[0]] = UNKNOWN
        else:
            outer |= {name: value for name, value in self.variables.items() if name not in bound}
        self.variables = outer
