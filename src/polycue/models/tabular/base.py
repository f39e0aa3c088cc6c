"""The base class of the models that fit a learner to feature vectors and cross-validate it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.base import IGNORED, Clip, Dataset, Model, TaskKind
from polycue.models.heads import log_softmax
from polycue.models.late_fusion import compute_log_prior
from polycue.models.out_of_fold import assign_row_folds, index_by_origin, pack_out_of_fold
from polycue.models.pooling import find_pooled_columns
from polycue.models.score_weights import count_runs
from polycue.models.tabular.clip_statistics import compute_clip_statistics, compute_statistic_gains
from polycue.models.tabular.head import FittedHeads, TrainingRows
from polycue.models.tabular.stream_weights import combine_stream_scores, fit_stream_weights
from polycue.models.tabular.window_statistics import (
    MAX_SAMPLES_PER_FRAME,
    WindowStatistics,
    fit_window_settings,
)

MAX_Z_SCORE = 4.0
MIN_STD = 1e-3
FRAMES_PER_BOUT, MIN_FRAME_COUNT = 10, 2000
"""The number of frames that are trained on. More frames of one bout add little."""
CHUNK_SIZE = 2048
"""Frames whose features are computed at once."""


class TabularModel(Model):
    """Describes each clip or frame by a vector, and fits a learner to the vectors.

    The learner is also fitted without each inner fold. Its held-out outputs calibrate the model and
    weight its streams, and are its out-of-fold scores.
    """

    kinds: ClassVar[tuple[TaskKind, ...]] = ("classify", "regress", "segment")
    max_samples_per_frame = MAX_SAMPLES_PER_FRAME
    max_frame_count: ClassVar[int]
    """For `segment`: at most about this many frames are trained on."""
    joins_streams: ClassVar[bool] = False
    """For `segment`: whether the fusion is one learner on the features of all streams."""

    @abstractmethod
    def fit_heads(self, rows: TrainingRows) -> FittedHeads:
        """Fit the learner on `rows`, and without each of their folds."""

    @abstractmethod
    def score_head(self, state: State, x: Array) -> Array:
        """Return the (N, classes or 1) outputs for rows `x` (N, F), with a state of `fit_heads`."""

    def fit_clip_features(self, data: Dataset, stream: str) -> State:
        """Fit the state of `compute_clip_features`, with `gains` (F,), each feature's weight."""
        names = data.clips[0].streams[stream].names
        return {"is_pooled": find_pooled_columns(names), "gains": compute_statistic_gains(names)}

    def compute_clip_features(self, state: State, clips: Sequence[Clip], stream: str) -> Array:
        """Return the (clips, F) features of `stream`."""
        tracks = (clip.streams[stream] for clip in clips)
        return np.stack([compute_clip_statistics(track, state["is_pooled"]) for track in tracks])

    def fit_stream(self, data: Dataset, stream: str) -> State:
        if data.kind == "segment":
            settings = fit_window_settings(data, stream)
            return self._fit_frames(data, {stream: settings}) | add_key_prefix("windows", settings)
        features = self.fit_clip_features(data, stream)
        x, y = (
            self.compute_clip_features(features, data.clips, stream),
            np.concatenate(data.targets),
        )
        state, _, scores = self._fit_rows(data, x, y, np.arange(len(y)), features["gains"])
        state |= add_key_prefix("features", features)
        return state | pack_out_of_fold(index_by_origin(data, scores))

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        if settings := select_key_prefix("windows", state):
            return [self._score_frames(state, {stream: settings}, clip)[0] for clip in clips]
        if not clips:
            return []
        x = self.compute_clip_features(select_key_prefix("features", state), clips, stream)
        return list(self._score_rows(state, x)[:, None])

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        fusion = fit_stream_weights(data, states)
        if self.joins_streams and data.kind == "segment" and len(states) > 1:
            fusion |= self._fit_frames(data, _get_window_settings(states))
        return fusion

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        """Use the joint learner, if any, where all streams are valid; elsewhere fuse the scores."""
        joint = {
            index: self._score_frames(fusion, _get_window_settings(states), clip)
            for index, clip in enumerate(clips)
            if "mean" in fusion and states.keys() <= clip.streams.keys()
        }
        remaining = [i for i in range(len(clips)) if i not in joint or not joint[i][1].all()]
        by_stream = {}
        for stream, state in states.items():
            indices = [index for index in remaining if stream in clips[index].streams]
            scores = self.score_stream(state, [clips[index] for index in indices], stream)
            by_stream[stream] = dict(zip(indices, scores, strict=True))
        fused = combine_stream_scores(fusion, by_stream)
        for index, (joint_scores, valid) in joint.items():
            fused[index] = np.where(valid[:, None], joint_scores, fused.get(index, joint_scores))
        return [fused[index] for index in range(len(clips))]

    def _fit_rows(
        self, data: Dataset, x: Array, y: Array, clip_indices: Array, gains: Array
    ) -> tuple[State, dict[int, State], list[Array | None]]:
        """Return the state, each held-out clip's state by clip index, and the rows' scores."""
        state = fit_standardization(x, gains)
        has_weights = data.kind == "classify" and data.class_weights is not None
        rows = TrainingRows(
            standardize_rows(state, x),
            y,
            np.asarray(data.class_weights)[y] if has_weights else np.ones(len(y)),
            assign_row_folds(data, clip_indices, y),
            compute_log_prior(data),
            min(count_runs(data.targets), len(y)),
            data.seed,
            data.effort,
        )
        heads, outputs = self.fit_heads(rows), np.zeros((len(y), max(rows.class_count, 1)))
        for fold, head in heads.by_fold.items():
            outputs[rows.folds == fold] = self.score_head(head, rows.x[rows.folds == fold])
        state |= {"prior": rows.log_prior, "scale": np.array(rows.calibrate_outputs(outputs)[0])}
        clip_folds = np.unique(np.c_[clip_indices, rows.folds], axis=0)
        fold_states = {k: state | add_key_prefix("head", head) for k, head in heads.by_fold.items()}
        is_whole = len(clip_folds) == len(np.unique(clip_indices))
        held_out = {i: fold_states[k] for i, k in clip_folds.tolist() if is_whole and k >= 0}
        scores = [
            row if is_scorable else None
            for row, is_scorable in zip(
                _calibrate_outputs(state, outputs)[:, None], rows.find_scorable_rows(), strict=True
            )
        ]
        return state | add_key_prefix("head", heads.final), held_out, scores

    def _fit_frames(self, data: Dataset, settings: Mapping[str, State]) -> State:
        """Fit on the streams of `settings`. Return no state if a class is never in all of them."""
        frame_count = max(FRAMES_PER_BOUT * count_runs(data.targets), MIN_FRAME_COUNT)
        selections = _sample_frames(data, min(frame_count, self.max_frame_count))
        blocks, targets, clip_indices, masks = [], [], [], []
        for index, (clip, frames) in enumerate(zip(data.clips, selections, strict=True)):
            if len(frames) and settings.keys() <= clip.streams.keys():
                sources = [WindowStatistics(each, clip, name) for name, each in settings.items()]
                blocks.append([source.compute_rows(frames) for source in sources])
                targets.append(data.targets[index][frames])
                clip_indices.append(np.full(len(frames), index))
                masks.append(np.all([source.valid[frames] for source in sources], axis=0))
        y, valid = np.concatenate([*targets, np.empty(0, int)]), np.concatenate([*masks, []]) > 0
        if len(settings) > 1 and len(set(y[valid])) < np.count_nonzero(data.count_classes()):
            return {}
        # If no labelled frame is valid, train on the interpolated values rather than fail.
        valid |= ~valid.any()
        gains = [
            np.resize(each["column_gains"], block.shape[1])
            for each, block in zip(settings.values(), blocks[0], strict=True)
        ]
        x: Array = np.block(blocks)[valid]
        indices = np.concatenate(clip_indices)[valid]
        state, held_out, _ = self._fit_rows(data, x, y[valid], indices, np.concatenate(gains))
        scores = [
            self._score_frames(held_out[index], settings, clip)[0] if index in held_out else None
            for index, clip in enumerate(data.clips)
        ]
        return state | pack_out_of_fold(index_by_origin(data, scores))

    def _score_rows(self, state: State, x: Array) -> Array:
        outputs = self.score_head(select_key_prefix("head", state), standardize_rows(state, x))
        return _calibrate_outputs(state, outputs)

    def _score_frames(
        self, state: State, settings: Mapping[str, State], clip: Clip
    ) -> tuple[Array, Array]:
        """Return (T, classes) scores, the prior where a stream is invalid, and the (T,) mask."""
        sources = [WindowStatistics(each, clip, stream) for stream, each in settings.items()]
        valid = np.all([source.valid for source in sources], axis=0)
        scores = np.tile(state["prior"], (len(valid), 1))
        valid_frames = np.flatnonzero(valid)
        for start in range(0, len(valid_frames), CHUNK_SIZE):
            frames = valid_frames[start : start + CHUNK_SIZE]
            x = np.hstack([source.compute_rows(frames) for source in sources])
            scores[frames] = self._score_rows(state, x)
        return scores, valid


def _get_window_settings(states: Mapping[str, State]) -> dict[str, State]:
    return {stream: select_key_prefix("windows", states[stream]) for stream in sorted(states)}


def fit_standardization(x: Array, gains: Array) -> State:
    """Fit the state of `standardize_rows` on rows `x` (N, F), with the (F,) `gains`."""
    return {"mean": x.mean(axis=0), "std": x.std(axis=0) + MIN_STD, "gains": gains}


def standardize_rows(state: State, x: Array) -> Array:
    """Return the clipped z-scores of rows `x` (N, F), each multiplied by its gain."""
    z_scores = (x - state["mean"]) / state["std"]
    return np.clip(z_scores, -MAX_Z_SCORE, MAX_Z_SCORE, out=z_scores) * state["gains"]


def _calibrate_outputs(state: State, outputs: Array) -> Array:
    if len(state["prior"]):
        outputs = log_softmax(float(state["scale"]) * outputs + state["prior"])
    return outputs.astype(np.float32)


def _sample_frames(data: Dataset, max_count: int) -> list[Array]:
    """Return evenly spaced labelled frames of each clip; of a class, as the root of its size."""
    targets, roots = np.concatenate(data.targets), np.sqrt(data.count_classes())
    is_selected = np.zeros(len(targets), bool)
    for label in np.unique(targets[targets != IGNORED]):
        frames = np.flatnonzero(targets == label)
        count = min(len(frames), int(max_count * roots[label] / roots.sum()) + 1)
        is_selected[frames[np.arange(count) * len(frames) // count]] = True
    boundaries = np.cumsum([len(target) for target in data.targets])[:-1]
    return [np.flatnonzero(mask) for mask in np.split(is_selected, boundaries)]
