"""Parse a delimited text file or a worksheet into columns, with pandas."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any, TextIO

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.names import is_time_name
from polycue.media.tables.columns import Column, ColumnTable, convert_cells, format_rows
from polycue.media.tables.decoding import read_head
from polycue.media.tables.delimited import detect_delimiter, parse_rows
from polycue.media.tables.layout import Layout, detect_layout
from polycue.media.tables.numeric import detect_decimal_separator, is_error_value, is_number
from polycue.media.tables.preamble import parse_preamble
from polycue.media.tables.rows import COMMENT_PREFIXES, Row, format_row_width_error
from polycue.media.tables.vectors import split_vectors
from polycue.settings import Stream

MAX_COLUMNS = 100_000
MAX_CELLS = 2**28
LEADING_ROWS = 500
"""The header and some data must be within this many rows."""
MAX_SUMMARY_ROWS = 10
_FORMAT_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}


def read_text_table(path: Path, stream: Stream, max_rows: int | None = None) -> ColumnTable:
    """Read the columns of a delimited text file, or of its first `max_rows` data rows."""
    head, encoding = read_head(path, stream.encoding)
    delimiter = detect_delimiter(head)
    rows = list(islice(parse_rows(head, delimiter, path), LEADING_ROWS))
    # Only text cells can hold bytes that the first lines' encoding lacks.
    encoding = "utf-8-sig" if encoding == "utf_8" else encoding
    open_file = partial(path.open, encoding=encoding, errors="replace", newline="")
    table = ColumnTable(path, f"{_FORMAT_NAMES[delimiter]}-separated table", [], np.zeros(0, int))
    return _fill_table(table, rows, open_file, delimiter, stream, max_rows)


def read_sheet_table(path: Path, rows: Sequence[Row], stream: Stream) -> ColumnTable:
    """Read the columns of a worksheet from its non-blank `rows`."""
    text, previous_number = io.StringIO(), 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for number, cells in rows:
        text.write("\t\n" * (number - previous_number - 1))
        writer.writerow(cell.replace("\n", " ").replace("\r", " ") for cell in cells)
        previous_number = number
    width = max(len(cells) for _, cells in rows[:LEADING_ROWS])
    rows = [(number, cells + [""] * (width - len(cells))) for number, cells in rows[:LEADING_ROWS]]
    table = ColumnTable(path, "workbook", [], np.zeros(0, int))
    return _fill_table(table, rows, partial(io.StringIO, text.getvalue()), "\t", stream, None)


def _fill_table(
    table: ColumnTable,
    leading_rows: Sequence[Row],
    open_file: Callable[[], TextIO],
    delimiter: str,
    stream: Stream,
    max_rows: int | None,
) -> ColumnTable:
    path, layout = table.path, detect_layout(leading_rows, table.path)
    table.preamble = parse_preamble(layout.metadata_rows, stream.date_order)
    if layout.metadata_rows:
        numbers = np.array([number for number, _ in layout.metadata_rows])
        table.omitted[format_rows(numbers)] = "metadata above the table"
    sample = (cell for _, cells in layout.data_rows for cell in cells)
    separator = detect_decimal_separator(islice(sample, 5000))
    first_number = layout.data_rows[0][0]
    width = max(2, len(layout.names), *(len(cells) for _, cells in layout.data_rows))
    options = {
        "sep": r"\s+" if delimiter == " " else delimiter,
        "decimal": separator or ".",
        "nrows": max_rows,
    }
    parse = partial(_parse_cells, open_file, first_number, width, path)
    arrays = None
    if not max_rows and _is_plain(layout.data_rows, width):
        with suppress(InputError):
            arrays = parse(options | {"dtype": float, "na_filter": False})
    if arrays is None:
        arrays = parse(options | {"skipinitialspace": delimiter != " ", "skip_blank_lines": False})
    table.row_numbers = np.arange(first_number, first_number + len(arrays[0]))
    table.columns = _name_columns(arrays, layout)
    _drop_text_rows(table, layout)
    _drop_blank_rows(table, open_file)
    _drop_second_table(table, layout)
    table.columns = [
        convert_cells(column, table.row_numbers, separator) if column.is_text else column
        for column in table.columns
    ]
    _check_orientation(table)
    _drop_extra_cells(table, layout)
    table.columns = [part for column in table.columns for part in split_vectors(column)]
    if not len(table.row_numbers):
        raise InputError(f"{path}: holds no rows of numbers")
    return table


def _is_plain(rows: Sequence[Row], width: int) -> bool:
    """Return whether `rows` start a long table with a number in each cell, which parses faster."""
    is_gapless = rows[-1][0] - rows[0][0] == len(rows) - 1
    is_full = all(len(cells) == width and all(cells) for _, cells in rows)
    return is_gapless and is_full and len(rows) * width > 900 and all(map(is_number, rows[-1][1]))


def _parse_cells(
    open_file: Callable[[], TextIO],
    first_row_number: int,
    width: int,
    path: Path,
    options: Mapping[str, Any],
) -> list[Array]:
    """Return at least `width` columns: floats, or objects where any cell is no plain number."""
    import pandas as pd

    while width <= MAX_COLUMNS:
        try:
            with open_file() as file, warnings.catch_warnings(action="ignore"):
                for _ in range(first_row_number - 1):
                    file.readline()
                limit = {"nrows": options["nrows"] or MAX_CELLS // width + 1}
                frame = pd.read_csv(
                    file, names=range(width), index_col=False, **{**options, **limit}
                )
        except (ValueError, OverflowError) as error:
            if not (match := re.search(r"saw (\d+)", str(error))):
                cause = "a quotation mark is never closed" if "EOF" in str(error) else error
                raise InputError(f"{path}: {cause}") from None
            width = max(int(match[1]), width + width // 2)
            continue
        if frame.size > MAX_CELLS:
            raise InputError(f"{path}: a table may hold {MAX_CELLS:,} cells at most; split it")
        arrays = [cells.to_numpy() for _, cells in frame.items()]
        return [array if array.dtype == object else np.asarray(array, float) for array in arrays]
    raise InputError(f"{path}: a table may have {MAX_COLUMNS:,} columns at most")


def _name_columns(arrays: Sequence[Array], layout: Layout) -> list[Column]:
    """Name a column without a header by its index, and the second `x` `x.1`, as pandas does."""
    columns, counts = [], Counter[str]()
    padding = [""] * len(arrays)
    for index, (values, header, unit) in enumerate(
        zip(arrays, layout.names + padding, layout.units + padding, strict=False)
    ):
        name = header or (f"column {index + 1}" if layout.names else str(index))
        counts[name] += 1
        name += f".{counts[name] - 1}" if counts[name] > 1 else ""
        columns.append(Column(name, values, bool(header), unit))
    return columns


def _drop_text_rows(table: ColumnTable, layout: Layout) -> None:
    """Drop comments and repetitions of the header, and reject a quotation that swallows rows."""
    for column in table.columns:
        for index, cell in enumerate(column.values if column.is_text else ()):
            if type(cell) is str and "\n" in cell and len(re.findall(r"\n[-+]?\d", cell)) > 1:
                row_number = table.row_numbers[index]
                raise InputError(f"{table.path}, row {row_number}: a quotation mark is not closed")
    if (first := table.columns[0]).is_text:
        is_comment = [
            type(cell) is str and cell.startswith(COMMENT_PREFIXES) and not is_error_value(cell)
            for cell in first.values
        ]
        table.drop_rows(np.array(is_comment, bool), "a comment")
    for column, name in zip(table.columns, layout.names, strict=False):
        if name and column.is_text and not is_number(name):
            table.drop_rows(column.values == name, "repeats the header")
        if name:
            break


def _drop_blank_rows(table: ColumnTable, open_file: Callable[[], TextIO]) -> None:
    """Drop blank lines. A row of empty cells between two others stays: it is a lost sample."""
    import pandas as pd

    is_empty = np.ones(len(table.row_numbers), bool)
    for column in table.columns:
        is_empty &= pd.isna(column.values)
        if not is_empty.any():
            return
    with open_file() as file:
        lines = enumerate(islice(file, table.row_numbers[-1]), 1)
        blank_lines = {
            n: line.strip("\r\n ") for n, line in lines if not line.strip("\r\n\0 \t,;|")
        }
    is_blank = is_empty & np.isin(table.row_numbers, list(blank_lines))
    is_inside = np.maximum.accumulate(~is_blank) & np.maximum.accumulate(~is_blank[::-1])[::-1]
    has_cells = np.isin(table.row_numbers, [n for n, line in blank_lines.items() if line])
    table.drop_rows(is_blank & ~(is_inside & has_cells))


def _drop_second_table(table: ColumnTable, layout: Layout) -> None:
    """Drop a summary below a blank line and a header of its own; reject a longer table there."""
    columns = table.columns[: len(layout.names)]
    if len(columns) < 2 or not all(column.is_text for column in columns):
        return
    for index in np.flatnonzero(np.diff(table.row_numbers) > 1) + 1:
        cells = {column.values[index] for column in columns}
        is_header = len(cells) == len(columns) and all(
            type(cell) is str and cell[:1].isalpha() for cell in cells
        )
        if is_header and len(table.row_numbers) - index > MAX_SUMMARY_ROWS:
            raise InputError(
                f"{table.path}, row {table.row_numbers[index]}: a second table starts, with other "
                "columns; save each table in a file of its own"
            )
        if is_header:
            table.drop_rows(np.arange(len(table.row_numbers)) >= index, "a summary below the table")
            return


def _check_orientation(table: ColumnTable) -> None:
    first, *others = table.columns
    is_wide = first.is_text and is_time_name(first.name) and len(others) > len(first.values)
    if is_wide and all(is_number(column.name) for column in others) and len(others) > 5:
        raise InputError(f"{table.path}: its times run along a row; transpose the table")


def _drop_extra_cells(table: ColumnTable, layout: Layout) -> None:
    """Drop the rows with a number past the last column, which are shifted, and unused columns."""
    width = len(layout.names)
    if not width:
        width = mode(len(cells) for _, cells in layout.data_rows)
        while width > 1 and not any(any(cells[width - 1 : width]) for _, cells in layout.data_rows):
            width -= 1
    is_shifted = np.zeros(len(table.row_numbers), bool)
    for column in table.columns[width:]:
        if not column.is_text:
            is_shifted |= ~np.isnan(column.values)
    if is_shifted.sum() > max(1, len(is_shifted) / 10):
        row = int(table.row_numbers[is_shifted.argmax()]), [""] * len(table.columns)
        raise InputError(format_row_width_error(table.path, row, width))
    table.drop_rows(is_shifted, f"more than {width} cells")
    table.columns = [
        column
        for index, column in enumerate(table.columns)
        if column.has_header
        or (index < width and not layout.names)
        or column.is_text
        or not np.isnan(column.values).all()
    ]
