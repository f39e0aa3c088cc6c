"""Training of a CRBM on velocities, and forecasting by repeated mean-field inference."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.boltzmann.batching import BatchIterator
from polycue.models.boltzmann.contrastive import train_contrastive
from polycue.models.boltzmann.layers import LayerConfig
from polycue.models.boltzmann.machine import (
    BoltzmannMachine,
    StreamBatch,
    export_machine,
    load_machine,
)
from polycue.models.forecasting.base import ForecastFunction
from polycue.models.forecasting.history import History, compute_mean_magnitude
from polycue.models.forecasting.ridge import fit_ridge
from polycue.models.nn.training import use_seed

STREAM_NAME = "motion"
BATCH_SIZE = 128
MAX_VELOCITY = 8.0
"""Training and forecast velocities are clipped to this multiple of their root mean square."""
MEAN_FIELD_ITERATION_COUNT = 2


def fit_crbm(
    history: History,
    *,
    hidden_count: int,
    history_length: int,
    update_count: int,
    learning_rate: float,
    seed: int,
) -> State:
    """Fit a CRBM of each velocity given `history_length` past ones, by contrastive divergence.

    The autoregressive weights start at their ridge solution. Returns the machine's arrays and
    `pace` (D,), the root mean square velocity by which the machine's inputs are divided.
    """
    rows = history.sample_rows()
    squared_velocities = history.compute_velocities(rows, [1])[:, 0] ** 2
    velocity_rms = np.sqrt(compute_mean_magnitude(squared_velocities, history.valid[rows]))
    velocities = _compute_scaled_velocities(history, rows, history_length + 1, velocity_rms)
    current, past = velocities[:, :1], velocities[:, 1:].flatten(1)
    valid = history.valid[rows, None]
    initial_weights = fit_ridge(past.numpy(), current.numpy(), valid, penalty=1e-3).weights[:, 0]
    valid_frames = torch.from_numpy(valid.any(axis=2))

    def sample_batches() -> BatchIterator:
        while True:
            indices = torch.randint(len(rows), (BATCH_SIZE,))
            batch = StreamBatch(current[indices], valid_frames[indices], past[indices, None])
            yield {STREAM_NAME: batch}, torch.zeros(BATCH_SIZE, dtype=torch.long)

    with use_seed(seed):
        # The past is passed as context, so that a batch can hold unrelated single frames.
        config = LayerConfig(history.feature_count, hidden_count, context_size=past.shape[1])
        machine = BoltzmannMachine({STREAM_NAME: config}, class_count=0)
        machine.stream_layers[STREAM_NAME].A.data[:] = torch.from_numpy(initial_weights)
        train_contrastive(
            machine, sample_batches(), update_count=update_count, learning_rate=learning_rate
        )
    return add_key_prefix("machine", export_machine(machine)) | {"pace": velocity_rms}


def build_rollout_function(state: State) -> ForecastFunction:
    """Build the forecast function of a `state` from `fit_crbm`.

    Each step's expected velocity becomes part of the next step's history, and the velocities are
    summed up to each horizon.
    """
    layer = load_machine(select_key_prefix("machine", state)).stream_layers[STREAM_NAME]
    horizons, velocity_rms = state["horizons"].tolist(), state["pace"]
    feature_count = layer.config.visible_count
    history_length = layer.config.context_size // feature_count

    @torch.no_grad()
    def forecast_rows(history: History, rows: Array) -> Array:
        past = _compute_scaled_velocities(history, rows, history_length, velocity_rms).flatten(1)
        displacement, changes = torch.zeros(len(rows), feature_count), {}
        for step in range(1, max(horizons) + 1):
            velocity = visible_bias = layer.compute_visible_bias(past)
            hidden_bias = layer.compute_hidden_bias(past)
            for _ in range(MEAN_FIELD_ITERATION_COUNT):
                hidden = torch.sigmoid(hidden_bias + velocity @ layer.W)
                velocity = layer.compute_visible_mean(hidden, visible_bias)
            velocity = velocity.clamp(-MAX_VELOCITY, MAX_VELOCITY)
            past = torch.cat([velocity, past[:, :-feature_count]], 1)
            displacement = displacement + velocity
            if step in horizons:
                changes[step] = displacement
        return torch.stack([changes[horizon] for horizon in horizons], 1).numpy() * velocity_rms

    return lambda history: history.map_rows(partial(forecast_rows, history))


def _compute_scaled_velocities(
    history: History, rows: Array, lag_count: int, velocity_rms: Array
) -> Tensor:
    """Return the scaled and clipped velocities (rows, lag_count, D), latest first."""
    velocities = history.compute_velocities(rows, range(1, lag_count + 1)) / velocity_rms
    return torch.from_numpy(velocities).clamp(-MAX_VELOCITY, MAX_VELOCITY)
