"""Compare the parameters and metrics of two runs of a study, with significance tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from polycue.evaluation.breakdown import orient_metric
from polycue.evaluation.held_out import HeldOutSums, ResultKey
from polycue.evaluation.results import FUSED
from polycue.evaluation.statistics import MetricDifference, compute_paired_differences

ABSENT = object()
"""The value of a parameter that one run does not have."""
_METRIC_DEFINING_KEYS = {
    "segment": ("background", "tolerance"),
    "forecast": ("horizons", "streams"),
}
"""By task kind, the task parameters that change what the metrics measure."""


@dataclass(frozen=True)
class PublishedRun:
    """The results files of one revision of a study."""

    name: str
    params: Mapping[str, Any]
    metrics: Mapping[str, Mapping[str, Mapping[str, Mapping[str, float]]]]
    """By task, model, input and metric."""
    validation: Mapping[str, Mapping[str, Mapping[str, float]]]
    """By task, model and metric."""
    held_out: Mapping[ResultKey, HeldOutSums]
    """Empty if groups.npz could not be read."""


@dataclass(frozen=True)
class ModelComparison:
    """A model of one run against a model of another, on one task and input."""

    models: tuple[str, str]
    input_name: str
    values: Mapping[str, tuple[float, float]]
    """Each metric's value in the first and in the second run."""
    differences: Mapping[str, MetricDifference]
    """Empty if there is an `unpaired_reason`."""
    group_count: int
    unpaired_reason: str
    """Why no paired test is possible; empty if one is."""


@dataclass(frozen=True)
class ModelRanking:
    """A run's best model on validation data, with its `value` of `metric`."""

    run: PublishedRun
    model: str
    metric: str
    value: float


def flatten_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten nested `params` to dotted keys, such as `splits.folds`."""
    flattened: dict[str, Any] = {}
    for key, value in params.items():
        if isinstance(value, Mapping) and value:
            flattened |= {f"{key}.{subkey}": leaf for subkey, leaf in flatten_params(value).items()}
        else:
            flattened[key] = value
    return flattened


def find_changed_params(first: PublishedRun, second: PublishedRun) -> dict[str, tuple[Any, Any]]:
    """Return the values in `first` and `second` of each parameter that differs, by dotted key.

    The value is `ABSENT` in a run that lacks the parameter.
    """
    first_params, second_params = flatten_params(first.params), flatten_params(second.params)
    value_pairs = {
        key: (first_params.get(key, ABSENT), second_params.get(key, ABSENT))
        for key in sorted(first_params | second_params)
    }
    return {key: pair for key, pair in value_pairs.items() if pair[0] != pair[1]}


def compare_models(first: PublishedRun, second: PublishedRun, task: str) -> list[ModelComparison]:
    """Compare each model and input that both runs have for `task`, the fused input first.

    If the runs have no model in common, every model of `first` is compared with every model of
    `second`.
    """
    first_metrics, second_metrics = first.metrics[task], second.metrics[task]
    model_pairs = [(model, model) for model in first_metrics if model in second_metrics]
    if not model_pairs:
        model_pairs = list(product(first_metrics, second_metrics))
    return [
        _compare_model_pair(first, second, task, (first_model, second_model), input_name)
        for first_model, second_model in model_pairs
        for input_name in sorted(first_metrics[first_model], key=lambda name: name != FUSED)
        if input_name in second_metrics[second_model]
    ]


def rank_runs(runs: list[PublishedRun], task: str) -> list[ModelRanking]:
    """Rank `runs` by their best validation score on `task`, best first within each metric.

    A run without a validation score is omitted.
    """
    best_models = []
    for run in runs:
        rankings = [
            ModelRanking(run, model, metric, value)
            for model, metrics in run.validation.get(task, {}).items()
            for metric, value in metrics.items()
        ]
        best_models += sorted(rankings, key=_get_sort_key)[:1]
    return sorted(best_models, key=_get_sort_key)


def get_unpaired_reason(
    runs: tuple[PublishedRun, PublishedRun], keys: tuple[ResultKey, ResultKey]
) -> str:
    """Explain why the results at `keys` in `runs` allow no paired test; empty if they allow one."""
    task = keys[0][0]
    first_params, second_params = (run.params["tasks"][task] for run in runs)
    for name in ("kind", *_METRIC_DEFINING_KEYS.get(first_params["kind"], ())):
        # A run of an earlier release lacks the parameters that were added since.
        values = [params[name] for params in (first_params, second_params) if name in params]
        if values[:1] != values[-1:]:
            return f"not comparable: the task's `{name}` changes what its scores mean"
    for run, key in zip(runs, keys, strict=True):
        if key not in run.held_out:
            return f"not tested: the groups of {run.name} cannot be read; try `dvc pull` there"
    first, second = (run.held_out[key] for run, key in zip(runs, keys, strict=True))
    if first.group_sums.units.tolist() != second.group_sums.units.tolist():
        return "not comparable: the runs hold out different groups"
    if first.test_set_hash != second.test_set_hash:
        return "not comparable: the held-out examples or their labels differ"
    return "" if len(first.group_sums) else "not tested: nothing was scored"


def _get_sort_key(ranking: ModelRanking) -> tuple[str, float]:
    return ranking.metric, -orient_metric(ranking.metric, ranking.value)


def _compare_model_pair(
    first: PublishedRun, second: PublishedRun, task: str, models: tuple[str, str], input_name: str
) -> ModelComparison:
    first_metrics = first.metrics[task][models[0]][input_name]
    second_metrics = second.metrics[task][models[1]][input_name]
    values = {
        metric: (value, second_metrics[metric])
        for metric, value in first_metrics.items()
        if metric in second_metrics
    }
    keys = (task, models[0], input_name), (task, models[1], input_name)
    if reason := get_unpaired_reason((first, second), keys):
        return ModelComparison(models, input_name, values, {}, 0, reason)
    first_sums = first.held_out[keys[0]].group_sums
    differences = compute_paired_differences(first_sums, second.held_out[keys[1]].group_sums)
    return ModelComparison(models, input_name, values, differences, len(first_sums), "")
