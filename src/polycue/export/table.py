"""Write CSV files atomically, so that no spreadsheet evaluates users' text as a formula."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polycue.archive import replace_atomically
from polycue.arrays import Array
from polycue.track import Track

DECIMALS = 6
_FORMULA_REGEX = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NUMBER_PATTERN = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_NUMBER_LIST_REGEX = re.compile(rf"{_NUMBER_PATTERN}(?: {_NUMBER_PATTERN})*")


def write_table(
    rows: Sequence[Mapping[str, Any]], path: Path, *, header: Sequence[str] = ()
) -> None:
    """Write a table given as rows.

    Parameters
    ----------
    rows
        Values by column name. None, a non-finite number and a missing key give an empty cell.
        Floats keep ten significant digits.
    path
        The CSV file. Its directory is created if necessary.
    header
        The columns to write; by default all keys of `rows`, in order of first appearance.
    """
    header = header or list(dict.fromkeys(key for row in rows for key in row))
    _write_csv(header, ([_format_cell(row.get(key)) for key in header] for row in rows), path)


def write_columns(columns: Mapping[str, Array], path: Path) -> None:
    """Write a table given as columns. For long tables this is faster than `write_table`.

    Parameters
    ----------
    columns
        Arrays of shape (N,), by column name. Floats are rounded to `DECIMALS`, and a non-finite
        one gives an empty cell.
    path
        The CSV file. Its directory is created if necessary.
    """
    _write_csv(columns, zip(*map(_format_column, columns.values()), strict=True), path)


def write_track(track: Track, path: Path) -> None:
    """Write `track` with a `time` column in seconds and one column per feature.

    Values keep their full precision. A value that was not measured gives an empty cell.
    """
    frames = zip(_format_column(track.times), track.values, track.measured, strict=True)
    rows = (
        [time, *np.where(is_measured, values.astype(str), "").tolist()]
        for time, values, is_measured in frames
    )
    _write_csv(["time", *track.names], rows, path)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet program would parse `text` as a formula."""
    is_formula = _FORMULA_REGEX.match(text) and not _NUMBER_LIST_REGEX.fullmatch(text)
    return f"'{text}" if is_formula else text


def _format_cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.10g}" if math.isfinite(value) else ""
    return "" if value is None else escape_formula(str(value))


def _format_column(column: Array) -> list[Any]:
    if column.dtype.kind == "f":
        cells = column.astype(float).round(DECIMALS).astype(object)
        cells[~np.isfinite(column)] = ""
        return list(cells)
    values = column.tolist()
    cells_by_value = {value: _format_cell(value) for value in set(values)}
    return [cells_by_value[value] for value in values]


def _write_csv(header: Iterable[str], rows: Iterable[Iterable[Any]], path: Path) -> None:
    with (
        replace_atomically(path) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_format_cell, header))
        writer.writerows(rows)
