import numpy as np
import pytest

from polycue.models.base import Dataset
from polycue.models.blstm.model import Blstm
from polycue.models.recording_normalization import (
    MIN_RECORDING_STD,
    normalize_recording,
    should_normalize_recordings,
)
from polycue.models.tcn.model import Tcn
from tests.models.synthetic_clips import (
    compute_accuracy,
    compute_test_accuracy,
    make_clip,
    make_posture_clip,
    sample_smooth_noise,
)


@pytest.mark.parametrize(
    ("cue", "bout_length", "offset_std", "expected"),
    [
        ("motion", 20, 1, True),
        ("motion", 20, 0, False),
        ("motion", 100, 1, False),
        ("posture", 20, 3, False),
        ("posture", 100, 0, False),
    ],
)
def test_only_brief_motions_with_offsets_are_normalized(cue, bout_length, offset_std, expected):
    rng, target = np.random.default_rng(0), np.arange(400) // bout_length % 2
    clips = []
    for _ in range(8):
        signal = 2.0 if cue == "posture" else rng.normal(size=(400, 3))
        values = signal * target[:, None] + 0.3 * sample_smooth_noise(rng, 400)
        clips.append(make_clip(a=values + offset_std * rng.normal(size=3)))
    data = Dataset("segment", clips, [target] * 8, ("no", "yes"), list("ppqqrrss"))
    assert should_normalize_recordings(data, "a") is expected


def test_noise_of_a_motionless_recording_is_not_amplified():
    track = make_clip(a=0.1 * np.random.default_rng(0).normal(size=(400, 3))).streams["a"]
    assert normalize_recording(track, min_std=MIN_RECORDING_STD).values.std() < 0.12


@pytest.mark.parametrize("model", [Tcn(channels=16, epochs=12), Blstm(hidden=8, max_updates=60)])
def test_postures_are_labelled_whatever_their_mix(model):
    rng = np.random.default_rng(0)

    def build_dataset(targets):
        noise = (0.1 * rng.normal(size=3) + 0.2 * rng.normal(size=(600, 3)) for _ in targets)
        clips = [
            make_clip(a=2 * np.eye(3)[y] - 0.67 + x) for y, x in zip(targets, noise, strict=True)
        ]
        return Dataset("segment", clips, targets, ("lie", "sit", "stand"), list("pqrs"))

    state = model.fit_stream(build_dataset([np.arange(600) // 100 % 3] * 4), "a")
    for target in (np.ones(600, int), 2 * (np.arange(600) >= 522)):
        data = build_dataset([target])
        assert compute_accuracy(model.score_stream(state, data.clips, "a"), data) > 0.95


def test_relative_blstm_keeps_the_posture_of_a_clip():
    model = Blstm(relative=True, hidden=8, max_updates=40)
    assert compute_test_accuracy(model, make_posture_clip, train_count=24, test_count=20) > 0.9
