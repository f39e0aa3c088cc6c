"""Training of the `residual` forecaster: the linear stage, the input scales, then the networks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polycue.arrays import Array, State
from polycue.models.base import Dataset
from polycue.models.forecasting.corrections import fit_corrections
from polycue.models.forecasting.history import History, compute_mean_magnitude
from polycue.models.forecasting.motion import (
    compute_band_energies,
    compute_speed,
    fit_shared_filter,
)
from polycue.models.forecasting.residual_network import (
    DISTANCE_COUNT,
    EnsembleShape,
    GatedEnsemble,
    build_context,
    build_motion_vectors,
    build_network_inputs,
)
from polycue.models.nn.serialization import export_state
from polycue.models.nn.training import train_network, use_seed

BATCH_SIZE = 512
BATCHES_PER_DRAW = 8
"""Batches that are augmented at once, which is faster than one by one."""
CONTEXT_DROPOUT = 0.3
"""The fraction of training examples whose context is zero."""
SAMPLED_RUN_COUNT = 64
"""Long training data is sampled in this many runs of rows, within which corrections can adapt."""
SCALE_EXAMPLE_COUNT = 20_000


@dataclass(frozen=True)
class TrainingExamples:
    """The examples of N rows and D features."""

    motions: Array
    """(N, D, ...) motion vectors."""
    changes: Array
    """(N, D, H) targets, in the units of `motions`."""
    valid: Array
    """(N, D, H): which of `changes` are known."""
    cumulative_weights: Array
    """(N × D,): the cumulative sampling weights."""

    def sample_indices(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw `count` examples, and return their row and feature indices."""
        thresholds = rng.random(count) * self.cumulative_weights[-1]
        return np.divmod(np.searchsorted(self.cumulative_weights, thresholds), self.valid.shape[1])


def fit_residual_model(
    history: History,
    data: Dataset,
    *,
    member_count: int,
    hidden_count: int,
    update_count: int,
    learning_rate: float,
    mixing_std: float,
) -> State:
    """Fit the linear stage, then `member_count` networks on its cross-validated corrections.

    `data` supplies the horizons and the seed. `mixing_std` is the standard deviation of the weight
    with which another feature's motion vector is added to each training example.
    """
    rng, rows = np.random.default_rng(data.seed), history.sample_rows(run_count=SAMPLED_RUN_COUNT)
    state, corrections = fit_corrections(history, rows, np.array(data.horizons))
    mean_speed = state["mean_speed"]
    motions = build_motion_vectors(history, rows, corrections, state)
    changes, valid = history.compute_future_changes(rows, data.horizons)
    # Sampling examples in proportion to their speed makes the loss at unit speed an absolute error.
    sampling_weights = compute_speed(motions)[..., 0] * mean_speed * valid.any(axis=1)
    examples = TrainingExamples(
        motions, (changes / mean_speed).mT, valid.mT, np.cumsum(sampling_weights, dtype=float)
    )
    state |= _fit_input_scales(examples, mean_speed, rng)
    context = build_context(history, rows, motions, state)
    batches = _generate_batches(examples, context, state, mixing_std, rng)

    def compute_loss() -> Tensor:
        descriptors, whitened, feature_indices, targets, mask = next(batches)
        return ((network(descriptors, whitened, feature_indices) - targets).abs() * mask).mean()

    inputs = build_network_inputs(motions[0, :1], context[0, :1], state)
    shape = EnsembleShape(
        member_count=member_count,
        hidden_count=hidden_count,
        feature_count=history.feature_count,
        descriptor_count=inputs.descriptors.shape[1],
        whitened_count=inputs.whitened.shape[1],
        horizon_count=len(data.horizons),
    )
    with use_seed(data.seed):
        network = GatedEnsemble(shape)
        train_network(
            network,
            compute_loss,
            update_count=update_count,
            learning_rate=learning_rate,
            weight_decay=0.05,
        )
    return state | export_state(network) | {"shape": np.array(shape)}


def _fit_input_scales(
    examples: TrainingExamples, mean_speed: Array, rng: np.random.Generator
) -> State:
    """Fit the arrays that `build_context` and `build_network_inputs` need."""
    linear_inputs = examples.motions[..., :-DISTANCE_COUNT]
    weights = fit_shared_filter(linear_inputs, examples.changes, examples.valid, mean_speed)
    indices = examples.sample_indices(SCALE_EXAMPLE_COUNT, rng)
    motions, speed = linear_inputs[indices], compute_speed(linear_inputs[indices])
    errors, normalized = (examples.changes[indices] - motions @ weights) / speed, motions / speed
    moments = normalized.T.astype(float) @ normalized / len(normalized)
    regularizer = np.diag(1e-5 * moments.diagonal() + 1e-6)
    return {
        "linear_forecast": weights,
        "unit_error": compute_mean_magnitude(errors, examples.valid[indices]),
        "whitening": np.linalg.inv(np.linalg.cholesky(moments + regularizer)).T.astype(np.float32),
        "energy_scale": _compute_energy_scale(examples.motions),
        "unit_energy_scale": _compute_energy_scale(normalized),
    }


def _compute_energy_scale(motions: Array) -> Array:
    """Return the squared mean amplitude (bands,) of `motions` in each band, at least 1e-6."""
    amplitudes = np.sqrt(compute_band_energies(motions.reshape(-1, motions.shape[-1])))
    return np.square(amplitudes.mean(axis=0)) + 1e-6


def _generate_batches(
    examples: TrainingExamples,
    context: Array,
    state: State,
    mixing_std: float,
    rng: np.random.Generator,
) -> Iterator[tuple[Tensor, ...]]:
    """Yield, without end, the network's three arguments, its targets and their mask."""
    count = BATCH_SIZE * BATCHES_PER_DRAW
    while True:
        rows, features = first = examples.sample_indices(count, rng)
        second = rows, rng.integers(examples.valid.shape[1], size=count)
        mixing, log_gain = rng.standard_normal((2, count, 1), np.float32)
        mixing *= mixing_std * examples.valid[second].any(axis=1, keepdims=True)
        gain = np.exp(0.4 * log_gain) / np.sqrt(1 + mixing**2)
        motions = (examples.motions[first] + mixing * examples.motions[second]) * gain
        changes = (examples.changes[first] + mixing * examples.changes[second]) * gain
        mask = examples.valid[first] & (examples.valid[second] | (mixing == 0))
        has_context = rng.random((count, 1)) >= CONTEXT_DROPOUT
        group_context = context[rows, state["groups"][features]] * has_context
        inputs = build_network_inputs(motions, group_context, state)
        targets = (changes - inputs.linear_forecasts) / inputs.output_scale
        arrays = features, targets, mask.astype(np.float32)
        tensors = inputs.descriptors, inputs.whitened, *map(torch.from_numpy, arrays)
        yield from zip(*(tensor.split(BATCH_SIZE) for tensor in tensors), strict=True)
