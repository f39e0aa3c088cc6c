"""Tables of a task's results by group, subject, metadata column and stream."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from polycue.corpus.splits import describe_sample
from polycue.evaluation.metric_sums import (
    MetricSums,
    compute_metric_sums,
    compute_metrics_from_sums,
)
from polycue.evaluation.predictions import PredictionTable, compute_layer_indices
from polycue.evaluation.results import FUSED, RecordingInfo, StudyResults, TaskResults
from polycue.evaluation.segmentation import count_preceding_gaps
from polycue.evaluation.statistics import compute_confidence_intervals
from polycue.models.base import TaskKind
from polycue.models.run_length import find_runs

type Table = list[dict[str, Any]]
"""Rows, each a mapping from column name to value."""

MAX_CATEGORY_COUNT = 30
"""A metadata column with more distinct values than this gets no breakdown."""
MAX_UNBINNED_COUNT = 10
"""A numeric metadata column with more distinct values than this is binned into quartiles."""
MAX_CATEGORY_WORD_COUNT = 4
_FREE_TEXT_COLUMN = re.compile(r"transcri|utterance|(?<![a-z])text", re.IGNORECASE)
_PER_UNIT_METRICS = (
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "jaccard",
    "macro_jaccard",
    "mae",
    "concordance",
)


@dataclass(frozen=True)
class TaskBreakdown:
    """One task's results, with the metric sums from which its tables are computed."""

    task: TaskResults
    background: str
    """The background label of a `segment` task; otherwise empty."""
    recordings: Mapping[str, RecordingInfo]
    metric_sums: Mapping[tuple[str, str], MetricSums]
    """The sums of each recording, by model and input name."""

    @property
    def group_by_recording(self) -> dict[str, str]:
        """The group of each recording, by id."""
        return {name: info.group for name, info in self.recordings.items()}

    def sum_by_group(self, model: str, input_name: str = FUSED) -> MetricSums:
        """Return the sums of each held-out group for `model` with the input `input_name`."""
        return self.metric_sums[model, input_name].pool_units(self.group_by_recording)

    def describe_scored_data(self, model: str) -> str:
        """Say how much the held-out scores of `model` rest on, and how much was not measured."""
        names = self.metric_sums[model, FUSED].units.tolist()
        text = f"Scored on {describe_sample([self.recordings[name].subject for name in names])}"
        rows = self.task.evaluations[model][FUSED].predictions
        unit = name_row_unit(self.task.kind, rows)
        scored_count = np.count_nonzero(~np.isnan(rows.error))
        if self.task.kind in ("classify", "segment"):
            text += f": {np.count_nonzero(rows.error == 0):,} of {scored_count:,} {unit} correct."
        else:
            text += f": {scored_count:,} {unit}."
        if self.task.kind != "regress" and (disagreement := self.task.disagreement):
            coded_unit = "frames" if self.task.kind == "segment" else unit
            text += (
                f" Coders disagreed, with no majority, on {disagreement.tied_count:,} of "
                f"{disagreement.coded_count:,} coded {coded_unit}, which are left out."
            )
        is_labelled = rows.truth != ""
        if unmeasured_count := np.count_nonzero(is_labelled & (rows.predicted == "")):
            unit = "time" if self.task.kind == "segment" else "examples"
            fraction = unmeasured_count / is_labelled.sum()
            text += f" No stream measured {fraction:.1%} of the labelled {unit}, which is left out."
        return text

    def tabulate_estimates(self) -> Table:
        """Return the `value` of every `model`, `input` and `metric`.

        `low` and `high` are the 95 % confidence interval, or None if there is none. `count`
        and `groups` are the numbers of scored rows and of held-out groups.
        """
        table = []
        for model, input_name in self.metric_sums:
            sums = self.sum_by_group(model, input_name)
            intervals = compute_confidence_intervals(sums)
            counts = {"count": int(sums.sums["count"].sum()), "groups": len(sums)}
            for metric, value in self.task.evaluations[model][input_name].metrics.items():
                low, high = intervals.get(metric, (None, None))
                key_columns = {"model": model, "input": input_name, "metric": metric}
                table.append(key_columns | {"value": value, "low": low, "high": high} | counts)
        return table

    def tabulate_by_unit(self, model: str, unit: Literal["subject", "group"]) -> Table:
        """Return the row `count` and the fused metrics of `model` for each subject or group."""
        unit_by_recording = {name: getattr(info, unit) for name, info in self.recordings.items()}
        return _tabulate_units(self.metric_sums[model, FUSED].pool_units(unit_by_recording), unit)

    def tabulate_by_metadata(self, model: str) -> Table:
        """Return the fused metrics of `model` for each `value` of each metadata `column`.

        A numeric column with many values is binned into quartiles. A column is omitted if it
        equals the target, is constant, identifies the recording, has too many values or holds
        free text.
        """
        recording_sums = self.metric_sums[model, FUSED]
        scored = self.task.evaluations[model][FUSED].predictions.select_scored()
        first_rows = find_runs(scored.recording)[0]
        targets = dict(
            zip(scored.recording[first_rows].tolist(), scored.truth[first_rows], strict=True)
        )
        max_category_count = min(MAX_CATEGORY_COUNT, len(targets) - 1)
        table = []
        for column in sorted({key for name in targets for key in self.recordings[name].columns}):
            values = {name: self.recordings[name].columns.get(column, "") for name in targets}
            if _is_free_text(column, values.values()):
                continue
            categories = _bin_into_quartiles(values)
            is_target = all(map(_is_same_value, values.values(), targets.values(), strict=True))
            if not is_target and 1 < len(set(categories.values())) <= max_category_count:
                rows = _tabulate_units(recording_sums.pool_units(categories), "value")
                table += [{"column": column} | row for row in rows]
        return table


def compute_breakdown(results: StudyResults, task_name: str) -> TaskBreakdown:
    """Compute the metric sums of every model and input of the task `task_name` in `results`."""
    task = results.tasks[task_name]
    background = results.params["tasks"][task_name]["background"] if task.kind == "segment" else ""
    metric_sums = {
        (model, input_name): compute_metric_sums(
            evaluation.predictions,
            task.kind,
            background=background,
            all_segment_metrics=input_name == FUSED,
        )
        for model, evaluations in task.evaluations.items()
        for input_name, evaluation in evaluations.items()
    }
    return TaskBreakdown(task, background, results.recordings, metric_sums)


def name_row_unit(kind: TaskKind, rows: PredictionTable) -> str:
    """Return what `rows` are, in the plural. With co-occurring labels, a frame has several."""
    if kind in ("classify", "regress"):
        return "examples"
    return "frame labels" if kind == "segment" and compute_layer_indices(rows).any() else "frames"


def format_metric_name(metric: str) -> str:
    """Return `metric` as words for a sentence."""
    return "mean absolute error" if metric == "mae" else metric.replace("_", " ")


def orient_metric(metric: str, value: float) -> float:
    """Return the `value` of a primary `metric`, negated if needed so that higher is better."""
    return -value if metric == "mae" else value


def select_primary_model(task: TaskResults) -> str:
    """Select the model to report: `auto`, else the best on validation data, else the first.

    Held-out scores never affect the choice.
    """
    if "auto" in task.evaluations:
        return "auto"
    validation_scores = {
        model: orient_metric(task.primary_metric, value) for model, value in task.validation.items()
    }
    return max(task.evaluations, key=lambda model: validation_scores.get(model, -np.inf))


def tabulate_stream_gains(task: TaskResults, model: str) -> Table:
    """Tabulate each stream's contribution to the primary metric of the fused `model`.

    Returns
    -------
    For each `stream`, the metric with that stream `alone` and `without` it, and the `gain`: how
    much better the metric is with all streams than without that one.
    """
    subset_scores = {
        frozenset(name.split(" + ")): value for name, value in task.subsets.get(model, {}).items()
    }
    streams = frozenset().union(*subset_scores)
    fused_score = task.evaluations[model][FUSED].metrics.get(task.primary_metric, np.nan)
    return [
        {
            "stream": stream,
            "alone": subset_scores.get(frozenset([stream])),
            "without": subset_scores[other_streams],
            "gain": orient_metric(task.primary_metric, fused_score - subset_scores[other_streams]),
        }
        for stream in sorted(streams)
        if (other_streams := streams - {stream}) in subset_scores
    ]


def tabulate_worst_errors(
    predictions: PredictionTable, task: TaskResults, *, max_count: int
) -> Table:
    """Tabulate the `max_count` worst errors in `predictions`, worst first.

    Wrong classes are ranked by `confidence`, and ratings by absolute `error`. In a `segment` task,
    contiguous frames with the same error are merged, and ranked by confidence times duration.
    Empty for `forecast`.
    """
    incorrect = predictions.select_rows(predictions.error > 0)
    if task.kind == "forecast" or not len(incorrect):
        return []
    if task.kind == "segment":
        gap_counts = count_preceding_gaps(incorrect)
        starts, ends = find_runs(
            incorrect.recording, incorrect.truth, incorrect.predicted, gap_counts
        )
    else:
        starts = np.arange(len(incorrect))
        ends = starts + 1
    rank_column = "error" if task.kind == "regress" else "confidence"
    totals = np.add.reduceat(getattr(incorrect, rank_column), starts)
    return [
        {
            "recording": str(incorrect.recording[starts[index]]),
            "start": float(incorrect.start[starts[index]]),
            "end": float(incorrect.end[ends[index] - 1]),
            "truth": str(incorrect.truth[starts[index]]),
            "predicted": str(incorrect.predicted[starts[index]]),
            rank_column: float(totals[index] / (ends[index] - starts[index])),
        }
        for index in np.argsort(-totals, kind="stable")[:max_count]
    ]


def _tabulate_units(unit_sums: MetricSums, unit_column: str) -> Table:
    metrics = compute_metrics_from_sums(unit_sums.sums)
    return [
        {unit_column: unit, "count": int(unit_sums.sums["count"][index, 0])}
        | {name: float(metrics[name][index]) for name in _PER_UNIT_METRICS if name in metrics}
        for index, unit in enumerate(unit_sums.units.tolist())
    ]


def _is_same_value(cell: str, target: str) -> bool:
    """Compare as numbers if both are, since a rating of `7.0` has the target `7`."""
    try:
        return math.isclose(float(cell), float(target), rel_tol=1e-6)
    except ValueError:
        return cell == target


def _is_free_text(column: str, values: Iterable[str]) -> bool:
    """Return whether a metadata column may quote a participant, judged by its name and `values`."""
    return bool(_FREE_TEXT_COLUMN.search(column)) or any(
        len(value.split()) > MAX_CATEGORY_WORD_COUNT for value in values
    )


def _bin_into_quartiles(text_by_recording: Mapping[str, str]) -> Mapping[str, str]:
    """Replace each value by its quartile's label, if the values are many and all numeric."""
    try:
        numbers = {name: float(text) for name, text in text_by_recording.items() if text}
    except ValueError:
        return text_by_recording
    values = np.array(list(numbers.values()))
    if len(set(values)) <= MAX_UNBINNED_COUNT or not np.isfinite(values).all():
        return text_by_recording
    quartiles = np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values).tolist()
    labels = {}
    for quartile in set(quartiles):
        members = values[np.equal(quartiles, quartile)]
        labels[quartile] = f"Q{quartile + 1}: {members.min():g} to {members.max():g}"
    return {
        **text_by_recording,
        **{name: labels[quartile] for name, quartile in zip(numbers, quartiles, strict=True)},
    }
