"""Evaluate stage: find the streams that predict a task no better than chance."""

from collections.abc import Mapping, Sequence

import numpy as np

from polycue.models.adapter.model import PREFIX
from polycue.models.adapter.reliability import Skill, compute_skill
from polycue.models.base import IGNORED, Dataset
from polycue.stages.scored_run import ScoredRun
from polycue.tasks.base import FoldScores, Task
from polycue.tasks.trained_task import ModelStates

MIN_WEIGHT, SUFFICIENT_WEIGHT = 0.1, 0.4
"""The weight in a fusion that makes a stream informative, without and with validation scores."""
MIN_SKILL, SUFFICIENT_SKILL = 0.25, 1.0
"""The range of the validation skill, two standard errors, that makes a stream informative."""


def find_uninformative_streams(
    task: Task, model_states: Mapping[str, ModelStates], validation_runs: Sequence[ScoredRun]
) -> tuple[str, ...]:
    """Return the streams with little weight in every fusion, and no validation skill.

    The best stream of a fusion has the weight 1, so it is never among them.
    """
    weights: dict[str, float] = {}
    for fusion in (states.fusion for states in model_states.values()):
        for key in (key for key in fusion if key.endswith(f"{PREFIX}/weights")):
            streams = fusion[f"{key.removesuffix('weights')}streams"].tolist()
            for stream, weight in zip(streams, fusion[key].tolist(), strict=True):
                weights[stream] = max(weight, weights.get(stream, 0.0))
    runs = [run for run in validation_runs if run.fold_scores]
    return tuple(
        stream
        for stream, weight in weights.items()
        if weight < (SUFFICIENT_WEIGHT if runs else MIN_WEIGHT)
        and not any(_has_skill(task, runs, stream, model) for model in model_states)
    )


def _has_skill(task: Task, runs: Sequence[ScoredRun], stream: str, model: str) -> bool:
    skills = [
        skill
        for run in runs
        if (fold := run.fold_scores.get(stream, {}).get(model))
        and (skill := _compute_fold_skill(task, fold, run.classes))
    ]
    if not skills:
        return False
    standard_error = np.linalg.norm([skill.standard_error for skill in skills]) / len(skills)
    threshold = np.clip(2 * standard_error, MIN_SKILL, SUFFICIENT_SKILL)
    return bool(np.mean([skill.mean for skill in skills]) > threshold)


def _compute_fold_skill(task: Task, fold: FoldScores, classes: tuple[str, ...]) -> Skill | None:
    """Return the skill of the scores in `fold`; None if no labelled example has any."""
    scored = [item for item in fold.iterate_examples() if item[2] is not None]
    if not scored:
        return None
    targets = [task.encode_target(example, clip, classes) for example, clip, _ in scored]
    all_targets, scores = np.concatenate(targets), np.concatenate([item[2] for item in scored])
    rows = all_targets != IGNORED if classes else ~np.isnan(all_targets)
    data = Dataset(task.kind, [], targets, classes)
    return compute_skill(data, scores[rows], all_targets[rows]) if rows.any() else None
