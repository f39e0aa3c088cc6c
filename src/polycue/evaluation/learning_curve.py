"""The linear probe's held-out score against the number of subjects that it is trained on."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.breakdown import Table, format_metric_name, orient_metric
from polycue.evaluation.metric_sums import compute_metric_sums
from polycue.evaluation.predictions import PredictionTable, concatenate_predictions
from polycue.evaluation.probe import PROBE_NAME, ProbeData, fit_probe
from polycue.evaluation.statistics import compute_confidence_intervals, compute_difference_interval
from polycue.models.base import TaskKind

FRACTIONS = (0.125, 0.25, 0.5, 0.75, 1.0)
DRAW_COUNT = 15
"""The random subsets of each size, over all folds. Each fold has at least one."""
MIN_USEFUL_GAIN = 0.02
"""In balanced accuracy; for ratings, as a fraction of a constant guess's error."""
NEAR_PERFECT_SCORE = 0.98
MIN_FRACTION_OF_MODEL_GAIN = 0.8
"""A probe with less of the model's gain over a constant guess does not stand for the model."""
MIN_GAIN_WITHOUT_INTERVAL = 0.25
"""Of the way from a constant guess to a perfect score."""

type ProbeQuality = Literal["uninformative", "weaker", "comparable"]


def tabulate_learning_curve(
    layers: Sequence[ProbeData],
    subject_by_recording: Mapping[str, str],
    group_by_recording: Mapping[str, str],
) -> Table:
    """Train the probe on nested random subsets of each fold's training subjects.

    Returns
    -------
    A row for each size, the smallest first: the mean numbers of `subjects` and `recordings`
    trained on, the `metric`, and its held-out `value`. `gain` is how much the value changes from
    this size to all training data. Each has a 95 % interval from resampling the held-out groups.
    `constant` is the value of a constant guess.
    """
    kind: TaskKind = "classify" if layers[0].classes else "regress"
    metric = "balanced_accuracy" if kind == "classify" else "mae"
    unit_count = min(len(set(data.split_units[rows])) for data in layers for rows, _ in data.folds)
    # With few units, several fractions give the same count.
    fractions = {max(1, round(fraction * unit_count)): fraction for fraction in FRACTIONS}.values()
    table: Table = []
    group_sums = []
    for fraction in fractions:
        predictions, recording_sets = [], []
        for data in layers:
            draw_count = 1 if fraction == 1 else max(1, DRAW_COUNT // len(data.folds))
            for index, (training_rows, held_out_rows) in enumerate(data.folds):
                for seed in range(index * draw_count, (index + 1) * draw_count):
                    rows = _draw_units(data.split_units, training_rows, fraction, seed)
                    predictions.append(_predict_rows(data, rows, held_out_rows))
                    recording_sets.append(set(data.recordings[rows].tolist()))

        sums = compute_metric_sums(concatenate_predictions(predictions), kind)
        group_sums.append(sums.pool_units(group_by_recording))
        subject_counts = [len({subject_by_recording[id_] for id_ in ids}) for ids in recording_sets]
        low, high = compute_confidence_intervals(group_sums[-1]).get(metric, (None, None))
        table.append(
            {"model": PROBE_NAME, "subjects": float(np.mean(subject_counts))}
            | {"recordings": float(np.mean([len(ids) for ids in recording_sets]))}
            | {"metric": metric, "value": sums.compute_totals()[metric], "low": low, "high": high}
        )
    constant = _score_constant_guess(layers)
    for row, sums in zip(table, group_sums, strict=True):
        low, high = compute_difference_interval(sums, group_sums[-1], metric) or (None, None)
        row |= {"gain": table[-1]["value"] - row["value"], "gain_low": low, "gain_high": high}
        row["constant"] = constant
    return table


def _score_constant_guess(layers: Sequence[ProbeData]) -> float:
    """Return the median's mean absolute error, or the balanced accuracy of one class per layer."""
    targets = [data.targets[np.concatenate([rows for _, rows in data.folds])] for data in layers]
    if layers[0].classes:
        return len(layers) / sum(len(np.unique(values)) for values in targets)
    return float(np.abs(targets[0] - np.median(targets[0])).mean())


def _draw_units(units: Array, rows: Array, fraction: float, seed: int) -> Array:
    """Return those `rows` whose entry in `units` is in a random `fraction` of the units."""
    names, indices = np.unique(units[rows], return_inverse=True)
    ranks = np.random.default_rng(seed).permutation(len(names))
    return np.asarray(rows[ranks[indices] < max(1, round(fraction * len(names)))])


def _predict_rows(data: ProbeData, training_rows: Array, rows: Array) -> PredictionTable:
    outputs = fit_probe(data, training_rows, rows).predict_outputs()
    if data.classes:
        classes = np.array(data.classes, object)
        targets, predicted = classes[data.targets[rows]], classes[outputs.argmax(axis=1)]
        errors = (targets != predicted).astype(float)
    else:
        targets, predicted = data.targets[rows], outputs[:, 0]
        errors = np.abs(targets - predicted)
    zeros = np.zeros(len(rows))
    return PredictionTable(data.recordings[rows], zeros, zeros, targets, predicted, zeros, errors)


def select_size_unit(table: Table) -> str:
    """Return `subjects`, or `recordings` if the split of `table` does not keep subjects whole."""
    subject_ratio, recording_ratio = (
        table[0][unit] / table[-1][unit] for unit in ("subjects", "recordings")
    )
    return "subjects" if subject_ratio < min(1, 1.5 * recording_ratio) else "recordings"


def assess_probe(table: Table, model_value: float) -> ProbeQuality:
    """Compare the probe with a constant guess, and with the study's model.

    `table` is the result of `tabulate_learning_curve`, and `model_value` the study's own model's
    score in the same metric.
    """
    last, metric = table[-1], table[-1]["metric"]

    def compute_gain(value: float) -> float:
        return orient_metric(metric, value - last["constant"])

    gain = compute_gain(last["value"])
    if last["low"] is None:
        is_clear = gain > MIN_GAIN_WITHOUT_INTERVAL * compute_gain(0 if metric == "mae" else 1)
    else:
        is_clear = min(gain, compute_gain(last["low"]), compute_gain(last["high"])) > 0
    if not is_clear:
        return "uninformative"
    is_weaker = gain < MIN_FRACTION_OF_MODEL_GAIN * compute_gain(model_value)
    return "weaker" if is_weaker else "comparable"


def describe_learning_curve(table: Table, model_value: float) -> str:
    """Answer whether more coding would help, from the last doubling of the training data.

    The arguments are those of `assess_probe`.
    """
    last, metric = table[-1], table[-1]["metric"]
    if metric == "balanced_accuracy" and model_value >= NEAR_PERFECT_SCORE:
        return f"Little: the model's balanced accuracy is already {model_value:.3f}."
    if len(table) < 2:
        return "Unknown: a learning curve needs at least two subjects to train on."
    if (quality := assess_probe(table, model_value)) == "uninformative":
        return "Unknown: the probe does not clearly beat a constant guess even with all the data."
    unit = select_size_unit(table)
    half = min(table[:-1], key=lambda row: abs(row[unit] - last[unit] / 2))
    min_gain = MIN_USEFUL_GAIN * (last["constant"] if metric == "mae" else 1)
    is_useful = orient_metric(metric, half["gain"]) >= min_gain
    if half["gain_low"] is None:
        answer, interval = (
            "Possibly" if is_useful else "Possibly not",
            "too few subjects for an interval",
        )
    else:
        low, high = sorted(orient_metric(metric, half[name]) for name in ("gain_low", "gain_high"))
        answer = "Probably not" if high < min_gain else "Unclear"
        if low > 0:
            answer = "Probably yes" if is_useful else "A little"
        interval = f"95 % interval {half['gain_low']:+.3f} to {half['gain_high']:+.3f}"
    remark = "The next doubling usually gains less than the last."
    if quality == "weaker" and not is_useful:
        answer = "Unknown"
        remark = "The model has learnt more than the probe can, and may still be gaining."
    return (
        f"{answer}: going from {round(half[unit], 1):g} to {round(last[unit], 1):g} {unit} changed "
        f"the probe's {format_metric_name(metric)} by {half['gain']:+.3f} ({interval}). {remark}"
    )
