"""Remove what a coder adds to a sheet for human readers: units, totals and remarks."""

import re
from dataclasses import replace

from polycue.annotations.layout import BORIS, ELAN, RANGES, Layout
from polycue.media.tables.delimited import Table
from polycue.media.tables.rows import Row

SUMMARY_REGEX = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|mean|average)\b.{0,30}")
"""Matches the first cell of a row that summarises the rows above it."""
_UNITS = r"-|m?s|m?secs?|(milli)?seconds|min|minutes|frames|[hms:.]{5,}"
_UNIT_REGEX = re.compile(rf"(?i)[(\[]?(in )?({_UNITS})[)\]]?")


def remove_non_data_rows(table: Table, layout: Layout, location: str, notes: list[str]) -> Table:
    """Move a row of units into the header, drop totals and remarks, and fill omitted names."""
    roles, header = layout.roles, list(table.header)
    time_indices = [roles[role] for role in ("start", "end", "duration") if role in roles]
    name_indices = [roles[role] for role in ("recording", "file", "subject") if role in roles]
    rows: list[Row] = []
    skipped_numbers, filled_count, previous = [], 0, None
    for row_number, cells in table.rows:
        times = [cells[index] for index in time_indices]
        if not rows and any(times) and all(_UNIT_REGEX.fullmatch(cell) for cell in times if cell):
            for index in time_indices:
                header[index] += f" {cells[index]}"
            continue
        has_start = any(map(str.isdigit, "".join(times[:1])))
        is_remark = sum(map(bool, cells)) <= 1 and not has_start
        if _is_summary(cells, layout, has_start=has_start):
            skipped_numbers.append(str(row_number))
        elif is_remark and name_indices and cells[name_indices[0]]:
            previous = cells  # A heading, or a recording without labels.
        elif is_remark and layout.format_name != RANGES:
            skipped_numbers.append(str(row_number))
        else:
            if previous and name_indices and layout.format_name not in (BORIS, ELAN):
                filled_count += _fill_names(cells, previous, name_indices, roles.get("annotator"))
            rows.append((row_number, previous := cells))
    if skipped_numbers:
        numbers = ", ".join(skipped_numbers[:10]) + " and more" * (len(skipped_numbers) > 10)
        notes.append(f"{location}: row {numbers}: a total or a remark, which is not read")
    if filled_count:
        notes.append(f"{location}: an empty {header[name_indices[0]]} is read as the one above it")
    return replace(table, header=header, rows=rows)


def _is_summary(cells: list[str], layout: Layout, *, has_start: bool) -> bool:
    """Return whether the row starts with a word such as `Total` that is no label or file name."""
    index, text = next(((index, cell) for index, cell in enumerate(cells) if cell), (0, ""))
    if not SUMMARY_REGEX.fullmatch(text):
        return False
    is_complete = any(cells[i] for i in layout.tiers) and (
        has_start or layout.format_name == RANGES
    )
    return not is_complete or (index not in layout.tiers and text.casefold().strip(":") == "total")


def _fill_names(
    cells: list[str], previous: list[str], name_indices: list[int], annotator_index: int | None
) -> bool:
    """Copy the names that stand only in the first of their rows, as merged cells are saved.

    Return whether `cells` were changed.
    """
    if cells[name_indices[0]] or any(cells[i] not in ("", previous[i]) for i in name_indices):
        return False
    for index in name_indices if annotator_index is None else [*name_indices, annotator_index]:
        cells[index] = cells[index] or previous[index]
    return bool(cells[name_indices[0]])
