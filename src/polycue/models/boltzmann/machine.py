"""A layer for each stream under an optional fusion layer, and its two classification rules."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array, State
from polycue.models.boltzmann.layers import (
    ALL_FRAMES,
    FrameWindow,
    HiddenLayer,
    LayerConfig,
    StreamLayer,
)
from polycue.models.nn.batches import compute_masked_mean
from polycue.models.nn.serialization import export_state, load_state

type TemporalPooling = Callable[[Tensor, Tensor], Tensor]
"""Averages logits (B, T, C) over time, given the mask (B, T) of valid frames."""

HIDDEN_GAIN = 0.3
"""Scale of the streams' hidden means at the input of a hybrid fusion layer.

Those hidden units have memorised the training labels. They are scaled down, and dropped half of
the time in training, so that the fusion layer learns what they miss.
"""


class StreamBatch(NamedTuple):
    """One stream of B sequences of T frames. A missing stream is zero and nowhere valid."""

    values: Tensor
    """(B, T, V)"""
    valid: Tensor
    """(B, T)"""
    context: Tensor | None = None
    """(B, T, context_size)"""


type MultimodalBatch = Mapping[str, StreamBatch]
"""The streams of a batch, by name. All have the same B and T."""


class FusionLayerConfig(NamedTuple):
    """The sizes of a fusion layer. A stored state holds the fields in this order."""

    hidden_count: int
    history_length: int = 0
    spacing: int = 1
    """Frames from one history frame to the next."""
    skip_connections: bool = False
    """Whether the layer is also conditioned on the streams' inputs, as in the hybrid objective."""


class BoltzmannMachine(nn.Module):
    """An RBM, CRBM, DRBM, DCRBM, MMCRBM or MMDCRBM.

    The methods that return logits take a `pooling` function. Their result is (B, C) with the
    default, a mean over valid frames, and (B, T, C) with a moving average.

    Parameters
    ----------
    layer_configs
        The sizes of each stream's layer, by stream name.
    class_count
        The number of classes, C; 0 for a machine without labels.
    fusion_config
        The sizes of the fusion layer, which is required for more than one stream.
    """

    trust: Tensor
    """(terms,): the weight of each stream's logits, then the fusion layer's, in hybrid logits."""
    log_prior: Tensor
    """(C,): the prior that each of those terms includes, so that their sum counts it once."""

    def __init__(
        self,
        layer_configs: Mapping[str, LayerConfig],
        class_count: int,
        fusion_config: FusionLayerConfig | None = None,
    ) -> None:
        super().__init__()
        self.class_count, self.fusion_config = class_count, fusion_config
        self.stream_layers = {
            stream: StreamLayer(config, class_count) for stream, config in layer_configs.items()
        }
        # `layers`, `fusion` and `trust` are array names in stored states.
        self.layers = nn.ModuleList(self.stream_layers.values())
        self.fusion = None
        if fusion_config:
            input_size = sum(len(layer.W) + len(layer.B) for layer in self.stream_layers.values())
            config = LayerConfig(
                visible_count=sum(config.hidden_count for config in layer_configs.values()),
                hidden_count=fusion_config.hidden_count,
                history_length=fusion_config.history_length,
                context_size=input_size if fusion_config.skip_connections else 0,
                spacing=fusion_config.spacing,
            )
            self.fusion = HiddenLayer(config, class_count)
        self.register_buffer("trust", torch.ones(len(layer_configs) + bool(fusion_config)))
        self.register_buffer("log_prior", torch.zeros(class_count))

    @property
    def top_layer(self) -> HiddenLayer:
        """The fusion layer, or else the only stream's layer. Its s is the machine's label bias."""
        return self.fusion or next(iter(self.stream_layers.values()))

    @property
    def receptive_field(self) -> int:
        """The number of preceding frames that a frame's logits can depend on."""
        configs = [layer.config for layer in self.stream_layers.values()]
        frame_count = max(config.history_length * config.spacing for config in configs)
        if self.fusion:
            frame_count += self.fusion.config.history_length * self.fusion.config.spacing
        return frame_count

    def build_windows(self, batch: MultimodalBatch) -> dict[str, FrameWindow]:
        """Pair the frames of every stream in `batch` with their history and context."""
        return {
            stream: layer.build_window(batch[stream].values, batch[stream].context)
            for stream, layer in self.stream_layers.items()
        }

    def compute_stream_logits(
        self,
        stream: str,
        batch: MultimodalBatch,
        pooling: TemporalPooling,
        frames: slice = ALL_FRAMES,
    ) -> Tensor:
        """Compute the exact logits of the layer of `stream` alone, from the selected `frames`."""
        layer, (values, valid, context) = self.stream_layers[stream], batch[stream]
        hidden_input = layer.compute_hidden_input(layer.build_window(values, context, frames))
        return pooling(layer.compute_exact_logits(hidden_input), valid[:, frames])

    def compute_fusion_logits(
        self, batch: MultimodalBatch, pooling: TemporalPooling, frames: slice = ALL_FRAMES
    ) -> Tensor:
        """Compute the exact logits of a hybrid fusion layer, from the selected `frames`.

        The streams' hidden means omit the label term, so one pass scores all classes. The fusion
        layer's inputs are zero where a stream is missing. No gradient reaches the streams' layers.
        """
        hidden_inputs, skip_inputs = [], []
        with torch.no_grad():
            for stream, window in self.build_windows(batch).items():
                layer, valid = self.stream_layers[stream], batch[stream].valid[..., None]
                hidden = torch.sigmoid(layer.compute_hidden_input(window)) - torch.sigmoid(layer.b)
                hidden = hidden * (HIDDEN_GAIN * valid)
                if self.training:
                    hidden = nn.functional.dropout1d(hidden.flatten(1)).view_as(hidden)
                hidden_inputs.append(hidden)
                skip_inputs += [window.current * valid, window.past * valid]
        fusion = self.top_layer
        window = fusion.build_window(
            torch.cat(hidden_inputs, -1), torch.cat(skip_inputs, -1), frames
        )
        logits = fusion.compute_exact_logits(fusion.compute_hidden_input(window))
        return pooling(logits, find_valid_frames(batch)[:, frames])

    def compute_hybrid_terms(self, batch: MultimodalBatch, pooling: TemporalPooling) -> Tensor:
        """Stack each stream's logits, then the fusion layer's, on a last axis: (..., C, terms).

        `log_prior` is subtracted, except from the zeros of a missing stream.
        """
        terms = [self.compute_stream_logits(name, batch, pooling) for name in self.stream_layers]
        if self.fusion:
            terms.append(self.compute_fusion_logits(batch, pooling))
        return torch.stack([x - self.log_prior * x.any(-1, keepdim=True) for x in terms], -1)

    def compute_hybrid_logits(
        self, batch: MultimodalBatch, pooling: TemporalPooling = compute_masked_mean
    ) -> Tensor:
        """Compute the logits of a machine that was trained with the hybrid objective.

        They are the label terms of equation 23, each multiplied by its weight in `trust`.
        """
        return self.compute_hybrid_terms(batch, pooling) @ self.trust + self.log_prior

    def compute_paper_logits(
        self, batch: MultimodalBatch, pooling: TemporalPooling = compute_masked_mean
    ) -> Tensor:
        """Compute logits by the classification rule of section 4.

        A class's logit is minus the fusion layer's free energy, given the streams' hidden means h
        under that class. d is their dynamic bias, and U their label weights. Without a fusion
        layer the posterior is exact.
        """
        if not self.fusion:
            return self.compute_hybrid_logits(batch, pooling)
        fusion, windows = self.fusion, self.build_windows(batch)
        pairs = [(layer, windows[stream]) for stream, layer in self.stream_layers.items()]
        d = torch.cat([layer.compute_hidden_bias(window.past) for layer, window in pairs], -1)
        inputs = torch.cat([layer.compute_hidden_input(window) for layer, window in pairs], -1)
        U = torch.cat([layer.U for layer in self.stream_layers.values()], -1)
        logits = []
        for k in range(self.class_count):
            h = torch.sigmoid(inputs + U[k])
            fusion_input = fusion.compute_hidden_input(fusion.build_window(h)) + fusion.U[k]
            fusion_term = nn.functional.softplus(fusion_input).sum(-1)
            logits.append(fusion.s[k] + (h * (d + U[k])).sum(-1) + fusion_term)
        return pooling(torch.stack(logits, -1), find_valid_frames(batch))


def find_valid_frames(batch: MultimodalBatch) -> Tensor:
    """Return the mask (B, T) of the frames at which at least one stream is valid."""
    return torch.stack([stream_batch.valid for stream_batch in batch.values()]).any(0)


def build_fused_machine(
    stream_machines: Mapping[str, BoltzmannMachine], fusion_config: FusionLayerConfig
) -> BoltzmannMachine:
    """Put an untrained fusion layer over copies of the single-stream `stream_machines`."""
    layers = {stream: machine.top_layer for stream, machine in stream_machines.items()}
    fused_machine = BoltzmannMachine(
        {stream: layer.config for stream, layer in layers.items()},
        next(iter(stream_machines.values())).class_count,
        fusion_config,
    )
    for stream, layer in layers.items():
        fused_machine.stream_layers[stream].load_state_dict(layer.state_dict())
    return fused_machine


def export_machine(machine: BoltzmannMachine) -> State:
    """Return the sizes and parameters of `machine` as arrays."""
    return export_state(machine) | {
        "streams": np.array(list(machine.stream_layers)),
        "shapes": np.array([layer.config for layer in machine.stream_layers.values()], int),
        "classes": np.array(machine.class_count),
        "above": np.array(machine.fusion_config or [], int),
    }


def load_machine(state: Mapping[str, Array]) -> BoltzmannMachine:
    """Rebuild a machine from the `state` of `export_machine`. Torch's random state is unchanged."""
    layer_configs = {
        stream: LayerConfig(*sizes)
        for stream, sizes in zip(state["streams"].tolist(), state["shapes"].tolist(), strict=True)
    }
    fusion_config = FusionLayerConfig(*state["above"].tolist()) if len(state["above"]) else None
    with torch.random.fork_rng(devices=[]):
        machine = BoltzmannMachine(layer_configs, int(state["classes"]), fusion_config)
    return load_state(machine, state)
