"""The row type that the text and workbook readers share."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from polycue.errors import InputError

type Row = tuple[int, list[str]]
"""A row's one-based number, as an editor shows it, and its cells."""

HEADER_SEARCH_ROWS = 100
"""The number of leading rows in which the header is searched for."""
COMMENT_PREFIXES = ("#", "//", "%")


def count_nonblank_cells(cells: Sequence[str]) -> int:
    """Count the cells that contain more than whitespace."""
    return sum(1 for cell in cells if cell.strip())


def format_row_width_error(path: Path, row: Row, column_count: int) -> str:
    """Return the error message for a `row` with more than `column_count` cells."""
    row_number, cells = row
    return (
        f"{path}, row {row_number}: {len(cells)} cells under {column_count} columns; "
        "put quotation marks around a cell that holds a comma"
    )


def find_name_index(name: str, names: Sequence[str], path: Path) -> int:
    """Return the index of the column `name` in `names`, in any case if none has the same case."""
    keys = [other.casefold() for other in names]
    if name.casefold() not in keys:
        nearest = get_close_matches(name, names, n=1, cutoff=0)[0]
        raise InputError(f"{path}: no column of numbers is named {name}; nearest is {nearest}")
    return names.index(name) if name in names else keys.index(name.casefold())
