"""A delimited text file whose layout is known: some header rows, then rows of numbers."""

import csv
import io
import re
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.limits import MAX_COLUMNS, check_value_count
from polycue.media.tables.decoding import read_text

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_HEADER_ROWS = 30
_MISSING_PATTERN = r"(?i)|\?|-?nan(\(ind\))?"


class TextFile:
    """The text of a device's export, as the device wrote it or as a spreadsheet saved it again.

    Row indices count every line of `text` from 0, including blank ones. `row_offset` is the number
    of the file's lines before `text`, for messages.
    """

    def __init__(
        self, path: Path, text: str, *, row_offset: int = 0, delimiter: str = "", quote: str = '"'
    ) -> None:
        self.path, self._row_offset, self._quote = path, row_offset, quote
        self.text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self._lines = [m[0] for m in islice(re.finditer(r".*\n|.+", self.text), MAX_HEADER_ROWS)]
        last_line = next((line for line in reversed(self._lines) if line.strip()), "")
        self._delimiter = delimiter or next((d for d in "\t;" if d in last_line), ",")

    @cached_property
    def rows(self) -> list[list[str]]:
        """The stripped cells of the first `MAX_HEADER_ROWS` rows."""
        if any(line.count(self._delimiter) >= MAX_COLUMNS for line in self._lines):
            raise InputError(f"{self.path}: a table may have {MAX_COLUMNS:,} columns at most")
        parse = partial(
            csv.reader, delimiter=self._delimiter, quotechar=self._quote, skipinitialspace=True
        )
        try:
            rows = [next(parse([line])) for line in self._lines]
        except csv.Error as error:
            raise InputError(f"{self.path}: {error}") from None
        return [[cell.strip() for cell in cells] for cells in rows]

    def find_row(self, first_cell: str) -> int:
        """Return the index of the first row that starts with the cell `first_cell`."""
        for index, cells in enumerate(self.rows):
            if cells[:1] == [first_cell]:
                return index
        raise InputError(f"{self.path}: none of the first {MAX_HEADER_ROWS} rows is {first_cell}")

    def parse_positive_number(self, cell: str, row_index: int) -> float:
        """Parse a header's cell as a positive, finite number."""
        try:
            if 0 < (value := float(cell.replace(",", "."))) < np.inf:
                return value
        except ValueError:
            pass
        raise InputError(f"{self._locate(row_index)}: {cell[:40]!r} is not a positive number")

    def parse_cells(
        self, first_row: int, column_count: int, *, text_column: int | None = None
    ) -> DataFrame:
        """Parse the rows from `first_row` on, without the blank ones.

        The result's columns are numbered from 0, and its index holds the rows' indices. The column
        at the index `text_column` stays text, even if it looks like numbers.
        """
        import pandas as pd

        body = self.text[sum(map(len, self._lines[:first_row])) :]
        width = max([column_count, *map(len, self.rows)]) + 1
        check_value_count(body.count("\n") * width, self.path)
        has_decimal_commas = self._delimiter != "," and re.search(r"\d,\d", body[: 2**20])
        try:
            cells = pd.read_csv(
                # After an empty row of full width, pandas pads short rows and rejects long ones.
                io.BytesIO(f"{self._delimiter * (width - 1)}\n{body}".encode()),
                sep=self._delimiter,
                quotechar=self._quote,
                decimal="," if has_decimal_commas else ".",
                header=None,
                dtype=None if text_column is None else {text_column: "str"},
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            if not (line := re.search(r"in line (\d+)", str(error))):
                raise InputError(f"{self.path}: a quotation mark is never closed") from None
            location = self._locate(first_row + int(line[1]) - 2)
            raise InputError(f"{location}: has more than {column_count} cells") from None
        cells.index += first_row - 1
        has_extra_cells = cells.iloc[:, column_count:].notna().any(axis=1)
        if has_extra_cells.any():
            location = self._locate(int(has_extra_cells.idxmax()))
            raise InputError(f"{location}: has more than {column_count} cells")
        return cells.iloc[:, :column_count].dropna(how="all")

    def convert_to_numbers(self, cells: DataFrame, names: Sequence[str]) -> Array:
        """Return `cells` from `parse_cells` as (T, D) floats, with NaN for an empty cell."""
        import pandas as pd

        values = np.empty(cells.shape)
        for index, (_, column) in enumerate(cells.items()):
            if column.dtype.kind in "iuf":
                values[:, index] = column
                continue
            text = column.astype("str").str.strip().str.replace(",", ".")
            values[:, index] = pd.to_numeric(text, errors="coerce")
            is_text = np.isnan(values[:, index]) & ~text.fillna("").str.fullmatch(_MISSING_PATTERN)
            if is_text.any():
                row_index = is_text.idxmax()
                raise InputError(
                    f"{self._locate(row_index)}, column {names[index]}: "
                    f"{str(column[row_index])[:40]!r} is not a number"
                )
        return values

    def parse_numbers(self, first_row: int, names: Sequence[str]) -> Array:
        """Parse the rows from `first_row` on as (T, len(names)) floats."""
        return self.convert_to_numbers(self.parse_cells(first_row, len(names)), names)

    def _locate(self, row_index: int) -> str:
        return f"{self.path}, row {self._row_offset + row_index + 1}"


def open_text_file(path: Path, encoding: str | None) -> TextFile:
    """Decode `path`, in `encoding` if it is set."""
    return TextFile(path, read_text(path, encoding))
