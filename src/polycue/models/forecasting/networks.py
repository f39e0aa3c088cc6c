"""The gesture forecasting paper's networks: a memory layer, a hidden layer and a linear output.

Each module takes a history and `rows` (B, n): B sequences of n consecutive row indices. The names
of submodules, parameters and buffers are array names in stored states.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array
from polycue.models.forecasting.focused_units import FocusedUnits
from polycue.models.forecasting.history import History, compute_mean_magnitude


class MemoryLayer(nn.Module):
    """Summarises the past of `rows` (B, n) as inputs (B, n, `output_size`) of the hidden layer.

    With `relative`, it reads velocities in place of values.
    """

    training_sequence_length = 1
    """n in training: the number of consecutive rows that share one recurrent computation."""

    def __init__(self, feature_count: int, output_size: int, relative: bool) -> None:
        super().__init__()
        self.feature_count, self.output_size, self.relative = feature_count, output_size, relative
        self.mean = nn.Buffer(torch.zeros(feature_count))
        """The training mean of the values."""
        self.pace = nn.Buffer(torch.ones(feature_count))
        """The scale by which velocities are divided."""

    def center_values(self, history: History, rows: Array) -> Tensor:
        """Return the values (..., D) at `rows`, minus the training mean."""
        return torch.from_numpy(history.values[rows]) - self.mean

    def build_input_vectors(self, history: History, rows: Array, lags: Sequence[int]) -> Tensor:
        """Build the paper's input vectors (..., lags, D + 1) at increasing `lags` before `rows`.

        A vector holds the values, or if `relative` the velocities that led to them, followed by
        the logarithm of the sample interval.
        """
        lagged_rows = history.get_lagged_rows(rows, lags)
        if self.relative:
            velocities = history.compute_velocities(rows, [*lags[1:], lags[-1] + 1])
            values = torch.from_numpy(velocities) / self.pace
        else:
            values = self.center_values(history, lagged_rows)
        return torch.cat([values, torch.from_numpy(history.log_intervals[lagged_rows, None])], -1)


class TappedDelayLine(MemoryLayer):
    """Concatenates the current input vector and those at `lags`."""

    def __init__(self, feature_count: int, lags: Sequence[int], relative: bool) -> None:
        super().__init__(feature_count, (feature_count + 1) * (len(lags) + 1), relative)
        self.lags = [0, *lags]

    def forward(self, history: History, rows: Array) -> Tensor:
        return self.build_input_vectors(history, rows, self.lags).flatten(-2)


class ContextLayer(MemoryLayer):
    """Context units c(t) = σ(w·x(t) + c(t-1)), for input vectors x.

    The self-connection has a fixed weight of 1, and no gradient passes through it.
    """

    MAX_LAG = 10
    """σ' is at most 1/4, so older inputs change c by less than 1e-6."""

    def __init__(self, feature_count: int, unit_count: int, relative: bool) -> None:
        super().__init__(feature_count, unit_count, relative)
        self.weights = nn.Linear(feature_count + 1, unit_count)

    def forward(self, history: History, rows: Array) -> Tensor:
        x = self.build_input_vectors(history, rows, range(self.MAX_LAG + 1))
        with torch.no_grad():
            c = torch.zeros(self.output_size)
            for weighted_input in reversed(self.weights(x[..., 1:, :]).unbind(-2)):
                c = torch.sigmoid(weighted_input + c)
        return _center_activations(torch.sigmoid(self.weights(x[..., 0, :]) + c))


class FocusedLayer(MemoryLayer):
    """Focused units c with decays d. The output is (1 - d)·c, so its scale is independent of d."""

    training_sequence_length = 32
    WARM_UP_LENGTH = 32
    """Rows before a sequence that are run through the units to initialise them."""

    def __init__(self, feature_count: int, unit_count: int, relative: bool) -> None:
        super().__init__(feature_count, unit_count, relative)
        input_size = feature_count + 2  # The log interval and a constant follow the features.
        self.weights = nn.Parameter(torch.randn(unit_count, input_size) / input_size**0.5)
        self.decay_logits = nn.Parameter(torch.linspace(-2, 2.5, unit_count))
        self.zero = nn.Parameter(torch.zeros(unit_count))

    def forward(self, history: History, rows: Array) -> Tensor:
        warm_up_rows = history.get_lagged_rows(rows[:, 0], range(self.WARM_UP_LENGTH, 0, -1))
        vectors = self.build_input_vectors(history, np.hstack([warm_up_rows, rows]).T, [0])
        x = nn.functional.pad(vectors[..., 0, :], (0, 1), value=1)
        d = 0.999 * torch.sigmoid(self.decay_logits)
        c = FocusedUnits.apply(x, self.weights, d, self.zero)
        return _center_activations(c[self.WARM_UP_LENGTH :].transpose(0, 1) * (1 - d))


class ForecastNetwork(nn.Module):
    """Forecasts the standardised change after each of `rows` (B, n): (B, n, horizons, D)."""

    def __init__(self, memory: MemoryLayer, hidden_count: int, horizons: Sequence[int]) -> None:
        super().__init__()
        self.memory, self.horizons = memory, horizons
        self.hidden = nn.Linear(memory.output_size, hidden_count)
        self.output = nn.Linear(hidden_count, len(horizons) * memory.feature_count)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.unit = nn.Buffer(torch.ones(len(horizons), memory.feature_count))
        """The scale by which the output layer's values are multiplied."""

    def calibrate_scales(self, history: History, rows: Array) -> None:
        """Set the input mean, the velocity scale and the output scale from training `rows`."""
        self.memory.mean[:] = torch.from_numpy(history.values[rows].mean(axis=0))
        velocities = history.compute_velocities(rows, [1])[:, 0]
        mean_speed = compute_mean_magnitude(velocities, history.valid[rows])
        self.memory.pace[:] = torch.from_numpy(4 * mean_speed)
        if self.memory.relative:
            changes, valid = history.compute_future_changes(rows, self.horizons)
            self.unit[:] = torch.from_numpy(2 * compute_mean_magnitude(changes, valid))

    def forward(self, history: History, rows: Array) -> Tensor:
        hidden = _center_activations(torch.sigmoid(self.hidden(self.memory(history, rows))))
        outputs = self.output(hidden).unflatten(-1, self.unit.shape) * self.unit
        if self.memory.relative:
            return outputs
        return outputs - self.memory.center_values(history, rows)[..., None, :]

    @torch.no_grad()
    def forecast_changes(self, history: History) -> Array:
        """Forecast the changes (rows, horizons, D) after every row of a one-clip `history`."""
        if isinstance(self.memory, FocusedLayer):
            # Its memory is unbounded, so the clip cannot be split into blocks.
            return self(history, np.arange(len(history))[None])[0].numpy()
        return history.map_rows(lambda rows: self(history, rows[None])[0].numpy())


def _center_activations(activations: Tensor) -> Tensor:
    """Rescale logistic activations to a slope of 1 through the origin.

    The network can represent the same functions, but the next layer learns much faster.
    """
    return 4 * activations - 2
