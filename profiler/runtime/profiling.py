"""Makes a profile of what was recorded."""

from aicprof.profiler.base.errors import InputError, KernelError, wrong_result
from aicprof.profiler.base.messages import Message, on_lines
from aicprof.profiler.base.relay import relay, started
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Profile, Source
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.profiler.simulation import simulate_program

_MOST_ERRORS_TOLD = 5
_NOT_STARTED = (126, 127)  # the shell's status for a command that it cannot find or run


def check_results(command: str, recording: Recording) -> None:
    """Runs the user's own verification in a shell. Raises `KernelError` if that fails."""
    with started(["sh", "-c", command]) as check:
        status = relay(check)
    if status in _NOT_STARTED:
        raise InputError(
            Message(
                "the check could not be started: `{command}`. Give a command that runs in this folder",
                command=command,
            )
        )
    if status:
        evidence = Message("`{command}` exited with {status}", command=command, status=status)
        raise wrong_result(evidence, recording.clues)


def simulate(recording: Recording, chip: Chip, settings: Settings, with_events: bool) -> Profile:
    """The recording's profile, with notes on all that limits how far it can be trusted."""
    incomplete = tuple(dict.fromkeys(recording.incomplete))
    notes = [*incomplete, *recording.all_warnings, *chip.notes]
    if not settings.auto_sync:
        notes.append(Message("The compiler's own synchronisation is off, as with --cce-auto-sync=off."))
    if not settings.computes:
        notes.append(Message("No results were computed or checked (--no-data)."))
    if settings.l2 == "dirty":
        notes.append(
            Message(
                "--l2 dirty takes it that the task before wrote the first input, which is then in L2. "
                "If it did not, a kernel that is bound by memory can take up to four times as long."
            )
        )
    source = Source(
        format="aicprof",
        simulated=True,
        chip=chip.name,
        name=recording.name,
        params=recording.params,
        notes=tuple(notes),
        l2=settings.l2,
        incomplete=incomplete,
    )
    return simulate_program(recording.program, chip, source, recording.files, with_events)


def refuse_errors(profile: Profile) -> None:
    """Raises `KernelError` if any of the profile's hazards is an error."""
    errors = [hazard for hazard in profile.hazards or () if hazard.is_error]
    if not errors:
        return
    lines = [hazard.text for hazard in errors[:_MOST_ERRORS_TOLD]]
    if untold := len(errors) - len(lines):
        lines.append(Message("The JSON output has {count} more, under `hazards`.", count=untold))
    raise KernelError(on_lines(*lines))
