from dataclasses import replace

import librosa
import numpy as np
import pytest
from sklearn.linear_model import Ridge

from polycue.models.elastic.model import Elastic
from polycue.models.elastic.regression import solve_kernel_ridge
from polycue.models.elastic.warping import compute_dtw_distances
from tests.models.synthetic_clips import (
    compute_test_accuracy,
    make_binary_dataset,
    make_clip,
    make_posture_clip,
)


def test_dtw_distances_match_librosa():
    rng = np.random.default_rng(0)
    queries, references = (rng.normal(size=(count, 12, 3)).astype(np.float32) for count in (3, 37))
    is_outside_band = np.abs(np.subtract.outer(np.arange(12), np.arange(12))) > 6

    def compute_librosa_distance(query, reference):
        costs = np.linalg.norm(query[:, None] - reference, axis=2) + 1e6 * is_outside_band
        totals = librosa.sequence.dtw(C=costs, weights_mul=np.array([2.0, 1, 1]), backtrack=False)
        return (totals[-1, -1] + costs[0, 0]) / 24

    expected = [[compute_librosa_distance(q, r) for r in references] for q in queries]
    np.testing.assert_allclose(compute_dtw_distances(queries, references), expected, rtol=1e-4)


def test_kernel_ridge_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(20, 4)), rng.normal(size=(20, 2)), rng.random(20)
    dual, intercept = solve_kernel_ridge(x @ x.T, y, 0.3 / weights)
    expected = Ridge(0.3).fit(x, y, sample_weight=weights)
    assert x.T @ dual == pytest.approx(expected.coef_.T)
    assert intercept == pytest.approx(expected.intercept_)


def test_movement_is_recognized_at_any_onset_and_speed():
    def make_pulse_clip(rng, label):
        t = (np.arange(40) - rng.uniform(12, 28)) / rng.uniform(2, 4)
        pulse = np.c_[np.exp(-(t**2)), (2 * label - 1) * t * np.exp(-(t**2))]
        return make_clip(a=pulse + 0.03 * rng.normal(size=(40, 2)))

    assert compute_test_accuracy(Elastic(), make_pulse_clip, train_count=8, test_count=60) > 0.95


def test_subsampling_to_max_clips_keeps_rare_class():
    data = make_binary_dataset(make_posture_clip, 60, seed=0)
    data = replace(data, targets=[*data.targets[:-1], [2]], classes=("x", "y", "z"))
    state = Elastic(max_clips=10).fit_stream(data, "a")
    # The first clip of one class is not among the ten evenly spaced clips, so it is added.
    assert len(state["streams/a/examples"]) == 10 + 1
    assert Elastic().score_stream(state, data.clips[-1:], "a")[0][0, 2] > -5


def test_single_frame_clips_are_classified():
    def make_single_frame_clip(rng, label):
        return make_clip(a=rng.normal(label, 0.3, (1, 5)))

    accuracy = compute_test_accuracy(
        Elastic(), make_single_frame_clip, train_count=20, test_count=40
    )
    assert accuracy == 1
