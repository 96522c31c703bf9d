"""Reads what a CMakeLists.txt says plainly. It runs nothing, and what depends on anything else is unknown."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.inputs import read_text

UNKNOWN = "\0"  # stands in a value for the part of it that is not known
_TOKEN = re.compile(r'#\[\[(?s:.*?)\]\]|#.*|[()]|(?:"(?:\\.|[^"\\])*"|[^\s()"#])+')
_QUOTED = re.compile(r'"((?:\\.|[^"\\])*)"')
_KEYWORD = re.compile("[A-Z_]{3,}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FOR_OUR_LANGUAGE = re.compile(r"\$<\$<COMPILE_LANGUAGE:[\w,]*(?:ASC|CXX)[\w,]*>:(.*)>")
_TRUE = ("ON", "TRUE", "YES")
_FALSE = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND")
_BLOCKS_THAT_MAY_RUN = ("foreach", "while", "function", "macro")
_BLOCK_ENDS = ("endif", *(f"end{name}" for name in _BLOCKS_THAT_MAY_RUN))

Written = list[tuple[str, list[str]]]  # the name and the words of each command
_Truth = bool | None  # None is "not known"


class Command(NamedTuple):
    """`is_certain` is false under a condition that is not known."""

    name: str
    arguments: list[str]
    is_certain: bool

    def after(self, keyword: str) -> list[str]:
        """Returns the arguments between that keyword and the next."""
        if keyword not in self.arguments:
            return []
        following = self.arguments[self.arguments.index(keyword) + 1 :]
        return [*itertools.takewhile(lambda argument: not _KEYWORD.fullmatch(argument), following)]


class _Block(NamedTuple):
    """An open block. `any_branch_runs` is whether this branch of an `if`, or an earlier one, runs."""

    runs: _Truth
    any_branch_runs: _Truth


class CMakeFile:
    """`commands` are those that may run, with their variables expanded. `is_top` if it starts a project.

    `given` are variables as from `cmake -D`. `read` are the names of the variables that the file used.
    """

    def __init__(self, path: Path, given: Mapping[str, str]) -> None:
        written = written_in(path)
        self.variables = dict(given)
        self.read: set[str] = set()
        self.commands: list[Command] = []
        self.is_top = any(name == "project" for name, _ in written)
        self._given = given
        self._knows_all_variables = self.is_top  # else one may have been set in another file
        self._start(path, written)

    def named(self, *names: str) -> list[Command]:
        return [command for command in self.commands if command.name in names]

    def _start(self, path: Path, written: Written) -> None:
        self._run_all(written, is_certain=True)

    def _run_all(self, written: Written, is_certain: bool) -> None:
        blocks: list[_Block] = []
        for name, words in written:
            if name in ("if", "elseif", "else"):
                earlier_branch_runs = blocks.pop().any_branch_runs if name != "if" and blocks else False
                holds = True if name == "else" else self._holds(words)
                blocks.append(_Block(_and(_not(earlier_branch_runs), holds), _or(earlier_branch_runs, holds)))
            elif name in _BLOCKS_THAT_MAY_RUN:
                blocks.append(_Block(None, None))
            elif name in _BLOCK_ENDS:
                blocks = blocks[:-1]
            elif (runs := _and(*(block.runs for block in blocks))) is not False:
                if name == "return" and runs:
                    return
                arguments = [item for word in words for item in self._expanded(word).split(";") if item]
                self._run(Command(name, arguments, is_certain and runs is True))

    def _run(self, command: Command) -> None:
        self.commands.append(command)
        if command.name == "include":
            self._knows_all_variables = False
        elif command.name in ("set", "option", "list") and command.arguments:
            self._assign(command)

    def _assign(self, command: Command) -> None:
        variable, *values = command.arguments
        is_default = command.name == "option" or "CACHE" in values
        if command.name == "list" and values:  # list(OPERATION variable ...)
            variable = values[0]
        elif command.name == "option":  # option(variable help [value])
            values = [values[-1]] if len(values) > 1 else ["OFF"]
        elif is_default:
            values = values[: values.index("CACHE")]
        if is_default and variable in self._given:
            return
        is_known = command.is_certain and command.name != "list"
        self.variables[variable] = ";".join(values) if is_known else UNKNOWN

    def _value(self, name: str) -> str:
        self.read.add(name)
        if name in self.variables:
            return self.variables[name]
        may_be_set_elsewhere = not self._knows_all_variables or name.startswith(
            ("CMAKE_", "PROJECT_", "ENV{")
        )
        return UNKNOWN if may_be_set_elsewhere else ""

    def _expanded(self, word: str) -> str:
        """Returns the word without its quotes, and with the values of its variables."""
        if quoted := _QUOTED.fullmatch(word):
            word = quoted[1]
        word = _VARIABLE.sub(lambda variable: self._value(variable[1]), word).replace('\\"', '"')
        if conditional := _FOR_OUR_LANGUAGE.fullmatch(word):
            word = conditional[1]
        return re.sub(r"\$.*", UNKNOWN, word)

    def _holds(self, condition: list[str]) -> _Truth:
        if "(" not in condition:
            for operator, combine in (("OR", _or), ("AND", _and)):
                if operator in condition:
                    at = condition.index(operator)
                    return combine(self._holds(condition[:at]), self._holds(condition[at + 1 :]))
            if condition and condition[0] == "NOT":
                return _not(self._holds(condition[1:]))
        return self._test_holds(condition)

    def _test_holds(self, test: Sequence[str]) -> _Truth:
        """For a condition with no AND, OR or NOT. Its operands are every other word."""
        if len(test) == 2 and test[0] == "DEFINED":
            _, name = test
            return None if UNKNOWN in self._value(name) else name in self.variables
        operands = [self._operand(word, is_first=at == 0) for at, word in enumerate(test[::2])]
        if any(UNKNOWN in operand for operand in operands):
            return None
        match test:
            case [_]:
                return operands[0].upper() not in _FALSE
            case [_, "STREQUAL" | "EQUAL", _]:
                return operands[0] == operands[1]
        return None

    def _operand(self, word: str, is_first: bool) -> str:
        """A bare name is a variable if it comes first or is set, and else it is text."""
        is_name = word.isidentifier() and word.upper() not in _TRUE
        is_variable = is_name and (is_first or word in self.variables)
        return self._value(word) if is_variable else self._expanded(word)


def _not(truth: _Truth) -> _Truth:
    return None if truth is None else not truth


def _and(*truths: _Truth) -> _Truth:
    if False in truths:
        return False
    return None if None in truths else True


def _or(*truths: _Truth) -> _Truth:
    return _not(_and(*map(_not, truths)))


def written_in(path: Path) -> Written:
    return [*_written_commands(read_text(path) if path.is_file() else "")]


def _written_commands(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yields the name of each command, and the words between its brackets."""
    name, depth = "", 0
    words: list[str] = []
    for word in _TOKEN.findall(text):
        if word.startswith("#"):
            continue
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        if depth:
            words.append(word)
        elif word == ")":
            yield name.lower(), words[1:]  # without the opening bracket
            words = []
        else:
            name = word
