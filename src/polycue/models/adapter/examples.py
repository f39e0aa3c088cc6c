"""Training data as excerpts with one label each, and tests of what is associated with the label."""

from dataclasses import dataclass

import numpy as np

from polycue.arrays import Array
from polycue.models.base import IGNORED, Dataset
from polycue.models.run_length import find_runs

RATING_BIN_COUNT = 3
SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Excerpt:
    """A clip or, for `segment`, a run of frames with one label, in one stream."""

    clip_index: int
    rows: slice
    """The rows of the stream's track."""
    duration: float
    """Seconds."""
    label: int


def get_clip_labels(data: Dataset) -> Array:
    """Return each clip's class index or, for `regress`, the index of its rating's tercile."""
    targets = np.concatenate(data.targets)
    if data.kind != "regress":
        return targets
    edges = np.quantile(targets, np.arange(1, RATING_BIN_COUNT) / RATING_BIN_COUNT)
    return np.searchsorted(edges, targets) + np.searchsorted(edges, targets, side="right")


def list_excerpts(data: Dataset, stream: str) -> list[Excerpt]:
    """List the labelled excerpts of `data` in which `stream` has a valid frame."""
    labels = None if data.kind == "segment" else get_clip_labels(data)
    excerpts = []
    for index, (clip, target) in enumerate(zip(data.clips, data.targets, strict=True)):
        if not (track := clip.streams.get(stream)):
            continue
        if labels is not None:
            excerpts.append(Excerpt(index, slice(None), clip.duration, int(labels[index])))
            continue
        for start, stop in zip(*find_runs(target), strict=True):
            rows = slice(*np.searchsorted(track.times, np.array([start, stop]) / clip.rate - 1e-9))
            if target[start] != IGNORED and track.valid[rows].any():
                excerpts.append(Excerpt(index, rows, (stop - start) / clip.rate, target[start]))
    return excerpts


def compute_label_means(values: Array, labels: Array) -> Array:
    """Return, for each of the (N,) `values`, the mean of those that have its label."""
    indices = np.unique(labels, return_inverse=True)[1]
    return (np.bincount(indices, values) / np.bincount(indices))[indices]


def is_associated(values: Array, labels: Array, *, min_difference: float) -> bool:
    """Test whether the (N,) `values` depend on `labels`, by a one-way analysis of variance.

    The means of two labels must also differ by more than `min_difference`.
    """
    if not len(values) or np.ptp(means := compute_label_means(values, labels)) <= min_difference:
        return False
    from scipy.special import fdtrc

    between_dof = len(np.unique(labels)) - 1
    within_dof = max(len(values) - 1 - between_dof, 1)
    ratio = means.var() / between_dof / ((values - means).var() / within_dof + 1e-12)
    return bool(fdtrc(between_dof, within_dof, ratio) < SIGNIFICANCE_LEVEL)
