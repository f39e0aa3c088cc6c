"""Recognise the numbers that devices write for a lost measurement."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array
from polycue.media.names import split_words

MAX_MAGNITUDE = 1e30
_NINES = [*(10.0**digits - 1 for digits in range(3, 10)), 999.9, 999.99, 999.999, 9999.9, 9999.99]
_LIMITS = [2.0**bits - offset for bits in (15, 16, 31, 32, 63) for offset in (0, 1)]
_LARGE_CODES = [*_NINES, *_LIMITS, *(10.0**exponent for exponent in range(6, 30))]
_CODES = np.array([*_LARGE_CODES, *np.negative(_LARGE_CODES), -99, -99.9, -99.99, -1])
_NONZERO_WORDS = {"hr", "bpm", "heart", "heartrate", "ibi", "spo2", "pupil", "gaze", "por"}
"""The quantities for which devices write 0 when they have no measurement."""


def mask_missing_values(
    values: Array, names: Sequence[str], codes: Sequence[float]
) -> tuple[Array, list[str]]:
    """Replace `codes`, infinities and recognised codes in `values` (T, D) with NaN.

    A customary code, such as -999 or 1e8, is recognised where it is a column's extreme and lies
    apart from its other values. Returns the values, copied if any changed, and a note for each
    recognised code.
    """
    minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
    if codes or (np.fmax(-minima, maxima) >= MAX_MAGNITUDE).any():
        values = np.where(np.isin(values, codes) | (abs(values) >= MAX_MAGNITUDE), np.nan, values)
        minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
    names_by_code: dict[float, list[str]] = {}
    is_candidate = np.isin(minima, [*_CODES, 0]) | np.isin(maxima, _CODES)
    for index in np.flatnonzero(is_candidate).tolist():
        for code in dict.fromkeys([maxima[index], minima[index]]):
            is_possible = code in _CODES or (
                code == 0 and _NONZERO_WORDS.intersection(split_words(names[index]))
            )
            if is_possible and _is_missing_code(code, values[:, index]):
                values = values if names_by_code else values.copy()
                values[values[:, index] == code, index] = np.nan
                names_by_code.setdefault(code, []).append(names[index])
    return values, [
        f"{code:.10g} is read as missing in {', '.join(columns)[:200]}"
        for code, columns in names_by_code.items()
    ]


def _is_missing_code(code: float, column: Array) -> bool:
    """Return whether `code`, an extreme of `column`, is too far from the rest to be a value."""
    column = column[~np.isnan(column)]
    is_code = column == code
    others = column[~is_code]
    if not len(others):
        return bool(code <= -999 or code >= 99_999)
    if abs(code) <= 1:
        # A signal approaches a true value gradually, and takes many others.
        if others.min() <= 0 or len(np.unique(others)) < 5:
            return False
        jumps = np.abs(np.diff(column))[is_code[1:] != is_code[:-1]]
        return bool(np.median(jumps) > 5 * np.abs(np.diff(others)).mean())
    if code < 0 <= others.min():
        return True
    distance = np.abs(others - code).min()
    return bool(distance > 2 * np.ptp(others) and distance > abs(code) / 2)
