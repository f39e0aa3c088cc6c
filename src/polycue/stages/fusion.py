"""Fusion stage: train a model over its unimodal states, and score the run's held-out examples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

from polycue.archive import Artifact
from polycue.models.base import Model
from polycue.models.scoring import score_available_clips
from polycue.models.wrapping import wrap_model
from polycue.stages.screening import choose_effort
from polycue.stages.training_run import TrainingRun, build_model_artifact, read_state, read_states
from polycue.tasks.base import Task
from polycue.tasks.run_artifacts import Trial


def train_fusion(
    model: Model,
    tracks: Mapping[str, Path],
    unimodal: Mapping[str, Path],
    score_subsets: bool,
    task: Task,
    examples: Path,
    time_bases: Path,
    seed: int,
    device: str,
    effort: float = 1.0,
    trials: Sequence[Trial[Path]] = (),
    fitted: Path | None = None,
) -> Artifact:
    """Train the fusion of `model`. The first stored scores are those given all streams.

    Parameters
    ----------
    tracks, examples, time_bases
        As in `TrainingRun`.
    unimodal
        The artifacts of `train_unimodal` by stream name.
    score_subsets
        Also score with each stream alone and with each stream left out. For up to three streams
        that is every subset.
    effort, trials
        As in `choose_effort`.
    fitted
        An earlier artifact of this function, whose state is used instead of training.
    """
    run, stream_states = TrainingRun(task, examples, time_bases, tracks), read_states(unimodal)
    clips = run.held_out_clips
    sizes = [len(tracks), *({1, len(tracks) - 1} if score_subsets else ())]
    subsets = dict.fromkeys(
        subset for size in sizes if size for subset in combinations(tracks, size)
    )
    if not stream_states:
        return build_model_artifact(None, {subset: [None] * len(clips) for subset in subsets})
    state, wrapped = read_state(fitted) if fitted else None, wrap_model(model)
    if state is None:
        dataset = run.build_training_dataset(list(stream_states))
        effort = choose_effort(task, trials, effort)
        dataset = replace(dataset, seed=seed, device=device, effort=effort)
        state = wrapped.fit_fusion(dataset, stream_states)
    score = partial(wrapped.score_fused, state, stream_states)
    scores = {
        subset: score_available_clips(score, clips, [s for s in subset if s in stream_states])
        for subset in subsets
    }
    return build_model_artifact(state, scores)
