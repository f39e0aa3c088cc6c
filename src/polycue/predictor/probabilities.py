"""The probability of every class in each interval that a task predicted."""

import numpy as np

from polycue.arrays import Array, State
from polycue.evaluation.predictions import split_layers
from polycue.export.segments import DECIMALS
from polycue.predictor.task_prediction import TaskPrediction
from polycue.tasks.class_weights import compute_confidences
from polycue.tasks.frame_decoding import split_layer_scores
from polycue.tasks.trained_task import TrainedTask


def compute_class_probabilities(
    trained: TrainedTask, result: TaskPrediction
) -> list[dict[str, float]]:
    """Return the probabilities by class for each of `result.segments`; none if it is declined.

    A `segment` task's are means over the segment's frames. Where labels co-occur, those of
    each layer add up to 1, and the background's is that of the segment's own layer.
    """
    kind = trained.components.task.kind
    if kind == "classify":
        return [
            {} if scores is None else _average_rows(trained.decoder, scores)
            for scores in result.scores
        ]
    if kind != "segment" or result.scores[0] is None:
        return [{} for _ in result.segments]
    layers = split_layer_scores(trained.decoder, result.scores[0])
    frames = split_layers(result.rows)[0]
    midpoints = (frames.start + frames.end) / 2
    probabilities: list[dict[str, float]] = []
    for segment in result.segments:
        first, stop = np.searchsorted(midpoints, [segment.start - 1e-6, segment.end + 1e-6])
        by_layer = [
            _average_rows(decoder, scores[first : max(stop, first + 1)])
            for decoder, scores in layers
            if scores is not None and segment.label
        ]
        by_layer.sort(key=lambda by_class: segment.label in by_class)
        probabilities.append({name: value for row in by_layer for name, value in row.items()})
    return probabilities


def _average_rows(decoder: State, scores: Array) -> dict[str, float]:
    return {
        name: round(compute_confidences(decoder, scores, np.full(len(scores), i)).mean(), DECIMALS)
        for i, name in enumerate(decoder["classes"].tolist())
    }
