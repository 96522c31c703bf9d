import numpy as np
import pytest
from msgspec import Raw

from aicprof.profiler.importers.chrome_times import EventTimes

WHOLE_US = 1736408933425353  # as a float, this has steps of a quarter of a microsecond


def since_origin_ps(*written):
    times = EventTimes()
    times.since_origin_ps([Raw(f"{WHOLE_US}.25")])
    return np.rint(times.since_origin_ps([*map(Raw, written)])).tolist()


@pytest.mark.parametrize("last", [f"{WHOLE_US + 2}", f"{WHOLE_US + 2}0e-1", f'"{WHOLE_US + 2}."'])
def test_times_since_1970_keep_their_nanoseconds_however_they_are_written(last):
    assert since_origin_ps(f'"{WHOLE_US}.897"', f"{WHOLE_US - 1}.001", last) == [
        647_000,
        -1_249_000,
        1_750_000,
    ]


@pytest.mark.parametrize("damaged", ["null", '""', '"1,2"', '"1.2.3"', '"soon"', "[1]"])
def test_what_is_no_time_gives_nan_and_leaves_its_neighbours_alone(damaged):
    before, lost, after = since_origin_ps(f"{WHOLE_US}.5", damaged, f"{WHOLE_US}.75")
    assert (before, np.isnan(lost), after) == (250_000, True, 500_000)
