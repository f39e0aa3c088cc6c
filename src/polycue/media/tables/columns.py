"""The columns of a table, and the conversion of their cells to numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.media.tables.dates import is_time_cell
from polycue.media.tables.numeric import (
    BOOLEANS,
    MISSING_VALUES,
    detect_decimal_separator,
    is_error_value,
    is_number,
    parse_number,
    split_quantity,
)
from polycue.media.tables.preamble import Preamble


@dataclass(frozen=True, eq=False)
class Column:
    """A column of numbers or of text."""

    name: str
    """Distinct within the table. A column without a header is named by its index."""
    values: Array
    """(T,) floats, with NaN for no number; or, in a text column, stripped strings."""
    has_header: bool = True
    unit: str = ""
    """From the units row or from the cells."""
    note: str = ""
    """Which cells were read as missing although they hold text."""
    problem: tuple[int, str] | None = None
    """The number of a row, and the reason why it makes the column unusable."""

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object


@dataclass
class ColumnTable:
    """All columns of a table, before any is given a role."""

    path: Path
    format_name: str
    columns: list[Column]
    row_numbers: Array
    """(T,) counted from 1, as an editor shows them."""
    preamble: Preamble = field(default_factory=Preamble)
    omitted: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def drop_rows(self, mask: Array, reason: str = "") -> None:
        """Remove the rows in `mask` (T,) from every column, and record a non-empty `reason`."""
        if mask.any():
            if reason:
                self.omitted[format_rows(self.row_numbers[mask])] = reason
            self.columns = [replace(column, values=column.values[~mask]) for column in self.columns]
            self.row_numbers = self.row_numbers[~mask]


def format_rows(row_numbers: Array) -> str:
    """Return `row 7`, or `row 7 and 2 more`."""
    others = f" and {len(row_numbers) - 1} more" if len(row_numbers) > 1 else ""
    return f"row {row_numbers[0]}{others}"


def convert_cells(column: Column, row_numbers: Array, decimal_separator: str | None) -> Column:
    """Convert a column of mixed strings and numbers to floats, or else to strings.

    It holds numbers if they outnumber its other cells, or its distinct other cells: `calibrating`
    may fill most of a sensor's column. `decimal_separator` is the file's, if that is known.
    """
    import pandas as pd

    cells = column.values
    is_string = np.fromiter(map(isinstance, cells, repeat(str)), bool, len(cells))
    codes, distinct = pd.factorize(cells[is_string])
    texts = [text.strip() for text in distinct]
    numbers = np.full(len(cells), np.nan)
    try:
        numbers[~is_string] = cells[~is_string]
    except OverflowError:  # An integer of hundreds of digits.
        numbers[~is_string] = [float(str(cell)) for cell in cells[~is_string]]

    def build_text_column() -> Column:
        strings = np.full(len(cells), "", object)
        strings[is_string] = np.array(texts, object)[codes]
        strings[~np.isnan(numbers)] = [f"{number:.15g}" for number in numbers[~np.isnan(numbers)]]
        return replace(column, values=strings)

    sample = [t for t in texts[:: 1 + len(texts) // 200] if t.casefold() not in MISSING_VALUES]
    time_count = sum(map(is_time_cell, sample))
    number_count = sum(is_number(text) or bool(split_quantity(text)) for text in sample)
    has_numbers = number_count or not sample or not np.isnan(numbers).all()
    has_numbers = has_numbers or all(map(is_error_value, sample))
    if not has_numbers or 2 * time_count > len(sample) - number_count > 0:
        return build_text_column()

    separator = detect_decimal_separator(texts) or decimal_separator
    parsed, units, errors = _parse_texts(texts, separator)
    numbers[is_string] = parsed[codes]
    string_rows = row_numbers[is_string]
    unit_counts = Counter(unit for unit in np.array(units, object)[codes] if unit)
    number_count = int((~np.isnan(numbers)).sum())
    problem = None
    if "()" in unit_counts:
        if unit_counts.pop("()") == number_count:
            problem = (
                int(string_rows[0]),
                "its numbers are in parentheses, so their sign is unknown",
            )
    elif 2 * unit_counts.total() < number_count:
        # A few cells such as `1st` or `500 samples` are remarks.
        has_unit = np.array(units, object) != ""
        if len(unit_counts) > 1 or unit_counts.total() == 1:
            parsed[has_unit] = np.nan
            numbers[is_string], unit_counts = parsed[codes], Counter()
    if len(unit_counts) == 2:
        row_number = string_rows[(codes == units.index(list(unit_counts)[1])).argmax()]
        problem = int(row_number), f"it mixes the units {' and '.join(unit_counts)}"

    is_word = np.isnan(parsed)
    is_word &= np.array([text.casefold() not in MISSING_VALUES for text in texts], bool)
    for index, message in errors.items():
        is_word[index] = False
        problem = problem or (int(string_rows[(codes == index).argmax()]), message)
    word_rows = string_rows[is_word[codes]]
    is_mostly_text = len(word_rows) > number_count and is_word.sum() > max(
        1, len(np.unique(numbers[~np.isnan(numbers)]))
    )
    if is_mostly_text or len(unit_counts) > 2:
        numbers[is_string] = np.nan
        return build_text_column()
    note = ""
    if len(word_rows):
        note = f"text, such as {texts[is_word.argmax()][:40]!r}, in {format_rows(word_rows)}"
    unit = column.unit or next(iter(unit_counts), "")
    return replace(column, values=numbers, unit=unit, note=note, problem=problem)


def _parse_texts(
    texts: Sequence[str], separator: str | None
) -> tuple[Array, list[str], dict[int, str]]:
    """Return the number (or NaN) and the unit of each text, and the ambiguous ones by index."""
    numbers, units, errors = np.full(len(texts), np.nan), [""] * len(texts), {}
    if separator is None:
        separator = detect_decimal_separator((split_quantity(t) or [""])[0] for t in texts[:500])
    for index, text in enumerate(texts):
        if separator != "," and "_" not in text:
            try:
                numbers[index] = float(text)
                continue
            except ValueError:
                pass
        text, units[index] = split_quantity(text) or (text, "")
        try:
            value = BOOLEANS.get(text.casefold())
            value = parse_number(text, separator) if value is None else value
            # Spreadsheets put a negative number in parentheses.
            numbers[index] = -value if units[index] == "()" else value
        except ValueError as error:
            if is_number(text):
                errors[index] = str(error)
    return numbers, units, errors
