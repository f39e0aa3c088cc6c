"""The `forecast` task: the values of the streams some samples later. It needs no labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from polycue.arrays import Array, State
from polycue.evaluation.forecasting import (
    ForecastErrors,
    PoseColumns,
    average_errors_by_horizon,
    build_forecast_targets,
    compute_forecast_errors,
    compute_skill,
    locate_pose_columns,
    project_forecast_rotations,
)
from polycue.evaluation.predictions import (
    EvaluationResult,
    PredictionTable,
    concatenate_predictions,
    repeat_text,
)
from polycue.models.base import Clip, Dataset
from polycue.models.forecasting.history import compute_standard_deviation
from polycue.models.forecasting.joined_streams import JoinedStreams, join_streams
from polycue.records import Recording
from polycue.tasks.base import Example, FoldScores, Task

MAX_EXCERPT_LENGTH = 400
"""The most samples in the table `excerpt`."""


@dataclass(frozen=True)
class AlignedForecasts:
    """One clip's forecasts and their targets, in the units of the data."""

    inputs: JoinedStreams
    column_names: list[str]
    """(D,) `stream/descriptor/feature` names."""
    pose_columns: PoseColumns
    forecasts: Array
    """(T, horizons, D)"""
    targets: Array
    """(T, horizons, D)"""
    is_scored: Array
    """(T, D)"""
    scale: Array
    """(D,) standard deviations of the training data."""


class ForecastTask(Task):
    """The future values of the streams. `fused` joins them on the first stream's sample times."""

    default_members: ClassVar[tuple[str, ...]] = ("residual", "linear_ar")
    primary_metric: ClassVar[str] = "mae"
    uses_reduced_features: ClassVar[bool] = False

    kind: Literal["forecast"] = "forecast"
    horizons: list[Annotated[int, Field(ge=1, le=1000)]] = Field(
        default=[1, 10, 30], min_length=1, max_length=32
    )
    """How many samples ahead to forecast."""

    @field_validator("horizons")
    @classmethod
    def _sort_horizons(cls, horizons: list[int]) -> list[int]:
        return sorted(set(horizons))

    def select_labels(self, recording: Recording) -> Recording:
        return replace(recording, columns={}, segments=())

    def has_labels(self, recording: Recording) -> bool:
        return True

    def find_length_problems(
        self, duration: float, stream_rates: Mapping[str, float]
    ) -> Iterator[str]:
        """Yield a message for each stream of which `duration` seconds are too few to train on."""
        for stream, rate in stream_rates.items():
            if (sample_count := round(duration * rate)) <= self.horizons[-1]:
                yield (
                    f"the longest training sequence of {stream} has {sample_count} samples, too "
                    f"few for a horizon of {self.horizons[-1]}; lower the task's horizons"
                )

    def build_examples(self, recording: Recording, start: float, end: float) -> list[Example]:
        return [Example(recording.id, recording.group, start, end)]

    def build_dataset(self, examples: Sequence[Example], clips: Sequence[Clip]) -> Dataset:
        return Dataset(
            self.kind,
            clips,
            [np.empty(0) for _ in clips],
            groups=[example.group for example in examples],
            horizons=tuple(self.horizons),
        )

    def encode_target(self, example: Example, clip: Clip, classes: Sequence[str]) -> Array:
        return np.empty(0)

    def fit_decoder(self, dataset: Dataset) -> State:
        """Compute the (D,) standard deviations of each stream, which are the units of `mae`."""
        decoder = {}
        for name in dict.fromkeys(name for clip in dataset.clips for name in clip.streams):
            tracks = [clip.streams[name] for clip in dataset.clips if name in clip.streams]
            decoder[name] = compute_standard_deviation(
                np.vstack([track.values for track in tracks]),
                np.vstack([track.measured for track in tracks]),
            )
        return decoder

    def align_forecasts(self, decoder: State, clip: Clip, scores: Array) -> AlignedForecasts:
        """Pair `scores` (T, horizons, D), projected to valid rotations, with their targets."""
        clip = clip.only(list(decoder))
        inputs, pose_columns = join_streams(clip), locate_pose_columns(list(clip.streams.values()))
        column_names = [
            f"{stream}/{name}" for stream, track in clip.streams.items() for name in track.names
        ]
        return AlignedForecasts(
            inputs,
            column_names,
            pose_columns,
            project_forecast_rotations(scores, pose_columns),
            *build_forecast_targets(inputs.values, inputs.valid, self.horizons),
            np.concatenate([decoder[name] for name in clip.streams]),
        )

    def tabulate_forecasts(
        self, decoder: State, example: Example, clip: Clip, scores: Array
    ) -> dict[str, Array]:
        """Return every forecast as columns of a table, with a row for each sample and horizon.

        The columns are the `time` at which the forecast was made, its `horizon`, and then the
        features. Those of a stream that has not started yet are NaN.
        """
        aligned = self.align_forecasts(decoder, clip, scores)
        times = aligned.inputs.times
        forecasts = np.where(aligned.inputs.has_started[:, None], aligned.forecasts, np.nan)
        features = np.concatenate(forecasts).astype(np.float32).T
        return {
            "time": np.repeat(example.start + times, len(self.horizons)),
            "horizon": np.tile(self.horizons, len(times)),
            **dict(zip(aligned.column_names, features, strict=True)),
        }

    def decode_scores(
        self, decoder: State, example: Example, clip: Clip, scores: Array | None
    ) -> PredictionTable:
        """Return a row for each sample.

        `error` covers all features and horizons. `truth` and `predicted` hold the first feature at
        the longest horizon.
        """
        if scores is None:
            text, numbers = np.empty(0, str), np.empty(0)
            return PredictionTable(
                repeat_text("", 0), numbers, numbers, text, text, numbers, numbers
            )
        aligned = self.align_forecasts(decoder, clip, scores)
        return _build_predictions(example, aligned, _compute_errors(aligned))

    def compute_metrics(self, predictions: PredictionTable) -> dict[str, float]:
        scored = predictions.select_scored()
        return {"mae": float(scored.error.mean())} if len(scored) else {}

    def evaluate_folds(self, folds: Sequence[FoldScores]) -> EvaluationResult:
        """Compute each metric at each horizon, and the tables `horizons`, `excerpt`, `epochs`."""
        clip_predictions, clip_errors = [], []
        excerpt: list[dict[str, Any]] = []
        for fold in folds:
            for example, clip, scores in fold.iterate_examples():
                if scores is None:
                    clip_predictions.append(self.decode_scores(fold.decoder, example, clip, None))
                    continue
                aligned = self.align_forecasts(fold.decoder, clip, scores)
                clip_errors.append(_compute_errors(aligned))
                clip_predictions.append(_build_predictions(example, aligned, clip_errors[-1]))
                excerpt = excerpt or self._tabulate_excerpt(example, aligned)
        predictions = concatenate_predictions(clip_predictions)
        means = average_errors_by_horizon(clip_errors)
        if not means:
            return EvaluationResult({}, predictions)
        by_horizon = [
            {"horizon": horizon}
            | _convert_to_metrics({name: mean[index] for name, mean in means.items()})
            for index, horizon in enumerate(self.horizons)
        ]
        metrics = _convert_to_metrics({name: mean.mean() for name, mean in means.items()})
        metrics |= {f"{name}_{row['horizon']}": row[name] for name in metrics for row in by_horizon}
        tables = {"horizons": by_horizon, "excerpt": excerpt, "epochs": _tabulate_epochs(folds)}
        return EvaluationResult(
            metrics, predictions, {name: table for name, table in tables.items() if table}
        )

    def _tabulate_excerpt(
        self, example: Example, aligned: AlignedForecasts
    ) -> list[dict[str, Any]]:
        """Tabulate the first forecasts of the feature that changes most, at the longest horizon.

        `time` is that of the target.
        """
        horizon = self.horizons[-1]
        change = np.abs(aligned.targets[:, -1] - aligned.inputs.values)
        change = change / aligned.scale * aligned.is_scored
        column = int(change[:MAX_EXCERPT_LENGTH].sum(axis=0).argmax())
        return [
            {
                "recording": example.recording,
                "feature": aligned.column_names[column],
                "horizon": horizon,
                "time": float(example.start + aligned.inputs.times[row + horizon]),
                "truth": float(aligned.targets[row, -1, column]),
                "forecast": float(aligned.forecasts[row, -1, column]),
            }
            for row in np.flatnonzero(aligned.is_scored[:, column])[:MAX_EXCERPT_LENGTH]
        ]


def _compute_errors(aligned: AlignedForecasts) -> ForecastErrors:
    """Compute the errors of the forecasts, plus `persistence`: the `mae` of the current value."""
    targets, is_scored, scale = aligned.targets, aligned.is_scored, aligned.scale
    errors = compute_forecast_errors(
        aligned.forecasts, targets, is_scored, scale=scale, pose_columns=aligned.pose_columns
    )
    current_values = aligned.inputs.values[:, None].astype(float)
    persistence = compute_forecast_errors(
        current_values, targets, is_scored, scale=scale, pose_columns={}
    )
    return errors | {"persistence": persistence["mae"]}


def _build_predictions(
    example: Example, aligned: AlignedForecasts, errors: ForecastErrors
) -> PredictionTable:
    starts = example.start + aligned.inputs.times
    targets = np.char.mod("%.7g", aligned.targets[:, -1, 0])
    return PredictionTable(
        repeat_text(example.recording, len(starts)),
        starts,
        np.append(starts[1:], example.end),
        np.where(aligned.is_scored[:, 0], targets, ""),
        np.char.mod("%.7g", aligned.forecasts[:, -1, 0]),
        np.full(len(starts), np.nan),
        errors["mae"].mean(axis=1),
    )


def _convert_to_metrics(mean_errors: Mapping[str, float]) -> dict[str, float]:
    """Convert to floats, and replace `persistence` by the `skill` relative to it."""
    metrics = {name: float(mean) for name, mean in mean_errors.items()}
    persistence = metrics.pop("persistence")
    return metrics | {"skill": compute_skill(metrics["mae"], persistence)}


def _tabulate_epochs(folds: Sequence[FoldScores]) -> list[dict[str, Any]]:
    """Tabulate a network's training curve, averaged over `folds`."""
    curves = [fold.state["curve"] for fold in folds if "curve" in fold.state]
    mean_curve = np.mean(curves, axis=0).tolist() if curves else []
    return [
        {"epoch": epoch, "training": training, "validation": validation}
        for epoch, (training, validation) in enumerate(mean_curve, start=1)
    ]
