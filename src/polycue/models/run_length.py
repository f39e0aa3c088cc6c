"""Run-length encoding of arrays."""

import numpy as np

from polycue.arrays import Array


def find_runs(*columns: Array) -> tuple[Array, Array]:
    """Find the maximal index ranges over which all `columns`, each (N,), are constant.

    Returns the start index (inclusive) and the stop index (exclusive) of each run.
    """
    row_count = len(columns[0])
    has_changed = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    boundaries = np.flatnonzero(np.r_[True, has_changed, True][: row_count + 1])
    return boundaries[:-1], boundaries[1:]
