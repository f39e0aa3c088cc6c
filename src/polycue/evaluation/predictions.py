"""The table of a model's predictions, and the result of evaluating it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from polycue.arrays import Array, State
from polycue.models.run_length import find_runs


@dataclass(frozen=True)
class PredictionTable:
    """Predictions as (N,) columns, in time order within each recording.

    A row is an example (`classify`, `regress`) or a frame (`segment`, `forecast`). Where labels
    co-occur, a recording has its frames once for each layer; see `split_layers`. The frame of a
    point event has `end == start`.

    Ids and classes are object arrays that refer to one string for each distinct text.
    """

    recording: Array
    """The recording's id."""
    start: Array
    """In seconds."""
    end: Array
    """In seconds."""
    truth: Array
    """The target as text. A row with an empty target is not scored."""
    predicted: Array
    """The prediction as text; empty where nothing was measured. Such a row is not scored."""
    confidence: Array
    """The predicted class's probability; NaN in a task without classes."""
    error: Array
    """0 or 1 for a class, the absolute error for a number; NaN where the row is not scored."""

    def __len__(self) -> int:
        return len(self.start)

    def to_arrays(self) -> State:
        """Return the columns for storage. An object array becomes codes and `<name>_texts`."""
        arrays = {}
        for name, column in vars(self).items():
            arrays[name] = column
            if column.dtype == object:
                texts, codes = factorize(column)
                arrays |= {name: codes.astype(np.int32), f"{name}_texts": texts}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> PredictionTable:
        """Restore a table from the result of `to_arrays`."""
        columns = {column.name: arrays[column.name] for column in fields(cls)}
        for name, codes in columns.items():
            if (texts := arrays.get(f"{name}_texts")) is not None:
                columns[name] = texts.astype(object)[codes]
        return cls(**columns)

    def clear_predictions(self, mask: Array) -> PredictionTable:
        """Return a copy without a prediction in the rows where the (N,) `mask` is true."""
        return replace(
            self,
            predicted=np.where(mask, "", self.predicted),
            confidence=np.where(mask, np.nan, self.confidence),
            error=np.where(mask, np.nan, self.error),
        )

    def select_rows(self, index: Array) -> PredictionTable:
        """Return the rows that `index`, a boolean mask or an integer array, selects."""
        return PredictionTable(*(getattr(self, column.name)[index] for column in fields(self)))

    def select_scored(self) -> PredictionTable:
        """Return the rows that have a target and a prediction."""
        return self.select_rows(~np.isnan(self.error))


def repeat_text(text: str, count: int) -> Array:
    """Return an object array of `count` references to `text`."""
    return np.array([text], object).repeat(count)


def factorize(values: Array) -> tuple[Array, Array]:
    """Return the sorted distinct `values`, and the index (N,) of each value among them.

    As `np.unique(values, return_inverse=True)`, but faster on long runs of one value. The distinct
    values of an object array are returned as a text array.
    """
    starts, ends = find_runs(values)
    distinct_values, run_indices = np.unique(values[starts], return_inverse=True)
    if values.dtype == object:
        distinct_values = distinct_values.astype(str)
    return distinct_values, np.repeat(run_indices, ends - starts)


def split_by_recording(predictions: PredictionTable) -> dict[str, PredictionTable]:
    """Split `predictions` into one table per recording, sorted by recording id."""
    recordings, recording_indices = factorize(predictions.recording)
    order = np.argsort(recording_indices, kind="stable")
    starts, ends = find_runs(recording_indices[order])
    return {
        recording: predictions.select_rows(order[start:end])
        for recording, start, end in zip(recordings.tolist(), starts, ends, strict=True)
    }


def split_layers(frames: PredictionTable) -> list[PredictionTable]:
    """Split one recording's `frames` into the layers of `compute_layer_indices`, in time order."""
    order = np.argsort(frames.start + frames.end, kind="stable")
    indices = compute_layer_indices(frames)[order]
    return [frames.select_rows(order[indices == i]) for i in range(indices.max(initial=0) + 1)]


def compute_layer_indices(frames: PredictionTable) -> Array:
    """Return each row's layer (N,): the nth row of a recording's frame is in the nth.

    `frames` must include the rows that are not scored.
    """
    indices = np.zeros(len(frames), int)
    restarts = np.flatnonzero(np.diff(frames.start) <= 0)
    if (frames.recording[restarts] == frames.recording[restarts + 1]).any():
        keys = np.round((frames.start + frames.end) / 2, 6), factorize(frames.recording)[1]
        order = np.lexsort(keys)
        firsts, stops = find_runs(*(key[order] for key in keys))
        indices[order] = np.arange(len(frames)) - np.repeat(firsts, stops - firsts)
    return indices


def concatenate_predictions(tables: Sequence[PredictionTable]) -> PredictionTable:
    """Concatenate the rows of one or more `tables`, in order."""
    return PredictionTable(
        *(
            np.concatenate([getattr(table, column.name) for table in tables])
            for column in fields(PredictionTable)
        )
    )


@dataclass(frozen=True)
class EvaluationResult:
    """The metrics and predictions of one model with one input, over all held-out folds."""

    metrics: dict[str, float]
    predictions: PredictionTable
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Further results by name, each a list of JSON rows: published as CSV, shown in the report."""
