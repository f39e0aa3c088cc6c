"""How much training each member of `auto` gets, given its short trials on validation subjects."""

from collections.abc import Sequence
from pathlib import Path

from polycue.models.ensemble.losing import find_losing_scores
from polycue.models.score_weights import ScoredRows
from polycue.stages.training_run import TrainingRun, read_scores
from polycue.tasks.base import Task
from polycue.tasks.run_artifacts import TRIAL_EFFORT, Trial

MIN_GAIN_FRACTION = 0.8
"""A member with less of the reference's gain loses its trial. A network that wins after full
training may have under 0.9."""


def choose_effort(task: Task, trials: Sequence[Trial[Path]], effort: float) -> float:
    """Return `effort`, or `TRIAL_EFFORT` if the member lost more than half of `trials`.

    A losing member is then as good as in its trials, whose scores `auto` weights it by.
    """
    loss_count = sum(_is_lost(task, trial) for trial in trials)
    return TRIAL_EFFORT if loss_count > len(trials) / 2 else effort


def _is_lost(task: Task, trial: Trial[Path]) -> bool:
    if not (rows := _collect_rows(task, trial)):
        return False
    is_rating = task.kind == "regress"
    return bool(find_losing_scores(rows, is_rating=is_rating, min_fraction=MIN_GAIN_FRACTION)[0])


def _collect_rows(task: Task, trial: Trial[Path]) -> ScoredRows | None:
    """Return the scores of the member and of the reference, on the examples that both scored."""
    run = TrainingRun(task, trial.examples, trial.time_bases, {})
    dataset = run.build_training_dataset()
    scores = [next(iter(read_scores(path).values())) for path in (trial.member, trial.reference)]
    targets, member_scores, reference_scores = [], [], []
    for example, clip, member, reference in zip(
        run.held_out_examples, run.held_out_clips, *scores, strict=True
    ):
        if member is not None and reference is not None:
            targets.append(task.encode_target(example, clip, dataset.classes))
            member_scores.append(member)
            reference_scores.append(reference)
    return ScoredRows.from_clips(targets, [member_scores, reference_scores], dataset.class_weights)
