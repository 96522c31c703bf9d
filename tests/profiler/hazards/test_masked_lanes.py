import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.reports.summary import caveats
from tests.rig import launch, source_at, ub

EVEN, ODD = (0x5555555555555555, 0), (0xAAAAAAAAAAAAAAAA, 0)


def races(body):
    def kernel(y):
        body(ub(0, 128))
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(y, ub(0, 128), 128)

    profile = launch(kernel, np.zeros(128, np.float32), auto_sync=False)
    return profile, [hazard for hazard in profile.hazards if hazard.kind == "race"]


@pytest.mark.parametrize(("second", "count"), [(ODD, 0), ((0xAAAAAAAAAAAAAAAB, 0), 1)])
def test_two_masked_writes_race_only_where_their_elements_meet(second, count):
    def body(tensor):
        ac.duplicate(tensor, 1, mask=EVEN, repeat=2)
        ac.duplicate(tensor, 2, mask=second, repeat=2)

    assert len(races(body)[1]) == count


def test_a_write_of_other_elements_does_not_hide_a_race():
    def body(tensor):
        ac.duplicate(tensor, 1, mask=EVEN, repeat=2)
        ac.duplicate(tensor, 2, mask=ODD, repeat=2)
        ac.exp(tensor, tensor, mask=EVEN, repeat=2)

    profile, (race,) = races(body)
    assert "mask=EVEN" in source_at(profile, race.other_location)
    assert "ac.exp" in source_at(profile, race.location)


def test_warnings_with_one_fix_share_a_line():
    def kernel():
        tensor = ub(0, 64)
        ac.duplicate(tensor, 1, 64)
        ac.rsqrt(tensor, tensor, 64)
        ac.rsqrt(tensor, tensor, 64)
        ac.rsqrt(tensor, tensor, 64)

    profile = launch(kernel)
    (line,) = (caveat for caveat in caveats(aicprof.analyze(profile)) if "coarse-result" in caveat)
    assert len(profile.hazards) == 3
    assert line.endswith("2 more lines need the same fix.")
