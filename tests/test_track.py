import numpy as np
import pytest

from polycue.archive import write_artifact
from polycue.records import Extent, Segment
from polycue.tasks.clips import choose_task_rate, estimate_label_duration, extract_clip
from polycue.tasks.time_base import compute_time_base
from polycue.track import Track, compute_frame_times, concatenate_tracks, stack_features
from polycue.track_archive import pack_track_chunks, pack_tracks, read_track, read_tracks


def build_ramp(times, valid=None):
    """Return a track whose one column equals its times."""
    times = np.asarray(times, float)
    valid = np.ones(len(times), bool) if valid is None else np.array(valid)
    return Track(times, times[:, None].astype(np.float32), valid, ("s/t",))


def test_interpolation_fills_a_gap_and_marks_it_invalid():
    ramp = build_ramp([0, 1, 2, 3], [True, False, True, True])
    resampled = ramp.interpolate_at(np.array([0.25, 1.0, 2.5, 9.0]))
    assert resampled.values.ravel().tolist() == [0.25, 1.0, 2.5, 3.0]
    assert resampled.valid.tolist() == [True, False, True, False]


def build_partial_track():
    """Return two columns that equal the times; `s/b` has a placeholder of 99 at 1 s."""
    values = np.array([[0, 0], [1, 99], [2, 2], [3, 3]], np.float32)
    return Track.from_mask(np.arange(4.0), values, values != 99, ("s/a", "s/b"))


def test_interpolation_uses_only_the_measurements_of_each_column():
    resampled = build_partial_track().interpolate_at(np.array([1.25, 2.5]))
    assert resampled.values.tolist() == [[1.25, 1.25], [2.5, 2.5]]
    assert resampled.measured.tolist() == [[True, False], [True, True]]


def test_column_mask_follows_slicing_reordering_and_joining():
    track = build_partial_track()
    assert track.reorder_columns(("s/b", "s/a")).slice_time(1, 2).measured.tolist() == [[0, 1]]
    stacked = stack_features([track, build_ramp(range(4), [True, True, False, True])])
    assert stacked.measured.tolist() == [[1, 1, 1], [1, 0, 1], [0, 0, 0], [1, 1, 1]]
    assert track.select_columns([1]).valid.tolist() == [True, False, True, True]


def test_column_mask_survives_both_archives(tmp_path):
    partial = build_partial_track()
    tracks = {"complete": partial.slice_time(2, 4), "partial": partial}
    write_artifact(pack_track_chunks(tracks.values()), tmp_path / "chunks.npz")
    write_artifact(pack_tracks(tracks, {}), tmp_path / "tracks.npz")
    expected = concatenate_tracks(tracks.values()).measured
    assert np.array_equal(read_track(tmp_path / "chunks.npz").measured, expected)
    restored = read_tracks(tmp_path / "tracks.npz")
    assert restored["complete"].column_valid is None
    assert np.array_equal(restored["partial"].measured, partial.measured)


def test_time_slice_is_half_open():
    sliced = build_ramp(compute_frame_times(1, 10)).slice_time(0.3, 0.6)
    assert sliced.values.ravel() == pytest.approx([0.3, 0.4, 0.5])


@pytest.mark.parametrize(("stretch", "expected"), [(False, [2, 3]), (True, [0, 2])])
def test_late_stream_keeps_its_offset_unless_stretched(stretch, expected):
    extents = {"a": Extent(0, 4, 1), "b": Extent(2, 4, 1), "still": Extent(0, 0, 0)}
    time_base = compute_time_base(extents, stretch=stretch)
    assert (time_base.start, time_base.end) == (0, 4)
    assert time_base.align_track("b", build_ramp([2, 3])).times.tolist() == expected


def test_clip_keeps_a_still_and_omits_a_stream_without_frames():
    clip = extract_clip({"still": build_ramp([0]), "early": build_ramp([0, 1])}, 5, 6, rate=1)
    assert list(clip.streams) == ["still"]


@pytest.mark.parametrize(
    ("rates", "label_duration", "expected"),
    [
        ([[25, 25, 60], [16000], [0]], 1, 25),
        ([[100]], 600, 50),
        ([[25], [1]], 0.3, 25),
        ([[25], [1]], 0, 25),
        ([[20], [200]], 0.06, 50),
        ([[32], [4], [1]], 130, 1),
        ([[0]], 1, 1),
    ],
)
def test_task_rate_resolves_the_labels_and_no_more(rates, label_duration, expected):
    assert choose_task_rate(rates, label_duration) == expected


def test_label_duration_is_that_of_the_shortest_label():
    segments = [Segment(0, 60, "walk")] * 20 + [Segment(1, 1.5, "tap"), Segment(0, 0.1, "")]
    assert estimate_label_duration(segments, [90]) == 0.5
    assert estimate_label_duration([], [90]) == 90
