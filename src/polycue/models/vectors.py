"""Base class of models that take one feature vector per clip or per frame."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.base import IGNORED, Clip, Dataset
from polycue.models.calibration import assign_calibration_folds, fit_calibration
from polycue.models.heads import log_softmax
from polycue.models.late_fusion import LateFusionModel, compute_log_prior
from polycue.models.pooling import match_trained_width, pool_clip, pool_windows

MAX_TRAINING_FRAMES = 20_000
"""Approximate limit for `segment`. Each class is subsampled evenly, and keeps at least a frame."""
MAX_FOUR_FOLD_ROWS = 2000
"""More rows are calibrated with two folds instead of four."""


class VectorModel(LateFusionModel):
    """Fits each stream on standardized summary statistics of a clip, or of windows of frames."""

    kinds = ("classify", "regress", "segment")

    @abstractmethod
    def fit_vectors(self, x: Array, y: Array, data: Dataset) -> State:
        """Fit standardized rows `x` (N, F) to class indices or ratings `y` (N,)."""

    @abstractmethod
    def score_vectors(self, state: State, x: Array) -> Array:
        """Return log-probabilities (N, classes) or ratings (N, 1) for rows `x` (N, F).

        `state` is the return value of `fit_vectors`.
        """

    def fit_stream(self, data: Dataset, stream: str) -> State:
        if data.kind == "segment":
            x, y, clip_indices = _sample_training_frames(data, stream)
        else:
            x = np.stack([pool_clip(clip, stream) for clip in data.clips])
            y, clip_indices = np.concatenate(data.targets), np.arange(len(x))
        mean, scale = x.mean(axis=0), np.maximum(x.std(axis=0), 1e-3)
        x, log_prior = (x - mean) / scale, compute_log_prior(data)
        head_state = self.fit_vectors(x, y, data)
        state = {"kind": np.array(data.kind), "mean": mean, "scale": scale, "prior": log_prior}
        if data.kind != "regress":
            groups = [data.groups[index] for index in clip_indices] if data.groups else []
            outputs = self._score_out_of_fold(head_state, x, y, groups, data)
            state |= add_key_prefix("calibration", fit_calibration(outputs, y, log_prior))
        return state | add_key_prefix("head", head_state)

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        head_state = select_key_prefix("head", state)
        calibration = select_key_prefix("calibration", state)

        def score_rows(x: Array) -> Array:
            outputs = self.score_vectors(head_state, (x - state["mean"]) / state["scale"])
            if not calibration:
                return outputs
            logits = calibration["scale"] * outputs + calibration["offset"]
            return log_softmax(logits).astype(np.float32)

        if state["kind"] != "segment":
            width = len(state["mean"])
            return [
                score_rows(match_trained_width(pool_clip(clip, stream)[None], [clip], width))
                for clip in clips
            ]
        windows = (pool_windows(clip, stream) for clip in clips)
        return [np.where(valid[:, None], score_rows(x), state["prior"]) for x, valid in windows]

    def _score_out_of_fold(
        self, head_state: State, x: Array, y: Array, groups: Sequence[str], data: Dataset
    ) -> Array:
        """Score each row with a head fitted without it; a class's only row with `head_state`."""
        fold_count = 4 if len(x) <= MAX_FOUR_FOLD_ROWS else 2
        folds = assign_calibration_folds(groups, y, fold_count=fold_count, seed=data.seed)
        outputs = np.zeros((len(x), len(data.classes)))
        for fold in np.unique(folds):
            rows = folds == fold
            state = head_state if fold < 0 else self.fit_vectors(x[~rows], y[~rows], data)
            outputs[rows] = self.score_vectors(state, x[rows])
        return outputs


def _sample_training_frames(data: Dataset, stream: str) -> tuple[Array, Array, Array]:
    """Return the window statistics (N, F), class indices and clip indices of a subset of frames."""
    targets = np.concatenate(data.targets)
    stride = -(-int((targets != IGNORED).sum()) // MAX_TRAINING_FRAMES)
    is_selected = np.zeros(len(targets), bool)
    for class_index in range(len(data.classes)):
        is_selected[np.flatnonzero(targets == class_index)[::stride]] = True
    clip_boundaries = np.cumsum([len(target) for target in data.targets])[:-1]
    windows = [
        pool_windows(clip, stream, rows=rows)
        for clip, rows in zip(data.clips, np.split(is_selected, clip_boundaries), strict=True)
    ]
    x, valid = (np.concatenate(arrays) for arrays in zip(*windows, strict=True))
    y = targets[is_selected]
    # If no labelled frame is valid, train on the interpolated values rather than fail.
    rows = valid | ~valid.any()
    clip_indices = np.searchsorted(clip_boundaries, np.flatnonzero(is_selected), side="right")
    return x[rows], y[rows], clip_indices[rows]
