"""Whether a task's model beats chance and each baseline, as tests and as one sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from polycue.evaluation.breakdown import (
    Table,
    TaskBreakdown,
    format_metric_name,
    orient_metric,
    select_primary_model,
)
from polycue.evaluation.classification import compute_confusion_matrix
from polycue.evaluation.guessing import build_constant_guess
from polycue.evaluation.metric_sums import compute_metric_sums
from polycue.evaluation.permutation import ChanceTest, run_chance_test
from polycue.evaluation.predictions import PredictionTable
from polycue.evaluation.results import FUSED
from polycue.evaluation.statistics import compute_difference_interval

type Outcome = Literal["beats", "does not clearly beat", "does not beat"]

BASELINE_TITLES = {
    "constant": "a constant guess",
    "duration": "duration alone",
    "time_in_recording": "time in the recording alone",
    "persistence": "repeating the last sample",
}
MIN_EXPLAINED_FRACTION = 0.5
"""Predictions explain the labels if they cover this much of the way from a constant guess to a
perfect score, in the primary metric or in κ."""
DOMINANT_CLASS_FRACTION = 0.9
_CONFOUND_ADVICE = {
    "time_in_recording": ("time", "vary the order and timing of the conditions between subjects"),
    "duration": ("duration", "cut the examples to one length with the task's `window`"),
}
_GENERAL_ADVICE = "code more subjects, or add a stream that shows the behaviour"


@dataclass(frozen=True)
class BaselineComparison:
    """The model against one baseline, in the task's primary metric."""

    value: float
    """The baseline's score."""
    interval: tuple[float, float] | None
    """The 95 % interval of the model's score minus `value`; None with too few groups."""
    outcome: Outcome


@dataclass(frozen=True)
class Conclusion:
    """What the held-out scores of a task's primary model show."""

    sentence: str
    is_positive: bool = False
    """Whether the model beats chance and every baseline, and no baseline explains the labels."""
    warning: str = ""
    """Says so if the model nearly always predicts one class."""
    table: Table = field(default_factory=list)
    """A row for chance and for each baseline."""


def draw_conclusion(breakdown: TaskBreakdown) -> Conclusion:
    """Compare the primary model of the task of `breakdown` with chance and with each baseline."""
    task = breakdown.task
    model, metric = select_primary_model(task), task.primary_metric
    evaluation = task.evaluations[model][FUSED]
    if not np.isfinite(value := evaluation.metrics.get(metric, np.nan)):
        return Conclusion("No held-out example could be scored.")
    subject = f"The model ({format_metric_name(metric)} {value:.3g})"
    if task.kind == "forecast":
        return _conclude_forecast(breakdown, model, subject)
    chance = _test_predictions(breakdown, evaluation.predictions)
    guess = build_constant_guess(evaluation.predictions, task.kind, background=breakdown.background)
    baselines = {"constant": guess}
    baselines |= {name: baseline.predictions for name, baseline in task.baselines.items()}
    comparisons = {
        name: _compare_baseline(breakdown, model, rows, is_above_chance=chance.is_above_chance)
        for name, rows in baselines.items()
    }
    constant_value = comparisons["constant"].value
    chance_clause = (
        f"is {'' if chance.is_above_chance else 'no '}better than chance "
        f"(p {'≤' if chance.p_value <= 0.001 else '='} {chance.p_value:.2g})"
    )
    advice = _explain_confounds(breakdown, comparisons)
    if not chance.is_above_chance:
        advice = advice or f"check that the labels match the recordings, then {_GENERAL_ADVICE}"
        perfect = replace(evaluation.predictions, predicted=evaluation.predictions.truth)
        if (
            _explains_labels(evaluation.metrics, metric, constant_value)
            and not _test_predictions(breakdown, perfect).is_above_chance
        ):
            chance_clause = "cannot be told from chance in so few independent examples"
            advice = "code more subjects"
    elif any(item.outcome != "beats" for item in comparisons.values()):
        advice = advice or _GENERAL_ADVICE
    chance_row = {"model": model, "against": "chance", "metric": metric, "value": value}
    chance_row |= {"outcome": "beats" if chance.is_above_chance else "does not beat"}
    return Conclusion(
        _build_sentence(subject, [chance_clause, *_describe_outcomes(comparisons)], advice),
        is_positive=not advice,
        warning=_describe_dominant_class(evaluation.predictions) if task.kind != "regress" else "",
        table=[
            *_tabulate_comparisons(model, metric, value, comparisons),
            chance_row | {"p": chance.p_value},
        ],
    )


def join_phrases(phrases: Sequence[str], conjunction: str = "and") -> str:
    """Join one or more `phrases` as `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _conclude_forecast(breakdown: TaskBreakdown, model: str, subject: str) -> Conclusion:
    evaluations = breakdown.task.evaluations
    metrics, table = evaluations[model][FUSED].metrics, []
    outcome: Outcome = "beats" if metrics.get("skill", 0) > 1e-9 else "does not beat"
    if "persistence" in evaluations:
        rows = evaluations["persistence"][FUSED].predictions
        comparison = _compare_baseline(breakdown, model, rows, is_above_chance=True)
        table = _tabulate_comparisons(model, "mae", metrics["mae"], {"persistence": comparison})
        outcome = comparison.outcome
    advice = "" if outcome == "beats" else "record more data, or try shorter `horizons`"
    sentence = _build_sentence(subject, [f"{outcome} {BASELINE_TITLES['persistence']}"], advice)
    return Conclusion(sentence, is_positive=not advice, table=table)


def _test_predictions(breakdown: TaskBreakdown, rows: PredictionTable) -> ChanceTest:
    task = breakdown.task
    return run_chance_test(
        rows,
        task.kind,
        breakdown.group_by_recording,
        is_cross_validated=task.fold_count > 1,
        tolerance=task.codings.tolerance if task.codings else 0.0,
    )


def _compare_baseline(
    breakdown: TaskBreakdown, model: str, rows: PredictionTable, *, is_above_chance: bool
) -> BaselineComparison:
    task, metric = breakdown.task, breakdown.task.primary_metric
    sums = compute_metric_sums(
        rows, task.kind, background=breakdown.background, all_segment_metrics=False
    ).pool_units(breakdown.group_by_recording)
    value, model_sums = sums.compute_totals()[metric], breakdown.sum_by_group(model)
    interval = compute_difference_interval(sums, model_sums, metric)
    outcome: Outcome = "does not beat"
    if orient_metric(metric, model_sums.compute_totals()[metric] - value) > 1e-9:
        # The interval does not allow for cross-validation, as the test against chance does.
        is_clear = is_above_chance and all(orient_metric(metric, x) > 0 for x in interval or ())
        outcome = "beats" if is_clear else "does not clearly beat"
    return BaselineComparison(value, interval, outcome)


def _explains_labels(metrics: Mapping[str, float], metric: str, constant_value: float) -> bool:
    possible_gain = (0 if metric == "mae" else 1) - constant_value
    fraction = (metrics[metric] - constant_value) / possible_gain if possible_gain else 0
    return max(fraction, metrics.get("kappa", 0)) >= MIN_EXPLAINED_FRACTION


def _explain_confounds(
    breakdown: TaskBreakdown, comparisons: Mapping[str, BaselineComparison]
) -> str:
    """Return a clause on the best timing baseline that may account for the score, if any does."""
    task, metric = breakdown.task, breakdown.task.primary_metric
    for name in sorted(task.baselines, key=lambda x: -orient_metric(metric, comparisons[x].value)):
        baseline, is_beaten = task.baselines[name], comparisons[name].outcome == "beats"
        explains = _explains_labels(baseline.metrics, metric, comparisons["constant"].value)
        if (explains or not is_beaten) and _test_predictions(
            breakdown, baseline.predictions
        ).is_above_chance:
            cause, remedy = _CONFOUND_ADVICE[name]
            extent = "much of " if is_beaten else "" if explains else "part of "
            score = comparisons[name].value
            return f"{cause} alone explains {extent}the labels ({score:.3g}), so {remedy}"
    return ""


def _describe_outcomes(comparisons: Mapping[str, BaselineComparison]) -> list[str]:
    clauses = []
    for outcome in ("beats", "does not clearly beat", "does not beat"):
        names = [name for name, item in comparisons.items() if item.outcome == outcome]
        if titles := [BASELINE_TITLES[name] for name in names]:
            clauses.append(f"{outcome} {join_phrases(titles, 'or' if 'not' in outcome else 'and')}")
    return clauses


def _build_sentence(subject: str, clauses: Sequence[str], advice: str) -> str:
    predicate = ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    return f"{subject} {predicate}{'; ' if advice else ''}{advice}."


def _tabulate_comparisons(
    model: str, metric: str, value: float, comparisons: Mapping[str, BaselineComparison]
) -> Table:
    return [
        {"model": model, "against": name, "metric": metric, "value": value}
        | {"baseline": item.value, "difference": value - item.value}
        | dict(zip(("low", "high"), item.interval or (None, None), strict=True))
        | {"outcome": item.outcome}
        for name, item in comparisons.items()
    ]


def _describe_dominant_class(predictions: PredictionTable) -> str:
    """Describe a class that is nearly always predicted, and at least halves the other classes."""
    classes, counts = compute_confusion_matrix(predictions)
    predicted, true = (counts.sum(axis=axis) / counts.sum() for axis in (0, 1))
    index = int(predicted.argmax())
    if predicted[index] < DOMINANT_CLASS_FRACTION or 1 - predicted[index] >= (1 - true[index]) / 2:
        return ""
    return (
        f"The model nearly always predicts one class: “{classes[index]}” is "
        f"{predicted[index]:.1%} of its predictions, and {true[index]:.1%} of the labels."
    )
