"""Read rows of text cells from delimited files and workbooks, as spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode

from polycue.errors import InputError
from polycue.media.tables.decoding import EncodingError as EncodingError
from polycue.media.tables.decoding import read_text as read_text
from polycue.media.tables.rows import (
    COMMENT_PREFIXES,
    HEADER_SEARCH_ROWS,
    Row,
    count_nonblank_cells,
    format_row_width_error,
)
from polycue.media.tables.workbook import is_workbook, read_worksheets

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. All rows have the header's width, and stripped cells."""

    path: Path
    header: list[str]
    rows: list[Row]
    sheet: str = ""
    """The worksheet's name; empty for a text file."""

    def get_column(self, name: str) -> list[str]:
        """Return the cells of the column with this normalized name; empty cells if absent."""
        keys = [normalize_column_name(cell) for cell in self.header]
        if normalize_column_name(name) not in keys:
            return [""] * len(self.rows)
        index = keys.index(normalize_column_name(name))
        return [cells[index] for _, cells in self.rows]


@dataclass(frozen=True)
class TableFile:
    """The rows of a delimited text file, or of one worksheet, without a header."""

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    """The worksheet's name. By default, the workbook must have only one."""

    def iter_rows(self) -> Iterator[Row]:
        """Iterate over the non-blank rows."""
        if not is_workbook(self.path):
            text = read_text(self.path, self.encoding)
            return parse_rows(text, detect_delimiter(text), self.path)
        sheets = read_worksheets(self.path)
        names = [name for name in sheets if self.sheet in (None, name)]
        if len(names) != 1:
            expected = self.sheet or "one sheet"
            raise InputError(f"{self.path}: expected {expected}; got {', '.join(sheets) or 'none'}")
        return iter(sheets[names[0]])


def normalize_column_name(name: str) -> str:
    """Normalize case and separators: `Wrist offset` and `wrist-offset` become `wrist_offset`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_sheets(path: Path, encoding: str | None = None) -> dict[str, list[Row]]:
    """Return the non-blank rows of each visible worksheet. A text file is one, named ``."""
    if is_workbook(path):
        return read_worksheets(path)
    return {"": list(TableFile(path, encoding).iter_rows())}


def read_table(path: Path, *, required: Sequence[str], encoding: str | None = None) -> Table:
    """Return the only result of `read_tables`; several raise `InputError`."""
    table, *others = read_tables(path, required=required, encoding=encoding)
    if others:
        raise InputError(
            f"{path}: the sheets {table.sheet} and {others[0].sheet} both have the columns "
            f"{', '.join(required)}; keep one, or hide the others"
        )
    return table


def read_tables(path: Path, *, required: Sequence[str], encoding: str | None = None) -> list[Table]:
    """Read the table of each worksheet in which a row names every `required` column.

    Parameters
    ----------
    path
        An .xlsx workbook, or a delimited text file, for which each delimiter is tried in turn.
    required
        Column names, matched in any case. In the file a unit may follow: `start (ms)`, `start_s`.
    encoding
        As in `read_text`.

    Returns
    -------
    list of Table
        At least one. Its header is the first row with those names.
    """
    patterns = [
        re.compile(rf"{name}(\s*[(\[].*|[_ ](m?s|sec|seconds))?", re.I) for name in required
    ]
    best_missing = list(required)
    best_header: list[str] = []
    tables: list[Table] = []
    for sheet, rows in _iter_candidate_tables(path, encoding):
        for _, cells in islice(rows, HEADER_SEARCH_ROWS):
            header = [cell.strip() for cell in cells]
            missing = [
                name
                for name, pattern in zip(required, patterns, strict=True)
                if not any(map(pattern.fullmatch, header))
            ]
            if not missing:
                tables.append(build_table(path, header, rows, sheet))
                break
            rank = len(missing), -count_nonblank_cells(header)
            if rank < (len(best_missing), -count_nonblank_cells(best_header)):
                best_missing, best_header = missing, header
        if tables and not sheet:
            break
    if tables:
        return tables
    hint = f"; its columns seem to be {', '.join(best_header)[:200]}" if best_header else ""
    raise InputError(f"{path}: no column named {' or '.join(best_missing)}{hint}")


def _iter_candidate_tables(path: Path, encoding: str | None) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yield the name and rows of each worksheet, or the text split by each delimiter."""
    if is_workbook(path):
        yield from ((name, iter(rows)) for name, rows in read_worksheets(path).items())
    else:
        text = read_text(path, encoding)
        for delimiter in dict.fromkeys(detect_delimiter(text) + ",;\t|"):
            yield "", parse_rows(text, delimiter, path)


def build_table(path: Path, header: list[str], rows: Iterable[Row], sheet: str = "") -> Table:
    """Validate names and row widths, pad short rows and drop repetitions of the header."""
    for name, count in Counter(normalize_column_name(cell) for cell in header if cell).items():
        if count > 1:
            raise InputError(f"{path}: {count} columns are named {name}")
    column_count, data_rows, errors = len(header), [], []
    for row_number, cells in rows:
        if count_nonblank_cells(cells[column_count:]):
            errors.append(format_row_width_error(path, (row_number, cells), column_count))
        cells = [cell.strip() for cell in cells[:column_count]] + [""] * (column_count - len(cells))
        if cells != header:
            data_rows.append((row_number, cells))
    if errors:
        raise InputError("\n".join(errors))
    return Table(path, header, data_rows, sheet)


def _iter_lines(text: str) -> Iterator[str]:
    return map(re.Match.group, _LINE.finditer(text))


def parse_rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    """Iterate over the non-blank rows of `text`. `path` names the file in errors."""
    lines = _iter_lines(text)
    if delimiter == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    row_number = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith(("\n", "\r")) and cells[-1].count("\n") > 1:
                raise InputError(f"{path}, row {row_number}: a quotation mark is never closed")
            if "".join(cells).strip():
                yield row_number, cells
            row_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {row_number}: {error}; is a quotation mark open?") from None


def detect_delimiter(text: str) -> str:
    """Return the first delimiter that splits most rows. Commas come late: numbers contain them."""
    lines = list(islice((line for line in _iter_lines(text) if line.strip()), 500))
    lines = [line for line in lines if not line.startswith(COMMENT_PREFIXES)] or lines
    lines = [re.sub(r'"[^"]*"', "0", line).strip("\r\n ") for line in lines]
    for delimiter in "\t;|,":
        is_split = [delimiter in line for line in lines]
        if 2 * sum(is_split) > len(is_split) or (len(is_split) > 1 and all(is_split[-3:])):
            is_in_cell = delimiter in ";|" and _is_comma_separated(lines, is_split.index(True))
            return "," if is_in_cell else delimiter
    cells = "".join(lines[-1:]).split()
    number_count = sum(bool(re.match(r"[-+.]*\d|na", cell, re.I)) for cell in cells)
    has_spaces = all(" " in line for line in lines[-3:])
    return " " if has_spaces and 2 * number_count > len(cells) else ","


def _is_comma_separated(lines: Sequence[str], index: int) -> bool:
    """Return whether line `index`, and the header above it, have the usual number of commas."""
    counts = [line.count(",") for line in lines]
    if not index or not 0 < counts[index - 1] == counts[index] == mode(counts):
        return False
    return not re.fullmatch(r"[-+\d,;| ]*", lines[index])  # A title above decimal commas.
