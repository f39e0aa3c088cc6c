"""Network inputs derived from a stream's features, chosen to generalize across subjects."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from polycue.models.base import Clip
from polycue.models.nn.batches import Batch, compute_masked_mean
from polycue.models.pooling import ENERGY_BLOCK, compute_component_gains
from polycue.models.recording_normalization import MIN_RECORDING_STD, normalize_streams

MEAN_GAIN = 0.25
"""Scale of a clip's mean. The mean identifies the subject as easily as the class, so it is
attenuated, and during training it is also noised and often withheld."""


class InputTransform(nn.Module):
    """Computes the network inputs of one stream, with scales estimated on training data.

    Parameters
    ----------
    width
        Feature count D of `stream`.
    """

    # The buffer names are array names in saved models.
    emphasis: Tensor
    """(D,) gain of each feature, with a root mean square of 1."""
    levelled: Tensor
    """Boolean scalar: whether `normalize_clips` normalizes this stream."""
    scale: Tensor
    """(2, D) inverse standard deviations of the centred values and of their deltas."""
    typical_duration: Tensor
    """Mean log duration of the training clips."""
    is_centered: Tensor
    """(D,) whether a clip's mean is removed from a feature. An energy keeps its level."""
    typical_tempo: Tensor
    """Mean of `_compute_log_tempo` over the training clips."""
    uses_duration: Tensor
    """Boolean scalar: true in a state of format 1, whose input is the duration, not the tempo."""
    min_recording_std: Tensor
    """The argument `min_std` of `normalize_recording`."""

    def __init__(self, stream: str, width: int) -> None:
        super().__init__()
        self.stream = stream
        self.register_buffer("levelled", torch.tensor(False))
        self.register_buffer("emphasis", torch.ones(width))
        self.register_buffer("scale", torch.ones(2, width))
        self.register_buffer("typical_duration", torch.zeros(()))
        self.register_buffer("is_centered", torch.ones(width, dtype=torch.bool))
        self.register_buffer("typical_tempo", torch.zeros(()))
        self.register_buffer("uses_duration", torch.tensor(True))
        self.register_buffer("min_recording_std", torch.zeros(()))

    def enable_normalization(self) -> None:
        """Make `normalize_clips` apply per-recording normalization to this stream."""
        self.levelled.fill_(True)
        self.min_recording_std.fill_(MIN_RECORDING_STD)

    def calibrate(self, batch: Batch, feature_names: Sequence[str]) -> None:
        """Estimate the scales from a training `batch` whose columns are `feature_names`."""
        values, valid = batch.values[self.stream], batch.valid[self.stream]
        is_energy = [name.startswith(f"{ENERGY_BLOCK}/") for name in feature_names]
        self.is_centered = ~valid.new_tensor(is_energy)
        centered = values - compute_masked_mean(values, valid)[:, None] * self.is_centered
        dynamic = torch.stack([centered, _compute_deltas(values)], 2)
        rms = dynamic[valid].square().sum(0).div(valid.sum().clamp(min=1)).sqrt()
        self.scale = torch.where(self.is_centered, 1 / rms.clamp(min=0.05), 1)
        gains = values.new_tensor(compute_component_gains(feature_names))
        self.emphasis = gains / gains.square().mean().sqrt()
        self.typical_duration = batch.log_duration.mean()
        self.typical_tempo = self._compute_log_tempo(dynamic, batch).mean()
        self.uses_duration.fill_(False)

    def transform_clips(self, batch: Batch, *, perturb_mean: bool) -> tuple[Tensor, Tensor]:
        """Split a batch of whole clips into dynamic and static inputs.

        The static inputs keep what centring and resampling remove: a held posture and the tempo.
        With `perturb_mean`, the mean gets Gaussian noise and is zeroed with probability 0.5.

        Returns
        -------
        dynamic : (B, T, 2 * D)
            Centred values and their deltas; zero at invalid steps.
        static : (B, 1, D + 1)
            The clip's mean and its log tempo.
        """
        values, valid = batch.values[self.stream], batch.valid[self.stream]
        mean = compute_masked_mean(values, valid)[:, None]
        dynamic = torch.stack([values - mean * self.is_centered, _compute_deltas(values)], 2)
        if self.uses_duration:
            tempo = batch.log_duration - self.typical_duration
        else:
            tempo = self._compute_log_tempo(dynamic, batch) - self.typical_tempo
        tempo = 3 * tempo[:, None, None]
        dynamic = dynamic * (self.scale * self.emphasis)
        dynamic = dynamic.flatten(2) * valid[..., None]
        if perturb_mean:
            mean = (mean + torch.randn_like(mean)) * (torch.rand_like(tempo) < 0.5)
        static = torch.cat([MEAN_GAIN * mean * self.emphasis, tempo], 2)
        return dynamic, static * valid.any(1)[:, None, None]

    def transform_frames(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Compute the inputs for a batch of crops of recordings.

        Returns
        -------
        signed : (B, T, 2 * D)
            Values and their deltas.
        magnitudes : (B, T, D + 2)
            Log magnitude of each delta, of the delta vector and of the value vector. These do not
            depend on the direction of a movement.
        """
        values = batch.values[self.stream]
        deltas = _compute_deltas(values) * self.scale[1]
        signed = torch.cat([values * self.emphasis, deltas.asinh() * self.emphasis], 2)
        magnitudes = [
            ((deltas.abs() + 0.1).log() + 1) * self.emphasis,
            2 * compute_log_magnitude(deltas),
            2 * compute_log_magnitude(values),
        ]
        return signed, torch.cat(magnitudes, 2)

    def _compute_log_tempo(self, dynamic: Tensor, batch: Batch) -> Tensor:
        """Return (B,) log ratios of speed in real time to amplitude; 0 for a constant clip.

        `dynamic` (B, T, 2, D) holds the centred values and their deltas.
        """
        squares = (dynamic * (self.scale * self.emphasis)).square().mean(3)
        amplitude, speed = compute_masked_mean(squares, batch.valid[self.stream]).sqrt().unbind(1)
        speed = speed * (self.typical_duration - batch.log_duration).exp()
        return ((speed + 0.01) / (amplitude + 0.01)).log()


def normalize_clips(clips: Sequence[Clip], transforms: Iterable[InputTransform]) -> list[Clip]:
    """Apply per-recording normalization to the streams of `clips` whose transform expects it.

    Call this before building the batches that `transforms` receive.
    """
    for transform in transforms:
        if transform.levelled:
            min_std = float(transform.min_recording_std)
            clips = normalize_streams(clips, [transform.stream], min_std=min_std)
    return list(clips)


def compute_log_magnitude(vectors: Tensor) -> Tensor:
    """Return the log RMS (..., 1) of standardized `vectors` (..., D), roughly standardized."""
    return 2 * (vectors.square().mean(-1, keepdim=True).sqrt() + 0.05).log() + 1.5


def _compute_deltas(values: Tensor) -> Tensor:
    """Central differences along the time axis of (B, T, D), with edge padding."""
    padded = torch.cat([values[:, :1], values, values[:, -1:]], 1)
    return (padded[:, 2:] - padded[:, :-2]) / 2
