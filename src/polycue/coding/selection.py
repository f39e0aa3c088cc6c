"""Chooses the recordings whose labels would teach a model most for the time that they take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from polycue.arrays import Array
from polycue.evaluation.predictions import PredictionTable, factorize, split_by_recording

MAX_TARGET_COUNT = 2000
"""The number of points whose distance from the coded data is evaluated."""
MIN_ERROR = 1e-9
"""Lets a model that is certain everywhere weigh all points equally."""


def estimate_errors(predictions: PredictionTable, times: Mapping[str, Array]) -> dict[str, Array]:
    """Estimate the number of wrong rows of `predictions` that are nearest to each of `times`.

    A row counts by the inverse square root of its predicted class's frequency, since the primary
    metrics weigh all classes equally. A rating has no confidence, and counts as 1.

    Parameters
    ----------
    times
        By recording id: (N,) increasing seconds.

    Returns
    -------
    dict
        (N,) expected errors by id, for each recording of `times` that has a prediction.
    """
    ids, recording_indices = factorize(predictions.recording)
    is_listed = np.array([id_ in times for id_ in ids.tolist()], bool)[recording_indices]
    rows = predictions.select_rows(is_listed & (predictions.predicted != ""))
    if not len(rows):
        return {}
    _, class_indices = factorize(rows.predicted)
    weights = (1 - rows.confidence) / np.sqrt(np.bincount(class_indices)[class_indices])
    rows, errors = replace(rows, error=np.nan_to_num(weights, nan=1)), {}
    for id_, table in split_by_recording(rows).items():
        boundaries = (times[id_][1:] + times[id_][:-1]) / 2
        nearest = np.searchsorted(boundaries, (table.start + table.end) / 2)
        errors[id_] = np.bincount(nearest, table.error, len(times[id_]))
    return errors


def iterate_best_candidates(
    candidates: Sequence[Array], coded: Sequence[Array], errors: Sequence[Array], costs: Array
) -> Iterator[int]:
    """Yield the indices of `candidates`, best first, by greedy facility location.

    A recording's gain is the distance by which it brings the points of all candidates nearer to a
    coded point, each weighted by its expected errors, per unit of cost. So a choice lowers the gain
    of the recordings that resemble it. A recording is no nearer to its own points than the nearest
    other recording is, so that an outlier gains nothing from being unlike the rest.

    Parameters
    ----------
    candidates, coded
        The (points, dimensions) embedding of each uncoded and of each training recording. `coded`
        is not empty.
    errors
        (points,) expected errors for each of `candidates`.
    costs : (candidates,)
        The effort of coding each.
    """
    if not candidates:
        return
    targets, weights = _sample_targets(np.vstack(candidates), np.concatenate(errors) + MIN_ERROR)
    nearest = cdist(np.vstack(coded), targets).min(axis=0).astype(np.float32)
    # Equal gains, such as 0 once every target is covered, are ordered by the rate of errors.
    order = np.argsort(-np.array([each.sum() for each in errors]) / costs, stable=True)
    distances = np.array([cdist(candidates[i], targets).min(axis=0) for i in order], np.float32)
    distances = np.maximum(distances, np.partition([*distances, nearest], 1, axis=0)[1])
    is_open = np.ones(len(order), bool)
    while is_open.any():
        gains = np.maximum(nearest - distances, 0) @ weights / costs[order]
        best = int(np.where(is_open, gains, -1).argmax())
        is_open[best], nearest = False, np.minimum(nearest, distances[best])
        yield int(order[best])


def _sample_targets(points: Array, weights: Array) -> tuple[Array, Array]:
    """Return at most `MAX_TARGET_COUNT` of `points` and their weights, by systematic sampling."""
    if len(points) > MAX_TARGET_COUNT:
        quantiles = (np.arange(MAX_TARGET_COUNT) + 0.5) / MAX_TARGET_COUNT
        samples = np.searchsorted(weights.cumsum(), quantiles * weights.sum())
        indices, weights = np.unique(samples, return_counts=True)
        points = points[indices]
    return points, weights.astype(np.float32)
