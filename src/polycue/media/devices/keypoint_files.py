"""Read every individual of a pose estimator's or a motion capture system's file."""

from pathlib import Path

import numpy as np

from polycue.errors import InputError
from polycue.keypoints import Keypoints
from polycue.media.devices.limits import check_value_count
from polycue.media.tables.signals import read_signal_tables
from polycue.records import Source
from polycue.settings import Stream


def read_keypoints(
    path: Path | str, *, rate: float | None = None, min_confidence: float | None = None
) -> Keypoints:
    """Read a DeepLabCut, SLEAP, OptiTrack, Vicon, C3D or TRC file.

    Parameters
    ----------
    rate
        Frames per second, for a format that states none.
    min_confidence
        A keypoint below it is missing; by default the tool's own threshold.

    Returns
    -------
    Keypoints
        At the times of any individual. A missing keypoint has position NaN and confidence 0.
    """
    path, stream = Path(path), Stream(kind="skeleton", rate=rate, min_confidence=min_confidence)
    tables = [table for table in read_signal_tables(Source(path), stream) if table.keypoint_names]
    if not tables:
        raise InputError(f"{path}: holds no keypoints in a format that polycue recognises")
    times = np.unique(np.concatenate([table.times for table in tables]))
    names = tuple(dict.fromkeys(name for table in tables for name in table.keypoint_names))
    dimension_count = len(tables[0].names) // len(tables[0].keypoint_names)
    check_value_count(len(times) * dimension_count * len(names) * len(tables), path)
    position = np.full((len(times), len(names), len(tables), dimension_count), np.nan)
    confidence = np.ones(position.shape[:3])
    for individual, table in enumerate(tables):
        rows = np.searchsorted(times, table.times)[:, None]
        columns = [names.index(name) for name in table.keypoint_names]
        position[rows, columns, individual] = table.values.reshape(len(rows), len(columns), -1)
        if table.confidence is not None:
            confidence[rows, columns, individual] = table.confidence
    confidence *= np.isfinite(position).all(axis=3)
    individual_names = tuple(table.person for table in tables)
    return Keypoints(times, np.moveaxis(position, 3, 1), confidence, names, individual_names)
