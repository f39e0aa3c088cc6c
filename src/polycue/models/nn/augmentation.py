"""Data augmentation for the torch models.

Random numbers come from torch's global generator: call these functions inside `use_seed`.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from polycue.models.nn.batches import Batch

MIXING_MATRIX_COUNT = 8
"""Number of random channel mixing matrices that the examples of a batch are divided among."""
MAX_MIXING_ENTRY_COUNT = 2**15
"""A wide stream gets fewer matrices, since drawing them would take longer than applying them."""


@dataclass(frozen=True)
class Augmentation:
    """Strength of each augmentation. All streams of an example share one time warp."""

    time_warp: float = 0.15
    """For whole clips, the strength of a nonlinear warp; for crops, the largest |log speed|."""
    gain_std: float = 0.15
    """Standard deviation of each channel's random gain."""
    channel_dropout: float = 0.1
    """Probability that a channel is set to zero."""
    channel_mixing: float = 0.0
    """Scale of the random linear combination of channels that is added to each channel."""
    offset_std: float = 0.0
    """Standard deviation of each channel's random offset."""
    stream_dropout: float = 0.0
    """Probability that a stream is masked. Each example keeps at least one of its streams."""


NO_AUGMENTATION = Augmentation(time_warp=0, gain_std=0, channel_dropout=0)
CLIP_AUGMENTATION = Augmentation(time_warp=0.2, channel_mixing=0.3)
FRAME_AUGMENTATION = Augmentation(time_warp=0.25, gain_std=0.2, channel_mixing=0.5, offset_std=0.5)
"""Stronger, because a few long recordings contain few subjects and many near-duplicate frames."""


def sample_time_warps(count: int, step_count: int, strength: float) -> Tensor:
    """Draw `count` smooth, increasing maps from step index to relative position in a clip.

    Returns (count, step_count) positions from about 0 to about 1; both end points are jittered.
    A `strength` of 0 gives the centres of equal steps.
    """
    step_centers = (torch.arange(step_count) + 0.5) / step_count
    cosine_basis = torch.cos(math.pi * torch.arange(1, 4)[:, None] * step_centers)
    speeds = (torch.randn(count, 3) * strength @ cosine_basis).exp()
    positions = (speeds.cumsum(1) - speeds / 2) / speeds.sum(1, keepdim=True)
    start_trim, end_trim = (torch.rand(2, count, 1) - 0.25) * strength * 2 / 3
    return start_trim + positions * (1 - start_trim - end_trim)


def augment_batch(batch: Batch, augmentation: Augmentation) -> Batch:
    """Return a copy of `batch` with channels mixed, offset, scaled and dropped, and streams masked.

    `augmentation.time_warp` is not applied here: the loaders warp time while they sample.
    """
    is_present = torch.stack([mask.any(1) for mask in batch.valid.values()])
    draws = torch.rand(is_present.shape, device=is_present.device) * is_present
    keep_masks = (draws >= augmentation.stream_dropout) | (draws == draws.amax(0))
    values, valid = {}, {}
    for (stream, sequences), keep_mask in zip(batch.values.items(), keep_masks, strict=True):
        redundancy = compute_channel_redundancy(sequences)
        if augmentation.channel_mixing:
            mixing_scale = augmentation.channel_mixing * redundancy
            sequences = sequences + mixing_scale * mix_channels(sequences)
        if augmentation.offset_std:
            offset_scale = augmentation.offset_std * redundancy
            sequences = sequences + offset_scale * torch.randn_like(sequences[:, :1])
        gains = 1 + augmentation.gain_std * torch.randn_like(sequences[:, :1])
        dropout_probability = augmentation.channel_dropout * redundancy
        gains *= (torch.rand_like(gains) >= dropout_probability) & keep_mask[:, None, None]
        values[stream] = sequences * gains
        valid[stream] = batch.valid[stream] & keep_mask[:, None]
    return replace(batch, values=values, valid=valid)


def compute_channel_redundancy(sequences: Tensor) -> float:
    """Return the factor that scales channel dropout, mixing and offsets for `sequences` (B, T, D).

    It rises from 0 at D = 1 to 1 at D = 9, because a narrow stream cannot afford to lose a channel.
    """
    return min(1.0, (sequences.shape[2] - 1) / 8)


def mix_channels(sequences: Tensor) -> Tensor:
    """Return random linear combinations (B, T, D) of the channels of `sequences` (B, T, D).

    Each combination has about the variance of one input channel.
    """
    width = sequences.shape[2]
    matrix_count = min(max(MAX_MIXING_ENTRY_COUNT // width**2, 1), MIXING_MATRIX_COUNT)
    matrices = torch.randn(matrix_count, width, width, device=sequences.device) / width**0.5
    groups = sequences.tensor_split(matrix_count)
    return torch.cat([group @ matrix for group, matrix in zip(groups, matrices, strict=True)])
