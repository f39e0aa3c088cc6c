from itertools import combinations

import av
import cv2
import numpy as np
import pytest

from polycue.corpus.demo import drawing, signals
from polycue.corpus.demo.render import render
from polycue.corpus.demo.script import CUE_MEANS, PARAMS, PHASES, DemoSettings, read, take_of
from polycue.media.video import read_frames

SMALL_SETTINGS = DemoSettings(subjects=3, takes=1, seconds=1)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    recording = read(directory, SMALL_SETTINGS).recordings[0]
    render(recording.id, directory, SMALL_SETTINGS)
    return recording


def test_read_creates_no_files_and_holds_out_whole_subjects(tmp_path):
    recordings = read(tmp_path / "absent", DemoSettings()).recordings
    assert not (tmp_path / "absent").exists()
    assert len({recording.id for recording in recordings}) == 96
    train, test = [
        {r.subject for r in recordings if r.split == split} for split in ("train", "test")
    ]
    assert (len(train), len(test)) == (6, 2) and not train & test
    assert set(recordings[0].sources) == set(PARAMS["streams"])


def test_shortest_recordings_contain_every_phase(tmp_path):
    for recording in read(tmp_path, DemoSettings(subjects=30, seconds=1)).recordings:
        segments = recording.segments
        assert tuple(segment.label for segment in segments) == PHASES
        assert all(segment.end > segment.start for segment in segments)
        assert [s.start for s in segments] == [0, *(s.end for s in segments[:-1])]


def test_one_cue_gives_half_accuracy_and_two_cues_over_90_percent(tmp_path):
    settings = DemoSettings(subjects=30)
    recordings = read(tmp_path, settings).recordings
    specs = [take_of(recording.id, settings) for recording in recordings]
    cues = np.array([[spec.smile, spec.excitement, spec.arm_lift] for spec in specs])
    targets = np.array(
        [list(CUE_MEANS).index(recording.columns["label"]) for recording in recordings]
    )
    cue_scores = cues[:, None] * np.array(list(CUE_MEANS.values()))

    def compute_accuracy(cue_indices):
        return np.mean(cue_scores[..., cue_indices].sum(axis=2).argmax(axis=1) == targets)

    assert all(0.4 < compute_accuracy([cue]) < 0.55 for cue in range(3))
    assert all(compute_accuracy(list(pair)) > 0.9 for pair in combinations(range(3), 2))


def test_rendered_bytes_are_independent_of_corpus_size(recording, tmp_path):
    render(recording.id, tmp_path, DemoSettings(subjects=5, takes=2, seconds=1))
    expected = {source.path.name: source.path.read_bytes() for source in recording.sources.values()}
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_face_video_is_h264_with_audio_and_synthetic_notice(recording):
    with av.open(recording.sources["face"].path) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        assert "Synthetic" in container.metadata["comment"]
        assert container.streams.video[0].frames == len(
            take_of(recording.id, SMALL_SETTINGS).frame_times
        )


def test_depth_video_is_lossless(recording):
    spec = take_of(recording.id, SMALL_SETTINGS)
    (frames,) = read_frames(recording.sources["depth"], pixel_format="depth")
    np.testing.assert_array_equal(frames.images, list(drawing.draw_body_frames(spec, depth=True)))
    np.testing.assert_allclose(frames.times, spec.frame_times, atol=1e-3)


def test_drawn_eyes_match_landmarks_with_subpixel_accuracy():
    spec = take_of("s02_happy_1", DemoSettings())
    points = drawing.landmarks(spec)
    assert np.ptp(points[:, 0], axis=0).max() > 10
    y, x = np.mgrid[-6:7, -6:7]
    for frame, frame_points in zip(drawing.draw_face_frames(spec), points, strict=True):
        eye = cv2.getRectSubPix(
            frame[..., 1], (13, 13), frame_points[0].tolist(), patchType=cv2.CV_32F
        )
        iris = np.maximum(eye[6, 6] + 40 - eye, 0) * (np.hypot(x, y) < 6)
        assert abs((iris * x).sum() / iris.sum()) < 0.3


def test_tracker_rows_have_jitter_and_unit_quaternions_with_sign_flips():
    rows = signals.synthesize_tracker_rows(take_of("s01_sad_1", DemoSettings()), "wrist")
    intervals = np.diff(rows[:, 0])
    assert intervals.min() > 0 and intervals.std() > 0.1 * intervals.mean()
    np.testing.assert_allclose(np.linalg.norm(rows[:, 4:], axis=1), 1)
    dot_products = (rows[1:, 4:] * rows[:-1, 4:]).sum(axis=1)
    assert dot_products.min() < 0 and np.abs(dot_products).min() > 0.99
