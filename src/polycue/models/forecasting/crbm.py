"""The `crbm` forecaster: a conditional restricted Boltzmann machine of velocities."""

from typing import ClassVar

from pydantic import Field

from polycue.arrays import State
from polycue.models.base import Dataset
from polycue.models.forecasting.base import Forecaster, ForecastFunction
from polycue.models.forecasting.history import History


class CrbmForecaster(Forecaster):
    """A CRBM of velocities, trained by contrastive divergence and run forwards step by step."""

    cost: ClassVar[int] = 2

    hidden: int = Field(default=48, ge=1, le=4096)
    """Hidden units."""
    history: int = Field(default=6, ge=1, le=32)
    """Past velocities that each velocity is conditioned on."""
    updates: int = Field(default=600, ge=1, le=1_000_000)
    """Training batches."""
    rate: float = Field(default=0.005, gt=0, le=1)
    """The peak learning rate."""

    def fit_history(self, history: History, data: Dataset) -> State:
        from polycue.models.forecasting.crbm_rollout import fit_crbm

        return fit_crbm(
            history,
            hidden_count=self.hidden,
            history_length=self.history,
            update_count=self.updates,
            learning_rate=self.rate,
            seed=data.seed,
        )

    def build_forecast_function(self, state: State) -> ForecastFunction:
        from polycue.models.forecasting.crbm_rollout import build_rollout_function

        return build_rollout_function(state)
