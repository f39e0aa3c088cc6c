"""Classification by forecasting: the class whose forecaster has the lowest error is predicted."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import IGNORED, Clip, Dataset, Model, TaskKind
from polycue.models.forecasting.history import (
    History,
    build_history,
    compute_mean_magnitude,
    fit_units,
)
from polycue.models.forecasting.ridge import fit_ridge
from polycue.models.heads import ABSENT_CLASS_LOG_PROBABILITY, log_softmax
from polycue.models.late_fusion import compute_log_prior

SampleCount = Annotated[int, Field(ge=1, le=1000)]
UNTRAINED_LOG_ERROR = 1e6
"""The log error of a class that has no training clip."""


class ExpertClassifier(Model):
    """One linear forecaster (an expert) for each class, fitted on that class's clips alone."""

    kinds: ClassVar[tuple[TaskKind, ...]] = ("classify",)
    cost: ClassVar[int] = 2

    lags: list[SampleCount] = Field(default=[3, 10, 24], min_length=1, max_length=16)
    """The past samples that an expert uses besides the current one, counted back from it."""
    horizons: list[SampleCount] = Field(default=[4, 8, 24], min_length=1, max_length=16)
    """How many samples ahead an expert predicts."""
    penalty: float = Field(default=0.3, ge=1e-10, le=100)
    """The ridge penalty for each training sample."""

    def fit_stream(self, data: Dataset, stream: str) -> State:
        """Fit the experts, and the inverse temperature that turns errors into probabilities.

        The temperature is chosen by two-fold cross-validation over the groups, or over the clips
        of each class if there is only one group.
        """
        labels = np.concatenate(data.targets)
        units = fit_units(data.clips, {stream: len(data.clips[0].streams[stream].names)})
        groups = np.unique(data.groups, return_inverse=True)[1]
        folds = (groups if groups.any() else np.argsort(np.argsort(labels, kind="stable"))) % 2
        log_errors = np.zeros((len(labels), len(data.classes)))
        for fold in (0, 1):
            experts = self._fit_experts(data, np.where(folds == fold, IGNORED, labels), units)
            for index in np.flatnonzero(folds == fold).tolist():
                log_errors[index] = self._compute_log_errors(experts, data.clips[index])
        smoothed_targets = (np.eye(len(data.classes))[labels] * len(labels) + 1) / len(labels)
        if data.class_weights is not None:
            smoothed_targets *= data.class_weights[labels, None]
        log_prior = compute_log_prior(data)
        inverse_temperature = max(
            np.geomspace(0.1, 300, 40),
            key=lambda candidate: np.sum(
                smoothed_targets * _compute_log_probabilities(log_errors, candidate, log_prior)
            ),
        )
        calibration = {"sharpness": np.array(inverse_temperature), "prior": log_prior}
        return self._fit_experts(data, labels, units) | calibration

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        clip_errors = (self._compute_log_errors(state, clip.only([stream])) for clip in clips)
        return [
            _compute_log_probabilities(log_errors[None], state["sharpness"], state.get("prior", 0))
            for log_errors in clip_errors
        ]

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        return {"prior": compute_log_prior(data)}

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        """Sum the log-probabilities of each clip's streams, counting the prior once."""
        log_prior = fusion.get("prior", 0)
        clip_scores = (
            [self.score_stream(states[stream], [clip], stream)[0] for stream in clip.streams]
            for clip in clips
        )
        return [
            log_softmax(np.sum(each, axis=0) - (len(each) - 1) * log_prior) for each in clip_scores
        ]

    def _fit_experts(self, data: Dataset, labels: Array, units: State) -> State:
        """Fit an expert for each class in `labels`, skipping clips that are labelled IGNORED."""
        class_count, feature_count = len(data.classes), len(units["scale"])
        input_size = (len(set(self.lags)) + 1) * feature_count + 1
        output_shape = len(self.horizons), feature_count
        weights = np.zeros((class_count, input_size, *output_shape), np.float32)
        is_trained = np.zeros(class_count, bool)
        change_magnitudes = [np.full(output_shape, 1e-6)]
        for label in np.unique(labels[labels >= 0]):
            history = build_history(list(compress(data.clips, labels == label)), units)
            rows = history.sample_rows()
            changes, valid = history.compute_future_changes(rows, self.horizons)
            inputs = self._build_inputs(history, rows)
            weights[label] = fit_ridge(inputs, changes, valid, penalty=self.penalty).weights
            is_trained[label] = True
            change_magnitudes.append(compute_mean_magnitude(changes, valid))
        error_scale = np.mean(change_magnitudes, axis=0)
        return units | {"weights": weights, "trained": is_trained, "size": error_scale}

    def _build_inputs(self, history: History, rows: Array) -> Array:
        velocities = history.compute_velocities(rows, sorted(set(self.lags))).reshape(len(rows), -1)
        return np.hstack([velocities, history.values[rows], np.ones((len(rows), 1), np.float32)])

    def _compute_log_errors(self, experts: State, clip: Clip) -> Array:
        """Return each expert's log error (classes,); all equal if `clip` is too short."""
        history = build_history([clip], experts)
        rows = history.sample_rows(max_rows=2000)
        changes, valid = history.compute_future_changes(rows, self.horizons)
        inputs, weights = self._build_inputs(history, rows), experts["weights"]
        forecasts = (inputs @ weights.reshape(*weights.shape[:2], -1)).reshape(-1, *changes.shape)
        errors = np.abs(forecasts - changes) * (valid / experts["size"]).astype(np.float32)
        log_errors = np.log(errors.sum(axis=(1, 2, 3)) / max(valid.sum(), 1) + 1e-9)
        return np.where(experts["trained"], log_errors, UNTRAINED_LOG_ERROR)


def _compute_log_probabilities(
    log_errors: Array, inverse_temperature: float | Array, log_prior: float | Array
) -> Array:
    """Make each class's likelihood proportional to its error ** -inverse_temperature."""
    excess = log_errors - log_errors.min(axis=1, keepdims=True)
    log_likelihoods = np.maximum(-inverse_temperature * excess, ABSENT_CLASS_LOG_PROBABILITY)
    return log_softmax(log_likelihoods + log_prior)
