"""Makes a profile of what was recorded."""

import sys
from pathlib import Path

from aicprof.profiler.base.errors import InputError, KernelError, wrong_result
from aicprof.profiler.base.relay import relay
from aicprof.profiler.chips import Chip
from aicprof.profiler.model.profile import Profile, Source
from aicprof.profiler.python.host_script import Recording, Settings
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.timing.tables import play
from aicprof.profiler.trace.file import write_trace

_RACES_TOLD = 5
_NOT_STARTED = (126, 127)  # the shell's status for a command that it cannot find or run


def check_results(command: str, recording: Recording) -> None:
    """Runs the user's own verification in a shell."""
    status = relay(["sh", "-c", command])
    if status in _NOT_STARTED:
        raise InputError(
            f"the check could not be started: `{command}`. Give a command that runs in this folder"
        )
    if status:
        raise wrong_result(f"`{command}` exited with {status}", recording.warnings)


def simulate(recording: Recording, chip: Chip, settings: Settings, with_events: bool) -> Profile:
    notes = list(recording.warnings)
    if chip.caveat:
        notes.append(f"{chip.name}: {chip.caveat}")
    if not settings.auto_sync:
        notes.append("The compiler's own synchronisation is off, as with --cce-auto-sync=off.")
    if not settings.computes:
        notes.append("No results were computed or checked (--no-data).")
    source = Source(
        "aicprof",
        True,
        chip.name,
        recording.name,
        recording.params,
        tuple(notes),
        "warm" if settings.warm_l2 else "cold",
    )
    return play(recording.program, chip, source, recording.files, with_events)


def save_script(recorder: Recorder, name: str, path: Path, with_events: bool) -> None:
    """As a script ends. Nothing can be raised then, so what goes wrong is printed."""
    try:
        if not recorder.launches:
            raise InputError("the script launched no kernel")
        recorder.host.resources.report_leaks()
        recording = Recording(name, {}, recorder.program(), recorder.files, recorder.remarks())
        profile = simulate(recording, recorder.chip, recorder.settings, with_events)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_trace(profile, path)
        print(f"aicprof: wrote {path}", file=sys.stderr)
        refuse_races(profile)
    except (InputError, KernelError, OSError) as error:
        print(f"aicprof: {error}", file=sys.stderr)


def refuse_races(profile: Profile) -> None:
    if races := [each for each in profile.hazards or () if each.kind == "race"]:
        told = [f"{each.location}: race: {each.message} {each.advice}" for each in races[:_RACES_TOLD]]
        more = len(races) - len(told)
        raise KernelError(
            "\n".join(told + [f"The JSON output has {more} more, under `hazards`."] * (more > 0))
        )
