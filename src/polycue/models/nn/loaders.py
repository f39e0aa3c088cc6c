"""Conversion of clips to batches of tensors.

Random numbers come from torch's global generator: sample batches inside `use_seed`.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array
from polycue.models.base import IGNORED, Clip
from polycue.models.nn.augmentation import Augmentation, augment_batch, sample_time_warps
from polycue.models.nn.batches import Batch
from polycue.models.pooling import resample_track


def get_stream_widths(clips: Sequence[Clip]) -> dict[str, int]:
    """Return the feature count of each stream that occurs in `clips`, sorted by stream name."""
    widths = {name: track.values.shape[1] for clip in clips for name, track in clip.streams.items()}
    return dict(sorted(widths.items()))


class _TimeGrid(NamedTuple):
    """`step_count` equal steps that cover `duration` seconds."""

    duration: float
    step_count: int


def _get_frame_grid(clip: Clip) -> _TimeGrid:
    frame_count = len(clip.times)
    return _TimeGrid(frame_count / clip.rate, frame_count)


class _PackedClips:
    """Clips resampled to their time grids and concatenated into one (rows, D) tensor per stream."""

    def __init__(
        self,
        clips: Sequence[Clip],
        widths: Mapping[str, int],
        grids: Sequence[_TimeGrid],
        device: str,
    ) -> None:
        offsets = np.cumsum([0, *(grid.step_count for grid in grids)])
        self.first_rows, self.last_rows = torch.tensor(offsets[:-1]), torch.tensor(offsets[1:] - 1)
        self.device = device
        self.values, self.valid = {}, {}
        for stream, width in widths.items():
            values, valid = np.zeros((offsets[-1], width), np.float32), np.zeros(offsets[-1], bool)
            for clip, grid, offset in zip(clips, grids, offsets[:-1], strict=True):
                if stream in clip.streams:
                    rows = slice(offset, offset + grid.step_count)
                    values[rows], valid[rows] = resample_track(clip.streams[stream], *grid)
            self.values[stream] = torch.from_numpy(values).to(device)
            self.valid[stream] = torch.from_numpy(valid).to(device)

    def interpolate_at(
        self, clip_indices: Tensor, positions: Tensor
    ) -> tuple[dict[str, Tensor], dict[str, Tensor], Tensor]:
        """Return the values, validity masks and nearest rows at fractional `positions` (B, T).

        Positions count steps from the start of each clip, and are clamped to the clip.
        """
        first_rows = self.first_rows[clip_indices, None]
        last_rows = self.last_rows[clip_indices, None]
        positions = positions.clamp(min=0)
        lower = (first_rows + positions.long()).minimum(last_rows).to(self.device)
        upper = (first_rows + positions.long() + 1).minimum(last_rows).to(self.device)
        fractions = positions.frac().float().to(self.device)
        nearest_rows = torch.where(fractions < 0.5, lower, upper)
        gather_rows = nn.functional.embedding
        values = {
            stream: gather_rows(lower, rows).lerp_(gather_rows(upper, rows), fractions[..., None])
            for stream, rows in self.values.items()
        }
        valid = {stream: mask[lower] | mask[upper] for stream, mask in self.valid.items()}
        return values, valid, nearest_rows


class ClipLoader:
    """Batches of whole clips, for `classify` and `regress`.

    Parameters
    ----------
    widths
        Feature count of each stream to load. A clip may lack some of these streams.
    step_count
        Number of steps T that every clip is resampled to.
    targets
        One (1,) array per clip; None when scoring.
    """

    def __init__(
        self,
        clips: Sequence[Clip],
        widths: Mapping[str, int],
        step_count: int,
        *,
        targets: Sequence[Array] | None = None,
        device: str = "cpu",
    ) -> None:
        self.step_count = step_count
        durations = [max(clip.duration, 1e-3) for clip in clips]
        # Stored at twice the resolution, so that interpolating between steps smooths little.
        grids = [_TimeGrid(duration, 2 * step_count) for duration in durations]
        self._packed = _PackedClips(clips, widths, grids, device)
        self._log_durations = torch.tensor(durations, device=device).float().log()
        stacked = torch.tensor(np.zeros(len(clips)) if targets is None else np.concatenate(targets))
        stacked = stacked.float() if stacked.is_floating_point() else stacked.long()
        self._targets = stacked.to(device)

    def iterate_in_order(self, batch_size: int = 256) -> Iterator[Batch]:
        """Yield every clip once, in order and without augmentation."""
        step_centers = (torch.arange(self.step_count) + 0.5) / self.step_count
        for clip_indices in torch.arange(len(self._targets)).split(batch_size):
            yield self._build_batch(clip_indices, step_centers.expand(len(clip_indices), -1))

    def sample_batches(self, batch_size: int, augmentation: Augmentation) -> Iterator[Batch]:
        """Yield augmented batches of at most `batch_size` clips forever, shuffling every epoch."""
        clip_count = len(self._targets)
        batch_count = math.ceil(clip_count / batch_size)
        while True:
            for indices in torch.randperm(clip_count).tensor_split(batch_count):
                warps = sample_time_warps(len(indices), self.step_count, augmentation.time_warp)
                batch = self._build_batch(indices, warps)
                jitter = torch.randn_like(batch.log_duration) * augmentation.time_warp / 2
                batch = replace(batch, log_duration=batch.log_duration + jitter)
                yield augment_batch(batch, augmentation)

    def _build_batch(self, clip_indices: Tensor, relative_positions: Tensor) -> Batch:
        positions = relative_positions * 2 * self.step_count - 0.5
        values, valid, _ = self._packed.interpolate_at(clip_indices, positions)
        return Batch(values, valid, self._log_durations[clip_indices], self._targets[clip_indices])


class CropLoader:
    """Batches of random crops from labelled recordings, for `segment`.

    Parameters
    ----------
    widths
        Feature count of each stream to load. A clip may lack some of these streams.
    crop_length
        Number of frames T in a crop.
    targets
        One array per clip, with a class index or IGNORED for each frame.
    """

    def __init__(
        self,
        clips: Sequence[Clip],
        widths: Mapping[str, int],
        crop_length: int,
        *,
        targets: Sequence[Array],
        device: str = "cpu",
    ) -> None:
        self.crop_length = crop_length
        self._packed = _PackedClips(clips, widths, [_get_frame_grid(c) for c in clips], device)
        labels = torch.tensor(np.concatenate(targets)).long()
        self._labeled_rows = (labels != IGNORED).nonzero()[:, 0]
        self._targets = labels.to(device)

    def sample_batches(self, batch_size: int, augmentation: Augmentation) -> Iterator[Batch]:
        """Yield augmented batches of `batch_size` crops forever, each around a labelled frame.

        Targets are IGNORED past the end of the recording and where no stream is valid.
        """
        packed = self._packed
        while True:
            anchor_rows = self._labeled_rows[torch.randint(len(self._labeled_rows), (batch_size,))]
            clip_indices = torch.searchsorted(packed.last_rows, anchor_rows)
            last_frames = (packed.last_rows - packed.first_rows)[clip_indices, None]
            speeds = ((2 * torch.rand(batch_size, 1) - 1) * augmentation.time_warp).exp()
            spans = speeds * (self.crop_length - 1)
            anchor_frames = (anchor_rows - packed.first_rows[clip_indices])[:, None]
            starts = anchor_frames - torch.rand(batch_size, 1) * spans
            starts = starts.minimum(last_frames - spans).clamp(min=0).round().double()
            positions = starts + speeds * torch.arange(self.crop_length)

            values, valid, nearest_rows = packed.interpolate_at(clip_indices, positions)
            in_bounds = (positions <= last_frames + 0.5).to(packed.device)
            valid = {stream: mask & in_bounds for stream, mask in valid.items()}
            log_duration = torch.zeros(batch_size, device=packed.device)
            batch = Batch(values, valid, log_duration, self._targets[nearest_rows])
            batch = augment_batch(batch, augmentation)
            any_valid = torch.stack(list(batch.valid.values())).any(0)
            yield replace(batch, targets=batch.targets.masked_fill(~any_valid, IGNORED))


@torch.no_grad()
def score_frames(
    score_batch: Callable[[Batch], Tensor],
    clip: Clip,
    widths: Mapping[str, int],
    *,
    margin: int,
    chunk_size: int = 4096,
) -> Array:
    """Score every frame of a recording, `chunk_size` frames at a time.

    Parameters
    ----------
    score_batch
        Maps a batch with one example of T frames to scores (1, T, C).
    widths
        Feature count of each stream to load.
    margin
        Frames of context added on both sides of a chunk; at least the network's receptive radius.

    Returns
    -------
    (frames, C) scores.
    """
    grid = _get_frame_grid(clip)
    packed = _PackedClips([clip], widths, [grid], "cpu")
    chunk_scores = []
    for start in range(0, grid.step_count, chunk_size):
        rows = slice(max(start - margin, 0), start + chunk_size + margin)
        values = {stream: frames[None, rows] for stream, frames in packed.values.items()}
        valid = {stream: mask[None, rows] for stream, mask in packed.valid.items()}
        scores = score_batch(Batch(values, valid, torch.zeros(1), torch.zeros(1)))
        chunk_scores.append(scores[0, start - rows.start :][:chunk_size])
    return torch.cat(chunk_scores).numpy()
