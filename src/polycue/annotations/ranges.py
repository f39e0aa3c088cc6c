"""Parse cells that hold labels with their times, such as `Walking[0 to 3.5]; Sitting (4-9)`."""

import re

from polycue.annotations.times import parse_time

MAX_CELL_LENGTH = 100_000
_TIME = r"\d[\d:]{0,20}+(?:[.,]\d{1,20}+)?(?: ?(?:ms|sec|s))?"
_RANGE_REGEX = re.compile(rf"(?i)({_TIME}) ?(?:to|-->|->|[-–—~ ]|\.\.|, ) ?({_TIME})")
_UNCLOSED_REGEX = re.compile(r"(\[[^\[\]]{0,200}\d) ?(?=[;,] ?[^\W\d][^\[\];]{0,200}\[)")
"""Matches times whose closing bracket is missing before the next label."""
_BRACKETS_REGEX = re.compile(r"[\[(]([^\[\]()]*)(?:[\])]|$)")
_SEPARATORS = " ;,|:&"


def has_ranges(cell: str) -> bool:
    """Return whether `cell` has a label followed by a time range in brackets."""
    return any(
        match.start() and _RANGE_REGEX.match(match[1].strip())
        for match in _BRACKETS_REGEX.finditer(" ".join(cell[:1000].split()))
    )


def parse_ranges(cell: str) -> list[tuple[float, float, str]]:
    """Return the start and end in seconds, and the label, of each range in `cell`.

    A label may have several ranges, as `nod[1-2; 5-6]` or `nod[1-2][5-6]`. One time in square
    brackets is a point. Any other text in brackets is part of the label.

    Raises
    ------
    ValueError
        If a label has no range, a range has no label, or `cell` exceeds `MAX_CELL_LENGTH`.
    """
    if len(cell) > MAX_CELL_LENGTH:
        raise ValueError(f"the cell exceeds the limit of {MAX_CELL_LENGTH:,} characters")
    cell = _UNCLOSED_REGEX.sub(r"\1]", " ".join(cell.split()))
    ranges, position, label = [], 0, ""
    for match in _BRACKETS_REGEX.finditer(cell):
        if not (intervals := _parse_intervals(match[1], allow_points=match[0][0] == "[")):
            continue
        label = cell[position : match.start()].strip(_SEPARATORS) or label
        label += ")" * (label.count("(") == label.count(")") + 1)
        if not label:
            raise ValueError(f"the range {match[0][:60]} has no label")
        if ";" in label or re.search(r"\[\s*\d", label):
            raise ValueError(_format_missing_range(label.partition(";")[0]))
        ranges += [(start, end, label) for start, end in intervals]
        position = match.end()
    if remainder := cell[position:].strip(f"{_SEPARATORS}."):
        raise ValueError(_format_missing_range(remainder))
    return ranges


def _format_missing_range(text: str) -> str:
    return f"{text[:60]!r} has no time range such as [1.5 to 4]"


def _parse_intervals(text: str, *, allow_points: bool) -> list[tuple[float, float]]:
    """Parse the text between brackets; the result is empty if it is not a list of times."""
    pairs = _RANGE_REGEX.findall(text) if len(text) <= 2000 else []
    if not pairs and allow_points and re.fullmatch(_TIME, text.strip()):
        pairs = [(text.strip(), text.strip())]
    elif not pairs or re.sub(r"and|[\s;,&]", "", _RANGE_REGEX.sub("", text)):
        return []
    return [(parse_time(start, "", None), parse_time(end, "", None)) for start, end in pairs]
