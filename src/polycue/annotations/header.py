"""Find the header of an annotation table, and which tool or convention it follows."""

import unicodedata
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from polycue.annotations.columns import (
    Columns,
    is_auxiliary_name,
    is_generic_name,
    match_columns,
)
from polycue.annotations.layout import (
    BIDS,
    BORIS,
    ELAN,
    PREDICTIONS,
    RANGES,
    TABLE,
    Layout,
    is_numeric,
)
from polycue.annotations.ranges import has_ranges
from polycue.media.formats import get_file_format
from polycue.media.tables.numeric import MISSING_VALUES
from polycue.media.tables.rows import HEADER_SEARCH_ROWS

MAX_NUMERIC_COLUMNS = 4
"""A table with intervals and more columns of other numbers holds features of windows."""


def find_named_layout(cell_rows: list[list[str]], path: Path) -> Layout | None:
    """Return the layout that a header among the first `cell_rows` describes, if any."""
    layouts = []
    for index, header in enumerate(cell_rows[:HEADER_SEARCH_ROWS]):
        if sum(map(bool, header)) < 2 or len(header) > 1000:
            continue
        header = [unicodedata.normalize("NFKC", name) for name in header]
        columns = match_columns(header)
        if not columns.roles.keys() & {"start", "file", "recording", "id", "subject", "label"}:
            continue
        body = [cells + [""] * len(header) for cells in cell_rows[index + 1 :]]
        if layout := _build_layout(header, columns, body, path):
            layouts.append(replace(layout, first_index=index + 1))
            if columns.has_intervals or layout.format_name != TABLE:
                return layouts[-1]
    # A row of data may hold a word such as `start`, but the header has more names.
    return max(layouts, key=lambda layout: len(layout.roles), default=None)


def _build_layout(
    header: list[str], columns: Columns, body: list[list[str]], path: Path
) -> Layout | None:
    names = [name.casefold() for name in header]
    values = [
        [cells[index] for cells in body if cells[index].casefold() not in MISSING_VALUES]
        for index in range(len(header))
    ]
    format_name = _identify_format(names, path)
    roles = _complete_roles(names, columns, values, format_name)
    # The columns that may hold labels: the one that is named so, then those without a role.
    free = [roles["label"]] if "label" in roles else []
    free += [i for i in (*columns.others, *columns.roles.values()) if i not in roles.values()]
    numeric = [index for index in free if is_numeric(values[index])]
    ranges = [i for i in free if 2 * sum(map(has_ranges, values[i])) > len(values[i])]
    if ranges and not columns.has_intervals and format_name != BORIS:
        roles.pop("start", None)
        # In a list of subjects, `young (18-30)` is no timed label.
        is_certain = bool(roles.keys() & {"file", "recording", "label"})
        format_name, labels = RANGES, ranges
    elif "start" not in roles:
        return None
    elif format_name == BORIS:
        labels, is_certain = [names.index("behavior")], True
        free = [index for index in free if names[index].startswith("modifier")]
    elif format_name == BIDS:
        preferred = [names.index(name) for name in ("trial_type", "value") if name in names]
        labels, is_certain = [*preferred, *free[: "label" in roles]][:1], True
    elif format_name == ELAN and "tier" not in roles:
        labels, is_certain = [index for index in free if header[index]], True
    else:
        labels = _select_label_columns(names, roles, [i for i in free if values[i]], numeric)
        feature_count = len(set(numeric) - {roles.get("label")})
        if "label" in roles and columns.has_intervals:
            is_certain = feature_count <= MAX_NUMERIC_COLUMNS
        elif columns.has_intervals or format_name != TABLE:
            # A text column may name the file or the condition of a table of windows' features.
            features = [index for index in numeric if not is_auxiliary_name(names[index])]
            is_coded = any(len(set(values[index])) > 1 for index in labels if index not in numeric)
            is_coded &= len(features) <= MAX_NUMERIC_COLUMNS
            is_certain = bool(labels) and (not numeric or is_coded or "selection" in names)
        elif set(labels) <= set(numeric):
            return None
        else:
            is_certain = "label" in roles and not numeric
    tiers = {index: header[index] for index in labels}
    if len(labels) == 1 and (format_name == BORIS or is_generic_name(header[labels[0]])):
        tiers = {labels[0]: ""}
    unread = [header[index] for index in free if index not in tiers and values[index]]
    unread = [] if format_name == PREDICTIONS else list(filter(None, unread))
    return Layout(format_name, header, 0, roles, tiers, unread, is_certain)


def _complete_roles(
    names: Sequence[str], columns: Columns, values: Sequence[Sequence[str]], format_name: str
) -> dict[str, int]:
    """Correct the roles that the columns' names suggest, by the format and the `values`."""
    roles = dict(columns.roles)
    if format_name == BORIS:
        # These names are fixed. The user's own variables may have any other, such as `Start time`.
        roles = {r: i for r, i in roles.items() if r not in ("end", "duration", "tier", "rate")}
        for role, name in (("start", "time"), ("start", "start (s)"), ("end", "stop (s)")):
            roles |= {role: names.index(name)} if name in names else {}
        return roles
    if format_name == BIDS:
        roles = {role: index for role, index in roles.items() if role not in ("end", "status")}
        roles |= {"start": names.index("onset"), "duration": names.index("duration")}
    if "tier" in roles and names[roles["tier"]] == "task" and "label" not in names:
        del roles["tier"]  # The experiment's task, and not polycue's.
    for index in columns.others:
        words = {value.casefold() for value in values[index]}
        if {"start"} < words <= {"start", "stop", "end", "point"} and "end" not in roles:
            roles["status"] = index
        elif words and all(map(get_file_format, words)) and "stim" not in names[index]:
            roles.setdefault("file", index)
    # A first column such as `Dyad` may name the recording.
    is_unused = 0 in columns.others and 0 not in roles.values() and "label" in roles
    is_name = not is_auxiliary_name(names[0]) and not match_columns(names[:1]).roles
    if is_unused and is_name and not roles.keys() & {"recording", "file"}:
        roles.setdefault("id", 0)
    return roles


def _select_label_columns(
    names: Sequence[str], roles: dict[str, int], free: Sequence[int], numeric: Container[int]
) -> list[int]:
    """Return the columns named as labels, or else those of the `free` columns that hold text."""
    if "label" in roles:
        if "tier" in roles or names[roles["label"]] == "label":
            return [roles["label"]]
        # `Activity` beside `Behaviour` is a second coding scheme.
        return [roles["label"]] + [
            index
            for index in free
            if "label" in match_columns([names[index]]).roles
            and not (index == roles["label"] or index in numeric or is_generic_name(names[index]))
        ]
    candidates = [index for index in free if not is_auxiliary_name(names[index])]
    labels = [index for index in candidates if index not in numeric] or candidates
    if not labels and "subject" in roles:  # Speaker turns.
        return [roles.pop("subject")]
    return labels[:1] if "tier" in roles else labels


def _identify_format(names: Sequence[str], path: Path) -> str:
    """Identify the tool from the case-folded column `names`."""
    name_set = set(names)
    is_tabular = {"time", "status"} <= name_set and bool({"total length", "fps"} & name_set)
    if "behavior" in name_set and ("observation id" in name_set or is_tabular):
        return BORIS
    if {"task", "start", "end", "label"} <= name_set and {"confidence", "checksum"} & name_set:
        return PREDICTIONS
    is_event_file = "trial_type" in name_set or path.stem.endswith("events")
    if {"onset", "duration"} <= name_set and is_event_file:
        return BIDS
    return ELAN if any(name.startswith("begin time - ") for name in names) else TABLE
