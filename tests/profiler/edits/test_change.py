"""A change is a value: it can be compared, combined, applied and put into words."""

import dataclasses
import inspect
import pickle
import pkgutil
import typing
from importlib import import_module

import pytest

import aicprof
from aicprof.profiler import edits
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.barriers import NarrowBarrier, PipeOrder, ReduceSync
from aicprof.profiler.edits.change import Change, Combined, combined
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.queues import Declared, SetBuffers, queues_of
from aicprof.profiler.edits.scalars import LeaveOut
from aicprof.profiler.edits.tiling import ScaleTiles, SetBlocks, Stagger, VectoriseTails
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from tests.analyzers.rules import flaws
from tests.analyzers.rules.test_gains import handled, scaled
from tests.rig import finding

LAUNCH, OTHER_LAUNCH = Location("host.cpp", 40), Location("host.cpp", 41)
INPUTS, OUTPUTS = Declared(2, Location("add.cpp", 10)), Declared(3, Location("add.cpp", 11))


def applied(change, profile):
    """The change as it was made, and the changed program."""
    editor = Editor(profile.program, profile.chip)
    return change.apply(editor), editor.program()


def kinds_of_change():
    modules = (
        import_module(f"{edits.__name__}.{file.name}") for file in pkgutil.iter_modules(edits.__path__)
    )
    classes = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    kinds = (kind for kind in classes if issubclass(kind, Change) and not inspect.isabstract(kind))
    return sorted(kinds, key=lambda kind: kind.__name__)


@pytest.mark.parametrize("kind", kinds_of_change())
def test_every_kind_is_frozen_and_has_no_callable_or_mutable_field(kind):
    def containers(hint):
        return {typing.get_origin(hint) or hint}.union(*map(containers, typing.get_args(hint)))

    assert kind.__dataclass_params__.frozen
    for field in dataclasses.fields(kind):
        assert containers(field.type).isdisjoint({typing.get_origin(typing.Callable), list, dict, set})


def test_changes_are_equal_if_their_kind_and_their_values_are():
    assert SetBuffers(2, (INPUTS,)) == SetBuffers(2, (INPUTS,))
    assert (
        len({SetBuffers(2, (INPUTS,)), SetBuffers(2, (INPUTS,)), SetBuffers(3, (INPUTS,)), SetBuffers(2)})
        == 3
    )
    assert Stagger(location=LAUNCH) != VectoriseTails(location=LAUNCH)


def test_a_combination_is_a_change_whose_order_counts_and_whose_grouping_does_not():
    halve, double, spread = ScaleTiles(0.5), SetBuffers(2), SetBlocks(8)
    assert halve.then(double) == Combined((halve, double)) != double.then(halve)
    assert (
        halve.then(double).then(spread)
        == halve.then(double.then(spread))
        == combined([halve, double, spread])
    )
    assert pickle.loads(pickle.dumps(halve.then(double))) in {halve.then(double)}


def test_a_later_value_of_a_setting_replaces_the_earlier_one():
    eight, sixteen = SetBlocks(8, location=LAUNCH), SetBlocks(16, location=LAUNCH)
    assert eight.then(sixteen) == sixteen
    assert combined([eight, ScaleTiles(2), sixteen]).parts == (ScaleTiles(2), sixteen)
    assert sixteen.replaces(eight)
    assert not sixteen.replaces(eight.then(ScaleTiles(2)))
    assert SetBuffers(2, (INPUTS, OUTPUTS)).then(SetBuffers(3, (OUTPUTS, INPUTS))).count == 3


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (SetBlocks(8, location=LAUNCH), SetBlocks(16, location=OTHER_LAUNCH)),
        (SetBuffers(2, (INPUTS,)), SetBuffers(3, (OUTPUTS,))),
        (ScaleTiles(2), ScaleTiles(2)),
    ],
)
def test_another_setting_or_a_further_factor_replaces_nothing(earlier, later):
    assert earlier.then(later).parts == (earlier, later)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (SetBlocks(1), "Launch 1 block, and share the work equally among them."),
        (SetBlocks(48), "Launch 48 blocks, and share the work equally among them."),
        (ScaleTiles(4), "Make the tile 4 times as large."),
        (
            SetBuffers(3, (INPUTS,)),
            "Give the queue from add.cpp:10 3 buffers, so that one is filled while another is used.",
        ),
        (
            ScaleTiles(0.5).then(SetBuffers(2)),
            "Halve the tile. Give each queue 2 buffers, so that one is filled while another is used.",
        ),
        (NarrowBarrier((), location=LAUNCH), "Remove the barrier at host.cpp:40."),
        (
            NarrowBarrier((PipeOrder(Pipe.MTE2, Pipe.V), PipeOrder(Pipe.V, Pipe.V)), location=LAUNCH),
            "Replace the barrier at host.cpp:40 with a set and a wait of MTE2_V and PipeBarrier<PIPE_V>.",
        ),
    ],
)
def test_a_change_says_what_to_do_in_a_message(change, words):
    assert isinstance(change.words, Message)
    assert change.words == words


def test_a_change_knows_each_line_that_sets_it_once():
    change = combined(
        [SetBuffers(2, (INPUTS, OUTPUTS)), ScaleTiles(2), SetBuffers(3, (INPUTS,)), SetBlocks(8)]
    )
    assert change.lines == (INPUTS.location, OUTPUTS.location)
    assert SetBlocks(8, location=LAUNCH).lines == (LAUNCH,)


def test_a_combination_gives_the_program_that_the_changed_source_gives():
    before, after = scaled(1 << 16, cores=2, buffers=1), scaled(1 << 16, cores=4, buffers=2, tile=2048)
    _, program = applied(combined([ScaleTiles(0.5), SetBuffers(2), SetBlocks(4)]), before)
    queues = queues_of(Editor(program, before.chip)).values()
    assert [(queue.count, queue.size_bytes) for queue in queues] == [(2, 2048 * 4)] * 2
    assert (len(program.blocks), program.instruction_count) == (4, after.program.instruction_count)


def test_a_change_finds_its_calls_after_an_earlier_one_has_removed_others():
    profile = flaws.by_rows(flaws.chain(flaws.scaled_and_added))
    (trial,) = aicprof.analyze(profile, price=False).estimates["fusable-calls"].judgement.trials
    fuse = trial.change
    copy_in = next(form.location for form in profile.program.forms if form.kind is Kind.COPY)
    _, together = applied(LeaveOut(location=copy_in).then(fuse), profile)
    _, reversed_order = applied(fuse.then(LeaveOut(location=copy_in)), profile)
    assert "Axpy" in {form.op for form in together.forms}
    assert [together.forms[index] for index in together.forms_of(together.blocks[0])] == [
        reversed_order.forms[index] for index in reversed_order.forms_of(reversed_order.blocks[0])
    ]


def test_the_change_as_made_holds_what_a_search_settled_and_gives_the_same_program():
    profile = handled()
    barrier = finding(profile, "synchronisation").location
    made, program = applied(ReduceSync((), (barrier,)), profile)
    assert PipeOrder(Pipe.MTE2, Pipe.V) in made.orders  # Exp reads what the copy before the barrier wrote
    assert applied(made, profile)[0] == made
    assert applied(made, profile)[1].instruction_count == program.instruction_count
    assert made.words == finding(profile, "synchronisation").advice


def test_a_change_that_the_program_does_not_allow_says_why():
    with pytest.raises(CannotSimulateError, match="the kernel has no queue"):
        applied(SetBuffers(2), handled())
