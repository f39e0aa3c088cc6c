"""The `rocket` model: random convolution kernels, after Dempster et al. (2020)."""

from collections.abc import Iterator, Sequence
from itertools import batched, product
from math import ceil

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset
from polycue.models.pooling import compute_component_gains, find_pooled_columns, resample_track
from polycue.models.tabular.clip_statistics import build_cosine_basis
from polycue.models.tabular.logistic import Logistic

TAP_COUNT = 5
DILATION_COUNT = 6
MAX_CHANNEL_COUNT = 48
"""A wider stream is reduced to this many random mixtures of its columns, for each kernel group."""
MIN_STEP_COUNT, MAX_STEP_COUNT = 16, 96
COSINE_COUNT = 3
BATCH_SIZE = 64


class Rocket(Logistic):
    """A linear model on how often, how strongly and when random convolution kernels respond."""

    kinds = ("classify", "regress")
    uses_effort = True

    kernels: int = Field(default=96, ge=1, le=4096)
    """The number of kernels for each dilation, of the values and again of their changes."""

    def fit_clip_features(self, data: Dataset, stream: str) -> State:
        """Draw the kernels. Each one's threshold is its output at a random step of a clip."""
        rng, names = np.random.default_rng(data.seed), data.clips[0].streams[stream].names
        kernel_count = ceil(data.effort * self.kernels)
        frame_count = np.median([len(clip.streams[stream].times) for clip in data.clips])
        step_count = int(np.clip(frame_count, MIN_STEP_COUNT, MAX_STEP_COUNT))
        dilations = np.unique(np.geomspace(1, step_count / 8, DILATION_COUNT).round().astype(int))
        groups = np.array(list(product(dilations, (0, 1))))
        is_pooled = find_pooled_columns(names)
        columns = np.flatnonzero(~is_pooled | is_pooled.all())
        mixing = np.stack([_draw_mixing(rng, len(columns)) for _ in groups])
        mixing *= compute_component_gains(names)[columns, None]
        filters = [_draw_filters(rng, mixing.shape[2], kernel_count) for _ in groups]
        state = {
            "step_count": np.array(step_count),
            "groups": groups,
            "columns": columns,
            "mixing": mixing.astype(np.float32),
            "filters": np.array(filters, np.float32),
            "gains": np.ones(len(groups) * (COSINE_COUNT + 1) * kernel_count, np.float32),
        }
        clips = [data.clips[index] for index in rng.permutation(len(data.clips))[:BATCH_SIZE]]
        kernels = np.arange(kernel_count)
        thresholds = [
            outputs[*rng.integers(outputs.shape[:2], size=(kernel_count, 2)).T, kernels]
            for outputs in _convolve_clips(state, clips, stream)
        ]
        # The jitter keeps rounding from deciding a comparison with the step that was drawn.
        jitter = 1e-3 * rng.standard_normal((len(groups), kernel_count), np.float32)
        return state | {"thresholds": np.array(thresholds) + jitter}

    def compute_clip_features(self, state: State, clips: Sequence[Clip], stream: str) -> Array:
        """Return the time course of each kernel's responses, and their mean excess."""
        basis, blocks = build_cosine_basis(int(state["step_count"]), COSINE_COUNT), []
        for batch in batched(clips, BATCH_SIZE, strict=False):
            features = []
            outputs = _convolve_clips(state, batch, stream)
            for excess in map(np.subtract, outputs, state["thresholds"], strict=True):
                features.append(basis @ (excess > 0).astype(np.float32))
                features.append(np.sqrt(basis[:1] @ np.maximum(excess, 0)))
            blocks.append(np.hstack(features).reshape(len(batch), -1))
        return np.vstack(blocks)


def _draw_sparse_mask(rng: np.random.Generator, width: int, count: int) -> Array:
    """Return (width, count) masks, each of a log-uniform number of rows."""
    return rng.random((width, count)).argsort(axis=0) < width ** rng.random(count)


def _draw_mixing(rng: np.random.Generator, width: int) -> Array:
    if width <= MAX_CHANNEL_COUNT:
        return np.eye(width)
    mask = _draw_sparse_mask(rng, width, MAX_CHANNEL_COUNT)
    return mask * rng.normal(size=mask.shape) / np.sqrt(mask.sum(axis=0))


def _draw_filters(rng: np.random.Generator, width: int, count: int) -> Array:
    """Return (taps × width, count) weights, each mostly one waveform on one mix of channels."""
    weights = rng.normal(size=(TAP_COUNT, 1, count)) * rng.normal(size=(width, count))
    weights += 0.5 * rng.normal(size=weights.shape)
    return (weights * _draw_sparse_mask(rng, width, count)).reshape(-1, count)


def _convolve_clips(state: State, clips: Sequence[Clip], stream: str) -> Iterator[Array]:
    """Yield the (clips, steps, kernels) outputs of each group of kernels."""
    step_count = int(state["step_count"])
    tracks = [clip.streams[stream].select_columns(state["columns"]) for clip in clips]
    pairs = zip(tracks, clips, strict=True)
    values = np.stack(
        [resample_track(track, clip.duration, step_count)[0] for track, clip in pairs]
    )
    series = values, np.gradient(values, axis=1)
    for (dilation, order), mixing, filters in zip(
        state["groups"], state["mixing"], state["filters"], strict=True
    ):
        steps = np.arange(step_count)[:, None] + dilation * (np.arange(TAP_COUNT) - TAP_COUNT // 2)
        windows = (series[order] @ mixing).take(steps, axis=1, mode="clip")
        yield (windows.reshape(-1, len(filters)) @ filters).reshape(len(clips), step_count, -1)
