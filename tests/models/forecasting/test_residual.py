"""The `residual` forecaster on synthetic motion."""

import numpy as np
import pytest
from scipy.signal import lfilter

from polycue.models.forecasting.motion import fit_shared_filter, group_features
from polycue.models.forecasting.residual import ResidualForecaster
from tests.models.forecasting.helpers import make_clip, make_dataset, make_track

MODEL = ResidualForecaster(updates=40, hidden=16)


def make_motion(seed, length, coupling=0.0):
    """Return two random walks and a constant. `coupling` makes the second follow the first."""
    steps = lfilter([1], [1, -0.5], np.random.default_rng(seed).normal(size=(length, 2)), axis=0)
    steps[2:, 1] = np.sqrt(1 - coupling**2) * steps[2:, 1] + coupling * steps[:-2, 0]
    return np.column_stack([steps.cumsum(axis=0), np.zeros(length)])


def fit_state(values):
    return MODEL.fit_stream(make_dataset([make_clip(a=make_track(values))]), "a")


def forecast_values(state, *sequences):
    return MODEL.score_stream(state, [make_clip(a=make_track(each)) for each in sequences], "a")


def compute_step_errors(state, values):
    """Return the absolute errors (T - 1, D) at a horizon of 1."""
    return np.abs(forecast_values(state, values)[0][:-1, 0] - values[1:])


@pytest.fixture(scope="module")
def coupled_state():
    return fit_state(make_motion(0, 2000, coupling=0.95))


@pytest.mark.parametrize("length", [33, 64, 261, 700])
def test_truncating_a_recording_leaves_earlier_forecasts_unchanged(coupled_state, length):
    values = make_motion(1, 900)
    complete, truncated = forecast_values(coupled_state, values, values[:length])
    np.testing.assert_allclose(truncated, complete[:length], atol=1e-4)


def test_adaptation_does_not_carry_over_to_the_next_recording(coupled_state):
    values = make_motion(1, 300)
    first, _, last = forecast_values(coupled_state, values, make_motion(2, 300, -0.9), values)
    np.testing.assert_array_equal(first, last)


def test_leading_feature_lowers_the_error_of_its_follower(coupled_state):
    leader_error, follower_error, _ = compute_step_errors(
        coupled_state, make_motion(1, 500, coupling=0.95)
    ).mean(axis=0)
    assert follower_error < 0.7 * leader_error


def test_error_falls_within_a_recording_whose_coupling_is_reversed(coupled_state):
    errors = compute_step_errors(coupled_state, make_motion(1, 5000, coupling=-0.95))[:, 1]
    assert errors[-1000:].mean() < 0.75 * errors[:500].mean()


def test_motion_of_a_feature_that_was_constant_in_training_spares_the_others(coupled_state):
    values = make_motion(1, 1000, coupling=0.95)
    expected_errors = compute_step_errors(coupled_state, values).mean(axis=0)
    values[:, 2] = make_motion(2, 1000)[:, 0]
    errors = compute_step_errors(coupled_state, values).mean(axis=0)
    assert (errors[:2] < 1.2 * expected_errors[:2]).all()
    assert errors[2] < 1.5 * np.abs(np.diff(values[:, 2])).mean()


def test_shared_filter_ignores_outliers_and_unknown_targets():
    rng = np.random.default_rng(0)
    motions = rng.normal(size=(1000, 2, 16))
    changes, valid = 2 * motions[..., :1], rng.random((1000, 2, 1)) > 0.3
    changes[::20] += 30 * motions[::20, :, 1:2]
    weights = fit_shared_filter(motions, changes * valid, valid, np.ones(2))
    np.testing.assert_allclose(weights[:, 0], 2 * np.eye(16)[0], atol=0.1)


def test_features_with_simultaneous_errors_form_a_group():
    rng = np.random.default_rng(0)
    sources = np.tile([0, 1, 2], 3)
    groups = group_features(rng.normal(size=(500, 9)) * rng.lognormal(size=(500, 3))[:, sources])
    np.testing.assert_array_equal(groups[:, None] == groups, sources[:, None] == sources)
