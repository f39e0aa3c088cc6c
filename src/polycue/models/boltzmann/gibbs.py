"""Generation (section 4): frames of a stream from its past, or from the other streams."""

from collections.abc import Mapping

import torch
from torch import Tensor

from polycue.models.boltzmann.contrastive import compute_top_down_means
from polycue.models.boltzmann.layers import FrameWindow, StreamLayer, sample_bernoulli
from polycue.models.boltzmann.machine import BoltzmannMachine, MultimodalBatch, StreamBatch

GIBBS_CYCLE_COUNT = 50


@torch.no_grad()
def sample_frame(
    layer: StreamLayer,
    initial_window: FrameWindow,
    labels: Tensor,
    *,
    cycle_count: int = GIBBS_CYCLE_COUNT,
) -> Tensor:
    """Sample a frame (B, V) from p(v | y, history) by `cycle_count` Gibbs cycles.

    `initial_window` holds the history and the chain's first value of v; `labels` (B, C) is y.
    The last cycle uses the mean of the hidden units h, not a sample.
    """
    hidden_bias, visible_bias = _compute_biases(layer, initial_window, labels)
    v = initial_window.current
    for cycle in range(cycle_count):
        h = torch.sigmoid(hidden_bias + v @ layer.W)
        v = _sample_visible(layer, h, visible_bias, is_last_cycle=cycle == cycle_count - 1)
    return v


@torch.no_grad()
def generate_missing_frames(
    layer: StreamLayer,
    stream_batch: StreamBatch,
    labels: Tensor,
    *,
    cycle_count: int = GIBBS_CYCLE_COUNT,
) -> Tensor:
    """Generate each invalid frame of `stream_batch` from the frames before it.

    `labels` is (B, C). Returns values (B, T, V) in which the valid frames are unchanged.
    """
    values, valid, context = stream_batch
    values = values.clone()
    for t in (~valid).any(0).nonzero()[:, 0].tolist():
        window = _build_initial_window(layer, values, context, t)
        frame = sample_frame(layer, window, labels, cycle_count=cycle_count)
        values[:, t] = torch.where(valid[:, t, None], values[:, t], frame)
    return values


@torch.no_grad()
def generate_stream_by_gibbs(
    machine: BoltzmannMachine,
    batch: MultimodalBatch,
    stream: str,
    labels: Tensor,
    *,
    cycle_count: int = GIBBS_CYCLE_COUNT,
) -> Tensor:
    """Generate each invalid frame of `stream` by Gibbs sampling through the fusion layer.

    A cycle is the bottom-up and top-down pass of learning, with the other streams of `batch`
    clamped. v and h are the units of `stream`, and `labels` is (B, C). Returns values (B, T, V)
    in which the valid frames are unchanged.
    """
    layer, fusion = machine.stream_layers[stream], machine.top_layer
    values, valid, context = batch[stream]
    values = values.clone()
    windows = machine.build_windows(batch)
    hidden_means = {
        name: stream_layer.compute_hidden_mean(windows[name], labels[:, None])
        for name, stream_layer in machine.stream_layers.items()
    }
    fusion_inputs = torch.cat(list(hidden_means.values()), -1)
    columns = _find_stream_columns(hidden_means, stream)
    fusion_weights = fusion.W[columns]
    for t in range(values.shape[1]):
        window = _build_initial_window(layer, values, context, t)
        hidden_bias, visible_bias = _compute_biases(layer, window, labels)
        fusion_inputs[:, t, columns] = 0
        fusion_window = fusion.build_window(fusion_inputs, frames=slice(t, t + 1))
        clamped_input = fusion.compute_hidden_input(fusion_window)[:, 0] + labels @ fusion.U
        v = window.current
        for cycle in range(cycle_count):
            is_last_cycle = cycle == cycle_count - 1
            h = torch.sigmoid(hidden_bias + v @ layer.W)
            fusion_hidden = torch.sigmoid(clamped_input + h @ fusion_weights)
            if not is_last_cycle:
                fusion_hidden = sample_bernoulli(fusion_hidden)
            h = torch.sigmoid(hidden_bias + fusion_hidden @ fusion_weights.T)
            v = _sample_visible(layer, h, visible_bias, is_last_cycle=is_last_cycle)
        values[:, t] = torch.where(valid[:, t, None], values[:, t], v)
        fusion_inputs[:, t, columns] = torch.sigmoid(hidden_bias + values[:, t] @ layer.W)
    return values


def generate_stream_by_mean_field(
    machine: BoltzmannMachine, batch: MultimodalBatch, stream: str, labels: Tensor
) -> Tensor:
    """Generate `stream` by one mean-field pass, up from the other streams and down again.

    Of `stream` itself only the context is read. `labels` is (B, C). Returns the visible means
    (B, T, V), which are differentiable.
    """
    layer, fusion, labels = machine.stream_layers[stream], machine.top_layer, labels[:, None]
    zeroed_stream = batch[stream]._replace(values=torch.zeros_like(batch[stream].values))
    windows = machine.build_windows({**batch, stream: zeroed_stream})
    hidden_means = [
        stream_layer.compute_hidden_mean(windows[name], labels)
        * (batch[name].valid[..., None] & (name != stream))
        for name, stream_layer in machine.stream_layers.items()
    ]
    fusion_window = fusion.build_window(torch.cat(hidden_means, -1))
    fusion_hidden = fusion.compute_hidden_mean(fusion_window, labels)
    hidden = compute_top_down_means(machine, windows, labels, fusion_hidden)[stream]
    return layer.compute_visible_mean(hidden, layer.compute_visible_bias(windows[stream].past))


def compute_generation_error(generated: Tensor, target: Tensor) -> Tensor:
    """Compute equation 26: the squared error of `generated` over the squared norm of `target`.

    Both are (..., T, V). Returns (..., T), the error over the first 1, 2, ..., T frames.
    """
    squared_errors, squared_norms = ((generated - target) ** 2).sum(-1), (target**2).sum(-1)
    return squared_errors.cumsum(-1) / squared_norms.cumsum(-1).clamp(min=1e-30)


def _compute_biases(
    layer: StreamLayer, window: FrameWindow, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the inputs that are constant in a Gibbs chain: d + yU (hidden) and c (visible)."""
    hidden_bias = layer.compute_hidden_bias(window.past) + labels @ layer.U
    return hidden_bias, layer.compute_visible_bias(window.past)


def _sample_visible(
    layer: StreamLayer, hidden_mean: Tensor, visible_bias: Tensor, *, is_last_cycle: bool
) -> Tensor:
    """Sample h, then v. Gaussian v take their mean, as in learning; so does the last cycle."""
    if is_last_cycle:
        return layer.compute_visible_mean(hidden_mean, visible_bias)
    visible_mean = layer.compute_visible_mean(sample_bernoulli(hidden_mean), visible_bias)
    return sample_bernoulli(visible_mean) if layer.config.binary else visible_mean


def _build_initial_window(
    layer: StreamLayer, values: Tensor, context: Tensor | None, frame_index: int
) -> FrameWindow:
    """Return the history of a frame, with the preceding frame as its initial value."""
    past = layer.build_window(values, context, slice(frame_index, frame_index + 1)).past
    return FrameWindow(values[:, max(frame_index - 1, 0)], past[:, 0])


def _find_stream_columns(hidden_means: Mapping[str, Tensor], stream: str) -> slice:
    hidden_counts = [mean.shape[-1] for mean in hidden_means.values()]
    index = list(hidden_means).index(stream)
    return slice(sum(hidden_counts[:index]), sum(hidden_counts[: index + 1]))
