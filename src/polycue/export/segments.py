"""Convert a table of predictions to segments."""

from dataclasses import replace

import numpy as np

from polycue.evaluation.predictions import PredictionTable
from polycue.evaluation.segmentation import extract_segments
from polycue.models.base import TaskKind
from polycue.records import Segment

DECIMALS = 6


def build_segments(
    rows: PredictionTable, kind: TaskKind, *, background: str | None = None
) -> list[Segment]:
    """Convert one recording's predictions for one task to segments.

    Parameters
    ----------
    rows
        The predictions, in time order.
    kind
        The task's kind. For `segment`, consecutive frames with one label become one segment with
        their mean confidence. For the other kinds, each row becomes one segment.
    background
        The label of a `segment` task whose frames are omitted.

    Returns
    -------
    list of Segment
        Times (seconds) and confidences are rounded to `DECIMALS`. A NaN confidence becomes None.
    """
    if kind == "segment":
        segments = extract_segments(rows, background=background)
    else:
        columns = (rows.start, rows.end, rows.predicted, rows.confidence)
        segments = [
            Segment(start, end, label, confidence=None if np.isnan(confidence) else confidence)
            for start, end, label, confidence in zip(*(c.tolist() for c in columns), strict=True)
        ]
    return [
        replace(
            segment,
            start=round(segment.start, DECIMALS),
            end=round(segment.end, DECIMALS),
            confidence=segment.confidence and round(segment.confidence, DECIMALS),
        )
        for segment in segments
    ]
