"""Late fusion: combining the scores of unimodal models."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset, Model
from polycue.models.heads import log_softmax


class LateFusionModel(Model):
    """Base of models that treat streams as conditionally independent, and fuse their scores."""

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        return {"prior": compute_log_prior(data)}

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        return fuse_stream_scores(self, fusion["prior"], states, clips)


def compute_log_prior(data: Dataset) -> Array:
    """Return the (classes,) log class frequencies of `data`; an empty array for `regress`.

    The counts are multiplied by `data.class_weights`. An absent class counts once.
    """
    if data.kind == "regress":
        return np.empty(0, np.float32)
    counts = np.maximum(data.count_classes(), 1.0)
    if data.class_weights is not None:
        counts *= data.class_weights
    return np.log(counts / counts.sum()).astype(np.float32)


def compute_log_weights(data: Dataset) -> Array:
    """Return the (classes,) term that gives an unweighted model's logits the weighted prior."""
    weights = np.ones(len(data.classes)) if data.class_weights is None else data.class_weights
    return np.log(np.maximum(weights, 1e-6)).astype(np.float32)


def fuse_stream_scores(
    model: Model, log_prior: Array, states: Mapping[str, State], clips: Sequence[Clip]
) -> list[Array]:
    """Score each stream of each clip with `model`, and combine the results.

    Parameters
    ----------
    log_prior
        From `compute_log_prior`. Class likelihoods are multiplied and the prior is counted once.
        If it is empty, the scores are ratings and are averaged.
    states
        Unimodal state of each stream.

    Returns
    -------
    One score array per clip, shaped as described in `Model`.
    """
    scores_by_clip: list[list[Array]] = [[] for _ in clips]
    for stream, state in sorted(states.items()):
        clip_indices = [index for index, clip in enumerate(clips) if stream in clip.streams]
        stream_scores = model.score_stream(state, [clips[index] for index in clip_indices], stream)
        for index, clip_scores in zip(clip_indices, stream_scores, strict=True):
            scores_by_clip[index].append(clip_scores)
    if not len(log_prior):
        return [np.mean(scores, axis=0) for scores in scores_by_clip]
    return [log_softmax(sum(scores) - (len(scores) - 1) * log_prior) for scores in scores_by_clip]


def score_jointly_if_complete(
    score_jointly: Callable[[Sequence[Clip]], list[Array]],
    model: Model,
    log_prior: Array,
    states: Mapping[str, State],
    clips: Sequence[Clip],
) -> list[Array]:
    """Score complete clips with `score_jointly`, and the others with `fuse_stream_scores`.

    A clip is complete if `states` has at least two streams and the clip has all of them. Returns
    one score array per clip, in the order of `clips`.
    """
    is_complete = [len(states) > 1 and states.keys() <= clip.streams.keys() for clip in clips]
    complete_clips = [clip for clip, flag in zip(clips, is_complete, strict=True) if flag]
    partial_clips = [clip for clip, flag in zip(clips, is_complete, strict=True) if not flag]
    joint_scores = iter(score_jointly(complete_clips))
    late_scores = iter(fuse_stream_scores(model, log_prior, states, partial_clips))
    return [next(joint_scores if flag else late_scores) for flag in is_complete]
