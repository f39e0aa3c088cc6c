"""Embeds the frames or clips of recordings in a space where near points look alike to a model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from sklearn.utils.extmath import randomized_svd

from polycue.arrays import Array
from polycue.models.base import Clip, Dataset
from polycue.models.layered import LayeredDataset
from polycue.models.pooling import find_pooled_columns
from polycue.models.strided import downsample_dataset
from polycue.models.tabular.base import fit_standardization, standardize_rows
from polycue.models.tabular.clip_statistics import compute_clip_statistics, compute_statistic_gains
from polycue.models.tabular.window_statistics import WindowStatistics, fit_window_settings
from polycue.tasks.base import Example
from polycue.tasks.frame_decoding import find_measured_frames

MAX_POINT_COUNT = 8000
"""Over all recordings, although each recording keeps at least one point."""
DIMENSION_COUNT = 32


@dataclass(frozen=True)
class Embedding:
    """N evenly spaced frames or clips of one recording."""

    times: Array
    """(N,) increasing midpoints, in seconds."""
    points: Array
    """(N, dimensions)."""


def embed_recordings(
    data: Dataset, examples: Sequence[Example], clips: Sequence[Clip]
) -> dict[str, Embedding]:
    """Project the features of the `logistic` model on their partly whitened principal axes.

    Parameters
    ----------
    data
        The task's training data, which determines the streams and the settings of the features.
    examples, clips
        What to embed, in parallel. A recording's examples are in the order of their midpoints.

    Returns
    -------
    dict
        By recording id. It omits a recording in which none of these streams was measured.
    """
    streams = sorted({stream for clip in data.clips for stream in clip.streams})
    clips = [clip.only(streams) for clip in clips]
    if data.kind == "segment":
        data = data.extract_layer(0) if isinstance(data, LayeredDataset) else data
        data = downsample_dataset(data)
        clips = [replace(clip, rate=data.clips[0].rate) for clip in clips]
        masks = [find_measured_frames(clip) for clip in clips]
    else:
        masks = [np.array([bool(clip.streams)]) for clip in clips]
    sampled_rows, ids, times = [], [], []
    for example, clip, mask, rows in zip(
        examples, clips, masks, _sample_rows(examples, masks), strict=True
    ):
        if len(rows):
            sampled_rows.append((clip, rows))
            ids += [example.recording] * len(rows)
            times.append(example.start + (rows + 0.5) * clip.duration / len(mask))
    streams = sorted({stream for clip, _ in sampled_rows for stream in clip.streams})
    features = np.hstack([_compute_features(data, stream, sampled_rows) for stream in streams])
    scores, singular_values, _ = randomized_svd(features, DIMENSION_COUNT, n_iter=2, random_state=0)
    points, all_times = scores * np.sqrt(singular_values), np.concatenate(times)
    indices_by_id = defaultdict(list)
    for index, id_ in enumerate(ids):
        indices_by_id[id_].append(index)
    return {id_: Embedding(all_times[i], points[i]) for id_, i in indices_by_id.items()}


def _sample_rows(examples: Sequence[Example], masks: Sequence[Array]) -> list[Array]:
    """Return indices of each of `masks`: a recording's first true entry, and then every nth."""
    step = ceil(sum(mask.sum() for mask in masks) / MAX_POINT_COUNT)
    samples, row_counts = [], Counter[str]()
    for example, rows in zip(examples, map(np.flatnonzero, masks), strict=True):
        samples.append(rows[-row_counts[example.recording] % step :: step])
        row_counts[example.recording] += len(rows)
    return samples


def _compute_features(
    data: Dataset, stream: str, sampled_rows: Sequence[tuple[Clip, Array]]
) -> Array:
    """Return the (rows, F) standardised features of `stream`; 0 where a clip lacks it."""
    data = data.select_streams([stream])
    available = [(clip, rows) for clip, rows in sampled_rows if stream in clip.streams]
    if data.kind == "segment":
        settings = fit_window_settings(data, stream)
        x = np.vstack(
            [WindowStatistics(settings, c, stream).compute_rows(rows) for c, rows in available]
        )
        gains = np.resize(settings["column_gains"], x.shape[1])
    else:
        names = data.clips[0].streams[stream].names
        is_pooled, gains = find_pooled_columns(names), compute_statistic_gains(names)
        x = np.stack([compute_clip_statistics(c.streams[stream], is_pooled) for c, _ in available])
    has_stream = np.concatenate([[stream in c.streams] * len(rows) for c, rows in sampled_rows])
    features = np.zeros((len(has_stream), x.shape[1]), np.float32)
    features[has_stream] = standardize_rows(fit_standardization(x, gains), x)
    return features
