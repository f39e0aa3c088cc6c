"""What predictions that ignore the streams score on a task's held-out rows."""

from dataclasses import replace

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.breakdown import TaskBreakdown, select_primary_model
from polycue.evaluation.metric_sums import compute_metric_sums
from polycue.evaluation.predictions import (
    PredictionTable,
    compute_layer_indices,
    factorize,
    repeat_text,
)
from polycue.evaluation.results import FUSED
from polycue.models.base import TaskKind

MIN_CHANCE_ROW_COUNT = 20_000
"""Fewer examples are repeated to this many, so that the random guess is near its expected score."""


def compute_guess_metrics(breakdown: TaskBreakdown) -> dict[str, dict[str, float]]:
    """Compute the metrics of each guess, by its name; empty for a forecast or without scored rows.

    With classes, the guesses are a uniformly random class (`chance`) and the `majority` class. If
    that is the background, `constant_behaviour` is the most frequent other class. For `regress` the
    guess is the `median`. The task's `baselines`, which are fitted on training data, follow.
    """
    task = breakdown.task
    evaluation = task.evaluations[select_primary_model(task)][FUSED]
    predictions = evaluation.predictions
    rows = predictions.select_scored()
    if task.kind == "forecast" or not len(rows):
        return {}
    guesses = {}
    if task.kind == "classify" or (
        task.kind == "segment" and _has_exclusive_intervals(predictions)
    ):
        guesses["chance"] = _score_random_guess(breakdown, rows)
    majority = build_constant_guess(predictions, task.kind)
    guesses["median" if task.kind == "regress" else "majority"] = _score_guess(breakdown, majority)
    if task.kind == "segment" and breakdown.background in majority.predicted:
        guess = build_constant_guess(predictions, task.kind, background=breakdown.background)
        guesses["constant_behaviour"] = _score_guess(breakdown, guess)
    guesses |= {name: baseline.metrics for name, baseline in task.baselines.items()}
    # The metrics named `coder_*` compare coders, and do not depend on the predictions.
    names = [name for name in evaluation.metrics if not name.startswith("coder_")]
    return {
        guess: {name: metrics[name] for name in names if name in metrics}
        for guess, metrics in guesses.items()
    }


def build_constant_guess(
    predictions: PredictionTable, kind: TaskKind, *, background: str = ""
) -> PredictionTable:
    """Predict the median rating, or each layer's most frequent class, in the scored `predictions`.

    The constant is taken from those rows' targets, so no other scores better. `background` is
    guessed only if there is no other class, since its Jaccard index is 0.
    """
    if kind == "regress":
        rows = predictions.select_scored()
        ratings = rows.truth.astype(float)
        median = np.full(len(rows), np.median(ratings))
        return replace(rows, predicted=median, error=np.abs(ratings - median))
    is_scored = ~np.isnan(predictions.error)
    layer_indices = compute_layer_indices(predictions) * (kind == "segment")
    predicted, confidences = repeat_text("", len(predictions)), np.zeros(len(predictions))
    for layer_index in np.unique(layer_indices[is_scored]):
        is_selected = is_scored & (layer_indices == layer_index)
        classes, codes = factorize(predictions.truth[is_selected])
        counts = np.bincount(codes)
        index = np.argmax(counts * (classes != background))
        predicted[is_selected] = str(classes[index])
        confidences[is_selected] = counts[index] / len(codes)
    return _replace_classes(predictions, predicted, confidences).clear_predictions(~is_scored)


def _score_random_guess(breakdown: TaskBreakdown, rows: PredictionTable) -> dict[str, float]:
    classes = factorize(rows.truth)[0].astype(object)
    if breakdown.task.kind == "classify":
        rows = rows.select_rows(np.arange(len(rows)).repeat(-(-MIN_CHANCE_ROW_COUNT // len(rows))))
    chance = 1 / len(classes)
    predicted = classes[np.random.default_rng(0).integers(len(classes), size=len(rows))]
    guess = _replace_classes(rows, predicted, np.full(len(rows), chance))
    expected = {"accuracy": chance, "balanced_accuracy": chance, "kappa": 0, "calibration_error": 0}
    return _score_guess(breakdown, guess) | expected


def _replace_classes(
    rows: PredictionTable, predicted: Array, confidences: Array
) -> PredictionTable:
    errors = (rows.truth != predicted).astype(float)
    return replace(rows, predicted=predicted, confidence=confidences, error=errors)


def _has_exclusive_intervals(frames: PredictionTable) -> bool:
    return bool((frames.end > frames.start).all()) and not compute_layer_indices(frames).any()


def _score_guess(breakdown: TaskBreakdown, rows: PredictionTable) -> dict[str, float]:
    sums = compute_metric_sums(rows, breakdown.task.kind, background=breakdown.background)
    # Neither guess ranks the examples.
    return sums.compute_totals() | {"auc": 0.5}
