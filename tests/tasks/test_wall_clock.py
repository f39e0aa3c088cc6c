import numpy as np
import pytest

from polycue.errors import InputError
from polycue.records import Extent, Recording, Segment
from polycue.tasks.time_base import compute_time_base
from polycue.tasks.timing import Timing
from polycue.track import Track

MIDNIGHT = 1_709_251_200
TEN = MIDNIGHT + 36_000


def build_extent(clock_start, seconds=100, offset=0):
    return Extent(offset, offset + seconds, 10, clock_start, offset=offset)


def place_segments(extents, *segments, streams=None):
    timing = Timing({"r": extents}, streams or list(extents), stretch=False, wall_clock=True)
    placed = timing.place_labels([Recording("r", "p", "p", {}, segments=segments)])
    return [(s.start, s.end) for s in placed.recordings[0].segments], placed


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (TEN, TEN + 2, 2),
        (5000.25, 5002.25, 2),  # one computer's uptime
        (TEN, 36_002, 2),  # a time of day
        (500, 90_000, 0),  # the uptimes of two devices
        (TEN, None, 0),
    ],
)
def test_later_stream_is_shifted_by_a_shared_clock(first, second, expected):
    extents = {"a": build_extent(first), "b": build_extent(second)}
    time_base = compute_time_base(extents, stretch=False)
    track = Track(np.zeros(1), np.zeros((1, 1)), np.ones(1, bool), ("signal/x",))
    assert [time_base.align_track(name, track).times[0] for name in "ab"] == [0, expected]
    assert (time_base.start, time_base.end) == (0, 100 + expected)
    assert compute_time_base(extents, stretch=False, streams=["b"]).start == expected
    assert compute_time_base(extents, stretch=False, wall_clock=False).end == 100


def test_offset_replaces_the_clock():
    extents = {"a": build_extent(TEN), "b": build_extent(TEN + 3602, offset=2)}
    assert compute_time_base(extents, stretch=False).end == 102


def test_dated_streams_without_common_time_get_a_question():
    extents = {"a": build_extent(TEN), "b": build_extent(TEN + 3600)}
    with pytest.raises(InputError, match=r"a ends at 2024-03-01 10:01:40, before b .* b_offset"):
        compute_time_base(extents, stretch=False)


@pytest.mark.parametrize("origin", [0, TEN, 36_000])
def test_labels_have_the_same_times_on_any_clock_and_in_any_task(origin):
    extents = {"a": build_extent(TEN), "b": build_extent(TEN + 10, 20)}
    segment = Segment(origin + 40, origin + 50.5, "x")
    assert place_segments(extents, segment, streams=["b"])[0] == [(40, 50.5)]


def test_wall_clock_labels_are_clipped_to_the_recording():
    segments = [Segment(TEN + start, TEN + start + 80, "x") for start in (-100, -20, 60, 140)]
    assert place_segments({"a": build_extent(TEN)}, *segments)[0] == [(0, 60), (60, 100)]


@pytest.mark.parametrize(
    ("extent", "start", "message"),
    [
        (build_extent(None), TEN, "none of its files says when it started"),
        (build_extent(TEN), TEN + 7200, "time zones"),
        (build_extent(TEN, 5100), TEN + 3600, "time zones"),
    ],
)
def test_labels_that_do_not_fit_the_clock_get_a_question(extent, start, message):
    _, placed = place_segments({"a": extent}, Segment(start, start + 5000, "x"))
    assert message in placed.problems[0]


def test_end_is_clipped_within_a_second_and_refused_beyond():
    times, placed = place_segments({"a": Extent(0, 9.2, 10)}, Segment(1, 10, "x"))
    assert (times, placed.problems, len(placed.notes)) == ([(1, 9.2)], [], 1)
    assert (
        "past the end"
        in place_segments({"a": Extent(0, 9.2, 10)}, Segment(1, 11, "x"))[1].problems[0]
    )
