"""The encoder and fusion networks. Sequences have the shape (B, T, channels).

The attribute names of submodules are array names in saved models.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from polycue.arrays import State
from polycue.models.nn.batches import Batch, compute_masked_mean
from polycue.models.nn.input_transform import InputTransform
from polycue.models.nn.serialization import load_state


@dataclass(frozen=True)
class TcnConfig:
    """The sizes of a network. They are saved in this order, as the array `shape`."""

    input_width: int
    channel_count: int
    layer_count: int
    output_count: int
    step_count: int
    """Steps that a whole clip is resampled to; 0 for a network that labels every frame."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Read the sizes from the `state` of a trained encoder or fusion network."""
        return cls(*state["shape"].tolist())

    @property
    def is_clip_level(self) -> bool:
        """Whether the network scores whole clips rather than frames."""
        return self.step_count > 0

    @property
    def receptive_field(self) -> int:
        """Number of steps that one `ConvolutionStack` output reads, rounded up to a power of 2."""
        return 2 ** (self.layer_count + 1)


class ConvolutionStack(nn.Module):
    """Residual convolutions with kernel size 3 and dilations 1, 2, 4, ...

    An output depends on 2 ** layer_count - 1 steps on each side. Invalid steps are set to zero,
    like the padding.
    """

    def __init__(self, channel_count: int, layer_count: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(channel_count) for _ in range(layer_count))
        # Conv2d rather than Conv1d, because torch has no fast channels-last kernel for 1-D.
        self.convolutions = nn.ModuleList(
            nn.Conv2d(channel_count, channel_count, (1, 3), padding=(0, 2**i), dilation=(1, 2**i))
            for i in range(layer_count)
        )

    def forward(self, hidden: Tensor, valid: Tensor) -> Tensor:
        mask = valid[..., None].to(hidden.dtype)
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            residual = convolution((hidden * mask)[:, None].permute(0, 3, 1, 2))
            residual = functional.gelu(norm(residual.permute(0, 2, 3, 1)[:, 0]))
            hidden = hidden + _drop_channels(residual, 0.1, self.training)
        return hidden * mask


class OutputHead(nn.Module):
    """A linear layer on each frame, or on a clip's mean and maximum over valid steps."""

    def __init__(self, config: TcnConfig) -> None:
        super().__init__()
        self.is_clip_level = config.is_clip_level
        input_width = config.channel_count * (2 if self.is_clip_level else 1)
        self.linear = nn.Linear(input_width, config.output_count)

    def forward(self, hidden: Tensor, valid: Tensor) -> Tensor:
        if self.is_clip_level:
            hidden = torch.cat([compute_masked_mean(hidden, valid), hidden.amax(1)], dim=1)[:, None]
        return self.linear(_drop_channels(hidden, 0.3, self.training))


class TcnEncoder(nn.Module):
    """The network of one stream. Maps a batch to (B, 1, outputs) for clips or (B, T, outputs)."""

    def __init__(self, stream: str, config: TcnConfig) -> None:
        super().__init__()
        self.stream, self.config = stream, config
        width = config.input_width
        auxiliary_width = width + (1 if config.is_clip_level else 2)
        self.preparation = InputTransform(stream, width)
        # Projections of the input transform's first and second output.
        self.moving = nn.Linear(2 * width, config.channel_count)
        self.other = nn.Linear(auxiliary_width, config.channel_count, bias=False)
        self.trunk = ConvolutionStack(config.channel_count, config.layer_count)
        self.head = OutputHead(config)

    def encode_batch(self, batch: Batch) -> Tensor:
        """Return the hidden sequences (B, T, channels) that the head and the fusion receive."""
        if self.config.is_clip_level:
            dynamic, auxiliary = self.preparation.transform_clips(batch, perturb_mean=self.training)
        else:
            dynamic, auxiliary = self.preparation.transform_frames(batch)
        return self.trunk(self.moving(dynamic) + self.other(auxiliary), batch.valid[self.stream])

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.encode_batch(batch), batch.valid[self.stream])


class TcnFusion(nn.Module):
    """A network on the encoders' concatenated sequences, which captures timing between streams."""

    def __init__(self, stream_count: int, config: TcnConfig) -> None:
        super().__init__()
        self.mix = nn.Linear(stream_count * config.channel_count, config.channel_count)
        self.trunk = ConvolutionStack(config.channel_count, config.layer_count)
        self.head = OutputHead(config)

    def forward(self, hidden: Sequence[Tensor], valid: Sequence[Tensor]) -> Tensor:
        any_valid = torch.stack(list(valid)).any(0)
        concatenated = _drop_channels(torch.cat(list(hidden), dim=2), 0.2, self.training)
        return self.head(self.trunk(self.mix(concatenated), any_valid), any_valid)


def load_encoders(states: Mapping[str, State]) -> list[TcnEncoder]:
    """Rebuild the encoder of each stream in `states`, in eval mode and sorted by stream name."""
    return [
        load_state(TcnEncoder(stream, TcnConfig.from_state(state)), state)
        for stream, state in sorted(states.items())
    ]


def get_input_widths(encoders: Sequence[TcnEncoder]) -> dict[str, int]:
    """Return the feature count of each encoder's stream, keyed by stream name."""
    return {encoder.stream: encoder.config.input_width for encoder in encoders}


def _drop_channels(hidden: Tensor, probability: float, is_training: bool) -> Tensor:
    """Dropout with one mask for all steps, since adjacent steps would replace a dropped one."""
    if not is_training:
        return hidden
    return hidden * functional.dropout(torch.ones_like(hidden[:, :1]), probability)
