"""Evaluate a trained task on labelled recordings from outside its study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from polycue.config.params import AUTO
from polycue.evaluation.conclusion import Conclusion
from polycue.evaluation.predictions import EvaluationResult
from polycue.evaluation.results import (
    FUSED,
    RecordingInfo,
    StreamMethod,
    StudyResults,
    TaskResults,
)
from polycue.models.base import Clip
from polycue.report.page import write_report
from polycue.report.result_files import write_results
from polycue.stages.baselines import ExampleClips, score_baselines
from polycue.stages.codings import collect_codings, count_disagreement
from polycue.stages.transfer_signals import collect_signals, select_signal_columns
from polycue.tasks.base import Example, FoldScores
from polycue.tasks.segment import SegmentTask
from polycue.tasks.time_base import TimeBase
from polycue.tasks.trained_task import TrainedTask

BASELINE_FOLD_COUNT = 5


def evaluate_trained_task(
    trained: TrainedTask,
    examples: Sequence[Example],
    clips: Sequence[Clip],
    time_bases: Mapping[str, TimeBase],
) -> TaskResults:
    """Score each model of `trained` on all streams, and on each alone.

    Parameters
    ----------
    examples
        The results of `Task.cut_examples` for whole recordings, with their labels.
    clips
        One for each example, of the tracks that `trained.pipelines` return.
    time_bases
        By recording id.

    Returns
    -------
    TaskResults
        Its timing baselines are cross-validated over the groups of `examples`, and are omitted
        if fewer than two groups have labels.
    """
    task, streams = trained.components.task, list(trained.pipelines)

    def evaluate_input(model: str, names: Sequence[str]) -> EvaluationResult:
        selected = [clip.only(names) for clip in clips]
        scores = trained.score_clips(selected, None if model == AUTO else model)
        scored_clips = selected if task.kind == "forecast" else clips
        fold = FoldScores(trained.decoder, examples, scored_clips, scores, {})
        return task.evaluate_folds([fold])

    evaluations = {}
    for model in [AUTO] * (trained.components.ensemble is not None) + list(trained.model_states):
        fused = evaluate_input(model, streams)
        evaluations[model] = {
            name: evaluate_input(model, [name]) if len(streams) > 1 else fused for name in streams
        } | {FUSED: fused}
    codings = collect_codings(task, examples, time_bases)
    if codings:
        classes = set(trained.decoder["classes"].tolist()) - {getattr(task, "background", "")}
        codings = replace(codings, labels=sorted({*codings.labels, *classes}))
    folds = [] if task.kind == "forecast" else _split_groups(trained, examples, clips)
    columns = select_signal_columns(task, examples, clips) if isinstance(task, SegmentTask) else []
    return TaskResults(
        task.kind,
        task.primary_metric,
        "The model had been trained in another study, and was applied without change.",
        evaluations,
        subsets={},
        validation={},
        baselines=score_baselines(task, folds, time_bases) if folds else {},
        codings=codings,
        disagreement=count_disagreement(task, examples, trained.rate),
        load_signals=partial(collect_signals, columns, examples, clips),
    )


def write_evaluation(
    tasks: Mapping[str, TaskResults],
    recordings: Mapping[str, RecordingInfo],
    params: Mapping[str, Any],
    output_directory: Path,
    *,
    versions: Mapping[str, str],
    notes: Sequence[str] = (),
    streams: Sequence[StreamMethod] = (),
) -> dict[str, Conclusion]:
    """Write metrics.json, report.html and the other result files; return the conclusions.

    Parameters
    ----------
    tasks
        The result of `evaluate_trained_task`, by task name.
    recordings
        By id: every recording of the examples.
    params
        The trained model's parameters, as `Params.to_tree` returns them.
    output_directory
        An empty directory.
    versions, notes, streams
        As in `StudyResults`.
    """
    results = StudyResults(
        tasks,
        recordings,
        params,
        versions,
        tuple(notes),
        synthetic=False,
        is_external=True,
        streams=streams,
    )
    write_report(results, output_directory)
    return write_results(results, output_directory)


def _split_groups(
    trained: TrainedTask, examples: Sequence[Example], clips: Sequence[Clip]
) -> list[tuple[ExampleClips, ExampleClips]]:
    """Return the training and held-out side of each fold; none without two labelled groups."""
    task = trained.components.task
    groups = sorted({e.group for e in examples if task.count_targets(e, trained.rate)})
    fold_indices = {group: index % BASELINE_FOLD_COUNT for index, group in enumerate(groups)}

    def select_side(fold_index: int, *, is_held_out: bool) -> ExampleClips:
        indices = [
            index
            for index, example in enumerate(examples)
            if (fold_indices.get(example.group) == fold_index) == is_held_out
        ]
        return [examples[index] for index in indices], [clips[index] for index in indices]

    return [
        (select_side(index, is_held_out=False), select_side(index, is_held_out=True))
        for index in (sorted(set(fold_indices.values())) if len(groups) > 1 else ())
    ]
