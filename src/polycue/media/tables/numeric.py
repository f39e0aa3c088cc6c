"""Parse numbers and times as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from polycue.media.names import SECONDS_PER_UNIT, split_words

MISSING_VALUES = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
"""Case-folded cell texts that denote a missing value."""
_TO_ASCII = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": " ", "'": " "})
_TO_ASCII |= str.maketrans({"＋": "+", "，": ",", "－": "-", "．": "."})
_GROUPED_NUMBER = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|(?:[, ]\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:[. ]\d{3})+(?:,\d*)?"),
}
"""The pattern of a number with thousands separators, by its decimal separator."""
BOOLEANS = {"false": 0.0, "true": 1.0}
_QUANTITY = re.compile(
    r"([($€£] ?|)([-+−]?[.,]?\d(?:[\d.,]*\d)?(?:[eE][-+]?\d+)?)\s*"
    r"(\)|(?:[^\W\d_]|[%°$€£\ufffd])(?:[^\W\d_]|[/°²^]\d?){0,11}|)"
)
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_CLOCK_TIME = re.compile(r"(?:(\d{1,6}) days?,? )?(?:(\d{1,6}):)?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")


def parse_time_unit(name: str) -> float | None:
    """Return the seconds per unit that a column name states (0.001 for `time_ms`), or None."""
    words = reversed(split_words(name))
    return next((SECONDS_PER_UNIT[word] for word in words if word in SECONDS_PER_UNIT), None)


def detect_decimal_separator(cells: Iterable[str]) -> str | None:
    """Return `.` or `,` as the unambiguous `cells` use it; None if they use neither or both."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if ("." in cell or "," in cell) and not _AMBIGUOUS_NUMBER.fullmatch(cell.strip()):
            for separator in votes:
                votes[separator] += _parse_float(cell, separator) is not None
        if sum(votes.values()) > 200:
            break
    separators = [separator for separator, count in votes.items() if count]
    return separators[0] if len(separators) == 1 else None


def normalize_decimal_separator(cells: list[str]) -> list[str]:
    """Rewrite a column of numbers with decimal commas to decimal points; keep any other column."""
    values = [cell for cell in cells if cell.casefold() not in MISSING_VALUES]
    if detect_decimal_separator(values) != ",":
        return cells
    if any(_parse_float(cell, ",") is None for cell in values):
        return cells
    return [cell.replace(".", "").replace(",", ".") for cell in cells]


def parse_number(text: str, decimal_separator: str | None = None) -> float:
    """Parse a cell as a number; a missing value gives NaN.

    `decimal_separator` is tried first, which decides a case such as `1,250`. Raises `ValueError`
    if `text` is not a number, or is such a case and `decimal_separator` is None.
    """
    text = text.strip()
    if text.casefold() in MISSING_VALUES:
        return math.nan
    if decimal_separator is None and "," in text and _AMBIGUOUS_NUMBER.fullmatch(text):
        raise ValueError(f"{text!r} may hold a decimal or a thousands comma; use a decimal point")
    for separator in ".," if decimal_separator != "," else ",.":
        if (value := _parse_float(text, separator)) is not None:
            return value
    raise ValueError(f"{text[:40]!r} is not a number")


def is_number(text: str) -> bool:
    """Return whether `text` is a number with either decimal separator, or `true` or `false`."""
    return text.casefold() in BOOLEANS or any(
        _parse_float(text, separator) is not None for separator in ".,"
    )


def is_error_value(text: str) -> bool:
    """Return whether `text` is a spreadsheet's error, such as `#DIV/0!`."""
    return bool(re.fullmatch(r"#[A-Z/0]+[!?]?|##+", text))


def split_quantity(text: str) -> tuple[str, str] | None:
    """Return the number and the unit in a cell such as `72 bpm`, `97%` or `$5`; else None.

    The unit of `(0.98)` is `()`.
    """
    match = _QUANTITY.fullmatch(text) if len(text) < 40 else None
    if not match or not is_number(match[2]):
        return None
    unit = (match[1] + match[3]).replace(" ", "")
    return (match[2], unit) if unit and match[1].count("(") == match[3].startswith(")") else None


def parse_seconds(text: str, decimal_separator: str | None = None, *, unit: float = 1.0) -> float:
    """Parse `83.5`, `1:23.5` or `0 days 00:01:23.500` as seconds; a missing value gives NaN.

    A plain number is multiplied by `unit`, in seconds. Raises `ValueError` for any other text.
    """
    if ":" not in text:
        return parse_number(text, decimal_separator) * unit
    match = _CLOCK_TIME.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text[:40]!r} is not a time such as 83.5, 1:23.5 or 00:01:23.500")
    days, hours, minutes = (int(part or 0) for part in match.groups()[:3])
    return (days * 24 + hours) * 3600 + minutes * 60 + float(match[4].replace(",", "."))


def _parse_float(text: str, decimal_separator: str) -> float | None:
    """Return None unless `text` is a number with exactly this decimal separator, or with none."""
    text = text.translate(_TO_ASCII).strip()
    if text.endswith("-"):
        text = f"-{text[:-1]}"
    thousands_separator = "," if decimal_separator == "." else "."
    if _GROUPED_NUMBER[decimal_separator].fullmatch(text):
        text = text.replace(thousands_separator, "").replace(" ", "")
    if thousands_separator in text or "_" in text:
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
