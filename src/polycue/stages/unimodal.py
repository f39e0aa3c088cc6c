"""Unimodal stage: train one model on one stream, and score the run's held-out examples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polycue.archive import Artifact
from polycue.models.base import Dataset, Model
from polycue.models.scoring import score_available_clips
from polycue.models.wrapping import wrap_model
from polycue.stages.screening import choose_effort
from polycue.stages.training_run import TrainingRun, build_model_artifact, read_state
from polycue.tasks.base import Task
from polycue.tasks.run_artifacts import Trial


def train_unimodal(
    model: Model,
    stream: str,
    tracks: Path,
    task: Task,
    examples: Path,
    time_bases: Path,
    seed: int,
    device: str,
    effort: float = 1.0,
    trials: Sequence[Trial[Path]] = (),
    fitted: Path | None = None,
) -> Artifact:
    """Train `model` on `stream`. Store no state and no scores if there is nothing to learn.

    That is so if no training example has the stream, or only those of one of several classes do.

    Parameters
    ----------
    tracks, examples, time_bases
        As in `TrainingRun`.
    effort, trials
        As in `choose_effort`.
    fitted
        An earlier artifact of this function, whose state is used instead of training.
    """
    run = TrainingRun(task, examples, time_bases, {stream: tracks})
    state, wrapped = read_state(fitted) if fitted else None, wrap_model(model)
    if not fitted and _is_learnable(dataset := run.build_training_dataset([stream])):
        effort = choose_effort(task, trials, effort)
        dataset = replace(dataset, seed=seed, device=device, effort=effort)
        state = wrapped.fit_stream(dataset, stream)
    if state is None:
        return build_model_artifact(None, {(stream,): [None] * len(run.held_out_clips)})
    scores = score_available_clips(
        lambda clips: wrapped.score_stream(state, clips, stream), run.held_out_clips, [stream]
    )
    return build_model_artifact(state, {(stream,): scores})


def _is_learnable(dataset: Dataset) -> bool:
    if dataset.kind == "classify" and len(dataset.classes) > 1:
        return bool((dataset.count_classes() > 0).sum() > 1)
    return bool(dataset.clips)
