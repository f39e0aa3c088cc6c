"""Metrics of frame labels over time. Frames without a target are removed first.

Throughout, `background` is the label that forms no segment, and `label_pairs` holds the true and
the predicted (T,) frame labels of each recording.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.classification import (
    compute_classification_metrics,
    compute_cohen_kappa,
    cross_tabulate,
)
from polycue.evaluation.intervals import clip_intervals
from polycue.evaluation.predictions import (
    PredictionTable,
    compute_layer_indices,
    split_by_recording,
    split_layers,
)
from polycue.models.run_length import find_runs
from polycue.records import Segment

OVERLAP_PERCENTAGES = (10, 25, 50)
"""The thresholds of intersection over union at which segmental F1 is reported."""


def count_preceding_gaps(predictions: PredictionTable) -> Array:
    """Return a count (N,) that increases at each row that starts apart from the previous end."""
    return np.cumsum(np.abs(predictions.start - np.roll(predictions.end, 1)) > 1e-6)


def extract_segments(
    predictions: PredictionTable,
    *,
    column: Literal["predicted", "truth"] = "predicted",
    background: str | None = None,
) -> list[Segment]:
    """Merge one recording's contiguous frames that have the same label in `column`.

    Frames whose label is empty or `background` form no segment.

    Returns
    -------
    Segments in seconds, sorted by start, with the mean confidence of their frames if they are
    predicted. Those of co-occurring labels overlap, and a point event has `end == start`.
    """
    labels = getattr(predictions, column)
    segments = []
    for first, stop in zip(*find_runs(labels, count_preceding_gaps(predictions)), strict=True):
        if labels[first] in ("", background):
            continue
        confidence = float(predictions.confidence[first:stop].mean())
        segments.append(
            Segment(
                float(predictions.start[first]),
                float(predictions.end[stop - 1]),
                str(labels[first]),
                confidence=None if column == "truth" or np.isnan(confidence) else confidence,
            )
        )
    return sorted(segments, key=lambda segment: segment.start)


def compute_segmentation_metrics(
    predictions: PredictionTable, *, background: str
) -> dict[str, float]:
    """Compute the frame and segment metrics of `predictions`, of any number of recordings.

    Returns
    -------
    The classification metrics, `macro_jaccard`, `jaccard`, `jaccard_lenient`,
    `f1_<percentage>`, `edit`, and `boundary_error` in seconds. Empty if no frame is scored.
    """
    scored = predictions.select_scored()
    if not len(scored):
        return {}
    recordings = split_by_recording(scored).values()
    label_pairs = [(recording.truth, recording.predicted) for recording in recordings]
    edit_scores = [compute_edit_score(*pair, background=background) for pair in label_pairs]
    boundary_errors = np.concatenate([compute_boundary_errors(table) for table in recordings])
    layer_indices = compute_layer_indices(predictions)[~np.isnan(predictions.error)]
    return compute_classification_metrics(scored) | {
        "kappa": compute_cohen_kappa(scored.truth, scored.predicted, layer_indices),
        "macro_jaccard": compute_jaccard([(scored.truth, scored.predicted)], background=background),
        "jaccard": compute_jaccard(label_pairs, background=background),
        "jaccard_lenient": compute_jaccard(label_pairs, background=background, lenient=True),
        **{
            f"f1_{percentage}": compute_segmental_f1(
                label_pairs, percentage / 100, background=background
            )
            for percentage in OVERLAP_PERCENTAGES
        },
        "edit": float(np.mean(edit_scores)),
        "boundary_error": float(boundary_errors.mean()) if len(boundary_errors) else 0.0,
    }


def compute_jaccard(
    label_pairs: Sequence[tuple[Array, Array]], *, background: str, lenient: bool = False
) -> float:
    """Compute the intersection over union of each class's true and predicted frames.

    It is averaged over the classes other than `background`, then over recordings. A class that is
    predicted but not true in a recording scores 0, or is ignored if `lenient`. A recording with no
    class to score is ignored, and the result is 1 if all recordings are.
    """
    recording_scores = []
    for true_labels, predicted_labels in label_pairs:
        labels, counts = cross_tabulate(true_labels, predicted_labels)
        intersections, true_counts = np.diag(counts), counts.sum(axis=1)
        is_scored = (np.array(labels) != background) & ((true_counts > 0) | (not lenient))
        if is_scored.any():
            unions = true_counts + counts.sum(axis=0) - intersections
            recording_scores.append((intersections / unions)[is_scored].mean())
    return float(np.mean(recording_scores)) if recording_scores else 1.0


def compute_segmental_f1(
    label_pairs: Sequence[tuple[Array, Array]], min_overlap: float, *, background: str
) -> float:
    """Compute F1 over the segments of all recordings; 1 if there are no segments.

    A predicted segment matches the true segment of its class with which it has the greatest
    intersection over union, if that is at least `min_overlap` (0 to 1). A true segment counts once,
    however many predicted segments match it.
    """
    match_count = segment_count = 0
    for true_labels, predicted_labels in label_pairs:
        true_runs, true_classes = _find_foreground_runs(true_labels, background)
        predicted_runs, predicted_classes = _find_foreground_runs(predicted_labels, background)
        parts, indices = clip_intervals(predicted_runs, true_runs)
        true_indices = np.searchsorted(true_runs[:, 0], parts[:, 0], "right") - 1
        intersections = np.diff(parts)[:, 0]
        lengths = np.diff(predicted_runs[indices])[:, 0] + np.diff(true_runs[true_indices])[:, 0]
        overlaps = intersections / (lengths - intersections)
        is_same_class = predicted_classes[indices] == true_classes[true_indices]
        candidates = np.flatnonzero(is_same_class & (overlaps >= min_overlap))
        candidates = candidates[np.argsort(-overlaps[candidates], kind="stable")]
        best = candidates[np.unique(indices[candidates], return_index=True)[1]]
        match_count += len(np.unique(true_indices[best]))
        segment_count += len(true_runs) + len(predicted_runs)
    return 2 * match_count / segment_count if segment_count else 1.0


def compute_edit_score(true_labels: Array, predicted_labels: Array, *, background: str) -> float:
    """Compare the order of segments in one recording's (T,) true and predicted frame labels.

    Returns
    -------
    1 minus the Levenshtein distance between the two sequences of segment labels, divided by the
    length of the longer sequence.
    """
    shorter, longer = sorted(
        (
            _find_foreground_runs(labels, background)[1]
            for labels in (true_labels, predicted_labels)
        ),
        key=len,
    )
    offsets = np.arange(len(longer) + 1)
    distances = offsets
    for row, label in enumerate(shorter, start=1):
        # Deletions and substitutions first; the running minimum then adds the insertions.
        costs = np.r_[row, np.minimum(distances[1:] + 1, distances[:-1] + (longer != label))]
        distances = np.minimum.accumulate(costs - offsets) + offsets
    return float(1 - distances[-1] / max(len(longer), 1))


def compute_boundary_errors(predictions: PredictionTable) -> Array:
    """Compute the distances between the true and the predicted label changes of one recording.

    Returns
    -------
    Seconds from each true boundary to the nearest predicted one, then from each predicted boundary
    to the nearest true one. The recording's start and end can also be the nearest boundary.
    Each layer is measured separately, and a layer of point events is left out.
    """
    layers = [layer for layer in split_layers(predictions) if (layer.end > layer.start).all()]
    return np.concatenate([np.empty(0), *map(_compute_layer_boundary_errors, layers)])


def _compute_layer_boundary_errors(predictions: PredictionTable) -> Array:
    boundaries = []
    for labels in (predictions.truth, predictions.predicted):
        run_starts = find_runs(labels)[0][1:]
        boundaries.append((predictions.end[run_starts - 1] + predictions.start[run_starts]) / 2)
    errors = []
    for times, other_times in (boundaries, boundaries[::-1]):
        candidates = np.r_[predictions.start[0], other_times, predictions.end[-1]]
        following = np.searchsorted(candidates, times)
        errors.append(np.minimum(candidates[following] - times, times - candidates[following - 1]))
    return np.concatenate(errors)


def _find_foreground_runs(labels: Array, background: str) -> tuple[Array, Array]:
    """Return the (N, 2) start and stop indices, and the labels, of all runs but the background."""
    starts, ends = find_runs(labels)
    is_foreground = labels[starts] != background
    return np.c_[starts, ends][is_foreground], labels[starts[is_foreground]]
