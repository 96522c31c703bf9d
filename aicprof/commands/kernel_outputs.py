"""What `run` does with a kernel's outputs: `--save-outputs` and `--reference`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from aicprof.commands.output import keep_apart
from aicprof.commands.printing import tell, tell_warning, tell_written
from aicprof.profiler.base.errors import KernelError, wrong_result
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hazard import CROSS_CORE_SYNC_PAGE
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.operators.interface.call_values import CallValues, save_tensor
from aicprof.profiler.operators.reference import Reference
from aicprof.profiler.recording.dtypes import bfloat16
from aicprof.profiler.recording.recorder import Recording
from aicprof.sources.running import Setup
from aicprof.sources.targets import KernelLaunch, OperatorCall


def record_with_outputs(
    setup: Setup, params: Mapping[str, object], folder: Path | None, reference_name: str | None
) -> tuple[Recording, KernelError | None]:
    """Runs the kernel, saves its outputs and compares them. A mismatch is returned, so reports come first."""
    host = setup.call_with_outputs()
    reference = None if reference_name is None else Reference(reference_name)
    recording, values = setup.record_with_values(params)
    if folder is not None:
        _save(values, folder, [*_input_files(host, params)])
    recording = setup.checked(recording)
    if reference is None:
        return recording, None
    outcome = reference.compare(values)
    if outcome.matches:
        tell(outcome.message)
        return recording, None
    note = Message("The outputs do not match {reference}.", reference=reference.name)
    noted = recording._replace(warnings=(*recording.warnings, note))
    return noted, wrong_result(outcome.message, warnings=())


def race_as_cause(profile: Profile) -> Message | None:
    """A line to follow a mismatch, if the kernel has a race between cores."""
    races = (hazard for hazard in profile.hazards or () if hazard.kind == "race")
    if not any(race.page == CROSS_CORE_SYNC_PAGE for race in races):
        return None
    return Message(
        "A race between cores may be the cause. Here they take turns, so one can get further ahead of "
        "another than on a chip."
    )


def _save(values: CallValues, folder: Path, input_files: list[Path]) -> None:
    files = dict(values.output_files(folder))
    if not files:
        tell_warning(Message("The kernel wrote to no array, so there is no output to save."))
    for path in files:
        keep_apart(path, *input_files)
    for path, tensor in files.items():
        save_tensor(path, tensor)
        if tensor.dtype == bfloat16:
            tell(Message("wrote {path} (bfloat16: use numpy.load(...).view(ml_dtypes.bfloat16))", path=path))
        else:
            tell_written(path)


def _input_files(host: OperatorCall | KernelLaunch, params: Mapping[str, object]) -> Iterator[Path]:
    given = host.arguments if isinstance(host, KernelLaunch) else host.inputs.values()
    for value in (*given, *params.values()):
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str):
                names = (text, *text.split(","))  # the tensors of a list may have commas between them
                yield from (Path(name) for name in names if name.lower().endswith(".npy"))
