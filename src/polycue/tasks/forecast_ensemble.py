"""`auto` for forecasts: at each horizon, the weighted mean with the lowest validation error."""

from collections.abc import Mapping, Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.tasks.base import FoldScores
from polycue.tasks.forecast import ForecastTask

SELECTION_ROUNDS = 20
"""The most models that greedy selection picks, with replacement."""
MAX_RESIDUAL_COUNT = 50_000


def fit_horizon_weights(
    task: ForecastTask, validation: Mapping[str, Sequence[FoldScores]]
) -> State:
    """Fit a weight for each model and horizon.

    Parameters
    ----------
    validation
        By model name: its scores on the same validation examples.

    Returns
    -------
    State
        `models` (M,) and `weights` (M, horizons), whose columns sum to 1. Empty if no sample was
        scored.
    """
    residuals = {name: _compute_residuals(task, folds) for name, folds in validation.items()}
    residuals = {name: values for name, values in residuals.items() if values.size}
    if not residuals:
        return {}
    by_horizon = np.stack(list(residuals.values())).transpose(2, 0, 1)
    weights = np.column_stack([_select_weights_greedily(values) for values in by_horizon])
    return {"models": np.array(list(residuals)), "weights": weights}


def combine_forecasts(state: State, scores: Mapping[str, Array]) -> Array:
    """Combine one clip's forecasts, each (samples, horizons, features) and keyed by model name.

    If `state` has no weights, return the first default member in `scores`, or else the median.
    """
    if "weights" not in state:
        defaults = [scores[name] for name in ForecastTask.default_members if name in scores]
        return defaults[0] if defaults else np.median(list(scores.values()), axis=0)
    members = zip(state["models"].tolist(), state["weights"], strict=True)
    combined = sum(scores[name] * weights[:, None] for name, weights in members if weights.any())
    return np.asarray(combined, np.float32)


def _compute_residuals(task: ForecastTask, folds: Sequence[FoldScores]) -> Array:
    """Return signed, standardised errors (N, horizons), sampled down to `MAX_RESIDUAL_COUNT`."""
    chunks = [np.empty((0, len(task.horizons)), np.float32)]
    for fold in folds:
        for clip, scores in zip(fold.clips, fold.scores, strict=True):
            if scores is not None:
                aligned = task.align_forecasts(fold.decoder, clip, scores)
                errors = ((aligned.forecasts - aligned.targets) / aligned.scale).astype(np.float32)
                chunks.append(errors.transpose(0, 2, 1)[aligned.is_scored])
    residuals = np.vstack(chunks)
    return residuals[np.random.default_rng(0).permutation(len(residuals))[:MAX_RESIDUAL_COUNT]]


def _select_weights_greedily(residuals: Array) -> Array:
    """Return (models,) weights for `residuals` (models, N).

    Each round adds the model that most lowers the absolute error of the mean. The best round is
    returned, so the result is never worse than the best single model.
    """
    counts, total = np.zeros(len(residuals)), np.zeros(residuals.shape[1], np.float32)
    candidates = []
    for size in range(1, SELECTION_ROUNDS + 1):
        errors = np.abs(total + residuals).mean(axis=1) / size
        best = errors.argmin()
        counts[best] += 1
        total += residuals[best]
        candidates.append((errors[best], counts / size))
    return min(candidates, key=lambda candidate: candidate[0])[1]
