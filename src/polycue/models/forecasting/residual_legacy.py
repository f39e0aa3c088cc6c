"""Inference for stored `residual` states that have the ridge weights `near` and `far`.

No such state is trained any more. Its network reads one feature's motion vector at a time: the
velocities between `LAGS`, the distances from the running mean and from the first value, and the
two linear forecasts, in units of the feature's mean absolute velocity.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array, State
from polycue.models.forecasting.base import ForecastFunction
from polycue.models.forecasting.history import History
from polycue.models.nn.serialization import load_state

LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64)
RECENT_LAG_COUNT = 8
"""The number of latest velocities that dominate the speed and give the accelerations."""
ACTIVITY_LAG_INDICES = [0, 2, 5, 7, 9, 11, 13, 15]
"""Indices into `LAGS` at which the speed over all features (the activity) is an input."""
MAX_SPEED = 30.0
"""Input speeds are clipped to this, so that a glitch in one feature does not affect the others."""


class LegacyNetwork(nn.Module):
    """Adds a learned correction to the `near` linear forecast of one feature.

    The names of submodules, parameters and buffers are array names in stored states.
    """

    def __init__(self, feature_count: int, horizons: Array, hidden_count: int) -> None:
        super().__init__()
        motion_size = len(LAGS) + 2 + 2 * len(horizons)
        activity_size = len(ACTIVITY_LAG_INDICES) + 1
        # The other inputs are the accelerations, the log speed and the direction.
        input_size = motion_size + activity_size + (RECENT_LAG_COUNT - 1) + 2
        self.identity = nn.Parameter(torch.zeros(feature_count, hidden_count))
        """Each feature's embedding, which is added to the first layer's output."""
        self.first = nn.Linear(input_size, hidden_count)
        self.second = nn.Linear(hidden_count, hidden_count)
        self.last = nn.Linear(hidden_count + input_size, len(horizons))
        self.reach = nn.Buffer(torch.tensor([30, 30, *horizons, *horizons], dtype=torch.float32))
        """The scale of each distance in a motion vector."""
        self.miss = nn.Buffer(torch.ones(len(horizons)))
        """The `near` forecast's mean absolute error at unit speed: the scale of corrections."""

    def forward(self, motions: Tensor, activity: Tensor, feature_indices: Tensor) -> Tensor:
        """Forecast changes (..., horizons) in the units of `motions` (..., lags + 2 + 2 horizons).

        `activity` (..., 9) describes all features, and `feature_indices` (...) says which feature
        each motion vector belongs to.
        """
        speed = _compute_speed(motions)
        direction = torch.where(motions[..., :3].sum(-1, keepdim=True) < 0, -1.0, 1.0)
        normalized = motions / (speed * direction)
        velocities, distances = normalized[..., : len(LAGS)], normalized[..., len(LAGS) :]
        accelerations = 3 * velocities[..., :RECENT_LAG_COUNT].diff()
        compressed_distances = (distances / self.reach).asinh()
        log_speed = speed.clamp(max=MAX_SPEED).log()
        inputs = torch.cat(
            [velocities, accelerations, compressed_distances, log_speed, direction, activity], -1
        )
        hidden = torch.relu(self.first(inputs) + self.identity[feature_indices])
        hidden = hidden + torch.relu(self.second(hidden))
        correction = self.last(torch.cat([hidden, inputs], -1)) * self.miss * speed * direction
        return self.get_linear_forecast(motions) + correction

    def get_linear_forecast(self, motions: Tensor) -> Tensor:
        """Return the `near` linear forecast (..., horizons) that is part of `motions`."""
        return motions[..., len(LAGS) + 2 :][..., : len(self.miss)]


def build_legacy_function(state: State) -> ForecastFunction:
    """Build the forecast function of a `state` that has the key `near`."""
    (feature_count, hidden_count), mean_speed = state["identity"].shape, state["typical"]
    network = load_state(LegacyNetwork(feature_count, state["horizons"], hidden_count), state)

    @torch.no_grad()
    def forecast_rows(history: History, rows: Array) -> Array:
        linear_forecasts = [
            np.tensordot(inputs, state[name], 1)
            for name, inputs in _build_linear_inputs(history, rows).items()
        ]
        motions, activity = _build_network_inputs(history, rows, linear_forecasts, mean_speed)
        activity = activity[:, None].expand(-1, feature_count, -1)
        return network(motions, activity, torch.arange(feature_count)).mT.numpy() * mean_speed

    return lambda history: history.map_rows(partial(forecast_rows, history))


def _compute_speed(motions: Tensor) -> Tensor:
    """Return a positive speed (..., 1) that is dominated by the recent velocities."""
    squares = motions[..., : len(LAGS)].square()
    mean_square = squares[..., :RECENT_LAG_COUNT].mean(-1) + 0.2 * squares.mean(-1)
    return mean_square.sqrt()[..., None] + 0.1


def _build_linear_inputs(history: History, rows: Array) -> dict[str, Array]:
    near = history.compute_velocities(rows, [1, 2, 3, 5, 8]).reshape(len(rows), -1)
    far = history.compute_velocities(rows, [1, 2, 4, 8, 16, 32]).reshape(len(rows), -1)
    return {"near": near, "far": np.hstack([far, history.centered_values[rows]])}


def _build_network_inputs(
    history: History, rows: Array, linear_forecasts: list[Array], mean_speed: Array
) -> tuple[Tensor, Tensor]:
    """Return motion vectors (rows, D, ...) and activity (rows, 9), which ends with the clip age."""
    velocities = history.compute_velocities(rows, LAGS)
    distances = history.centered_values[rows, None], history.values[rows, None]
    motions = np.concatenate([velocities, *distances, *linear_forecasts], axis=1) / mean_speed
    clipped_squares = np.minimum(motions[:, ACTIVITY_LAG_INDICES] ** 2, MAX_SPEED**2)
    log_speeds = np.log(np.sqrt(np.mean(clipped_squares, axis=2)) + 0.05)
    elapsed_rows = np.minimum(rows - history.first_rows[rows], LAGS[-1])
    clip_age = np.log1p(elapsed_rows, dtype=np.float32) / 2 - 1
    speed_ratios = 2 * (log_speeds[:, 1:] - log_speeds[:, :1])
    activity = np.column_stack([log_speeds[:, 0], speed_ratios, clip_age])
    return torch.from_numpy(motions).mT, torch.from_numpy(activity)
