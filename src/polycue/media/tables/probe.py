"""Tell from a file's first rows whether it is a table of signals."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from polycue.errors import InputError
from polycue.media.formats import get_file_format
from polycue.media.tables.cells import read_sheet_table, read_text_table
from polycue.media.tables.column_names import PERSON_WORDS, get_name_words
from polycue.media.tables.columns import Column, ColumnTable
from polycue.media.tables.roles import Role, assign_roles
from polycue.media.tables.workbook import is_workbook, read_worksheets
from polycue.settings import Stream

PROBE_ROWS = 200
_PLACEHOLDER_PREFIXES = (b"version https://git-lfs", b"<!doctype html", b"<html")
"""What a failed download leaves in place of the data."""


def detect_signal_channels(path: Path) -> list[str] | None:
    """Return the names of the channels; None if `path` is clearly no table of signals.

    Prose and tables of intervals, files or participants are none. A file of numbers that cannot
    be read gives no names. In a workbook, the longest sheet is judged.
    """
    stream = Stream(kind="signal")
    try:
        if is_workbook(path):
            rows = max(read_worksheets(path).values(), key=len, default=[(1, ["empty"])])
            table = read_sheet_table(path, rows[:PROBE_ROWS], stream)
        else:
            table = read_text_table(path, stream, PROBE_ROWS)
    except InputError:
        return [] if _is_mostly_digits(path) else None
    roles = assign_roles(table.columns, table.preamble.rate)
    if _lists_intervals(table, roles) or _lists_items(roles):
        return None
    names = [column.name for column, role in roles.items() if role is Role.CHANNEL]
    return names if names or not any(column.is_text for column in roles) else None


def _is_mostly_digits(path: Path) -> bool:
    """Return whether the first bytes have more digits than letters, or cannot tell."""
    try:
        with path.open("rb") as file:
            head = file.read(2**16)
    except OSError:
        return False
    is_placeholder = not head or head.lstrip().lower().startswith(_PLACEHOLDER_PREFIXES)
    return is_placeholder or len(re.findall(rb"\d", head)) > len(re.findall(rb"[A-Za-z]", head))


def _lists_intervals(table: ColumnTable, roles: Mapping[Column, Role]) -> bool:
    """Return whether rows have a start, an end or a duration, and a label."""
    columns = table.columns
    if not any(column.has_header for column in columns):
        if len(columns) != 3 or columns[0].is_text or columns[1].is_text:
            return False
        start, end = columns[0].values, columns[1].values
        return bool((start <= end).all() and (end[:-1] <= start[1:]).all() and len(start) > 1)
    words = {word for column in columns for word in get_name_words(column.name)}
    has_label = any(
        role in (Role.TEXT, Role.IDENTIFIER) and len(set(column.values.astype(str))) > 1
        for column, role in roles.items()
    )
    has_start = bool(words & {"start", "onset", "begin"})
    return has_start and has_label and bool(words & {"end", "offset", "stop", "duration"})


def _lists_items(roles: Mapping[Column, Role]) -> bool:
    """Return whether each row is another person, or has another name or file and no time."""
    if any(
        PERSON_WORDS.intersection(get_name_words(column.name))
        and len(np.unique(column.values)) == len(column.values) > 1
        for column, role in roles.items()
        if role in (Role.TEXT, Role.IDENTIFIER)
    ):
        return True
    if Role.TIME in roles.values() or Role.COUNTER in roles.values():
        return False
    return any(
        len(np.unique(column.values)) == len(column.values) > 1
        or len({cell for cell in column.values if get_file_format(cell)}) > 1
        for column in roles
        if column.is_text
    )
