"""Tables whose channels resemble counters, codes or clocks, and tables in several parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycue.errors import InputError

INDICES = np.arange(60)
TIMES = INDICES / 50
NOISE = np.random.default_rng(0).normal(size=60).round(4)
READINGS = np.random.default_rng(1).integers(0, 1024, 60)


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("sensor1,sensor2,light sensor,sensor,marker1,code", READINGS),
        ("sensor_1,sensor_2,person1,person2", INDICES // 7 % 2),
        ("sensor", INDICES // 7 % 2),
        ("ramp,left,pitch,total", INDICES),
        ("thumb,index,middle", INDICES + 300),
        ("T1,T2", 30 + TIMES),
        ("min,max,day,hour", NOISE),
    ],
)
def test_quantities_are_channels(read_rows, names, values):
    columns = [values] * len(names.split(","))
    table = read_rows(f"time,{names}", *zip(TIMES, *columns, strict=True))
    assert table.names == tuple(names.split(","))
    assert_allclose(table.values.T, columns)
    assert_allclose(table.times, TIMES)


def test_temperature_in_the_first_column_does_not_reorder_rows(read_rows):
    table = read_rows("t,x", *zip(30 + NOISE, INDICES, strict=True), rate=50)
    assert_allclose(table.values.T, [30 + NOISE, INDICES])


def test_numbered_eyes_are_separate_channels(read_rows):
    rows = ((i / 100, i % 2, 30 + 10 * (i % 2)) for i in INDICES)
    table = read_rows("pupil_timestamp,eye_id,diameter", *rows)
    assert table.names == ("eye0_diameter", "eye1_diameter")
    assert_allclose(np.nanmean(table.values, axis=0), [30, 40])


def test_numbered_landmarks_are_separate_channels(read_rows):
    table = read_rows("frame,landmark,x", *((i // 2, i % 2, NOISE[i]) for i in INDICES), rate=30)
    assert table.names == ("landmark0_x", "landmark1_x")
    assert_allclose(table.values.ravel(), NOISE)


def test_qualisys_markers_are_named_without_frames_and_times(read_rows):
    rows = (f"{i + 1}\t{i / 50}\t{NOISE[i]}\t2\t3" for i in INDICES)
    table = read_rows("FREQUENCY\t50", "MARKER_NAMES\thead", *rows)
    assert table.names == ("head_x", "head_y", "head_z")
    assert_allclose(table.times, TIMES)


def test_empatica_start_can_be_a_date(read_rows):
    table = read_rows("2025-03-14 13:05:09", "4.0", "0.5", "0.6")
    assert table.clock_start == 1_741_957_509
    assert_allclose(table.times, [0, 0.25])


def test_summary_below_a_table_is_left_out_and_a_second_table_is_rejected(read_rows):
    rows = list(zip(NOISE, READINGS, strict=True))
    table = read_rows("ax,ay", *rows, "", "Mean,SD", "0.1,1", rate=50)
    assert_allclose(table.values, rows)
    assert table.summary.omitted == {"row 63 and 1 more": "a summary below the table"}
    with pytest.raises(InputError, match="row 63: a second table starts"):
        read_rows("ax,ay", *rows, "", "gx,gy", *rows, rate=50)
