"""The features to draw under the timelines of a corpus on which no linear probe is trained."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.results import MAX_SIGNAL_COUNT
from polycue.models.base import Clip
from polycue.tasks.base import Example
from polycue.tasks.frame_labels import UNLABELED
from polycue.tasks.segment import SegmentTask
from polycue.track import Track, concatenate_tracks

MAX_FRAME_COUNT = 20_000
"""The frames of each stream, over all clips, by which its columns are ranked."""

type StreamColumn = tuple[str, int]


def select_signal_columns(
    task: SegmentTask, examples: Sequence[Example], clips: Sequence[Clip]
) -> list[StreamColumn]:
    """Return the `MAX_SIGNAL_COUNT` columns of `clips` that differ most between the labels.

    A column counts by its level, or by its distance from the training mean if that differs more.
    """
    step = max(1, sum(len(clip.times) for clip in clips) // MAX_FRAME_COUNT)
    values, labels = defaultdict(list), defaultdict(list)
    for example, clip in zip(examples, clips, strict=True):
        if not example.segments:
            continue
        frame_labels = task.compute_frame_labels(example, clip)
        codes = frame_labels.consensus.reshape(-1, len(clip.times)).T[::step]
        for stream, track in clip.streams.items():
            if len(track.times) > 1:
                rows = np.searchsorted(track.times, clip.times[::step]).clip(
                    max=len(track.times) - 1
                )
                is_used = track.valid[rows] & (codes != UNLABELED).all(axis=1)
                values[stream].append(track.values[rows[is_used]])
                labels[stream].append(frame_labels.names[codes[is_used]])
    scores: dict[tuple[str, int], float] = {}
    for stream, parts in values.items():
        if len(matrix := np.concatenate(parts)):
            ratios = [
                _compute_variance_ratios(terms, layer)
                for terms in (matrix, np.abs(matrix))
                for layer in np.concatenate(labels[stream]).T
            ]
            scores |= {(stream, index): x for index, x in enumerate(np.max(ratios, axis=0))}
    return sorted(scores, key=lambda column: -scores[column])[:MAX_SIGNAL_COUNT]


def collect_signals(
    columns: Sequence[StreamColumn],
    examples: Sequence[Example],
    clips: Sequence[Clip],
    recording: str,
) -> dict[str, Track]:
    """Return each of `columns` in `recording` as a track on the recording's times, by title."""
    signals = {}
    for stream, index in columns:
        track = concatenate_tracks(
            replace(part.select_columns([index]), times=part.times + example.start)
            for example, clip in zip(examples, clips, strict=True)
            if example.recording == recording and (part := clip.streams.get(stream))
        )
        if track:
            signals[f"{stream}: {track.names[0].removeprefix('signal/')}"] = track
    return signals


def _compute_variance_ratios(values: Array, labels: Array) -> Array:
    """Return the fraction (D,) of each variance of (N, D) `values` that lies between `labels`."""
    centered = values - values.mean(axis=0)
    between = sum(
        np.square(centered[labels == name].sum(axis=0)) / np.count_nonzero(labels == name)
        for name in np.unique(labels)
    )
    return np.asarray(between / np.maximum(np.square(centered).sum(axis=0), 1e-12))
