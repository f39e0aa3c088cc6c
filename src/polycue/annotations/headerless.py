"""Recognise the annotation tables that have no header: Audacity's labels and ELAN's export."""

import re
from itertools import pairwise

from polycue.annotations.layout import AUDACITY, ELAN, TABLE, Layout, is_numeric
from polycue.media.formats import get_file_format
from polycue.media.tables.numeric import MISSING_VALUES

_TIME_STYLES = {
    "(hh:mm:ss.ms)": re.compile(r"\d+:\d\d:\d\d\.\d+"),
    "(s)": re.compile(r"\d+\.\d+"),
    "(ms)": re.compile(r"\d+"),
    "(PAL)": re.compile(r"\d+:\d\d:\d\d:\d\d"),
}
"""The formats in which ELAN exports times, in the order of its columns."""


def find_headerless_layout(cell_rows: list[list[str]]) -> Layout | None:
    """Return the layout that the pattern of times in the first `cell_rows` shows, if any."""
    first_index = next((i for i, cells in enumerate(cell_rows) if cells[0][:1] != "#"), 0)
    # Audacity writes a label's frequency range on a line of its own, after a backslash.
    body = [cells for cells in cell_rows[first_index:] if cells[0] != "\\"]
    if not body:
        return None
    if all(len(cells) > 1 and all(map(_is_time, cells[:2])) for cells in body):
        return _find_audacity_layout(body, first_index)
    if get_file_format(body[0][0]) and all(
        len(c) == 4 and all(map(_is_time, c[1:3])) for c in body
    ):
        roles = {"file": 0, "start": 1, "end": 2}
        return Layout(TABLE, ["file", "start", "end", "label"], first_index, roles, {3: ""}, [])
    return _find_elan_layout(body, first_index)


def _is_time(cell: str) -> bool:
    return is_numeric([cell.replace(":", "")])


def _find_audacity_layout(body: list[list[str]], first_index: int) -> Layout | None:
    """Match start, end and label. With numbers as labels, the times must look like Audacity's."""
    if any(any(cells[3:]) for cells in body):
        return None
    labels = [cells[2] for cells in body if cells[2:] and cells[2]]
    is_certain = any(not _is_time(t) and t.casefold() not in MISSING_VALUES for t in labels)
    is_certain &= not is_numeric(labels)
    times = [cell for cells in body for cell in cells[:2]]
    if not is_certain and all(re.fullmatch(r"\d+[.,]\d{6}", cell) for cell in times):
        seconds = [float(cell.replace(",", ".")) for cell in times]
        intervals = list(zip(seconds[::2], seconds[1::2], strict=True))
        overlap_count = sum(first[1] > second[0] for first, second in pairwise(intervals))
        is_certain = (
            all(start <= end for start, end in intervals)
            and all(map(str.isdigit, labels))
            and 2 * overlap_count < len(intervals)
        )
    header, roles = ["start", "end", "label"], {"start": 0, "end": 1}
    return Layout(AUDACITY, header, first_index, roles, {2: ""}, [], is_certain)


def _find_elan_layout(body: list[list[str]], first_index: int) -> Layout | None:
    """Match tier, participant (optional), begin, end, duration (optional), annotation and file.

    Each of the three times has one column for each format that the user chose.
    """
    width = max(map(len, body))
    styles = [
        next(
            (
                style
                for style, regex in _TIME_STYLES.items()
                if all(regex.fullmatch("".join(cells[index : index + 1])) for cells in body)
            ),
            None,
        )
        for index in range(min(width, 32))
    ]
    start = 1 if styles[1:2] != [None] and styles[1:3] != ["(ms)", "(hh:mm:ss.ms)"] else 2
    if styles[0] or not any(styles[start : start + 1]) or styles[start] not in styles[start + 1 :]:
        return None
    style = styles[start]
    format_count = styles.index(style, start + 1) - start
    end, label = start + format_count, start + 2 * format_count
    # The annotation follows the times, so a last column in the style of a duration is a label.
    has_duration = styles[label : label + 1] == [style] and label + format_count < width
    label += format_count * has_duration
    if (
        label >= width
        or None in styles[start:label]
        or not (has_duration or start == 2 or ":" in str(style))
    ):
        return None
    header = [f"column {number}" for number in range(1, width + 1)]
    header[start], header[end] = f"begin {style}", f"end {style}"
    roles = {"tier": 0, "start": start, "end": end}
    if label + 1 < width and get_file_format(body[0][-1]) == "annotation":
        roles["file"] = width - 1
    is_certain = styles[label] is None or styles[label] == "(ms)"
    return Layout(ELAN, header, first_index, roles, {label: ""}, [], is_certain)
