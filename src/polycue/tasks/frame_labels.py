"""From annotations to the label of each frame, in layers of labels that exclude each other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polycue.arrays import Array
from polycue.records import Segment
from polycue.tasks.base import Layer

UNLABELED, BACKGROUND = 0, 1
"""The first two codes of `FrameLabels`."""
MAX_POINT_RADIUS = 0.2
"""Seconds on each side of a point event that models learn as the event."""
MIN_OVERLAP = 1e-3


@dataclass(frozen=True)
class FrameLabels:
    """The labels of one clip as codes: those of each frame of a layer, then of the next layer."""

    names: Array
    """The text of each code, as an object array: empty, the background, then the other classes."""
    by_annotator: Mapping[str, Array]
    consensus: Array
    """The code that most annotators gave; `UNLABELED` for a tie."""

    def count_frames(self, frame_count: int) -> Counter[str]:
        """Count each class in layers of `frame_count` frames. Background is so in every layer."""
        counts = np.bincount(self.consensus, minlength=len(self.names))
        counts[BACKGROUND] = (self.consensus.reshape(-1, frame_count) == BACKGROUND).all(0).sum()
        return +Counter(dict(zip(self.names[1:], counts[1:].tolist(), strict=True)))


def assign_layers(annotations: Iterable[Sequence[Segment]]) -> tuple[Layer, ...]:
    """Divide the classes into few layers, so that no two of one layer overlap.

    Parameters
    ----------
    annotations
        For each recording and annotator, the segments other than the background, labelled with
        their classes.

    Returns
    -------
    The layers of intervals, then those of point events: the classes that mostly have no duration.
    Empty if the classes are all intervals and never overlap.
    """
    annotations = [sorted(segments, key=lambda s: s.start) for segments in annotations]
    counts = Counter(s.label for segments in annotations for s in segments)
    point_counts = Counter(s.label for group in annotations for s in group if s.start == s.end)
    points = {name for name, count in point_counts.items() if count > counts[name] / 2}
    intervals = [
        second.start - first.start
        for segments in annotations
        for name in points
        for first, second in pairwise(s for s in segments if s.label == name)
        if second.start > first.start
    ]
    # Successive events need background between them.
    radius = min(MAX_POINT_RADIUS, float(np.quantile(intervals or [1.0], 0.1)) / 4)
    layers = []
    for names, margin in ((counts.keys() - points, 0.0), (points, radius)):
        overlapping = _find_overlapping_classes(
            ([s for s in segments if s.label in names] for segments in annotations), margin
        )
        groups: list[list[str]] = []
        for name in sorted(names, key=lambda name: (-len(overlapping[name]), name)):
            group = next((group for group in groups if overlapping[name].isdisjoint(group)), None)
            if group is None:
                groups.append(group := [])
            group.append(name)
        layers += [Layer(tuple(sorted(group)), margin) for group in groups]
    return tuple(layers) if points or len(layers) > 1 else ()


def rasterize_labels(
    segments: Sequence[Segment],
    classes: Mapping[str, str],
    layers: Sequence[Layer],
    midpoints: Array,
    *,
    background: str,
) -> FrameLabels:
    """Label each frame with what holds at its midpoint.

    Parameters
    ----------
    segments
        The annotations of every annotator. Time outside an annotator's segments is uncoded.
    classes
        The class of each label of `segments`; empty if it is ignored.
    layers
        From `assign_layers`. A point event labels the frames within its layer's `point_radius`.
    midpoints
        (T,) increasing seconds.
    """
    names = ["", background, *sorted(set(classes.values()) - {"", background})]
    codes = {name: code for code, name in enumerate(names)}
    layer_indices = {name: index for index, layer in enumerate(layers) for name in layer.classes}
    shape = max(len(layers), 1), len(midpoints)
    by_annotator = {
        annotator: np.full(shape, UNLABELED, np.int32)
        for annotator in sorted({segment.annotator for segment in segments})
    }
    writes = []
    for segment in segments:
        name = classes[segment.label]
        index = layer_indices.get(name, 0)
        point_radius = layers[index].point_radius if name in layer_indices else 0.0
        frames = _find_frames(segment, point_radius, midpoints)
        # Later passes take precedence: first coded time, then classes, then ignored time.
        writes.append((0, segment.annotator, slice(None), frames, BACKGROUND))
        if not name:
            writes.append((2, segment.annotator, slice(None), frames, UNLABELED))
        elif name != background:
            writes.append((1, segment.annotator, slice(index, index + 1), frames, codes[name]))
    for _, annotator, rows, frames, code in sorted(writes, key=lambda write: write[0]):
        by_annotator[annotator][rows, frames] = code
    rows_by_annotator = {annotator: labels.ravel() for annotator, labels in by_annotator.items()}
    votes = np.stack([*by_annotator.values()] or [np.full(shape, UNLABELED, np.int32)])
    consensus = _vote_by_majority(votes.reshape(len(votes), -1))
    return FrameLabels(np.array(names, object), rows_by_annotator, consensus)


def _find_frames(segment: Segment, point_radius: float, midpoints: Array) -> slice:
    """Return the frames that `segment` labels. A point labels at least its nearest frame."""
    start, end = segment.start, segment.end
    if point_radius or (start == end and segment.label):
        half_frame = (midpoints[1] - midpoints[0]) / 2 if len(midpoints) > 1 else 0.0
        radius = max(point_radius, half_frame)
        start, end = start - radius, start + radius
    return slice(*np.searchsorted(midpoints, [start - 1e-9, end - 1e-9]))


def _find_overlapping_classes(
    annotations: Iterable[Sequence[Segment]], margin: float
) -> Mapping[str, set[str]]:
    """Return the classes that each class overlaps, if segments are `margin` s wider each side."""
    overlapping = defaultdict(set)
    for segments in annotations:
        open_ends: dict[str, float] = {}
        for segment in segments:
            threshold = segment.start - 2 * margin + MIN_OVERLAP
            open_ends = {name: end for name, end in open_ends.items() if end > threshold}
            for name in open_ends.keys() - {segment.label}:
                overlapping[name].add(segment.label)
                overlapping[segment.label].add(name)
            open_ends[segment.label] = max(segment.end, open_ends.get(segment.label, -np.inf))
    return overlapping


def _vote_by_majority(codes: Array) -> Array:
    """Return the most frequent label in each column of `codes` (annotators, T)."""
    votes = np.array([((codes == row) & (row != UNLABELED)).sum(axis=0) for row in codes])
    max_votes = votes.max(axis=0)
    winners = codes[votes.argmax(axis=0), np.arange(codes.shape[1])]
    return np.where((votes == max_votes).sum(axis=0) == max_votes, winners, UNLABELED)
