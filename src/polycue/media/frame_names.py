"""The order and the times of image files, from the numbers in their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError

UNIX_TIME_RANGE = 10**9, 4 * 10**9
"""In seconds: the years 2001 to 2096."""
MAX_FRAME_NUMBER = 10**9
"""A larger number that is no Unix time is taken for a date, and gives only the order."""
MIN_SEQUENCE_FRACTION = 0.8
"""If this fraction of the files are named alike, a file with a name of its own is no frame."""
MIN_CONSECUTIVE_FRACTION = 0.25
"""If this fraction of the numbers are consecutive, they count frames, however many are missing."""

type Numbers = tuple[Decimal, ...]


@dataclass(frozen=True)
class FrameNames:
    """Image files in the order of time."""

    paths: list[Path]
    frame_numbers: Array
    """(T,) from 0, with a gap where files are missing."""
    timestamps: Array | None = None
    """(T,) seconds from `clock_start`, if the names are Unix times."""
    clock_start: float | None = None
    omitted_names: list[str] = field(default_factory=list)


def parse_frame_names(paths: Sequence[Path]) -> FrameNames:
    """Sort the image files `paths` of one directory, and place them in time by their names."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(paths, key=_get_natural_sort_key):
        groups[re.sub(r"\d+(?:\.\d+)?", "#", path.stem.casefold(), flags=re.ASCII)].append(path)
    sequence, *others = sorted(groups.values(), key=len, reverse=True)
    if others and len(others[0]) > 1 and _has_equal_numbers(sequence, others[0]):
        raise InputError(
            f"{sequence[0].parent}: holds several sequences of images, such as {sequence[0].name} "
            f"and {others[0][0].name}; give each a directory of its own"
        )
    if len(sequence) < MIN_SEQUENCE_FRACTION * len(paths) or (others and len(others[0]) > 1):
        return FrameNames(sorted(paths, key=_get_natural_sort_key), np.arange(len(paths)))
    omitted_names = [group[0].name for group in others]
    rows = sorted(zip(_parse_numbers(sequence), sequence, strict=True))
    ordered, indices = [path for _, path in rows], np.arange(len(rows))
    columns = [
        column
        for column in zip(*(numbers for numbers, _ in rows), strict=True)
        if len(rows) > 1 and all(a < b for a, b in pairwise(column))
    ]
    for column in columns:
        for unit in (1, 10**3, 10**6, 10**9):
            if UNIX_TIME_RANGE[0] <= column[0] / unit <= column[-1] / unit < UNIX_TIME_RANGE[1]:
                timestamps = np.array([float((value - column[0]) / unit) for value in column])
                clock_start = float(column[0] / unit)
                return FrameNames(ordered, indices, timestamps, clock_start, omitted_names)
    if columns and columns[0][-1] < MAX_FRAME_NUMBER:
        indices = _count_frames(columns[0])
    return FrameNames(ordered, indices, omitted_names=omitted_names)


def _has_equal_numbers(first_paths: list[Path], second_paths: list[Path]) -> bool:
    first, second = (
        {tuple(re.findall(r"[0-9]+", path.stem)) for path in paths}
        for paths in (first_paths, second_paths)
    )
    return len(first & second) > len(second) / 2


def _parse_numbers(paths: list[Path]) -> list[Numbers]:
    """Return the numbers in each name. `1.25` is one number, unless the dot only separates two."""
    fields = [re.findall(r"([0-9]+)(?:\.([0-9]+))?", path.stem) for path in paths]
    columns: list[list[Decimal]] = []
    for column in zip(*fields, strict=False):
        wholes, fractions = zip(*column, strict=True)
        if _is_decimal(wholes, fractions):
            columns.append([Decimal(f"{whole}.{fraction}") for whole, fraction in column])
        else:
            columns += [[Decimal(text or 0) for text in texts] for texts in (wholes, fractions)]
    return list(zip(*columns, strict=True)) or [()] * len(paths)


def _is_decimal(wholes: Sequence[str], fractions: Sequence[str]) -> bool:
    """Tell `0.5, 0.75, 1.0` from a counter after a dot: `cam1.9, cam1.10, cam1.11`."""
    if len({len(fraction) for fraction in fractions}) == 1:
        return True
    values = {
        Decimal(f"{whole}.{fraction}") for whole, fraction in zip(wholes, fractions, strict=True)
    }
    has_trailing_zero = any(len(fraction) > 1 and fraction[-1] == "0" for fraction in fractions)
    return len(values) == len(wholes) and not has_trailing_zero


def _count_frames(numbers: Numbers) -> Array:
    """Return frame numbers from 0. Names may advance by any regular step, such as 5 or 33."""
    steps = np.array([float(b - a) for a, b in pairwise(numbers)])
    is_counter = np.mean(steps == 1) >= MIN_CONSECUTIVE_FRACTION and not (steps % 1).any()
    step = 1 if is_counter else np.quantile(steps, 0.5, method="lower")
    return np.concatenate([[0], np.cumsum(np.maximum(np.rint(steps / step), 1))])


def _get_natural_sort_key(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
