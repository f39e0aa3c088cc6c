"""Multi-output ridge regression with missing targets and cross-validated predictions."""

from typing import NamedTuple

import numpy as np

from polycue.arrays import Array


class RidgeFit(NamedTuple):
    """The result of `fit_ridge`."""

    weights: Array
    """(F, horizons, D), fitted on all rows."""
    predictions: Array
    """(N, horizons, D). With several folds, each row's come from weights fitted without it."""


def fit_ridge(
    inputs: Array,
    targets: Array,
    valid: Array,
    *,
    penalty: float,
    row_weights: Array | None = None,
    fold_count: int = 1,
) -> RidgeFit:
    """Regress each column of `targets` on `inputs`, using the rows in which it is valid.

    Parameters
    ----------
    inputs
        (N, F). No intercept is added.
    targets, valid
        (N, horizons, D) values, and the mask of those that are known.
    penalty
        The L2 penalty for each row, for inputs scaled to a root mean square of 1.
    row_weights
        (N,) relative weights of the squared errors; equal by default.
    fold_count
        Contiguous folds for the predictions. With 1, the predictions are in-sample.
    """
    if row_weights is None:
        row_scales = np.ones(len(inputs))
    else:
        row_scales = np.sqrt(row_weights / row_weights.mean())
    input_rms = np.sqrt(np.mean(np.square(inputs), axis=0, dtype=float))
    input_rms = np.where(input_rms > 1e-9, input_rms, 1)
    folds = np.array_split(np.arange(len(inputs)), fold_count)
    regularizer = penalty * len(inputs) * np.eye(len(input_rms))
    weights = np.zeros((len(input_rms), *targets.shape[1:]), np.float32)
    predictions = np.zeros_like(targets)

    def scale_inputs(rows: Array) -> Array:
        x = inputs[rows] / input_rms
        x *= row_scales[rows, None]
        return x

    def compute_normal_equations(rows: Array) -> tuple[Array, Array]:
        x = scale_inputs(rows)
        y = np.where(valid[rows], targets[rows], 0) * row_scales[rows, None, None]
        return x.T @ x, np.tensordot(x, y, (0, 0))

    def compute_masked_gram(rows: Array, full_gram: Array, mask: Array) -> Array:
        # Usually nearly all rows are valid, and it is faster to subtract the others.
        is_mostly_valid = 2 * mask.sum() > len(mask)
        x = scale_inputs(rows[~mask if is_mostly_valid else mask])
        return full_gram - x.T @ x if is_mostly_valid else x.T @ x

    def solve_weights(gram: Array, moment: Array) -> Array:
        return np.linalg.solve(gram, moment) / input_rms[:, None]

    full_grams, full_moments = zip(*map(compute_normal_equations, folds), strict=True)
    for horizon, columns in _group_columns_by_mask(valid):
        mask = valid[:, horizon, columns[0]]
        fold_grams = [
            compute_masked_gram(rows, full_gram, mask[rows])
            for rows, full_gram in zip(folds, full_grams, strict=True)
        ]
        fold_moments = [full_moment[:, horizon, columns] for full_moment in full_moments]
        gram, moment = sum(fold_grams) + regularizer, np.asarray(sum(fold_moments))
        solution = weights[:, horizon, columns] = solve_weights(gram, moment)
        for rows, fold_gram, fold_moment in zip(folds, fold_grams, fold_moments, strict=True):
            if fold_count > 1:
                solution = solve_weights(gram - fold_gram, moment - fold_moment)
            fold_predictions = inputs[rows] @ solution.astype(np.float32)
            predictions[rows[:, None], horizon, columns] = fold_predictions
    return RidgeFit(weights, predictions)


def _group_columns_by_mask(valid: Array) -> list[tuple[int, list[int]]]:
    """Return (horizon, columns) for each set of columns that are valid in the same rows."""
    groups: dict[tuple[int, bytes], list[int]] = {}
    for horizon, column in np.ndindex(valid.shape[1:]):
        groups.setdefault((horizon, valid[:, horizon, column].tobytes()), []).append(column)
    return [(horizon, columns) for (horizon, _), columns in groups.items()]
