"""Calibration of a classifier's outputs that treats the class prior correctly."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.models.heads import log_softmax
from polycue.models.holdout import assign_inner_folds


def fit_calibration(outputs: Array, labels: Array, log_prior: Array) -> State:
    """Fit the map `scale * outputs + offset` from held-out outputs to logits.

    Outputs midway between the class means map to `log_prior`, so a classifier without skill returns
    the prior, and adds nothing to a fusion.

    Parameters
    ----------
    outputs : (N, classes)
    labels : (N,)
        Class indices. Each class's rows count in proportion to its prior.
    log_prior : (classes,)
    """
    one_hot = labels[:, None] == np.arange(len(log_prior))
    counts = one_hot.sum(axis=0)
    is_present = counts > 0
    center = ((one_hot.T @ outputs)[is_present] / counts[is_present, None]).mean(axis=0)
    row_weights = (np.exp(log_prior) / np.maximum(counts, 1))[labels]
    # Platt's smoothing keeps the scale finite if no row is misclassified.
    targets = (one_hot * len(labels) + 1)[:, is_present] * row_weights[:, None]
    centered = (outputs - center)[:, is_present]
    scale = max(
        np.geomspace(0.02, 64, 50).tolist(),
        key=lambda scale: (targets * log_softmax(scale * centered + log_prior[is_present])).sum(),
    )
    return {"scale": np.array(scale), "offset": log_prior - scale * center}


def assign_calibration_folds(
    groups: Sequence[str], labels: Array, *, fold_count: int, seed: int
) -> Array:
    """Assign N rows to folds so that no fold holds a whole class.

    The folds keep `groups` (N,) together if that is possible. Otherwise they are contiguous parts
    of each class, and the only row of a class gets the fold -1.
    """
    folds = assign_inner_folds(
        groups, len(labels), fold_count=fold_count, seed=seed, min_group_count=2
    )
    class_rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(set(groups)) > 1 and all(np.ptp(folds[rows]) for rows in class_rows):
        return folds
    for rows in class_rows:
        folds[rows] = np.arange(len(rows)) * fold_count // len(rows) if len(rows) > 1 else -1
    return folds
