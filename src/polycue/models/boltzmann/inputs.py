"""Conversion of a study's clips to a machine's visible units and context."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.base import Clip, Dataset
from polycue.models.boltzmann.batching import BatchIterator
from polycue.models.boltzmann.layers import LayerConfig
from polycue.models.boltzmann.machine import MultimodalBatch, StreamBatch, TemporalPooling
from polycue.models.nn.augmentation import NO_AUGMENTATION, Augmentation
from polycue.models.nn.batches import Batch, compute_masked_mean
from polycue.models.nn.input_transform import InputTransform, normalize_clips
from polycue.models.nn.loaders import (
    ClipLoader,
    CropLoader,
    get_stream_widths,
    score_frames,
)
from polycue.models.nn.serialization import export_state, load_state
from polycue.models.pooling import choose_step_count
from polycue.models.recording_normalization import should_normalize_recordings

TRAINING_BATCH_SIZE = 16
"""Clips, or crops of a recording, in a training batch."""
CALIBRATION_BATCH_SIZE = 256
SCORING_BATCH_SIZE = 64
MIN_BATCHES_PER_EPOCH = 4
"""Ensures that a small study is trained long enough."""
CROP_LENGTH = 96
"""Frames in a training crop of a recording."""
POSITION_FEATURE_COUNT = 6
"""Cosines that encode a frame's position in its clip."""
NEIGHBOR_OFFSETS = (-2, -1, 0, 1, 2)
"""Offsets of the frames in the context of a recording's frame, in multiples of `window_radius`."""

# The scale of each kind of input, which sets how fast its weights are learned.
CLIP_VISIBLE_GAIN = 0.5
POSITION_GAIN = 2.5
FRAME_VISIBLE_GAIN = 0.15
NEIGHBOR_GAIN = 0.5


def encode_positions(positions: Tensor) -> Tensor:
    """Encode `positions` (...), fractions of a clip from 0 to 1, as cosines (..., 6)."""
    frequencies = torch.arange(1, POSITION_FEATURE_COUNT + 1).to(positions)
    return torch.cos(math.pi * positions[..., None] * frequencies)


def compute_moving_average(logits: Tensor, valid: Tensor, *, radius: int) -> Tensor:
    """Average `logits` (B, T, C) over the `valid` (B, T) frames within `radius` of each frame.

    Each frame's logits are centred first. Returns (B, T, C).
    """
    weights = valid.to(logits.dtype)[:, None]
    average = partial(
        nn.functional.avg_pool1d, kernel_size=2 * radius + 1, stride=1, padding=radius
    )
    centered = logits - logits.mean(-1, keepdim=True)
    return (average(centered.mT * weights) / average(weights).clamp(min=1e-6)).mT


class InputEncoder:
    """Converts clips to a machine's inputs, and selects how its logits are pooled over time.

    A clip to classify is resampled, centred and joined with its deltas; its mean, its tempo
    and each frame's position are the context. A recording to segment keeps its frames, and the
    neighbouring frames are the context.

    Parameters
    ----------
    stream_widths
        The feature count of each stream, by name.
    step_count
        Frames that a clip is resampled to; 0 for a `segment` task.
    window_radius
        For a `segment` task: frames on either side over which logits are averaged.
    unit_variance
        Whether the visible units keep the variance of 1 that contrastive divergence assumes.
    """

    def __init__(
        self,
        stream_widths: Mapping[str, int],
        step_count: int,
        window_radius: int,
        unit_variance: bool,
    ) -> None:
        self.stream_widths = dict(stream_widths)
        self.step_count = step_count
        self.window_radius = window_radius
        self.unit_variance = unit_variance
        self.transforms: Any = nn.ModuleList(
            InputTransform(stream, width) for stream, width in stream_widths.items()
        )

    @classmethod
    def from_dataset(
        cls, data: Dataset, streams: Sequence[str], *, window_duration: float, unit_variance: bool
    ) -> Self:
        """Calibrate an encoder of `streams` on `data`. `window_duration` is in seconds."""
        widths = get_stream_widths(data.clips)
        encoder = cls(
            {stream: widths[stream] for stream in streams},
            0 if data.kind == "segment" else choose_step_count(data.clips),
            round(window_duration * data.clips[0].rate / 2),
            unit_variance,
        )
        for transform in encoder.transforms:
            if should_normalize_recordings(data, transform.stream):
                transform.enable_normalization()
        encoder.transforms.to(data.device)
        batch = next(encoder._sample_raw_batches(data, CALIBRATION_BATCH_SIZE, NO_AUGMENTATION))
        for stream, transform in zip(streams, encoder.transforms, strict=True):
            transform.calibrate(batch, data.clips[0].streams[stream].names)
        return encoder

    @classmethod
    def from_encoders(cls, encoders: Sequence[InputEncoder]) -> Self:
        """Merge the streams of `encoders` into one encoder, with the largest `step_count`."""
        merged = cls(
            {name: width for encoder in encoders for name, width in encoder.stream_widths.items()},
            max(encoder.step_count for encoder in encoders),
            encoders[0].window_radius,
            encoders[0].unit_variance,
        )
        merged.transforms = nn.ModuleList(
            transform for encoder in encoders for transform in encoder.transforms
        )
        return merged

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild an encoder from a `state` that contains the arrays of `to_state`."""
        arrays = select_key_prefix("view", state)
        step_count, window_radius, unit_variance, *widths = arrays["sizes"].tolist()
        stream_widths = dict(zip(arrays["streams"].tolist(), widths, strict=True))
        encoder = cls(stream_widths, step_count, window_radius, unit_variance)
        load_state(encoder.transforms, arrays)
        return encoder

    def to_state(self) -> State:
        """Return the sizes and scales as arrays, under the key prefix `view`."""
        widths = self.stream_widths
        sizes = [self.step_count, self.window_radius, self.unit_variance, *widths.values()]
        arrays = {"streams": np.array(list(widths)), "sizes": np.array(sizes)}
        return add_key_prefix("view", arrays | export_state(self.transforms))

    @property
    def is_clip_level(self) -> bool:
        """Whether whole clips are classified, as opposed to the frames of recordings."""
        return self.step_count > 0

    @property
    def pooling(self) -> TemporalPooling:
        """The mean over a clip, or the moving average over a recording."""
        if self.is_clip_level:
            return compute_masked_mean
        return partial(compute_moving_average, radius=self.window_radius)

    def build_layer_config(
        self, stream: str, *, hidden_count: int, history_length: int, spacing: int
    ) -> LayerConfig:
        """Complete a `LayerConfig` with the visible and context sizes of the encoded `stream`."""
        width = self.stream_widths[stream]
        if self.is_clip_level:
            context_size = width + 1 + POSITION_FEATURE_COUNT
        else:
            context_size = (1 + len(NEIGHBOR_OFFSETS)) * width + 2
        return LayerConfig(2 * width, hidden_count, history_length, context_size, spacing=spacing)

    def count_epoch_batches(self, data: Dataset) -> int:
        """Count the training batches in one pass over `data`."""
        frame_count = sum(map(len, data.targets))
        example_count = len(data.clips) if self.is_clip_level else frame_count / CROP_LENGTH
        return max(math.ceil(example_count / TRAINING_BATCH_SIZE), MIN_BATCHES_PER_EPOCH)

    def sample_batches(self, data: Dataset, augmentation: Augmentation) -> BatchIterator:
        """Return an infinite iterator of augmented and encoded training batches of `data`."""
        return (
            (self.encode_batch(batch, perturb_mean=True), batch.targets)
            for batch in self._sample_raw_batches(data, TRAINING_BATCH_SIZE, augmentation)
        )

    def encode_batch(self, batch: Batch, *, perturb_mean: bool = False) -> MultimodalBatch:
        """Compute each stream's visible units (B, T, 2 × width) and context from `batch`.

        With `perturb_mean`, a clip's mean is noisy and is withheld at random, for training.
        """
        encoded = {}
        for (stream, width), transform in zip(
            self.stream_widths.items(), self.transforms, strict=True
        ):
            valid = batch.valid[stream]
            indices = torch.arange(valid.shape[1], device=valid.device)
            if self.is_clip_level:
                visible, static_features = transform.transform_clips(
                    batch, perturb_mean=perturb_mean
                )
                gain = CLIP_VISIBLE_GAIN
                positions = encode_positions((indices + 0.5) / self.step_count)
                context_parts = [static_features, POSITION_GAIN * positions]
            else:
                visible, magnitudes = transform.transform_frames(batch)
                gain = FRAME_VISIBLE_GAIN
                values = NEIGHBOR_GAIN * visible[..., :width]
                neighbors = [
                    values[:, (indices + self.window_radius * offset).clamp(0, len(indices) - 1)]
                    for offset in NEIGHBOR_OFFSETS
                ]
                context_parts = [gain * magnitudes, *neighbors]
            context = torch.cat([part.expand(*valid.shape, -1) for part in context_parts], -1)
            visible = visible if self.unit_variance else gain * visible
            encoded[stream] = StreamBatch(visible, valid, context)
        return encoded

    @torch.no_grad()
    def score_clips(
        self,
        score_batch: Callable[[MultimodalBatch], Tensor],
        clips: Sequence[Clip],
        *,
        receptive_field: int,
    ) -> list[Array]:
        """Encode `clips` and apply `score_batch`, which must pool with `self.pooling`.

        `receptive_field` is the number of preceding frames that `score_batch` reads. Returns
        scores (1, C, ...) for each clip to classify, or (frames, C, ...) for each recording.
        """

        def score_raw_batch(batch: Batch) -> Tensor:
            return score_batch(self.encode_batch(batch))

        if not clips:
            return []
        if self.is_clip_level:
            loader = ClipLoader(clips, self.stream_widths, self.step_count)
            return [
                scores[None]
                for batch in loader.iterate_in_order(SCORING_BATCH_SIZE)
                for scores in score_raw_batch(batch).numpy()
            ]
        margin = receptive_field + (1 + max(NEIGHBOR_OFFSETS)) * self.window_radius + 1
        return [
            score_frames(score_raw_batch, clip, self.stream_widths, margin=margin)
            for clip in normalize_clips(clips, self.transforms)
        ]

    def _sample_raw_batches(
        self, data: Dataset, batch_size: int, augmentation: Augmentation
    ) -> Iterator[Batch]:
        loader_type = ClipLoader if self.is_clip_level else CropLoader
        clips = normalize_clips(data.clips, self.transforms)
        length = self.step_count or min(CROP_LENGTH, max(map(len, data.targets)))
        loader = loader_type(
            clips, self.stream_widths, length, targets=data.targets, device=data.device
        )
        return loader.sample_batches(batch_size, augmentation)
