"""Find a table's header, units and first data row among its leading rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from polycue.errors import InputError
from polycue.media.names import is_time_name
from polycue.media.tables.column_names import is_unit
from polycue.media.tables.dates import is_time_cell
from polycue.media.tables.numeric import MISSING_VALUES, is_number, split_quantity
from polycue.media.tables.preamble import find_channel_names, parse_preamble
from polycue.media.tables.rows import COMMENT_PREFIXES, Row, format_row_width_error

_SAMPLE_ROWS = 7
_SAMPLE_COLUMNS = 64
"""Only this many leading cells of a row are classified."""
_METADATA_END = re.compile(r"\W*end[ _]?(of[ _]?)?header\W*|MARKER_NAMES", re.I)
"""The first cell of a row at or above which no row is the header."""


@dataclass(frozen=True)
class Layout:
    """The parts of a table."""

    names: list[str]
    """A name for each column, which may be empty; none at all if the table has no header."""
    units: list[str]
    """The cells of the units row; none if there is no such row."""
    metadata_rows: list[Row]
    data_rows: list[Row]
    """Those among the leading rows; at least one."""


@dataclass(frozen=True)
class _DataProfile:
    """What the last of the leading rows have in common."""

    positions: list[int]
    """The indices of the columns that hold numbers or times."""
    quantity_positions: set[int]
    """Those whose numbers come with units."""
    width: int

    def classify_cells(self, cells: Sequence[str]) -> str:
        """Return a letter for each of `positions`: (b)lank, (v)alue or (t)ext."""
        kinds = [_classify_cell(cells[i]) if i < len(cells) else "b" for i in self.positions]
        return "".join(
            kind if kind != "q" else "v" if index in self.quantity_positions else "t"
            for index, kind in zip(self.positions, kinds, strict=True)
        )

    def is_data_row(self, cells: Sequence[str]) -> bool:
        kinds = self.classify_cells(cells)
        is_value = "v" in kinds or "nan" in (cell.casefold() for cell in cells)
        return is_value and "t" not in kinds and len(cells) >= self.width


def detect_layout(rows: Sequence[Row], path: Path) -> Layout:
    """Divide the non-blank leading `rows` of a table into its parts."""
    rows = [(number, [cell.strip() for cell in cells]) for number, cells in rows]
    profile = _build_profile(rows, path)
    start = _find_data_start(rows, profile)
    numerals = [cell for cell in rows[start][1] if cell.isdecimal()]
    if numerals == list(map(str, range(len(rows[start][1]))))[: len(numerals)] and (
        len(numerals) >= max(3 - ("" in rows[start][1]), len(profile.positions) - 1)
        and len(numerals) >= len(rows[start][1]) - 1
        and not any("t" in profile.classify_cells(cells) for _, cells in rows[:start])
        and all(_classify_cell(cell) != "v" or cell in numerals for cell in rows[start][1])
    ):
        # pandas numbers the columns that have no names.
        return _build_layout(rows, start, profile, path)
    metadata_ends = [i + 1 for i in range(start) if _METADATA_END.fullmatch(rows[i][1][0])]
    indices = range(max(metadata_ends, default=0), start)
    ranks = {index: _rank_header(rows, index, profile) for index in indices}
    candidates = [(rank, index) for index, rank in ranks.items() if rank]
    if candidates:
        return _build_layout(rows, max(candidates)[1], profile, path)
    while start and re.fullmatch("b*v.*", profile.classify_cells(rows[start - 1][1])):
        if len(rows[start - 1][1]) != len(rows[start][1]):
            break
        start -= 1
    names = _find_names_in_metadata(rows[:start], rows[start], path)
    return Layout(names, [], list(rows[:start]), list(rows[start:]))


def _classify_cell(cell: str) -> str:
    """Return (b)lank, (v)alue, (q)uantity or (t)ext."""
    if cell.casefold() in MISSING_VALUES:
        return "b"
    if is_number(cell) or is_time_cell(cell):
        return "v"
    return "q" if split_quantity(cell) else "t"


def _get_extent(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last non-blank one."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1]), 0)


def _build_profile(rows: Sequence[Row], path: Path) -> _DataProfile:
    sample = []
    for _, cells in reversed(rows):
        kinds = [_classify_cell(cell) for cell in cells[:_SAMPLE_COLUMNS]]
        is_value = "v" in kinds or "q" in kinds or "nan" in map(str.casefold, cells)
        if is_value and not cells[0].startswith(COMMENT_PREFIXES):
            sample.append((cells, kinds))
        elif len(sample) > 1 and "t" in kinds and _get_extent(cells) >= _get_extent(sample[0][0]):
            break
        if len(sample) == _SAMPLE_ROWS:
            break
    if not sample:
        raise InputError(f"{path}: holds no rows of numbers")
    cell_count = Counter(len(cells) for cells, _ in sample).most_common(1)[0][0]
    sample = [(cells, kinds) for cells, kinds in sample if len(cells) == cell_count]
    positions, quantity_positions = [], set()
    for index, column in enumerate(zip(*(kinds for _, kinds in sample), strict=True)):
        is_nan = sample[0][0][index].casefold() == "nan"
        if 2 * (column.count("v") + column.count("q")) + is_nan > column.count("t"):
            positions.append(index)
        if column[0] == "q" or column.count("q") > 1:
            quantity_positions.add(index)
    width = min(_get_extent(cells) for cells, _ in sample)
    return _DataProfile(positions, quantity_positions, width)


def _find_data_start(rows: Sequence[Row], profile: _DataProfile) -> int:
    """Return the index of the first run of five data rows, or else of the last and longest."""
    best_length, best_start = 0, len(rows) - 1
    for is_data, run in groupby(range(len(rows)), lambda i: profile.is_data_row(rows[i][1])):
        if is_data:
            indices = [index for _, index in zip(range(5), run, strict=False)]
            if len(indices) == 5:
                return indices[0]
            if len(indices) >= best_length:
                best_length, best_start = len(indices), indices[0]
    return best_start


def _is_units_row(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_unit, cells)) > sum(cell not in ("", "-") for cell in cells)


def _rank_header(rows: Sequence[Row], index: int, profile: _DataProfile) -> tuple[int, ...]:
    """Return how much row `index` looks like the header; empty if it cannot be."""
    cells = rows[index][1]
    kinds = profile.classify_cells(cells)
    is_statement = cells[0].endswith(("=", ":")) or re.search(r"[=:] +\d", cells[0])
    extents = [_get_extent(other) for _, other in rows[max(index - 1, 0) : index + 2]]
    if _get_extent(cells) == 2 < profile.width and extents.count(2) > 1:
        return ()  # Part of a list of keys and values.
    if (
        not re.match("b*t", kinds)
        or 2 * kinds.count("b") > len(kinds)
        or _get_extent(cells) < max(profile.width - 1, min(profile.width, 2))
        or is_statement
        or (cells[0].startswith(COMMENT_PREFIXES) and ("v" in kinds or "{" in cells[0]))
        or ("v" in kinds and parse_preamble(rows[index : index + 1]).rate)
    ):
        return ()
    is_repeated = index + 1 < len(rows) and rows[index + 1][1] == cells
    is_repeated |= index > 0 and rows[index - 1][1] == cells
    return (
        2 * kinds.count("t") > len(kinds.replace("b", "")),
        "b" not in kinds[1:-1] and (kinds[-1] != "b" or len(cells) == profile.width - 1),
        not is_repeated and not _is_units_row(cells),
        any(map(is_time_name, cells[:_SAMPLE_COLUMNS])),
        not cells[0].startswith(COMMENT_PREFIXES),
        len({cells[position] for position in profile.positions if position < len(cells)}),
        -sum(other == cells for _, other in rows[:index]),
    )


def _build_layout(rows: Sequence[Row], index: int, profile: _DataProfile, path: Path) -> Layout:
    """Read the header at `index`, with the rows of units and of further names next to it."""
    names, end = list(rows[index][1]), index + 1
    has_time_name = any(map(is_time_name, names[:_SAMPLE_COLUMNS]))
    while end < len(rows) and re.fullmatch("[bt]*t[bt]*", profile.classify_cells(rows[end][1])):
        cells = rows[end][1]
        if not (has_time_name or _is_units_row(cells) or len(set(cells) - {""}) > 1):
            break  # Samples without a value, such as `calibrating`.
        end += 1
    if end == len(rows):
        raise InputError(f"{path}: holds no rows of numbers below its header")
    lower_rows = [cells for _, cells in rows[index + 1 : end] if cells != names]
    units = next(filter(_is_units_row, lower_rows), [])
    other_rows = [cells for cells in lower_rows if cells is not units]
    if index and "v" not in profile.classify_cells(upper := rows[index - 1][1]) and any(upper[1:]):
        names = _qualify_names(names, upper, is_above=True)
    for cells in other_rows:
        names = _qualify_names(names, cells, is_above=False)
    if names[0].startswith(COMMENT_PREFIXES):
        names[0] = names[0].lstrip("#/% ")
        names = names[1:] if not names[0] and len(names) > len(rows[end][1]) else names
    data_rows = list(rows[end:])
    if len(names) == len(data_rows[0][1]) - 1 and data_rows[0][1][-1]:
        row_names = [cells[0] for _, cells in data_rows[:50]]
        if len(set(row_names)) == len(row_names) and row_names[0] == "1":
            names = ["", *names]  # R's write.table has no header for the row names.
    return Layout(names, units, list(rows[:index]), data_rows)


def _qualify_names(names: list[str], other: Sequence[str], *, is_above: bool) -> list[str]:
    """Complete blank and repeated `names` from another header row, whose cells may be merged."""
    counts = Counter(filter(None, names))
    other = [*other, *[""] * len(names)][: len(names)]
    if max(counts.values(), default=1) == 1 or (is_above and counts[names[0]] > 1 and not other[0]):
        return names if is_above else [a or b for a, b in zip(names, other, strict=True)]
    groups = list(other)
    for index in range(1, len(groups)) if is_above else ():
        groups[index] = groups[index] or groups[index - 1]
    pairs = zip(groups, names, strict=True) if is_above else zip(names, groups, strict=True)
    return [
        name if is_time_name(name) else "_".join(filter(None, pair))
        for name, pair in zip(names, pairs, strict=True)
    ]


def _find_names_in_metadata(rows: Sequence[Row], data_row: Row, path: Path) -> list[str]:
    """Return the names that the metadata of a table without a header row gives, or none."""
    width = _get_extent(data_row[1])
    names = find_channel_names(rows)
    if 0 < len(names) <= width:
        return [""] * (width - len(names)) + names
    if not rows:
        return []
    number, cells = rows[-1]
    text = " ".join(cells)
    if re.search(r"[=:]|^\W*$|\b\d", text):
        return []
    if text.startswith(COMMENT_PREFIXES):
        names = re.split(r"[\s,;]+", text.strip("#/% "))
        return names if len(names) == width > 1 else []
    has_integers = all(re.fullmatch(r"-?\d*", cell) for cell in data_row[1])
    is_header = len(rows) < 3 and number + 1 == data_row[0]
    if is_header and (_get_extent(cells) > 1 or (has_integers and width == 2)):
        raise InputError(format_row_width_error(path, data_row, _get_extent(cells)))
    return []
