"""The paper's learning rule (section 5): joint contrastive divergence over all layers."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polycue.errors import InputError
from polycue.models.boltzmann.batching import BatchIterator
from polycue.models.boltzmann.layers import (
    FrameWindow,
    HiddenLayer,
    sample_bernoulli,
    sample_categorical,
)
from polycue.models.boltzmann.machine import BoltzmannMachine, MultimodalBatch, find_valid_frames
from polycue.models.nn.training import compute_one_cycle_factor

MOMENTUM = 0.9
WEIGHT_DECAY = 2e-4
AUTOREGRESSIVE_RATE_FACTOR = 0.01
"""Multiplies the learning rate of A, as in Taylor's CRBM."""


class Phase(NamedTuple):
    """The value of every unit, given either the data or their reconstruction."""

    labels: Tensor
    """(..., C), one-hot."""
    windows: Mapping[str, FrameWindow]
    """Each stream's visible units, with their history."""
    hidden: Mapping[str, Tensor]
    """Each stream's hidden units, (..., H)."""
    fusion_window: FrameWindow | None = None
    """The streams' hidden units, concatenated, with their history."""
    fusion_hidden: Tensor | None = None
    """The fusion layer's hidden units."""


def compute_energy(machine: BoltzmannMachine, phase: Phase) -> Tensor:
    """Compute equation 23 for each frame of `phase`.

    Equations 3, 4, 8, 12, 15 and 19 are its special cases.
    """
    energy = -phase.labels @ machine.top_layer.s
    for stream, layer in machine.stream_layers.items():
        window = phase.windows[stream]
        energy = energy + layer.compute_visible_energy(window)
        energy = energy + layer.compute_hidden_energy(window, phase.hidden[stream], phase.labels)
    if machine.fusion:
        assert phase.fusion_window and phase.fusion_hidden is not None
        energy = energy + machine.fusion.compute_hidden_energy(
            phase.fusion_window, phase.fusion_hidden, phase.labels
        )
    return energy


def run_bottom_up_pass(
    machine: BoltzmannMachine,
    windows: Mapping[str, FrameWindow],
    labels: Tensor,
    fusion_past: Tensor | None = None,
) -> Phase:
    """Compute the hidden means of the streams, then of the fusion layer (equation 21).

    `fusion_past` is the fusion layer's history. By default it is taken from the hidden means of
    `windows` themselves.
    """
    hidden = {
        stream: layer.compute_hidden_mean(windows[stream], labels)
        for stream, layer in machine.stream_layers.items()
    }
    if not machine.fusion:
        return Phase(labels, windows, hidden)
    fusion_input = torch.cat(list(hidden.values()), -1)
    if fusion_past is None:
        fusion_window = machine.fusion.build_window(fusion_input)
    else:
        fusion_window = FrameWindow(fusion_input, fusion_past)
    fusion_hidden = machine.fusion.compute_hidden_mean(fusion_window, labels)
    return Phase(labels, windows, hidden, fusion_window, fusion_hidden)


def compute_top_down_means(
    machine: BoltzmannMachine,
    windows: Mapping[str, FrameWindow],
    labels: Tensor,
    fusion_hidden: Tensor,
) -> dict[str, Tensor]:
    """Compute p(h = 1 | `fusion_hidden`, y, history), (..., H), for each stream.

    This is equation 10 without the visible units' term: only the past of `windows` is read.
    """
    assert machine.fusion
    layers = machine.stream_layers
    hidden_counts = [layer.config.hidden_count for layer in layers.values()]
    top_down_inputs = (fusion_hidden @ machine.fusion.W.T).split(hidden_counts, -1)
    return {
        stream: torch.sigmoid(
            layer.compute_hidden_bias(windows[stream].past) + labels @ layer.U + top_down_input
        )
        for (stream, layer), top_down_input in zip(layers.items(), top_down_inputs, strict=True)
    }


def compute_joint_label_logits(
    machine: BoltzmannMachine, hidden: Mapping[str, Tensor], fusion_hidden: Tensor | None
) -> Tensor:
    """Compute the logits (..., C) of p(y | `hidden`, `fusion_hidden`) under equation 23."""
    stream_term = sum(hidden[stream] @ layer.U.T for stream, layer in machine.stream_layers.items())
    if fusion_hidden is None:
        return stream_term + machine.top_layer.s
    return stream_term + machine.top_layer.compute_label_logits(fusion_hidden)


def sample_reconstruction(machine: BoltzmannMachine, data: Phase) -> Phase:
    """Sample one top-down pass from the `data` phase, then run the bottom-up pass again.

    Every layer keeps the history of `data`. Gaussian visible units take their mean.
    """
    fusion_hidden, hidden_means = None, data.hidden
    if data.fusion_hidden is not None:
        fusion_hidden = sample_bernoulli(data.fusion_hidden)
        hidden_means = compute_top_down_means(machine, data.windows, data.labels, fusion_hidden)
    hidden = {stream: sample_bernoulli(mean) for stream, mean in hidden_means.items()}
    windows = {}
    for stream, layer in machine.stream_layers.items():
        past = data.windows[stream].past
        mean = layer.compute_visible_mean(hidden[stream], layer.compute_visible_bias(past))
        windows[stream] = FrameWindow(sample_bernoulli(mean) if layer.config.binary else mean, past)
    labels = sample_categorical(compute_joint_label_logits(machine, hidden, fusion_hidden))
    fusion_past = data.fusion_window.past if data.fusion_window else None
    return run_bottom_up_pass(machine, windows, labels, fusion_past)


def compute_updates(
    machine: BoltzmannMachine,
    batch: MultimodalBatch,
    data: Phase,
    reconstruction: Phase,
    frame_mask: Tensor,
) -> dict[Tensor, Tensor]:
    """Compute equation 24: each parameter's statistics in `data` minus those in `reconstruction`.

    The statistics are averaged over the frames in `frame_mask` (B, T). A stream's layer learns
    only from frames at which that stream of `batch` is valid. Returns the update of each
    parameter, keyed by the parameter. Index 0 marks the data and 1 the reconstruction; v are
    visible units, h hidden units and y labels.
    """
    frame_weights = frame_mask[..., None] / frame_mask.sum().clamp(min=1)
    y0, y1 = data.labels, reconstruction.labels

    def compute_hidden_updates(
        layer: HiddenLayer, v0: FrameWindow, v1: FrameWindow, h0: Tensor, h1: Tensor
    ) -> dict[Tensor, Tensor]:
        return {
            layer.b: _sum_frames(h0 - h1),
            layer.B: _sum_outer_products(v0.past, h0 - h1),
            layer.W: _sum_outer_products(v0.current, h0) - _sum_outer_products(v1.current, h1),
            layer.U: _sum_outer_products(y0, h0) - _sum_outer_products(y1, h1),
        }

    updates: dict[Tensor, Tensor] = {machine.top_layer.s: _sum_frames(frame_weights * (y0 - y1))}
    for stream, layer in machine.stream_layers.items():
        weights = frame_weights * batch[stream].valid[..., None]
        v0, v1 = data.windows[stream], reconstruction.windows[stream]
        h0, h1 = weights * data.hidden[stream], weights * reconstruction.hidden[stream]
        updates |= compute_hidden_updates(layer, v0, v1, h0, h1)
        visible_error = weights * (v0.current - v1.current)
        updates[layer.a] = _sum_frames(visible_error)
        updates[layer.A] = _sum_outer_products(v0.past, visible_error)
    if machine.fusion:
        assert data.fusion_window and data.fusion_hidden is not None
        assert reconstruction.fusion_window and reconstruction.fusion_hidden is not None
        v0, v1 = data.fusion_window, reconstruction.fusion_window
        h0, h1 = frame_weights * data.fusion_hidden, frame_weights * reconstruction.fusion_hidden
        updates |= compute_hidden_updates(machine.fusion, v0, v1, h0, h1)
    return updates


@torch.no_grad()
def sample_phases(
    machine: BoltzmannMachine,
    batch: MultimodalBatch,
    targets: Tensor,
    *,
    history_noise: float = 0.0,
) -> tuple[Phase, Phase, Tensor]:
    """Compute the data phase of `batch` and sample its reconstruction.

    Parameters
    ----------
    targets
        Class indices (B,) or (B, T), negative where unknown.
    history_noise
        Standard deviation of Gaussian noise on the history. It teaches the machine to recover
        from its own errors when it generates.

    Returns
    -------
    data, reconstruction : Phase
    frame_mask : Tensor
        (B, T): the frames that have both a valid stream and a label.
    """
    labels, frame_mask = _encode_frame_labels(machine, batch, targets)
    windows = machine.build_windows(batch)
    if history_noise:
        for stream, layer in machine.stream_layers.items():
            history_size = layer.config.history_length * layer.config.visible_count
            history = windows[stream].past[..., :history_size]
            history += history_noise * torch.randn_like(history)
    data = run_bottom_up_pass(machine, windows, labels)
    return data, sample_reconstruction(machine, data), frame_mask


def compute_contrastive_loss(
    machine: BoltzmannMachine,
    batch: MultimodalBatch,
    targets: Tensor,
    *,
    history_noise: float = 0.0,
) -> Tensor:
    """Compute a scalar loss whose gradient is minus equation 24.

    Only frames at which every stream is valid count. The parameters are those of `sample_phases`.
    """
    data, reconstruction, frame_mask = sample_phases(
        machine, batch, targets, history_noise=history_noise
    )
    frame_mask = frame_mask & torch.stack([stream.valid for stream in batch.values()]).all(0)
    energy_gap = compute_energy(machine, data) - compute_energy(machine, reconstruction)
    return (energy_gap * frame_mask).sum() / frame_mask.sum().clamp(min=1)


@torch.no_grad()
def train_contrastive(
    machine: BoltzmannMachine, batches: BatchIterator, *, update_count: int, learning_rate: float
) -> None:
    """Train `machine` in place by equation 24, with momentum and weight decay.

    `learning_rate` is the peak of a one-cycle schedule over `update_count` batches. Raises
    `InputError` if a parameter is no longer finite.
    """
    velocities: dict[Tensor, Tensor] = {
        parameter: torch.zeros_like(parameter) for parameter in machine.parameters()
    }
    layers = machine.stream_layers.values()
    rate_factors: dict[Tensor, float] = {layer.A: AUTOREGRESSIVE_RATE_FACTOR for layer in layers}
    # A row of U learns only from the frames of its own class.
    rate_factors |= {layer.U: machine.class_count for layer in (*layers, machine.top_layer)}
    for step in range(update_count):
        step_rate = learning_rate * compute_one_cycle_factor((step + 0.5) / update_count)
        batch, targets = next(batches)
        updates = compute_updates(machine, batch, *sample_phases(machine, batch, targets))
        for parameter, update in updates.items():
            velocities[parameter].mul_(MOMENTUM).add_(update - WEIGHT_DECAY * parameter)
            parameter += step_rate * rate_factors.get(parameter, 1) * velocities[parameter]
    if not all(parameter.isfinite().all() for parameter in velocities):
        raise InputError(
            f"contrastive divergence diverged at a learning rate of {learning_rate:g}; lower it"
        )


def _encode_frame_labels(
    machine: BoltzmannMachine, batch: MultimodalBatch, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """Return one-hot labels (B, T, C), and the mask (B, T) of valid frames with a label."""
    valid = find_valid_frames(batch)
    targets = targets.reshape(len(valid), -1).expand(valid.shape)
    labels = nn.functional.one_hot(targets.clamp(min=0), max(machine.class_count, 1))
    return labels[..., : machine.class_count].to(machine.top_layer.s.dtype), valid & (targets >= 0)


def _sum_frames(values: Tensor) -> Tensor:
    return values.flatten(0, -2).sum(0)


def _sum_outer_products(left: Tensor, right: Tensor) -> Tensor:
    return left.flatten(0, -2).T @ right.flatten(0, -2)
