"""The test of whether a set of held-out scores is clearly worse than the best of several."""

from dataclasses import replace

import numpy as np

from polycue.arrays import Array
from polycue.models.score_weights import ScoredRows, fit_logit_weights

MIN_GAIN_DIFFERENCE = 4.0
"""In nats. A smaller lead may be chance."""


def find_losing_scores(rows: ScoredRows, *, is_rating: bool, min_fraction: float) -> Array:
    """Return (M,) whether each set of scores has clearly under `min_fraction` of the best gain.

    A gain is the calibrated log-likelihood minus that of the best constant.
    """
    gains = _compute_rating_gains(rows) if is_rating else _compute_class_gains(rows)
    return (gains < min_fraction * gains.max()) & (gains < gains.max() - MIN_GAIN_DIFFERENCE)


def _compute_rating_gains(rows: ScoredRows) -> Array:
    errors = np.abs(rows.scores[..., 0] - rows.targets).mean(axis=1) + 1e-12
    constant_error = np.abs(rows.targets - np.median(rows.targets)).mean() + 1e-12
    return np.asarray(rows.weights.sum() * np.log(constant_error / errors))


def _compute_class_gains(rows: ScoredRows) -> Array:
    totals = np.bincount(rows.targets, rows.weights)
    constant_loss = -rows.weights @ np.log(totals[rows.targets] / totals.sum())
    losses = [
        fit_logit_weights(replace(rows, scores=scores[None]), np.ones(1), penalty=1)[1]
        for scores in rows.scores
    ]
    return np.asarray(constant_loss - np.array(losses))
