"""`aicprof suite --from-profile`, which writes a suite's file and does not run it."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

import click

import aicprof
from aicprof.commands.languages import Callback, option
from aicprof.commands.options import INPUT, first_given, together
from aicprof.commands.printing import tell, tell_warning, tell_written
from aicprof.commands.status import InterruptingStderr
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, as_text

_NAMES = ("from_profile", "repository", "top", "rank", "chip", "l2")
_options = together(
    option(
        "--from-profile",
        type=INPUT,
        metavar="PROFILE",
        help=Message("Write SUITE from the costliest operators of a real profile, and do not run it."),
    ),
    option(
        "--repository",
        type=click.Path(path_type=Path, exists=True, file_okay=False),
        metavar="DIR",
        help=Message(
            "With --from-profile: where the operators are. By default, the repository around SUITE."
        ),
    ),
    option(
        "--top",
        type=click.IntRange(1),
        default=10,
        metavar="N",
        help=Message("With --from-profile: how many operators. By default 10."),
    ),
    option("--rank", type=int, help=Message("With --from-profile: only this rank.")),
    option("--chip", metavar="NAME|FILE", help=Message("With --from-profile: as in compare.")),
    option(
        "--l2",
        type=click.Choice(["cold", "warm", "dirty"]),
        help=Message("With --from-profile: as in compare."),
    ),
)


def or_from_profile(run_suite: Callback) -> Callback:
    """Adds the options. With --from-profile, the file is written in place of the call of `run_suite`."""

    @functools.wraps(run_suite)
    def suite(path: Path, **options: Any) -> None:
        context = click.get_current_context()
        own = {name: options.pop(name) for name in _NAMES}
        if own["from_profile"] is None:
            if flag := first_given(context, own):
                raise InputError(Message("{option} is for --from-profile: give that too", option=flag))
            run_suite(path, **options)
        elif flag := first_given(context, options):
            raise InputError(Message("--from-profile runs no case, so leave {option} out", option=flag))
        else:
            _write_suite(path, **own)

    return _options(suite)


def _write_suite(
    path: Path,
    from_profile: Path,
    repository: Path | None,
    top: int,
    rank: int | None,
    chip: str | None,
    l2: str | None,
) -> None:
    from aicprof.sources.comparing import chip_of, l2_of, require_measured
    from aicprof.sources.costly_operators import costly_operators
    from aicprof.suites.base import root_around
    from aicprof.suites.first_file import FirstSuite

    if os.path.lexists(path):
        raise InputError(Message("{path} exists already: give the new suite another name", path=path))
    folder = path.resolve().parent
    repository = repository.resolve() if repository else root_around(folder)
    profile = aicprof.load(from_profile, rank=rank)
    require_measured(profile)
    assumptions: list[Message] = []
    chip, l2 = chip or chip_of(profile, assumptions), l2 or l2_of(profile, assumptions)
    with contextlib.redirect_stdout(InterruptingStderr()):
        operators = costly_operators(profile, repository, chip, top)
    chip_from_suite = os.path.relpath(Path(chip).resolve(), folder) if Path(chip).is_file() else chip
    suite = FirstSuite(operators, folder, ["--chip", chip_from_suite, "--l2", l2, "--no-data"])
    for message in (*profile.source.notes, *suite.left_out()):
        tell_warning(message)
    if not suite.calls:
        raise InputError(
            Message(
                "no case could be made from {profile} and {repository}, so nothing is written",
                profile=from_profile,
                repository=repository,
            )
        )
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(as_text(suite.text(profile.source.name, assumptions)))
    tell(suite.summary)
    tell_written(path)
