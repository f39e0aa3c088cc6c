"""Weights that make models learn rare classes, and probabilities from which they are removed."""

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import Dataset

MAX_PARTIAL_WEIGHT = 4.0
"""Overlap J is highest if frames are labelled from a probability of J / (1 + J) upwards. This
weight lowers the threshold to 0.2, which suits the weakest useful detector, with J = 0.25."""


def compute_class_weights(counts: Array, *, balanced: bool | None) -> Array | None:
    """Compute `Dataset.class_weights` from the (classes,) positive `counts`.

    If `balanced` is true, all classes weigh the same. If it is None, a class that is rarer than the
    average is raised by the square root of that ratio. The result is None if no class is raised.
    """
    if balanced is False or len(set(counts.tolist())) < 2:
        return None
    weights = counts.mean() / counts
    if balanced is None:
        weights = np.clip(np.sqrt(weights), 1, MAX_PARTIAL_WEIGHT)
    return np.asarray(weights / np.average(weights, weights=counts))


def fit_class_decoder(dataset: Dataset) -> State:
    """Return the `classes` of `dataset`, their `prior` and, if it has any, their `weights`."""
    counts = dataset.count_classes()
    decoder = {"classes": np.array(dataset.classes), "prior": counts / counts.sum()}
    weights = dataset.class_weights
    return decoder if weights is None else decoder | {"weights": weights}


def normalize_scores(scores: Array) -> Array:
    """Shift each row of the (N, classes) log `scores` so that its probabilities sum to 1."""
    return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


def compute_confidences(decoder: State, scores: Array, class_indices: Array) -> Array:
    """Return the probability (N,) of each of `class_indices`, at the classes' real frequencies.

    `scores` (N, classes) are those of a model that was trained with the weights in `decoder`.
    """
    if "weights" in decoder:
        scores = normalize_scores(scores - np.log(decoder["weights"]))
    return np.exp(scores[np.arange(len(scores)), class_indices]).astype(float)
