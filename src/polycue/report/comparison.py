"""The text that `polycue compare` prints."""

import json
from typing import Any

from polycue.evaluation.comparison import (
    ABSENT,
    ModelComparison,
    PublishedRun,
    compare_models,
    find_changed_params,
    get_unpaired_reason,
    rank_runs,
)
from polycue.evaluation.results import FUSED
from polycue.evaluation.statistics import MIN_GROUP_COUNT, MetricDifference
from polycue.report.summary import format_columns, format_score

_MAX_LISTED_CHANGES = 4


def format_comparison(first: PublishedRun, second: PublishedRun) -> str:
    """Format the changed parameters, then each task's metrics, differences and paired tests."""
    changes = [
        [key, *map(_format_param_value, values)]
        for key, values in find_changed_params(first, second).items()
    ]
    table = format_columns([["parameter", first.name, second.name], *changes], left_aligned_count=3)
    paragraphs = [table if changes else "No parameter differs."]
    for task in {**first.metrics, **second.metrics}:
        if task in first.metrics and task in second.metrics:
            paragraphs.append(_format_task_comparison(first, second, task))
        else:
            run = first if task in first.metrics else second
            paragraphs.append(f"{task}: not comparable: only {run.name} has this task")
    paragraphs.append(
        f"Differences are {second.name} minus {first.name}. Intervals resample held-out groups;\n"
        "p is from a paired permutation test over them, not corrected for the number of lines."
    )
    return "\n\n".join(paragraphs)


def format_ranking(runs: list[PublishedRun]) -> str:
    """Format a table per task that ranks `runs` by their best validation score.

    Each row lists the parameters that differ from `runs[0]`.
    """
    tasks = sorted({task for run in runs for task in run.metrics})
    return "\n\n".join(_format_task_ranking(runs, task) for task in tasks)


def _format_task_ranking(runs: list[PublishedRun], task: str) -> str:
    rankings = rank_runs(runs, task)
    rows = [[task, "model", "validation", f"changes from {runs[0].name}"]]
    notes = []
    for rank, ranking in enumerate(rankings, 1):
        run, best = ranking.run, rankings[0]
        score = f"{ranking.metric} {format_score(ranking.value)}"
        rows.append([f"  {rank} {run.name}", ranking.model, score, _format_changes(runs[0], run)])
        result_keys = (task, best.model, FUSED), (task, ranking.model, FUSED)
        if rank > 1 and (reason := get_unpaired_reason((best.run, run), result_keys)):
            notes.append(f"{run.name} against {best.run.name}: {reason}")
    ranked = {ranking.run.name for ranking in rankings}
    if unranked := [run.name for run in runs if task in run.metrics and run.name not in ranked]:
        notes.append(f"No validation score in: {', '.join(unranked)}")
    return "\n".join([format_columns(rows, left_aligned_count=4), *notes])


def _format_changes(baseline: PublishedRun, run: PublishedRun) -> str:
    changes = [
        f"{key}={_format_param_value(value)}"
        for key, (_, value) in find_changed_params(baseline, run).items()
    ]
    if len(changes) > _MAX_LISTED_CHANGES:
        changes[_MAX_LISTED_CHANGES:] = [f"{len(changes) - _MAX_LISTED_CHANGES} more"]
    return ", ".join(changes)


def _format_task_comparison(first: PublishedRun, second: PublishedRun, task: str) -> str:
    comparisons = compare_models(first, second, task)
    has_intervals = any(comparison.group_count >= MIN_GROUP_COUNT for comparison in comparisons)
    uncertainty = "95 % interval" if has_intervals else "in each group"
    rows = [[task, "input", "metric", first.name, second.name, "difference", uncertainty, "p"]]
    notes = []
    for comparison in comparisons:
        rows += _build_comparison_rows(comparison)
        notes.append(comparison.unpaired_reason or _describe_test_power(comparison.group_count))
    for run_index, run in enumerate((first, second)):
        paired = {(item.models[run_index], item.input_name) for item in comparisons}
        unpaired = [
            f"{model} ({', '.join(input_names)})"
            for model, inputs in run.metrics[task].items()
            if (input_names := [name for name in inputs if (model, name) not in paired])
        ]
        if unpaired:
            notes.append(f"only in {run.name}: {', '.join(unpaired)}")
    table = format_columns(rows, left_aligned_count=3)
    return "\n".join([table, *(f"{task}: {note}" for note in dict.fromkeys(notes))])


def _build_comparison_rows(comparison: ModelComparison) -> list[list[str]]:
    key_cells = ["  " + " > ".join(dict.fromkeys(comparison.models)), comparison.input_name]
    if comparison.values and not comparison.unpaired_reason and _is_collapsible(comparison):
        return [[*key_cells, "all unchanged", *[""] * 5]]
    rows = []
    for metric, (old, new) in comparison.values.items():
        difference = comparison.differences.get(metric)
        scores = [format_score(old), format_score(new), format_score(new - old, signed=True)]
        p_value = f"{difference.p_value:.4f}" if difference else "-"
        rows.append([*key_cells, metric, *scores, _format_uncertainty(difference), p_value])
        key_cells = ["", ""]
    return rows


def _format_uncertainty(difference: MetricDifference | None) -> str:
    """Format the interval, or each group's difference if there are too few groups for one."""
    if difference and difference.interval:
        return " to ".join(format_score(limit, signed=True) for limit in difference.interval)
    if difference and len(difference.group_differences) < MIN_GROUP_COUNT:
        return " ".join(format_score(value, signed=True) for value in difference.group_differences)
    return "-"


def _is_collapsible(comparison: ModelComparison) -> bool:
    """Return whether a single stream's metrics are unchanged. Fused metrics are always shown."""
    is_unchanged = all(old == new for old, new in comparison.values.values())
    return is_unchanged and comparison.input_name != FUSED


def _describe_test_power(group_count: int) -> str:
    text = f"{group_count} held-out group{'s' * (group_count != 1)}"
    if group_count < MIN_GROUP_COUNT:
        text += ", too few for an interval"
    min_p_value = 2 / 2**group_count
    return f"{text}; p cannot fall below {min_p_value:g}" if min_p_value > 0.05 else text


def _format_param_value(value: Any) -> str:
    return "(absent)" if value is ABSENT else json.dumps(value, ensure_ascii=False)
