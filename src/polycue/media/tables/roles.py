"""Tell a table's channels from its times, counters, identifiers and classes."""

import re
from collections.abc import Sequence
from enum import Enum

import numpy as np

from polycue.arrays import Array
from polycue.media.names import SECONDS_PER_UNIT, is_time_name
from polycue.media.tables import column_names as vocabulary
from polycue.media.tables.column_names import get_name_words, has_time_word, is_measurement_name
from polycue.media.tables.columns import Column
from polycue.media.tables.dates import is_time_cell
from polycue.media.tables.time_units import find_epoch_unit, get_stated_unit
from polycue.media.tables.timestamps import compute_typical_step

MIN_PATTERN_ROWS = 20
"""With fewer rows, a column's values alone do not make it a counter or a clock."""
MAX_CODE_COUNT = 16
"""A column of more distinct integers that change in most rows holds readings, not codes."""
_SAMPLE_ROWS = 5000
_UNITS = np.array([1, 1e-3, 1e-6, 1e-9])


class Role(Enum):
    """What a column is. The value is the reason why it is no channel."""

    CHANNEL = ""
    TIME = "a time or a date"
    INTERVAL = "the time between rows"
    COUNTER = "counts rows or frames"
    IDENTIFIER = "an identifier, a class or a code"
    ATTRIBUTE = "a constant of the participant or the setup"
    MASK = "says whether a row is a measurement"
    TEXT = "text"
    UNNAMED = "has no header"


def assign_roles(columns: Sequence[Column], rate: float | None) -> dict[Column, Role]:
    """Return the role of each column, by its name and its values. `rate` is the known one."""
    roles = {column: _find_role(column) for column in columns}
    by_name = {column.name.casefold(): column for column in columns if not column.is_text}
    if "success" in by_name:
        roles |= {by_name[name]: Role.MASK for name in ("success", "confidence") if name in by_name}
    if "index" in by_name and by_name.keys() & {"thumb", "middle"}:
        roles[by_name["index"]] = Role.CHANNEL  # The finger.
    if len(calendar := find_calendar_columns(columns)) >= 3:
        roles |= dict.fromkeys(calendar.values(), Role.TIME)
    clocks = [column for column, role in roles.items() if role is Role.TIME]
    clocks = [column for column in clocks if column.is_text or is_advancing(column.values)]
    undecided = [column for column, role in roles.items() if role in (Role.CHANNEL, Role.UNNAMED)]
    if not clocks:
        for column in undecided:
            if _is_implicit_clock(column, rate, is_first=column is columns[0]) and undecided[1:]:
                roles[column] = Role.TIME
                clocks.append(column)
                break
    for column in undecided[: 64 if len(undecided) > 1 else 0]:
        is_t = column.name.casefold() == "t"
        if roles[column] is not Role.TIME and (is_t or not is_measurement_name(column.name)):
            if not is_t and _counts_rows(column, MIN_PATTERN_ROWS):
                roles[column] = Role.COUNTER
            elif any(_keeps_time(column, clock, is_t=is_t) for clock in clocks):
                roles[column] = Role.TIME
    if Role.CHANNEL not in roles.values():
        roles |= {c: Role.CHANNEL for c in undecided if roles[c] is Role.COUNTER}
        roles |= {by_name[name]: Role.CHANNEL for name in by_name.keys() & {"sensor"}}
    if not any(column.has_header for column in columns):
        roles |= {column: Role.CHANNEL for column, role in roles.items() if role is Role.UNNAMED}
    return roles


def find_calendar_columns(columns: Sequence[Column]) -> dict[str, Column]:
    """Return the columns named `year`, `month`, `day`, `hour`, `minute` or `second`."""
    keys = {"min": "minute", "sec": "second"}
    names = [(column.name.casefold().removesuffix("s"), column) for column in columns]
    return {
        keys.get(name, name): column
        for name, column in names
        if keys.get(name, name) in vocabulary.CALENDAR_WORDS
        and not column.is_text
        and (name.startswith("sec") or _is_integer(get_finite(column.values[:_SAMPLE_ROWS])))
    }


def is_advancing(values: Array) -> bool:
    """Return whether `values` (T,), which may have NaN, rise and hardly ever fall."""
    steps = np.diff(get_finite(values))
    return bool(5 * (steps < 0).sum() < (steps > 0).sum())


def get_finite(values: Array) -> Array:
    """Return the finite ones of `values`, without a copy if all are."""
    is_finite = np.isfinite(values)
    return values if is_finite.all() else values[is_finite]


def _find_role(column: Column) -> Role:
    if column.is_text:
        texts = column.values[column.values != ""]
        sample = texts[:: 1 + len(texts) // 50]
        is_time = any(map(is_time_cell, sample)) and 2 * sum(
            is_time_cell(text) or text[0].isdecimal() for text in sample
        ) > len(sample)
        return Role.TIME if is_time else Role.TEXT
    words = get_name_words(column.name) if column.has_header else ()
    sample = get_finite(column.values[:_SAMPLE_ROWS])
    if role := _find_time_role(column, words, sample):
        return role
    if words and (role := _find_metadata_role(column, words, sample)):
        return role
    if column.has_header:
        return Role.CHANNEL
    is_index = column.name == "column 1" and _is_integer(sample) and is_advancing(sample)
    return Role.COUNTER if is_index else Role.UNNAMED


def _find_time_role(column: Column, words: Sequence[str], sample: Array) -> Role | None:
    name, values = column.name, column.values
    if re.fullmatch(r"t|T\d*", name):
        return None
    is_strict = is_time_name(name) or (bool(words) and is_time_name(" ".join(words)))
    if vocabulary.INTERVAL_WORDS.intersection(words) and (has_time_word(name) or "dt" in words):
        is_clock = is_advancing(sample) and 2 * (np.diff(sample) > 0).sum() >= len(sample)
        return Role.TIME if is_clock else Role.INTERVAL
    if is_strict and (words != ("t",) or is_advancing(sample)):
        return Role.TIME
    if has_time_word(name) or (words and set(words) <= vocabulary.BOUNDARY_WORDS):
        # `reaction_time` is a measurement; `host_time` and `start_time` are not.
        is_constant = not np.diff(get_finite(values)).any() and has_time_word(name)
        is_stamp = any("stamp" in word or word == "date" for word in words)
        return Role.TIME if is_stamp or is_constant or is_advancing(values) else None
    is_stated = (words == ("x",) and get_stated_unit(column)) or words == ("x", "value")
    # BIOPAC names its clock by the unit alone, which may also be short for `minimum`.
    is_stated = is_stated or (name.casefold() in SECONDS_PER_UNIT and _is_evenly_spaced(sample))
    if (is_stated or find_epoch_unit(sample[:100])) and is_advancing(sample):
        return Role.TIME
    return None


def _find_metadata_role(column: Column, words: Sequence[str], sample: Array) -> Role | None:
    name, last_word = column.name.casefold(), words[-1]
    if name in ("id", "subject", "label", "class"):
        return Role.IDENTIFIER
    if "".join(words) in vocabulary.ATTRIBUTE_WORDS or vocabulary.SETUP_WORDS.intersection(words):
        values = get_finite(column.values)
        is_constant = len(column.values) > 1 and len(values) and not np.ptp(values)
        return Role.ATTRIBUTE if is_constant else None
    if not _is_integer(sample):
        return None
    if last_word in vocabulary.COUNTER_WORDS and not {"step", "steps", "beat"}.intersection(words):
        if name == "frame" or not np.diff(sample).any() or is_advancing(sample):
            return Role.COUNTER
        if len(words) == 1:
            return None
        last_word = words[-2]
    if last_word in ("count", "cnt", "n", "i") and _counts_rows(column, 4):
        return None if is_measurement_name(column.name) else Role.COUNTER
    is_class = last_word in vocabulary.STATE_WORDS and bool(
        np.count_nonzero(np.diff(sample)) <= max(3, len(sample) / 10)
    )
    is_class |= bool(vocabulary.LABEL_WORDS.intersection(words))
    return Role.IDENTIFIER if is_class or _is_code(column.name, words, sample) else None


def _is_code(name: str, words: Sequence[str], sample: Array) -> bool:
    """Return whether the integers in `sample` are identifiers or event codes, not raw readings."""
    last_word = words[-1]
    if last_word in ("id", "uuid", "serial"):
        return True
    if last_word in vocabulary.PERSON_WORDS:
        return not name[-1].isdecimal()  # `person1` and `person2` are a channel for each person.
    if name.isupper() and name.endswith("ID") and is_advancing(sample):
        return True
    is_event = words[0] in vocabulary.EVENT_WORDS and set(words[1:]) <= vocabulary.EVENT_QUALIFIERS
    if not (is_event or last_word in vocabulary.ID_WORDS or name.casefold() == "sensor"):
        return False
    # A reading takes many values, and moves both ways from row to row.
    steps = np.diff(sample)
    is_varying = 10 * min((steps > 0).sum(), (steps < 0).sum()) > len(sample)
    return not (is_varying and len(np.unique(sample)) > MAX_CODE_COUNT)


def _is_evenly_spaced(sample: Array) -> bool:
    step = compute_typical_step(sample)
    return bool(step and (np.abs(np.diff(sample) - step) < step / 2).mean() > 0.8)


def _is_integer(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


def _counts_rows(column: Column, min_row_count: int) -> bool:
    """Return whether `column` holds integers that rise by 1, apart from overflows and losses."""
    sample = get_finite(column.values[:_SAMPLE_ROWS])
    if len(sample) < min_row_count or not _is_integer(sample[:10]):
        return False
    steps = np.diff(sample)
    return bool((steps == 1).mean() > 0.9 and steps.all())


def _is_implicit_clock(column: Column, rate: float | None, *, is_first: bool) -> bool:
    """Return whether `t`, or a first column of any name, is the time in a table without another.

    `T` may be a temperature, and a first column a ramp. With `rate`, the steps must agree with it.
    """
    name, sample = column.name, get_finite(column.values[:_SAMPLE_ROWS])
    if name.casefold() != "t" and not (is_first and not is_measurement_name(name)):
        return False
    if name == "t":
        # The rows may be in another order, but a temperature's values are not evenly spaced.
        is_timelike = len(sample) < 4 or is_advancing(-sample) or _is_shuffled_clock(sample)
        return is_advancing(sample) or (is_first and is_timelike)
    step = compute_typical_step(sample)
    if not is_advancing(sample) or (not is_first and sample[0] > 2 * step):
        return False
    if name != "T" and (len(sample) < 4 or step == 1):
        return False
    if rate and not (np.abs(step * _UNITS * rate - 1) < 0.05).any():
        return False
    return _is_evenly_spaced(sample)


def _is_shuffled_clock(sample: Array) -> bool:
    """Return whether `sample` is evenly spaced once sorted, with each time about equally often."""
    times, counts = np.unique(sample, return_counts=True)
    return _is_evenly_spaced(times) and bool((counts == np.median(counts)).mean() > 0.8)


def _keeps_time(column: Column, clock: Column, *, is_t: bool) -> bool:
    """Return whether `column` advances as `clock` does, in seconds or a thousandth of them."""
    values = column.values
    if clock.is_text or len(values) < (2 if is_t else MIN_PATTERN_ROWS):
        return is_t and column.name == "t" and is_advancing(values)
    span, clock_span = values[-1] - values[0], clock.values[-1] - clock.values[0]
    if not (span > 0 and clock_span > 0) or (column.name == "T" and span < values[0] < 400):
        return False
    thousands = np.log10(span / clock_span) / 3
    return bool(abs(thousands - np.rint(thousands)) < 0.003) and is_advancing(values)
