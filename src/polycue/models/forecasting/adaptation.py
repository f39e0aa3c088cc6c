"""Causal corrections of a forecast, learned from its errors earlier in the same sequence.

Arrays describe one sequence of T rows, with H horizons and D features. The residual at row t and
horizon h is known only at row t + h, so no correction before that row depends on it.
"""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array

UPDATE_INTERVAL = 32
"""Rows between updates of the online regression."""
STEP_SIZE = 3e-4
"""The online regression's learning rate for each row."""
WEIGHT_TIME_CONSTANT = 3000
"""Rows in which the online regression's weights decay by a factor of e."""
NEIGHBOR_STRIDE = 10
"""Rows between the candidates for a row's neighbours."""
NEIGHBOR_TIME_CONSTANT = 2000
"""The age, in rows, at which a neighbour's weight has decayed by a factor of e."""
ZERO_PRIOR_WEIGHT = 2.0
"""The weight, in neighbours, that shrinks their mean residual towards zero."""
QUERY_BLOCK_SIZE = 256


def regress_residuals_online(
    inputs: Array,
    residuals: Array,
    *,
    horizons: Sequence[int],
    sample_weights: Array,
    error_limits: Array,
    preconditioner: Array,
) -> Array:
    """Predict `residuals` with a leaky, normalised least mean squares filter that starts at zero.

    Parameters
    ----------
    inputs
        (T, F) regressors.
    residuals
        (T, H, D) targets.
    sample_weights, error_limits
        (T, H, D): each target's weight, 0 if it is unknown, and the bound on its error's magnitude.
    preconditioner
        (F, F): the inverse of the regularised second moments of the training inputs.

    Returns
    -------
    (T, H, D) predictions.
    """
    predictions = np.zeros_like(residuals)
    weights = np.zeros((len(horizons), inputs.shape[1], residuals.shape[2]), np.float32)
    decay = np.float32(np.exp(-UPDATE_INTERVAL / WEIGHT_TIME_CONSTANT))
    directions = STEP_SIZE * inputs @ preconditioner
    leverages = np.einsum("tf,tf->t", directions, inputs)
    offsets = np.arange(1 - UPDATE_INTERVAL, 1) - np.asarray(horizons)[:, None]
    horizon_indices = np.arange(len(horizons))[:, None]
    for start in range(UPDATE_INTERVAL, len(inputs), UPDATE_INTERVAL):
        # (H, UPDATE_INTERVAL): the rows whose residuals have become known since the last update.
        rows = np.maximum(start + offsets, 0)
        index = rows, horizon_indices
        error_weights = sample_weights[index] * (start + offsets >= 0)[..., None]
        errors = residuals[index] - inputs[rows] @ weights
        errors = np.clip(errors, -error_limits[index], error_limits[index]) * error_weights
        # This divisor keeps an update stable however unusual its inputs are.
        divisor = 1 + leverages[rows][:, None] @ error_weights / 2
        weights = decay * weights + directions[rows].mT @ errors / divisor
        block = slice(start, start + UPDATE_INTERVAL)
        predictions[block] = (inputs[block] @ weights).swapaxes(0, 1)
    return predictions


def average_neighbor_residuals(
    coordinates: Array, residuals: Array, *, min_age: int, max_age: int
) -> Array:
    """Predict each row's residuals (T, H, D) as a kernel mean over similar, earlier rows.

    Parameters
    ----------
    coordinates
        (T, C), in which a neighbour's weight is exp(-squared distance).
    min_age, max_age
        The range of a neighbour's age, in rows. `min_age` must be at least the longest horizon.
    """
    predictions = np.zeros_like(residuals)
    coordinates = coordinates.astype(float)
    squared_norms = np.square(coordinates).sum(axis=1)
    for start in range(min_age, len(coordinates), QUERY_BLOCK_SIZE):
        rows = np.arange(start, min(start + QUERY_BLOCK_SIZE, len(coordinates)))
        first_neighbor = max(start - max_age, 0) // NEIGHBOR_STRIDE * NEIGHBOR_STRIDE
        neighbors = np.arange(first_neighbor, rows[-1] - min_age + 1, NEIGHBOR_STRIDE)
        ages = rows[:, None] - neighbors
        exponents = 2 * coordinates[rows] @ coordinates[neighbors].T - ages / NEIGHBOR_TIME_CONSTANT
        exponents -= squared_norms[rows, None] + squared_norms[neighbors]
        # The lower bound avoids subnormal numbers, which are slow.
        kernel = np.exp(exponents.clip(-30, 0), dtype=np.float32)
        kernel *= (ages >= min_age) & (ages <= max_age)
        kernel /= kernel.sum(axis=1, keepdims=True) + ZERO_PRIOR_WEIGHT
        predictions[rows] = np.tensordot(kernel, residuals[neighbors], 1)
    return predictions
