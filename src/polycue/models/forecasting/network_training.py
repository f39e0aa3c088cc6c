"""Training of the paper's networks, with a learning curve and selection of the best epoch."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor

from polycue.arrays import Array, State
from polycue.models.forecasting.history import History
from polycue.models.forecasting.networks import ForecastNetwork
from polycue.models.nn.serialization import export_state
from polycue.models.nn.training import train_network

BATCH_SIZE = 256
MAX_EPOCH_ROW_COUNT = 16_384
CURVE_ROW_COUNT = 1024
"""Rows on which each error of the learning curve is measured."""
VALIDATION_FRACTION = 0.15


def fit_network(
    network: ForecastNetwork, history: History, *, epochs: int, learning_rate: float
) -> State:
    """Train `network` on squared error, holding out the end of `history` for validation.

    Returns the parameters of the epoch with the lowest validation error, and `curve` (epochs, 2):
    the mean absolute training and validation errors. If `history` is too short to hold out a
    valid target, all of it is trained on, the last epoch is returned, and there is no `curve`.
    """
    history, training_row_count = _split_validation(history, network)
    calibration_rows = history.sample_rows()
    network.calibrate_scales(history, calibration_rows[calibration_rows < training_row_count])
    offsets = np.arange(network.memory.training_sequence_length)

    def sample_sequences(start: int, end: int, row_count: int) -> Array:
        first_rows = torch.randint(start, end, (row_count // len(offsets), 1)).numpy()
        return np.minimum(first_rows + offsets, history.last_rows[first_rows])

    def compute_errors(rows: Array) -> tuple[Tensor, Tensor]:
        """Return the errors, which are 0 for invalid targets, and the valid target count."""
        changes, valid = map(
            torch.from_numpy, history.compute_future_changes(rows, network.horizons)
        )
        return (network(history, rows) - changes) * valid, valid.sum().clamp(min=1)

    has_validation = training_row_count < len(history)
    curve_rows = []
    if has_validation:
        curve_rows.append(sample_sequences(0, training_row_count, CURVE_ROW_COUNT))
        curve_rows.append(sample_sequences(training_row_count, len(history), CURVE_ROW_COUNT))
    curve: list[list[float]] = []
    best_state: State = {}

    @torch.no_grad()
    def finish_epoch() -> None:
        curve.append(
            [float(errors.abs().sum() / count) for errors, count in map(compute_errors, curve_rows)]
        )
        if not has_validation or curve[-1][1] == min(validation for _, validation in curve):
            best_state.update(export_state(network))

    batches_per_epoch = math.ceil(min(training_row_count, MAX_EPOCH_ROW_COUNT) / BATCH_SIZE)
    update_counter = itertools.count()

    def compute_loss() -> Tensor:
        if (update_index := next(update_counter)) and update_index % batches_per_epoch == 0:
            finish_epoch()
        errors, target_count = compute_errors(sample_sequences(0, training_row_count, BATCH_SIZE))
        return (errors / network.unit).square().sum() / target_count

    train_network(
        network,
        compute_loss,
        update_count=epochs * batches_per_epoch,
        learning_rate=learning_rate,
        weight_decay=0.01,
    )
    finish_epoch()
    return best_state | ({"curve": np.array(curve)} if has_validation else {})


def _split_validation(history: History, network: ForecastNetwork) -> tuple[History, int]:
    """Return `history` with a clip boundary before its validation rows, and that row's index."""
    boundary = len(history) - round(VALIDATION_FRACTION * len(history))
    split_history = history.split_clip(boundary)
    validation_rows = np.arange(boundary, len(history))[:MAX_EPOCH_ROW_COUNT]
    _, valid = split_history.compute_future_changes(validation_rows, network.horizons)
    return (split_history, boundary) if valid.any() else (history, len(history))
