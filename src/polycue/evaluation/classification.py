"""Metrics of predicted classes. Rows without a target are ignored."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.predictions import PredictionTable, factorize


def compute_confusion_matrix(predictions: PredictionTable) -> tuple[list[str], Array]:
    """Return the K sorted labels that are true or predicted, and (K, K) counts[true, predicted]."""
    scored = predictions.select_scored()
    return cross_tabulate(scored.truth, scored.predicted)


def cross_tabulate(first: Array, second: Array) -> tuple[list[str], Array]:
    """Count the pairs of labels in `first` and `second`, two (N,) labellings of the same items.

    Returns
    -------
    The K sorted labels of both, and (K, K) counts[first label, second label].
    """
    labels, label_indices = factorize(np.concatenate([first, second]))
    pair_indices = label_indices[: len(first)] * len(labels) + label_indices[len(first) :]
    counts = np.bincount(pair_indices, minlength=len(labels) ** 2)
    return labels.tolist(), counts.reshape(len(labels), len(labels))


def compute_precision_recall_f1(counts: Array) -> tuple[Array, Array, Array]:
    """Return precision, recall and F1, each (K,), from (K, K) `counts`[true, predicted].

    An undefined value is 0.
    """
    correct_counts = np.diag(counts)
    true_counts, predicted_counts = counts.sum(axis=1), counts.sum(axis=0)
    return (
        correct_counts / np.maximum(predicted_counts, 1),
        correct_counts / np.maximum(true_counts, 1),
        2 * correct_counts / np.maximum(true_counts + predicted_counts, 1),
    )


def compute_classification_metrics(predictions: PredictionTable) -> dict[str, float]:
    """Compute `accuracy`, `macro_f1`, `balanced_accuracy` and `kappa`; empty if no row is scored.

    `macro_f1` averages F1 over the classes that are true or predicted. `balanced_accuracy`
    averages recall over the true classes.
    """
    _, counts = compute_confusion_matrix(predictions)
    if not counts.size:
        return {}
    _, recall, f1 = compute_precision_recall_f1(counts)
    return {
        "accuracy": float(np.trace(counts) / counts.sum()),
        "macro_f1": float(f1.mean()),
        "balanced_accuracy": float(recall[counts.any(axis=1)].mean()),
        "kappa": float(compute_kappa(np.trace(counts), counts.sum(1)[None], counts.sum(0)[None])),
    }


def compute_macro_auc(targets: Array, scores: Array, classes: Sequence[str]) -> float:
    """Compute the area under the ROC curve of each class against the rest, and average it.

    Parameters
    ----------
    targets
        (N,) class names. Classes that do not occur are left out; with fewer than two, return NaN.
    scores
        (N, len(classes)), higher for a more likely class.
    """
    areas = []
    for name, column in zip(classes, scores.T, strict=True):
        positives, negatives = column[targets == name], np.sort(column[targets != name])
        if len(positives) and len(negatives):
            ranks = [np.searchsorted(negatives, positives, side) for side in ("left", "right")]
            areas.append(np.mean(ranks) / len(negatives))
    return float(np.mean(areas)) if areas else np.nan


def tabulate_class_metrics(predictions: PredictionTable) -> list[dict[str, Any]]:
    """Return each `class` with its `precision`, `recall` and `f1`, and the numbers of rows that are
    true (`support`), `predicted` and both (`correct`)."""
    labels, counts = compute_confusion_matrix(predictions)
    precision, recall, f1 = compute_precision_recall_f1(counts)
    return [
        {
            "class": label,
            "precision": float(precision[index]),
            "recall": float(recall[index]),
            "f1": float(f1[index]),
            "support": int(counts[index].sum()),
            "predicted": int(counts[:, index].sum()),
            "correct": int(counts[index, index]),
        }
        for index, label in enumerate(labels)
    ]


def compute_cohen_kappa(first: Array, second: Array, layer_indices: Array | None = None) -> float:
    """Compute `compute_kappa` of the (N,) labels `first` and `second`, by default of one layer."""
    labels, label_indices = factorize(np.concatenate([first, second]))
    layer_indices = np.zeros(len(first), int) if layer_indices is None else layer_indices
    shape = layer_indices.max(initial=0) + 1, len(labels)
    first_counts, second_counts = (
        np.bincount(layer_indices * len(labels) + indices, minlength=np.prod(shape)).reshape(shape)
        for indices in np.split(label_indices, 2)
    )
    agreement_count = int(np.count_nonzero(first == second))
    return float(compute_kappa(agreement_count, first_counts, second_counts))


def compute_kappa(match_count: Array | int, first_counts: Array, second_counts: Array) -> Array:
    """Compute Cohen's κ from counts; 1 if both sides give one and the same label throughout.

    Chance agreement is computed within each layer of co-occurring labels. Across layers, merely
    using each label in its own layer would count as agreement beyond chance.

    Parameters
    ----------
    match_count
        (...) the number of rows on which both sides agree.
    first_counts, second_counts
        (..., layers, classes) how often each side gave each label.
    """
    layer_sizes = first_counts.sum(axis=-1, keepdims=True)
    chance_count = (first_counts / np.maximum(layer_sizes, 1) * second_counts).sum(axis=(-2, -1))
    possible_gain = layer_sizes.sum(axis=(-2, -1)) - chance_count
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(possible_gain > 0, (match_count - chance_count) / possible_gain, 1)
