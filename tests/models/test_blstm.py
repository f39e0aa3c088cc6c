import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.models.base import IGNORED, Clip, Dataset
from polycue.models.blstm.encoder import BlstmEncoder
from polycue.models.blstm.model import Blstm
from polycue.models.blstm.scoring import score_clips
from polycue.models.blstm.settings import ClassifierSettings
from polycue.models.blstm.windows import WindowedStream, compute_window_offsets
from polycue.models.decoding import decode_viterbi, fit_sequence_model
from polycue.models.random_forest import RandomForest
from polycue.track import Track

RATE = 10
FAST_SETTINGS = {"hidden": 8, "steps": 7, "window": 0.6, "epochs": 4, "learning_rate": 0.02}


def make_clip(**values_by_stream):
    tracks = {}
    for stream, values in values_by_stream.items():
        names = tuple(f"{block}/0" for block in ["level", "noise"][: values.shape[1]])
        times = np.arange(len(values)) / RATE
        tracks[stream] = Track(times, values.astype("f4"), np.ones(len(values), bool), names)
    return Clip(tracks, len(times) / RATE, RATE)


def make_phase_recording(seed, cycle_count=8):
    """Return a trapezoid wave and its phase labels. Onset and offset differ only in slope sign."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(6, 12, size=4 * cycle_count)
    labels = np.repeat(np.arange(4 * cycle_count) % 4, lengths)
    knot_values = np.resize([-1, -1, 1, 1], len(lengths) + 1)
    level = np.interp(np.arange(len(labels)) + 0.5, np.r_[0, lengths.cumsum()], knot_values)
    noise = rng.normal(size=(3, len(labels)))
    face, body = np.c_[level + 0.03 * noise[0], noise[1]], (0.03 * noise[2] - level)[:, None]
    return make_clip(face=face, body=body), labels


def select_stream(data, stream):
    return replace(data, clips=[clip.only([stream]) for clip in data.clips])


@pytest.fixture(scope="module")
def data():
    clips, targets = zip(*map(make_phase_recording, range(3)), strict=True)
    return Dataset("segment", clips, targets, ("neutral", "onset", "apex", "offset"))


@pytest.fixture(scope="module")
def states(data):
    model = Blstm(**FAST_SETTINGS)
    return {name: model.fit_stream(select_stream(data, name), name) for name in ("face", "body")}


def compute_fused_accuracy(data, states, **settings):
    model = Blstm(**FAST_SETTINGS, **settings)
    clip, labels = make_phase_recording(9)
    (scores,) = model.score_fused(model.fit_fusion(data, states), states, [clip])
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1, atol=1e-5)
    return (scores.argmax(axis=1) == labels).mean()


@pytest.mark.parametrize(("max_step_count", "stride"), [(31, 1), (11, 3)])
def test_window_offsets_are_centered_and_strided(max_step_count, stride):
    offsets = compute_window_offsets(1.2, 25, max_step_count=max_step_count)
    assert offsets.tolist() == list(range(-15, 16, stride))


def test_windows_do_not_cross_recordings():
    clips = [make_clip(face=np.arange(start, start + 4)[:, None]) for start in (0, 10)]
    frames = WindowedStream(clips, "face", 1, {"offsets": np.arange(-2, 3), "relative": False})
    frame_indices, medians = frames.locate_windows(np.array([3, 4]))
    expected = [[1, 2, 3, 3, 3], [10, 10, 10, 11, 12]]
    np.testing.assert_allclose(frames.values[frame_indices, 0], expected, atol=1e-5)
    assert medians.ravel().tolist() == [1.5, 11.5]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fusion_features": "layer1", "fusion_classifier": "softmax"},
        {"fusion_features": "layer2", "fusion_level": "decision"},
        {"fusion_features": "low", "fusion_classifier": "random_forest"},
    ],
)
def test_classifier_variants_learn_phases(data, states, settings):
    assert compute_fused_accuracy(data, states, **settings) > 0.8


def test_fusion_descriptors_restricts_classifier_input(data, states):
    assert compute_fused_accuracy(data, states, fusion_descriptors=["noise"]) < 0.4


def test_unknown_fusion_descriptor_error_lists_descriptors(data, states):
    with pytest.raises(InputError, match="no stream has levl; the descriptors are level, noise"):
        compute_fused_accuracy(data, states, fusion_descriptors=["levl"])


def test_joint_setting_trains_one_network_per_stream(data):
    state = Blstm(**FAST_SETTINGS, networks="joint").fit_stream(select_stream(data, "face"), "face")
    assert state["columns"].tolist() == [[0, 2]]
    assert compute_fused_accuracy(data, {"face": state}, networks="joint") > 0.8


def test_both_features_concatenate_layer1_and_layer2(data, states):
    encoder = BlstmEncoder("body", states["body"], FAST_SETTINGS["hidden"])
    frames, centers = encoder.load_frames(data.clips), np.arange(5)
    layer1, layer2, both = (
        encoder.extract_features(frames, centers, ClassifierSettings(fusion_features=name), 0)[0]
        for name in ("layer1", "layer2", "both")
    )
    assert layer1.shape == (5, 2 * FAST_SETTINGS["hidden"])
    np.testing.assert_array_equal(np.hstack([layer1, layer2]), both)


def test_fusion_falls_back_to_unimodal_scores_where_a_stream_is_invalid(data, states):
    model = Blstm(**FAST_SETTINGS)
    clip, _ = make_phase_recording(9)
    fusion = model.fit_fusion(data, states)
    (body_scores,) = model.score_stream(states["body"], [clip.only(["body"])], "body")
    clip.streams["face"].valid[100:150] = False
    no_face_scores, gap_scores = model.score_fused(fusion, states, [clip.only(["body"]), clip])
    np.testing.assert_allclose(no_face_scores, body_scores, atol=1e-4)
    np.testing.assert_allclose(gap_scores[101:149], body_scores[101:149], atol=1e-4)
    assert not np.allclose(gap_scores[:90], body_scores[:90], atol=1e-2)


def test_fit_with_ignored_frames_is_deterministic(data):
    targets = [np.where(np.arange(len(target)) < 50, IGNORED, target) for target in data.targets]
    partly_labeled = replace(select_stream(data, "body"), targets=targets)
    model = Blstm(**FAST_SETTINGS, max_updates=3)
    first, second = (model.fit_stream(partly_labeled, "body") for _ in range(2))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize("model", [Blstm(**FAST_SETTINGS), RandomForest()])
def test_clips_are_classified_by_static_posture(model):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    clips = [make_clip(face=2 * label - 1 + 0.2 * rng.normal(size=(12, 1))) for label in labels]
    state = model.fit_stream(Dataset("classify", clips[:30], labels[:30, None], ("a", "b")), "face")
    scores = np.concatenate(model.score_stream(state, clips[30:], "face"))
    assert scores.argmax(axis=1).tolist() == labels[30:].tolist()


def test_long_recording_uses_bounded_memory_and_is_independent_of_chunk_size(data, states):
    """Only the per-frame features, scores and label path may grow with the frame count."""
    model, decoder = Blstm(**FAST_SETTINGS), fit_sequence_model(data.targets, 4)
    fusion = model.fit_fusion(data, states)

    def segment_clip(clip, chunk_size):
        tracemalloc.start()
        (scores,) = score_clips(fusion, states, [clip], model, chunk_size=chunk_size)
        path = decode_viterbi(scores, decoder, smoothing=0.5)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return scores, path, peak_bytes

    short_clip, _ = make_phase_recording(9, cycle_count=60)
    long_clip, labels = make_phase_recording(9, cycle_count=1080)
    assert long_clip.duration > 3600
    segment_clip(short_clip, 512)  # Warm-up: exclude imports and JIT compilation.
    scores, path, long_peak_bytes = segment_clip(long_clip, 512)
    assert (path == labels).mean() > 0.8

    _, _, short_peak_bytes = segment_clip(short_clip, 512)
    extra_frame_count = len(long_clip.times) - len(short_clip.times)
    # Keeping the kernel values of all frames would alone take 2,048 bytes per frame.
    assert (long_peak_bytes - short_peak_bytes) / extra_frame_count < 100

    other_scores, other_path, _ = segment_clip(long_clip, 1777)
    np.testing.assert_allclose(other_scores, scores, atol=1e-3)
    np.testing.assert_array_equal(other_path, path)
