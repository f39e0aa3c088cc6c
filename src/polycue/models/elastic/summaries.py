"""Summary statistics of a clip, scaled so that descriptors and statistics have equal weight."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import Clip
from polycue.models.pooling import pool_clip
from polycue.track import Track

PART_COUNT = 4
STATISTIC_WIDTHS = (1, 1, 1, 2, PART_COUNT)
"""Values per feature of each statistic, in the order given in `summarize_clips`."""
MAX_Z_SCORE = 5.0


def summarize_clips(clips: Sequence[Clip], stream: str) -> Array:
    """Return (N, sum(STATISTIC_WIDTHS) * D) statistics of `stream` in each of N `clips`.

    In order: mean; log standard deviation; log mean absolute delta; first and ninth deciles; the
    mean of each part of the clip minus the overall mean.
    """
    return np.stack([_summarize_clip(clip, stream) for clip in clips])


def fit_scaling(summaries: Array, track: Track) -> State:
    """Fit a scaling of `summaries` under which each statistic of each descriptor has variance 1.

    `summaries` is from `summarize_clips`, and `track.blocks` gives the descriptors' columns.
    """
    block_widths = [columns.stop - columns.start for columns in track.blocks.values()]
    column_block_widths = np.repeat(block_widths, block_widths)
    variances = [
        1 / (width * column_block_widths) for width in STATISTIC_WIDTHS for _ in range(width)
    ]
    std = summaries.std(axis=0)
    weights = np.sqrt(np.concatenate(variances)) * (std > 1e-4)
    mean = summaries.mean(axis=0)
    return {"mean": mean, "spread": std + 1e-4, "weight": weights.astype(np.float32)}


def apply_scaling(state: State, summaries: Array) -> Array:
    """Standardize, clip and weight `summaries` with a `state` from `fit_scaling`."""
    z_scores = (summaries - state["mean"]) / state["spread"]
    return np.clip(z_scores, -MAX_Z_SCORE, MAX_Z_SCORE) * state["weight"]


def _summarize_clip(clip: Clip, stream: str) -> Array:
    pooled, track = pool_clip(clip, stream, part_count=PART_COUNT), clip.streams[stream]
    mean, std, mean_delta, *part_means = pooled.reshape(3 + PART_COUNT, -1)
    sorted_values = np.sort(track.values[track.valid], axis=0)
    decile_index = len(sorted_values) // 10
    deciles = sorted_values[[decile_index, -1 - decile_index]]
    log_scales = np.log(np.stack([std, mean_delta]) + 1e-3)
    return np.concatenate([mean, *log_scales, *deciles, *part_means], dtype=np.float32)
