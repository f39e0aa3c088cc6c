"""The networks of the `residual` forecaster, and their inputs.

A network reads one feature at a time, normalised to unit speed and a positive direction, so all
features at all speeds train the same weights.

Its input is a *motion vector*, in units of the feature's mean absolute velocity: the velocities
between `LAGS`, the linear stage's corrections, and the distances from the running mean and from the
first value. A weighted sum of two motion vectors is approximately the motion vector of the summed
signals, so training uses such sums as data augmentation.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from polycue.arrays import Array, State
from polycue.models.forecasting.base import ForecastFunction
from polycue.models.forecasting.corrections import compute_corrections
from polycue.models.forecasting.history import History
from polycue.models.forecasting.motion import (
    LAGS,
    compute_band_energies,
    compute_speed,
    compute_unit_velocities,
)
from polycue.models.nn.serialization import load_state

DISTANCE_COUNT = 2
"""The distances that end a motion vector. They are unbounded, so no linear path reads them."""
MAX_SPEED = 30.0
"""Input speeds are clipped to this, so that a glitch in one feature does not affect the others."""


class NetworkInputs(NamedTuple):
    """The inputs for B motion vectors, and what converts the outputs to forecasts."""

    descriptors: Tensor
    """(B, descriptor count): compressed values, which the hidden layers read."""
    whitened: Tensor
    """(B, K): the motion vector without its distances, normalised and decorrelated."""
    linear_forecasts: Array
    """(B, H), in the units of the motion vectors."""
    output_scale: Array
    """(B, H): a forecast is `linear_forecasts` + `output_scale` × the network's output."""


class EnsembleShape(NamedTuple):
    """The sizes of a `GatedEnsemble`. A state stores them in this order."""

    member_count: int
    hidden_count: int
    feature_count: int
    descriptor_count: int
    whitened_count: int
    horizon_count: int


class StackedLinear(nn.Module):
    """An independent linear layer for each member, initialised within ±`gain` / √`input_size`.

    It maps (members, B, inputs), or (B, inputs) for all members, to (members, B, outputs).
    """

    def __init__(
        self, member_count: int, input_size: int, output_size: int, gain: float = 1.0
    ) -> None:
        super().__init__()
        bound = gain / input_size**0.5
        weight = torch.empty(member_count, input_size, output_size).uniform_(-bound, bound)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(member_count * output_size))
        """One-dimensional, which exempts it from weight decay."""

    def forward(self, inputs: Tensor) -> Tensor:
        member_count = len(self.weight)
        bias = self.bias.view(member_count, 1, -1)
        return torch.baddbmm(bias, inputs.expand(member_count, -1, -1), self.weight)


class GatedEnsemble(nn.Module):
    """Independent networks, whose hidden layers also gate linear filters of the motion vector.

    The names of submodules and parameters are array names in stored states.
    """

    def __init__(self, shape: EnsembleShape) -> None:
        super().__init__()
        gate_count, hidden_count = -(-shape.hidden_count // 2), shape.hidden_count
        build_layer = partial(StackedLinear, shape.member_count)
        self.embedding = nn.Parameter(torch.zeros(shape.feature_count, hidden_count))
        """Each feature's offset to the first layer's output, which all members share."""
        self.first = build_layer(shape.descriptor_count, hidden_count)
        self.second = build_layer(hidden_count, hidden_count)
        self.gates = build_layer(hidden_count, gate_count)
        self.filters = build_layer(shape.whitened_count, gate_count)
        self.hidden_output = build_layer(hidden_count, shape.horizon_count, gain=0)
        self.gated_output = build_layer(gate_count, shape.horizon_count, gain=0)

    def forward(self, descriptors: Tensor, whitened: Tensor, feature_indices: Tensor) -> Tensor:
        """Return each member's outputs (members, B, H). `feature_indices` is (B,)."""
        embeddings = functional.embedding(feature_indices, self.embedding)
        hidden = functional.silu(self.first(descriptors) + embeddings)
        hidden = hidden + functional.silu(self.second(hidden))
        gated = functional.hardtanh(self.gates(hidden)) * self.filters(whitened)
        return self.hidden_output(hidden) + self.gated_output(gated)


def build_motion_vectors(history: History, rows: Array, corrections: Array, state: State) -> Array:
    """Return the motion vectors (rows, D, ...), given the `corrections` at `rows`."""
    distances = np.stack([history.centered_values[rows], history.values[rows]], axis=2)
    velocities = compute_unit_velocities(history, rows, state["mean_speed"])
    return np.concatenate([velocities, corrections, distances / state["mean_speed"][:, None]], 2)


def build_context(history: History, rows: Array, motions: Array, state: State) -> Array:
    """Describe each group of features, (rows, groups, ...), given `motions` (rows, D, ...).

    The values are the group's log band energies, those of all features, and the clip's age.
    """
    energies = np.minimum(compute_band_energies(motions) / state["energy_scale"], MAX_SPEED**2)
    membership = (state["groups"] == np.unique(state["groups"])[:, None]).astype(np.float32)
    group_energies = membership / membership.sum(axis=1, keepdims=True) @ energies
    overall_energies = np.broadcast_to(energies.mean(axis=1, keepdims=True), group_energies.shape)
    elapsed_rows = np.minimum(rows - history.first_rows[rows], LAGS[-1])
    clip_age = np.log1p(elapsed_rows, dtype=np.float32) / 2 - 2
    return np.concatenate(
        [
            np.log(np.concatenate([group_energies, overall_energies], axis=2) + 0.003) / 4,
            np.broadcast_to(clip_age[:, None, None], (*group_energies.shape[:2], 1)),
        ],
        axis=2,
    )


def build_network_inputs(motions: Array, context: Array, state: State) -> NetworkInputs:
    """Normalise `motions` (B, ...) and join them with their groups' `context` (B, ...)."""
    speed = compute_speed(motions)
    direction = np.copysign(np.float32(1), motions[:, :3].sum(axis=1, keepdims=True) + 1e-6)
    normalized = motions / (speed * direction)
    whitened = normalized[:, :-DISTANCE_COUNT] @ state["whitening"]
    descriptors = [
        2 * np.arcsinh(whitened / 2),
        np.arcsinh(normalized[:, -DISTANCE_COUNT:] / 30),
        0.3 * np.log(compute_band_energies(normalized) / state["unit_energy_scale"] + 0.01),
        np.log(np.minimum(speed, MAX_SPEED)),
        direction,
        context,
    ]
    return NetworkInputs(
        torch.from_numpy(np.hstack(descriptors)),
        torch.from_numpy(whitened),
        motions[:, :-DISTANCE_COUNT] @ state["linear_forecast"],
        state["unit_error"] * speed * direction,
    )


def build_residual_function(state: State) -> ForecastFunction:
    """Build the forecast function of a `state` from `fit_residual_model`."""
    shape = EnsembleShape(*state["shape"].tolist())
    network = load_state(GatedEnsemble(shape), state)

    @torch.no_grad()
    def forecast_rows(history: History, corrections: Array, rows: Array) -> Array:
        motions = build_motion_vectors(history, rows, corrections[rows], state)
        context = build_context(history, rows, motions, state)[:, state["groups"]]
        inputs = build_network_inputs(
            motions.reshape(-1, motions.shape[2]), context.reshape(-1, context.shape[2]), state
        )
        feature_indices = torch.arange(shape.feature_count).repeat(len(rows))
        outputs = network(inputs.descriptors, inputs.whitened, feature_indices).mean(0).numpy()
        changes = inputs.linear_forecasts + inputs.output_scale * outputs
        return changes.reshape(len(rows), shape.feature_count, -1).mT * state["mean_speed"]

    return lambda history: history.map_rows(
        partial(forecast_rows, history, compute_corrections(history, state))
    )
