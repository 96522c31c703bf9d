"""Files of format 1, as its first release wrote them. Never write them again."""

from pathlib import Path

import aicprof

HERE = Path(__file__).parent


def test_a_released_trace_opens_whole_and_plays_again():
    saved = aicprof.load(HERE / "trace-1.json.gz")
    assert aicprof.analyze(saved).metrics["aiv_mte2_ratio"] > 0
    assert len(aicprof.replay(saved).events) == len(saved.events) == 288


def test_a_released_chip_file_still_is_the_chip_that_it_copied():
    own, built_in = (aicprof.run("matmul", chip=chip) for chip in (HERE / "chip-1.toml", "910b1"))
    assert own.counters == built_in.counters
    assert own.source.notes == ()
