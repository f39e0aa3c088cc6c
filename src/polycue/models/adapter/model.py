"""`AdaptedModel`: any model, with prepared inputs and with its streams weighted by reliability."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.adapter.examples import get_clip_labels, is_associated
from polycue.models.adapter.reliability import (
    Skill,
    compute_clip_skill,
    compute_out_of_fold_skill,
    compute_stream_weights,
    probe_stream,
)
from polycue.models.adapter.stream_input import (
    StreamInput,
    count_draws,
    prepare_clip,
    prepare_training_data,
)
from polycue.models.adapter.windows import cut_windows
from polycue.models.base import Clip, Dataset, Model
from polycue.models.heads import log_softmax
from polycue.models.holdout import assign_inner_folds
from polycue.models.late_fusion import compute_log_prior
from polycue.models.out_of_fold import pack_out_of_fold, remove_out_of_fold, unpack_out_of_fold
from polycue.models.scoring import score_available_clips

PREFIX = "adapter"
MIN_JOINT_WEIGHT = 0.55
"""A stream with less weight stays out of the model's own fusion, and adds weighted evidence."""
SUFFICIENT_SKILL = 2.0
"""If a stream has this skill, a stream that the probe rejects gets no trial with the model."""
MAX_SCORED_WINDOWS = 32
REMAINDER_EFFORT = 0.25
"""The factor of `Dataset.effort` for a stream whose pooled columns are left to other models."""

type ClipScorer = Callable[[Sequence[Clip]], list[Array]]


class AdaptedModel(Model):
    """Applies `StreamInput` around `model`, and keeps weak streams from harming its fusion.

    Its arrays are added to the states of `model` under `PREFIX`. A state without them, which is a
    forecaster's or one of format 1, goes to `model` unchanged.
    """

    model: Model
    """The model that is fitted on the prepared clips."""

    def fit_stream(self, data: Dataset, stream: str) -> State:
        if data.kind == "forecast":
            return self.model.fit_stream(data, stream)
        stream_input = StreamInput.fit(data, stream, self.model)
        arrays = stream_input.to_state() | {"prior": compute_log_prior(data)}
        if data.kind == "classify":
            arrays["is_absent"] = data.count_classes() == 0
        prepared = prepare_training_data(data, {stream: stream_input})
        if _lacks_pooled_columns(data, stream_input):
            prepared = replace(prepared, effort=data.effort * REMAINDER_EFFORT)
        state = self.model.fit_stream(prepared, stream) | add_key_prefix(PREFIX, arrays)
        return remove_out_of_fold(state) if np.any(arrays.get("is_absent", False)) else state

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        score = partial(self.model.score_stream, _get_model_state(state), stream=stream)
        if not (arrays := select_key_prefix(PREFIX, state)):
            return score(clips)
        inputs = _load_inputs({stream: state})
        scores = _score_prepared(score, [clip.only([stream]) for clip in clips], inputs, arrays)
        if not np.any(is_absent := arrays.get("is_absent", False)):
            return scores
        # The stream says nothing about a class in which it was never recorded.
        log_share = np.logaddexp.reduce(arrays["prior"][~is_absent])
        scores = [log_softmax(np.where(is_absent, -np.inf, each)) + log_share for each in scores]
        return [np.where(is_absent, arrays["prior"], each) for each in scores]

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        if data.kind == "forecast":
            return self.model.fit_fusion(data, states)
        inputs = _load_inputs(states)
        weights = self._fit_weights(data, states)
        joint = _select_joint_streams(data, states, weights)
        arrays = {
            "prior": compute_log_prior(data),
            "streams": np.array(list(weights)),
            "weights": np.array(list(weights.values())),
            "is_joint": np.isin(list(weights), joint),
        }
        fusion = {}
        if joint:
            fusion = self.model.fit_fusion(
                prepare_training_data(data, {stream: inputs[stream] for stream in joint}),
                {stream: _get_model_state(states[stream]) for stream in joint},
            )
        terms = [(1.0, unpack_out_of_fold(fusion))] if joint else []
        terms += [(weights[s], unpack_out_of_fold(states[s])) for s in states if s not in joint]
        out_of_fold = pack_out_of_fold(_combine_out_of_fold(terms, arrays["prior"]))
        return remove_out_of_fold(fusion) | out_of_fold | add_key_prefix(PREFIX, arrays)

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        if not (arrays := select_key_prefix(PREFIX, fusion)):
            return self.model.score_fused(fusion, states, clips)
        weights = dict(zip(arrays["streams"].tolist(), arrays["weights"].tolist(), strict=True))
        joint = arrays["streams"][arrays["is_joint"]].tolist()
        joint_states = {stream: _get_model_state(states[stream]) for stream in joint}
        score_jointly = partial(
            _score_prepared,
            partial(self.model.score_fused, _get_model_state(fusion), joint_states),
            inputs=_load_inputs(states),
            arrays=arrays,
        )
        terms: list[list[tuple[float, Array]]] = [[] for _ in clips]
        for clip_terms, scores in zip(
            terms, score_available_clips(score_jointly, clips, joint), strict=True
        ):
            clip_terms += [] if scores is None else [(1.0, scores)]
        for stream in sorted(weights.keys() - joint):
            score = partial(self.score_stream, states[stream], stream=stream)
            for clip_terms, scores in zip(
                terms, score_available_clips(score, clips, [stream]), strict=True
            ):
                clip_terms += [] if scores is None else [(weights[stream], scores)]
        return [_combine_terms(clip_terms, arrays["prior"]) for clip_terms in terms]

    def _fit_weights(self, data: Dataset, states: Mapping[str, State]) -> dict[str, float]:
        if len(states) == 1:
            return dict.fromkeys(states, 1.0)
        out_of_fold = {stream: unpack_out_of_fold(state) for stream, state in states.items()}
        if all(out_of_fold.values()):
            return compute_stream_weights(
                {name: compute_out_of_fold_skill(data, each) for name, each in out_of_fold.items()}
            )
        inputs = _load_inputs(states)
        skills = {
            stream: probe_stream(prepare_training_data(data, {stream: stream_input}), stream)
            for stream, stream_input in inputs.items()
        }
        weights = compute_stream_weights(skills)
        if max(skill.mean for skill in skills.values()) >= SUFFICIENT_SKILL:
            return weights
        # The model may find what the probe's summary statistics hide.
        for stream in [stream for stream in inputs if weights[stream] < MIN_JOINT_WEIGHT]:
            if _lacks_pooled_columns(data, inputs[stream]):
                continue
            trial = self._try_stream(data.select_streams([stream]), stream)
            if trial and trial.mean - 2 * trial.standard_error > skills[stream].mean:
                skills[stream] = trial
        return compute_stream_weights(skills)

    def _try_stream(self, data: Dataset, stream: str) -> Skill | None:
        """Train on half of the groups and test on the others; None if a half lacks a class."""
        folds = assign_inner_folds(data.groups, len(data.clips), fold_count=2, seed=data.seed)
        train, test = (data.select_clips(np.flatnonzero(folds == k).tolist()) for k in (0, 1))
        if not test.clips or (data.classes and not train.count_classes().all()):
            return None
        trial = AdaptedModel(model=self.model.for_stream(stream))
        scores = trial.score_stream(trial.fit_stream(train, stream), test.clips, stream)
        return compute_clip_skill(test, scores)


def _lacks_pooled_columns(data: Dataset, stream_input: StreamInput) -> bool:
    """Test whether the model lacks the pooled columns, which hold what describes a whole clip."""
    return data.kind != "segment" and len(stream_input.dropped_columns) > 0


def _get_model_state(state: State) -> State:
    return {name: array for name, array in state.items() if not name.startswith(f"{PREFIX}/")}


def _load_inputs(states: Mapping[str, State]) -> dict[str, StreamInput]:
    return {
        stream: StreamInput.from_state(select_key_prefix(PREFIX, state))
        for stream, state in states.items()
    }


def _select_joint_streams(
    data: Dataset, states: Mapping[str, State], weights: Mapping[str, float]
) -> list[str]:
    """Return the streams for the model's own fusion.

    They have a high weight and the same windows, and their presence does not predict the label.
    """
    inputs, candidates = _load_inputs(states), []
    for stream, state in states.items():
        is_present = np.array([stream in clip.streams for clip in data.clips], float)
        is_confounded = np.any(state.get(f"{PREFIX}/is_absent", False)) or (
            data.kind != "segment"
            and is_associated(is_present, get_clip_labels(data), min_difference=0.1)
        )
        if weights[stream] >= MIN_JOINT_WEIGHT and not is_confounded:
            candidates.append(stream)
    best = max(candidates, key=weights.__getitem__, default="")
    return [stream for stream in candidates if inputs[stream].window == inputs[best].window]


def _score_prepared(
    score: ClipScorer, clips: Sequence[Clip], inputs: Mapping[str, StreamInput], arrays: State
) -> list[Array]:
    """Average the scores of each clip's windows, then the probabilities of its imputations."""
    is_rating = not len(arrays["prior"])
    draw_counts = [count_draws(clip, inputs) for clip in clips]
    totals: dict[int, Array] = {}
    for draw_index in range(max(draw_counts, default=0)):
        windows = {
            index: cut_windows(
                prepare_clip(clip, inputs, draw_index),
                inputs[next(iter(clip.streams))].window,
                max_count=MAX_SCORED_WINDOWS,
            )
            for index, clip in enumerate(clips)
            if draw_index < draw_counts[index]
        }
        window_scores = iter(score([window for parts in windows.values() for window in parts]))
        for index, parts in windows.items():
            scores = np.mean([next(window_scores) for _ in parts], axis=0)
            if is_rating:
                totals[index] = totals.get(index, 0) + scores / draw_counts[index]
            else:
                totals[index] = np.logaddexp(totals.get(index, -np.inf), log_softmax(scores))
    return [totals[i] if is_rating else log_softmax(totals[i]) for i in range(len(clips))]


def _combine_out_of_fold(
    terms: Sequence[tuple[float, Mapping[int, Array]]], log_prior: Array
) -> dict[int, Array]:
    """Apply `_combine_terms` to each clip. The result is empty if a term has no scores at all."""
    if not all(scores for _, scores in terms):
        return {}
    return {
        origin: _combine_terms(
            [(w, each[origin]) for w, each in terms if origin in each], log_prior
        )
        for origin in sorted({origin for _, scores in terms for origin in scores})
    }


def _combine_terms(terms: Sequence[tuple[float, Array]], log_prior: Array) -> Array:
    """Combine (weight, scores) pairs, counting `log_prior` once. The largest weight becomes 1."""
    weights = np.array([weight for weight, _ in terms]) + 1e-3
    weights = weights / weights.max()
    scores = np.stack([scores for _, scores in terms])
    if not len(log_prior):
        return np.average(scores, axis=0, weights=weights**2).astype(np.float32)
    return log_softmax(log_prior + np.tensordot(weights, scores - log_prior, 1)).astype(np.float32)
