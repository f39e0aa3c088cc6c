"""Calibration: how closely a classifier's confidence matches its accuracy."""

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.predictions import PredictionTable

CONFIDENCE_BIN_COUNT = 10


def bin_confidences(confidence: Array) -> Array:
    """Return the index (N,) of each `confidence` among equal bins of [0, 1]. NaN gives 0."""
    bin_indices = (np.nan_to_num(confidence) * CONFIDENCE_BIN_COUNT).astype(int)
    return np.clip(bin_indices, 0, CONFIDENCE_BIN_COUNT - 1)


def compute_overconfidence(predictions: PredictionTable) -> Array:
    """Return each row's confidence (N,), minus 1 if it is correct; 0 where either is NaN."""
    return np.nan_to_num(predictions.confidence - (1 - predictions.error))


def compute_calibration_error(predictions: PredictionTable) -> float:
    """Compute the expected calibration error, from 0 to 1, of the scored `predictions`.

    This is the absolute difference between mean confidence and accuracy in each confidence bin,
    weighted by the bin's fraction of the rows.
    """
    scored = predictions.select_scored()
    bin_sums = np.bincount(bin_confidences(scored.confidence), compute_overconfidence(scored))
    return float(np.abs(bin_sums).sum() / max(len(scored), 1))


def tabulate_reliability(predictions: PredictionTable) -> list[dict[str, float]]:
    """Return `count`, mean `confidence` and `accuracy` for each bin that has scored rows."""
    scored = predictions.select_rows(~np.isnan(predictions.error + predictions.confidence))
    bin_indices = bin_confidences(scored.confidence)
    counts = np.bincount(bin_indices)
    confidence_sums = np.bincount(bin_indices, scored.confidence)
    error_sums = np.bincount(bin_indices, scored.error)
    return [
        {
            "count": int(count),
            "confidence": float(confidence_sum / count),
            "accuracy": float(1 - error_sum / count),
        }
        for count, confidence_sum, error_sum in zip(
            counts, confidence_sums, error_sums, strict=True
        )
        if count
    ]
