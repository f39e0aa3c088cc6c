"""The corrections that `residual` learns from earlier rows of the same sequence."""

import numpy as np
import pytest

from polycue.models.forecasting.adaptation import (
    UPDATE_INTERVAL,
    average_neighbor_residuals,
    regress_residuals_online,
)

HORIZONS = (1, 7, 40)


def run_online_regression(inputs, residuals, sample_weight=1.0):
    return regress_residuals_online(
        inputs,
        residuals,
        horizons=HORIZONS,
        sample_weights=np.full_like(residuals, sample_weight),
        error_limits=np.full_like(residuals, 1e4),
        preconditioner=np.eye(inputs.shape[1], dtype=np.float32),
    )


def run_neighbor_average(coordinates, residuals, max_age=500):
    return average_neighbor_residuals(coordinates, residuals, min_age=40, max_age=max_age)


def make_arrays(row_count):
    """Return random inputs (T, 3) and residuals (T, horizons, 2)."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((row_count, 3), np.float32)
    return inputs, rng.standard_normal((row_count, len(HORIZONS), 2), np.float32)


@pytest.mark.parametrize("predict", [run_online_regression, run_neighbor_average])
@pytest.mark.parametrize("row", [3 * UPDATE_INTERVAL - 1, 3 * UPDATE_INTERVAL, 299, 300])
def test_prediction_ignores_residuals_whose_target_is_later(predict, row):
    inputs, residuals = make_arrays(400)
    is_target_later = np.arange(400)[:, None] + HORIZONS > row
    later_inputs = inputs + 9 * (np.arange(400) > row)[:, None].astype(np.float32)
    original = predict(inputs, residuals)
    modified = predict(later_inputs, np.where(is_target_later[..., None], 99, residuals))
    np.testing.assert_array_equal(original[: row + 1], modified[: row + 1])
    assert original[row].all()


def test_online_regression_learns_a_linear_relation():
    inputs, residuals = make_arrays(3000)
    residuals[:] = inputs[:, None, :2] * [2, -1]
    errors = np.abs(run_online_regression(inputs, residuals, sample_weight=10) - residuals)
    assert errors[-500:].mean() < 0.15 * np.abs(residuals).mean()


def test_online_regression_is_stable_for_inputs_far_above_the_training_scale():
    inputs, residuals = make_arrays(3000)
    assert np.abs(run_online_regression(1000 * inputs, residuals)).mean() < 1


def test_online_regression_ignores_targets_of_zero_weight():
    assert not run_online_regression(*make_arrays(200), sample_weight=0).any()


def test_neighbor_average_recalls_the_residual_of_a_repeated_state():
    states = np.arange(1500) // 50 % 2
    residuals = np.broadcast_to(np.float32(2 * states - 1)[:, None, None], (1500, 3, 2))
    predictions = run_neighbor_average(5.0 * states[:, None], residuals)
    np.testing.assert_allclose(predictions[500:], residuals[500:], atol=0.15)


def test_neighbor_average_ignores_rows_older_than_max_age():
    residuals = np.zeros((600, 3, 2), np.float32)
    residuals[0] = 1
    predictions = run_neighbor_average(np.zeros((600, 1)), residuals, max_age=333)
    np.testing.assert_array_equal(np.flatnonzero(predictions[:, 0, 0]), np.arange(40, 334))
