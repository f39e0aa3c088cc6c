"""Baseline forecasters: persistence, constant velocity and linear autoregression."""

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import Dataset
from polycue.models.forecasting.base import Forecaster, ForecastFunction
from polycue.models.forecasting.history import History
from polycue.models.forecasting.ridge import fit_ridge

LEVEL_FOLD_COUNT = 5
"""Cross-validation folds that choose `LinearAr.level`."""


class Persistence(Forecaster):
    """Forecasts that every feature keeps its current value."""

    def fit_history(self, history: History, data: Dataset) -> State:
        return {}

    def build_forecast_function(self, state: State) -> ForecastFunction:
        horizon_count = len(state["horizons"])
        return lambda history: np.zeros((len(history), horizon_count, history.feature_count))


class ConstantVelocity(Forecaster):
    """Forecasts that every feature keeps its latest velocity."""

    span: int = Field(default=1, ge=1, le=1000)
    """Samples over which the velocity is measured."""

    def fit_history(self, history: History, data: Dataset) -> State:
        return {}

    def build_forecast_function(self, state: State) -> ForecastFunction:
        def forecast_changes(history: History) -> Array:
            velocities = history.compute_velocities(np.arange(len(history)), [self.span])
            return velocities * state["horizons"][:, None]

        return forecast_changes


class LinearAr(Forecaster):
    """Ridge regression on the latest samples of every feature, fitted for each horizon."""

    steps: int = Field(default=10, ge=1, le=32)
    """Samples that the regression uses, including the current one."""
    penalty: float = Field(default=1e-4, ge=1e-10, le=100)
    """The ridge penalty for each training sample."""
    level: bool | None = None
    """Whether each feature's distance from its mean so far is also an input, which helps if motion
    returns to rest and harms if it drifts. By default cross-validation decides."""

    def fit_history(self, history: History, data: Dataset) -> State:
        rows = history.sample_rows()
        inputs = self._build_inputs(history, rows)
        changes, valid = history.compute_future_changes(rows, data.horizons)
        level_options = (False, True) if self.level is None else (self.level,)
        fold_count = LEVEL_FOLD_COUNT if self.level is None else 1
        candidates = []
        for use_level in level_options:
            first_column = 0 if use_level else history.feature_count
            fit = fit_ridge(
                inputs[:, first_column:],
                changes,
                valid,
                penalty=self.penalty,
                fold_count=fold_count,
            )
            error = np.abs(fit.predictions - changes).sum(where=valid, dtype=float)
            candidates.append((error, np.pad(fit.weights, ((first_column, 0), (0, 0), (0, 0)))))
        _, weights = min(candidates, key=lambda candidate: candidate[0])
        return {"weights": weights}

    def build_forecast_function(self, state: State) -> ForecastFunction:
        return lambda history: history.map_rows(
            lambda rows: np.tensordot(self._build_inputs(history, rows), state["weights"], 1)
        )

    def _build_inputs(self, history: History, rows: Array) -> Array:
        """Return one level and differences, which are far less collinear than the samples."""
        velocities = history.compute_velocities(rows, range(1, self.steps)).reshape(len(rows), -1)
        intercept = np.ones((len(rows), 1), np.float32)
        return np.hstack([history.centered_values[rows], velocities, intercept])
