import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from polycue.preprocessing import pca
from polycue.preprocessing.pca import (
    apply_projection,
    compute_subject_statistics,
    fit_projection,
    invert_projection,
    normalize_track,
)
from polycue.track import Track, build_block_names


def make_track(values, names=None, valid=None):
    valid = np.ones(len(values), bool) if valid is None else valid
    names = names or build_block_names("wide", values.shape[1])
    return Track(np.arange(len(values)) / 10, values.astype(np.float32), valid, names)


def make_track_with_invalid_outlier():
    return make_track(np.array([[1.0], [1e6], [3.0]]), valid=np.array([True, False, True]))


@pytest.mark.parametrize("width", [12, 1100])
def test_whitening_equals_scikit_learn_up_to_sign(width):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(300, 3)) * [5, 3, 2]) @ rng.normal(size=(3, width)) + 7
    values += rng.normal(size=values.shape)
    reference = make_pipeline(StandardScaler(), PCA(3, whiten=True, svd_solver="full"))
    expected = reference.fit(values[:200]).transform(values[200:]) * np.sqrt(200 / 199)

    projection = fit_projection([make_track(values[:200])], components=3)
    actual = apply_projection(projection, make_track(values[200:])).values

    assert np.abs(actual) == pytest.approx(np.abs(expected), abs=2e-3)


def test_projection_only_standardizes_narrow_descriptor():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=(50, 30)), np.arange(50) * 1e-3, np.full(50, 4.0)]
    track = make_track(values, (*build_block_names("hog", 30), "head/nod", "head/still"))

    reduced = apply_projection(fit_projection([track], components=2), track)

    assert reduced.names == ("hog/pc0", "hog/pc1", "head/nod", "head/still")
    expected = (np.arange(50) - 24.5) / np.arange(50).std()
    assert reduced.values[:, 2] == pytest.approx(expected, abs=1e-4)
    assert not reduced.values[:, 3].any()


def test_projection_keeps_at_most_one_component_per_five_frames():
    track = make_track(np.random.default_rng(0).normal(size=(15, 30)))
    assert apply_projection(fit_projection([track], components=20), track).values.shape == (15, 3)


def test_projection_ignores_invalid_frames():
    track = make_track_with_invalid_outlier()
    reduced = apply_projection(fit_projection([track], components=5), track)
    assert reduced.values.ravel().tolist() == [-1, 0, 1]


def test_projection_is_empty_without_valid_frames():
    track = make_track(np.ones((2, 1)), valid=np.zeros(2, bool))
    assert fit_projection([track], components=1) == {}


def test_subject_statistics_pool_valid_frames_of_all_tracks():
    track = make_track_with_invalid_outlier()
    statistics = compute_subject_statistics([track, make_track(np.array([[-5.0], [9.0]]))])
    assert normalize_track(track, statistics).values[0, 0] == pytest.approx(-1 / 5)


def test_large_training_set_is_subsampled_evenly(monkeypatch):
    monkeypatch.setattr(pca, "MAX_SAMPLE_BYTES", 4000)
    ramps = [make_track(np.arange(i, i + 700.0)[:, None]) for i in range(0, 70_000, 700)]
    assert fit_projection(ramps, components=1)["mean"][0] == pytest.approx(35_000, rel=0.01)


def test_inverse_projection_recovers_low_rank_features():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=(50, 2)) @ rng.normal(size=(2, 8)) + 3, np.arange(50)]
    track = make_track(values, (*build_block_names("hog", 8), "head/nod"))
    projection = fit_projection([track], components=2)

    restored = invert_projection(
        projection, apply_projection(projection, track).values, track.times
    )

    assert restored.names == track.names
    np.testing.assert_allclose(restored.values, values, atol=1e-3)


def test_statistics_use_only_measured_values():
    values = np.array([[1.0, 32], [2, 0], [3, 34], [4, 0]], np.float32)
    track = Track.from_mask(np.arange(4.0) * 10, values, values > 0, ("s/a", "s/temperature"))
    reduced = apply_projection(fit_projection([track], components=8), track)
    assert reduced.values[:, 1].tolist() == [-1, 0, 1, 0]
    assert np.array_equal(reduced.measured, track.measured)
    assert compute_subject_statistics([track])[:, 1].tolist() == [33, 1]


def test_components_are_estimated_from_the_measured_columns():
    rng = np.random.default_rng(0)
    values = 33 + rng.normal(size=(400, 2)) * [1, 0.5] @ rng.normal(size=(2, 12))
    complete, measured = make_track(values), np.ones(values.shape, bool)
    measured[:200, :3] = False
    partial = Track.from_mask(complete.times, complete.values * measured, measured, complete.names)
    reduced = apply_projection(fit_projection([partial], components=2), partial).values
    expected = apply_projection(fit_projection([complete], components=2), complete).values
    assert np.abs((reduced * expected).mean(axis=0)) == pytest.approx(1, abs=0.03)
