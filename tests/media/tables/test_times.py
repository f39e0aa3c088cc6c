import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycue.errors import InputError
from polycue.media.tables.dates import AmbiguousDateError, parse_time_cells
from polycue.media.tables.questions import MissingRateError

NOISE = np.random.default_rng(0).normal(size=3000).round(3)


def build_rows(timestamps, header="time,x"):
    return [header, *zip(timestamps, NOISE, strict=False)]


@pytest.mark.parametrize("step", [0.5, 1, 20])
@pytest.mark.parametrize("row_count", [50, 2500])
def test_time_without_unit_is_asked_for_unless_rate_or_unit_is_set(read_rows, step, row_count):
    rows = build_rows(np.arange(row_count) * step)
    with pytest.raises(InputError, match=r"column time advances .* `time_unit: ms`"):
        read_rows(*rows)
    expected = np.arange(row_count) * step / 1000
    assert_allclose(read_rows(*rows, time_unit="ms").times, expected)
    assert_allclose(read_rows(*rows, rate=1000 / step).times, expected)


@pytest.mark.parametrize(
    ("header", "step", "interval"),
    [("time,hr", 1, 1), ("time,acc_x", 10, 0.01), ("time,gaze_x", 2000, 0.002), ("t,x", 0.1, 0.1)],
)
def test_only_plausible_unit_is_used(read_rows, header, step, interval):
    table = read_rows(*build_rows(np.arange(100) * step, header))
    assert_allclose(table.times, np.arange(100) * interval)


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_unix_time_in_any_unit_gives_clock_start(read_rows, scale):
    table = read_rows(*build_rows([(1_650_000_000 + 2 * i) * scale for i in range(30)], "stamp,x"))
    assert table.clock_start == pytest.approx(1_650_000_000, abs=1e-6)
    assert_allclose(table.times, np.arange(30) * 2)


def test_sample_counter_needs_a_rate_and_keeps_lost_samples_as_a_gap(read_rows):
    rows = build_rows([*range(500, 520), *range(530, 550)], "sample,x")
    with pytest.raises(MissingRateError, match="`rate: 30`"):
        read_rows(*rows)
    assert_allclose(read_rows(*rows, rate=10).times[[0, 19, 20]], [0, 1.9, 3])


def test_frame_numbers_keep_their_start_and_gaps(read_rows):
    table = read_rows(*build_rows([600, 601, 602, 660], "frame_idx,x"), rate=30)
    assert_allclose(table.times * 30, [600, 601, 602, 660])


def test_forward_jump_is_joined_or_asked_for(read_rows):
    times = np.arange(100) / 10
    table = read_rows(*build_rows(times + 500_000 * (times >= 4)))
    assert_allclose(table.times, times, atol=1e-6)
    rows = build_rows(times + 3600 * (times >= 4))
    with pytest.raises(InputError, match=r"row 42: time jumps ahead .* `time_jumps: join`"):
        read_rows(*rows)
    assert_allclose(read_rows(*rows, time_jumps="join").times, times, atol=1e-6)
    assert read_rows(*rows, time_jumps="keep").times[-1] == pytest.approx(3609.9)


def test_backward_jump_is_joined_on_request(read_rows):
    table = read_rows(*build_rows(np.arange(60) % 25 / 10), time_jumps="join")
    assert_allclose(table.times, np.arange(60) / 10, atol=1e-9)
    assert_allclose(table.values[:, 0], NOISE[:60])


@pytest.mark.parametrize(("index", "stray"), [(49, 43_200), (49, 1), (20, 0), (20, 9e5), (0, -9e4)])
def test_stray_timestamp_is_omitted(read_rows, index, stray):
    times = np.arange(50) / 10
    table = read_rows(*build_rows(np.where(np.arange(50) == index, stray, times)))
    assert_allclose(table.times, np.delete(times, index))
    assert table.summary.omitted == {f"row {index + 2}": "a stray time in time"}


@pytest.mark.parametrize("order", [np.arange(50)[::-1], np.random.default_rng(0).permutation(50)])
def test_reversed_or_shuffled_rows_are_sorted(read_rows, order):
    table = read_rows("time,x", *zip(order / 10, NOISE[order], strict=True))
    assert_allclose(table.values[:, 0], NOISE[:50])


def test_rows_stamped_to_the_second_or_by_packet_are_spaced_evenly(read_rows):
    table = read_rows(*build_rows([f"10:00:0{(i + 6) // 10}" for i in range(38)]))
    assert_allclose(table.times, np.arange(38) / 10, atol=1e-9)
    assert table.clock_start == pytest.approx(36_000.6)
    table = read_rows(*build_rows([i // 10 / 10 + i % 10 * 1e-5 for i in range(100)]))
    assert_allclose(table.times, np.arange(100) / 100, atol=1e-9)


def test_minutes_and_seconds_continue_past_the_hour(read_rows):
    table = read_rows(*build_rows([f"{t // 60 % 60}:{t % 60:02}.0" for t in range(3590, 3610)]))
    assert_allclose(table.times, np.arange(20))


@pytest.mark.parametrize("header", ["T,time", "time,T"])
def test_rising_temperature_named_t_is_a_channel(read_rows, header):
    cells = {"time": np.arange(30) / 10, "T": 21 + np.arange(30) / 10}
    table = read_rows(header, *zip(*(cells[name] for name in header.split(",")), strict=True))
    assert table.names == ("T",)
    assert_allclose(table.times, cells["time"])


def test_heartbeat_intervals_are_their_own_clock(read_rows):
    assert_allclose(read_rows("RR (ms)", "800", "750", "900").times, [0.8, 1.55, 2.45])


def test_ambiguous_date_is_asked_for(read_rows):
    rows = build_rows([f"01/02/2024 10:00:0{i}" for i in range(5)])
    with pytest.raises(InputError, match=r"column time: 01/02/2024 .* `date_order: day_first`"):
        read_rows(*rows)
    starts = [read_rows(*rows, date_order=o).clock_start for o in ("day_first", "month_first")]
    assert starts == [1_706_781_600, 1_704_189_600]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-01T11:00:00+01:00",
        "2024/02/01 10:00",
        "01.02.2024 10:00:00,000",
        "1-Feb-2024 10:00:00",
        "Thu, February 1, 2024 10:00:00 AM",
        "2024-02-01 05:00:00 -0500",
    ],
)
def test_date_formats_give_the_same_unix_time(cell):
    assert parse_time_cells([cell] * 1001).seconds[0] == 1_706_781_600
    assert parse_time_cells([cell, "soon"]).seconds[0] == 1_706_781_600


def test_successive_days_settle_the_date_order():
    seconds = parse_time_cells(["01/02/2024 23:59:59", "02/02/2024 00:00:00"]).seconds
    assert np.diff(seconds) == 1
    with pytest.raises(AmbiguousDateError):
        parse_time_cells(["01/02/2024"])
