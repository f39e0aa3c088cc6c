"""Metrics of numeric predictions."""

import numpy as np

from polycue.arrays import Array


def compute_concordance(targets: Array, predicted: Array) -> float:
    """Compute Lin's concordance correlation, from -1 to 1, of `targets` and `predicted` (N,).

    Unlike Pearson's correlation, it is 1 only if the means and the scales agree too.
    """
    covariance = np.mean((targets - targets.mean()) * (predicted - predicted.mean()))
    denominator = targets.var() + predicted.var() + (targets.mean() - predicted.mean()) ** 2
    return float(2 * covariance / denominator) if denominator else 1.0
