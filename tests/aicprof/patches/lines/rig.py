"""Runs a source, and runs it again with a rewriter's first way."""

import aicprof
from aicprof.patches.diffs import edited
from aicprof.patches.lines import REWRITERS
from aicprof.patches.rewriting import SourceTree
from aicprof.profiler.edits.barriers import DropSync


def run(path, text, **options):
    path.write_text(text)
    profile = aicprof.run(path, **options)
    return SourceTree({path: text}, {path.name: path}, {}, profile)


def rerun(tree, ways, **options):
    """The new text, and its run. The kernels check their own results."""
    ((path, text),) = tree.texts.items()
    text = edited(text, next(ways))
    return text, run(path, text, **options)


def ways(tree, change):
    return REWRITERS[type(change)](change, tree)


def hazards(tree, *kinds):
    return [hazard for hazard in tree.profile.hazards if hazard.kind in kinds or not kinds]


def needless(tree):
    return DropSync(tuple(hazards(tree, "needless-sync")))


def change_of(tree, rule):
    (kernel,) = aicprof.analyze(tree.profile, price=False).kernel_groups
    return rule.judge(kernel).trials[0].change


def conflict_cycles(tree):
    counters = tree.profile.counters
    return (counters.bank_conflict_cycles + counters.group_conflict_cycles).sum()
