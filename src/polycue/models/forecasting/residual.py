"""The `residual` forecaster: an adaptive linear forecast, corrected by networks."""

from typing import ClassVar

from pydantic import Field

from polycue.arrays import State
from polycue.models.base import Dataset
from polycue.models.forecasting.base import Forecaster, ForecastFunction
from polycue.models.forecasting.history import History


class ResidualForecaster(Forecaster):
    """A linear forecast that adapts to each recording's past, corrected by small networks."""

    cost: ClassVar[int] = 3

    networks: int = Field(default=2, ge=1, le=32)
    """Networks whose forecasts are averaged."""
    hidden: int = Field(default=48, ge=1, le=2048)
    """Units in each of a network's two hidden layers."""
    updates: int = Field(default=700, ge=1, le=1_000_000)
    """Training batches, each of 512 values."""
    rate: float = Field(default=8e-3, gt=0, le=1)
    """The peak learning rate."""
    mixing: float = Field(default=1.5, ge=0, le=10)
    """How much of another feature's motion is mixed into each training example."""

    def fit_history(self, history: History, data: Dataset) -> State:
        from polycue.models.forecasting.residual_training import fit_residual_model

        return fit_residual_model(
            history,
            data,
            member_count=self.networks,
            hidden_count=self.hidden,
            update_count=self.updates,
            learning_rate=self.rate,
            mixing_std=self.mixing,
        )

    def build_forecast_function(self, state: State) -> ForecastFunction:
        from polycue.models.forecasting.residual_legacy import build_legacy_function
        from polycue.models.forecasting.residual_network import build_residual_function

        return build_legacy_function(state) if "near" in state else build_residual_function(state)
