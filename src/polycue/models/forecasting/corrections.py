"""The linear stage of `residual`: a filter shared by all features, and two corrections of it.

One correction is a ridge regression on all features, which adapts online. The other is the filter's
mean residual at similar, earlier rows. Changes are in units of each feature's mean absolute
velocity. Shapes use N rows, H horizons and D features.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from polycue.arrays import Array, State
from polycue.models.forecasting.adaptation import (
    average_neighbor_residuals,
    regress_residuals_online,
)
from polycue.models.forecasting.history import History, compute_mean_magnitude
from polycue.models.forecasting.motion import (
    build_window_filters,
    compute_speed,
    compute_unit_velocities,
    fit_shared_filter,
    group_features,
)
from polycue.models.forecasting.ridge import fit_ridge

WINDOW_LENGTHS = (1, 2, 4, 8)
"""In samples; see `build_window_filters`."""
ROBUST_PENALTY = 0.15
"""The penalty of the ridge regression of clipped residuals on compressed regressors."""
DIRECT_PENALTY = 0.001
"""The penalty of the ridge regression of changes on velocities, for nearly linear dynamics."""
MAX_DIRECT_ERROR_RATIO = 0.95
"""A feature uses the direct regression where its error over the robust one's is below this."""
RIDGE_FOLD_COUNT = 5
ERROR_LIMIT = 2.0
"""Errors are clipped at this multiple of their mean magnitude."""
MAX_NEIGHBOR_AGE = 6000
"""In rows. The limit in a state is also at most the length of the longest training sequence."""
NEIGHBOR_PRECISION = 2.3
"""A neighbour's log weight is minus this times its squared distance, averaged over features."""


@dataclass(frozen=True)
class FilterOutputs:
    """The outputs of the filters that all features share."""

    forecasts: Array
    """(N, H, D) changes."""
    residuals: Array
    """(N, H, D): the measured changes minus `forecasts`; 0 where they are not `valid`."""
    valid: Array
    """(N, H, D)"""
    speeds: Array
    """(N, D)"""
    windows: Array
    """(N, windows × D): the outputs of `build_window_filters`."""
    levels: Array
    """(N, D): the distances from the running mean."""

    def compress_regressors(self, scale: Array) -> Array:
        """Return `windows` and `levels`, (N, F), in units of `scale` and with outliers shrunk."""
        return np.arcsinh(2 * np.hstack([self.windows, self.levels]) / scale)

    @property
    def error_factors(self) -> Array:
        """(N, 1, D): roughly proportional to the expected magnitude of `residuals`."""
        return self.speeds[:, None] + 0.5


def fit_corrections(history: History, rows: Array, horizons: Array) -> tuple[State, Array]:
    """Fit the linear stage at the sorted `rows` of `history`.

    Returns its state, and the corrections at `rows` as `compute_corrections` would return them,
    but from cross-validated regressions.
    """
    changes, valid = history.compute_future_changes(rows, horizons.tolist())
    latest_velocities = history.compute_velocities(rows, [1])[:, 0]
    mean_speed = compute_mean_magnitude(latest_velocities, history.valid[rows])
    velocities = compute_unit_velocities(history, rows, mean_speed)
    state = {
        "horizons": horizons,
        "mean_speed": mean_speed,
        "filter": fit_shared_filter(velocities, (changes / mean_speed).mT, valid.mT, mean_speed),
    }
    outputs = _apply_filters(history, rows, state)
    regressor_rms = np.sqrt(np.square(np.hstack([outputs.windows, outputs.levels])).mean(axis=0))
    longest_sequence = max(part.stop - part.start for part in history.find_sequences(rows))
    state |= {
        "regressor_scale": np.where(regressor_rms > 1e-9, regressor_rms, 1),
        "relative_error": compute_mean_magnitude(outputs.residuals / outputs.error_factors, valid),
        "mean_error": compute_mean_magnitude(outputs.residuals, valid),
        "mean_weight": _compute_sample_weights(outputs.speeds).mean(axis=0),
        "groups": group_features(outputs.residuals[:, 0]),
        "max_neighbor_age": np.array(min(longest_sequence, MAX_NEIGHBOR_AGE)),
    }
    regressions, predictions = _fit_regressions(outputs, state)
    state |= regressions
    return state, _adapt_corrections(history, rows, outputs, predictions, state)


def compute_corrections(history: History, state: State) -> Array:
    """Return (N, D, 2 H): the regression's correction at each horizon, then the neighbours'."""
    rows = np.arange(len(history))
    outputs = _apply_filters(history, rows, state)
    predictions = np.where(
        state["use_direct"],
        np.tensordot(outputs.windows, state["direct"], 1) - outputs.forecasts,
        np.tensordot(outputs.compress_regressors(state["regressor_scale"]), state["robust"], 1),
    )
    return _adapt_corrections(history, rows, outputs, predictions, state)


def _apply_filters(history: History, rows: Array, state: State) -> FilterOutputs:
    mean_speed, horizons = state["mean_speed"], state["horizons"]
    filters = np.hstack([state["filter"], build_window_filters(WINDOW_LENGTHS)])

    def filter_velocities(block_rows: Array) -> Array:
        velocities = compute_unit_velocities(history, block_rows, mean_speed)
        return np.concatenate([compute_speed(velocities), velocities @ filters], axis=2).mT

    filtered = history.map_rows(filter_velocities, rows)
    speeds, forecasts, windows = np.split(filtered, [1, 1 + len(horizons)], axis=1)
    changes, valid = history.compute_future_changes(rows, horizons.tolist())
    return FilterOutputs(
        forecasts=forecasts,
        residuals=(changes / mean_speed - forecasts) * valid,
        valid=valid,
        speeds=speeds[:, 0],
        windows=windows.reshape(len(rows), -1),
        levels=history.centered_values[rows],
    )


def _fit_regressions(outputs: FilterOutputs, state: State) -> tuple[State, Array]:
    """Return both regressions' state, and the better one's cross-validated residuals (N, H, D)."""
    residuals, valid = outputs.residuals, outputs.valid
    inputs = outputs.compress_regressors(state["regressor_scale"])
    row_weights = _compute_sample_weights(np.sqrt(np.square(outputs.speeds).mean(axis=1)))
    limits = _compute_error_limits(outputs, state)
    fit = partial(fit_ridge, valid=valid, row_weights=row_weights, fold_count=RIDGE_FOLD_COUNT)
    robust = fit(inputs, residuals.clip(-limits, limits), penalty=ROBUST_PENALTY)
    direct = fit(outputs.windows, residuals + outputs.forecasts, penalty=DIRECT_PENALTY)
    direct_predictions = direct.predictions - outputs.forecasts
    direct_error = compute_mean_magnitude(direct_predictions - residuals, valid)
    robust_error = compute_mean_magnitude(robust.predictions - residuals, valid)
    use_direct = direct_error < MAX_DIRECT_ERROR_RATIO * robust_error
    moments = (inputs.T * row_weights) @ inputs / row_weights.sum()
    regularizer = ROBUST_PENALTY * np.eye(len(moments), dtype=np.float32)
    regressions = {
        "robust": robust.weights,
        "direct": direct.weights,
        "use_direct": use_direct,
        "preconditioner": np.linalg.inv(moments + regularizer),
    }
    return regressions, np.where(use_direct, direct_predictions, robust.predictions)


def _adapt_corrections(
    history: History, rows: Array, outputs: FilterOutputs, predictions: Array, state: State
) -> Array:
    """Adapt the regressions' `predictions` and add the neighbours', in each sequence of `rows`."""
    horizons, groups = state["horizons"], state["groups"]
    inputs = outputs.compress_regressors(state["regressor_scale"])
    error_limits = _compute_error_limits(outputs, state)
    sample_weights = _compute_sample_weights(outputs.speeds) / state["mean_weight"]
    max_residual = ERROR_LIMIT * state["mean_error"]
    # Neighbours have a similar value halfway to the last forecast, and a similar forecast change.
    change = outputs.forecasts[:, -1] * state["mean_speed"]
    coordinates = np.stack([history.values[rows] + change / 2, np.arcsinh(3 * change)], axis=2)
    coordinates *= np.sqrt(NEIGHBOR_PRECISION / np.bincount(groups))[groups, None]
    adapted, neighbor_means = predictions.copy(), np.zeros_like(predictions)
    for part in history.find_sequences(rows):
        adapted[part] += regress_residuals_online(
            inputs[part],
            outputs.residuals[part] - predictions[part],
            horizons=horizons.tolist(),
            sample_weights=sample_weights[part, None] * outputs.valid[part],
            error_limits=error_limits[part],
            preconditioner=state["preconditioner"],
        )
        clipped_residuals = outputs.residuals[part].clip(-max_residual, max_residual)
        for group in range(groups.max() + 1):
            columns = groups == group
            neighbor_means[part, :, columns] = average_neighbor_residuals(
                coordinates[part, columns].reshape(len(clipped_residuals), -1),
                clipped_residuals[..., columns],
                min_age=int(horizons.max()),
                max_age=int(state["max_neighbor_age"]),
            )
    return np.concatenate([adapted, neighbor_means], axis=1).mT


def _compute_error_limits(outputs: FilterOutputs, state: State) -> Array:
    return ERROR_LIMIT * state["relative_error"] * outputs.error_factors


def _compute_sample_weights(speeds: Array) -> Array:
    """Return least squares weights that fall with `speeds`, since errors grow with them."""
    return (speeds + 0.2) ** -1.5
