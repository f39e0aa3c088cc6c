"""Parse the columns that qualify a column of files: `<column>_offset` and `<column>_confirmed`."""

import math
import re

from polycue.corpus.manifest_table import ManifestTable
from polycue.media.tables.delimited import normalize_column_name
from polycue.media.tables.numeric import (
    MISSING_VALUES,
    detect_decimal_separator,
    parse_seconds,
    parse_time_unit,
)

CONFIRMATIONS = {
    **dict.fromkeys(("yes", "y", "true", "1", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}


def parse_offsets(
    table: ManifestTable, prefixes: list[str], problems: list[str]
) -> list[float | None]:
    """Return each row's offset in seconds: its first non-empty `<prefix>_offset` cell, or None."""
    offsets: list[float | None] = [None] * len(table.rows)
    for prefix in reversed(dict.fromkeys(prefixes)):
        key = normalize_column_name(f"{prefix}_offset")
        name = next((name for name in table.header if strip_unit(name) == key), key)
        cells = table.get_column(name)
        separator = detect_decimal_separator(cells)
        unit = parse_time_unit(normalize_column_name(name).removeprefix(key)) or 1.0
        for index, cell in enumerate(cells):
            if cell.casefold() in MISSING_VALUES:
                continue
            try:
                if not math.isfinite(offset := parse_seconds(cell, separator, unit=unit)):
                    raise ValueError(f"{cell!r} is not a number of seconds")
                offsets[index] = offset
            except ValueError as error:
                problems.append(f"{table.origins[index]}, column {name}: {error}")
    return offsets


def strip_unit(name: str) -> str:
    """Return the normalized column name, without the unit of one such as `Face offset (ms)`."""
    return re.sub(r"(?<=offset)_?[(\[]?(m?s|sec|seconds)[)\]]?$", "", normalize_column_name(name))


def parse_confirmations(
    table: ManifestTable, column: str, problems: list[str]
) -> list[bool | None]:
    """Return each row's `<column>_confirmed` cell; None where it is empty."""
    cells = table.get_column(f"{column}_confirmed")
    problems += [
        f"{origin}, column {column}_confirmed: expected yes or no, not {cell!r}"
        for origin, cell in zip(table.origins, cells, strict=True)
        if cell and cell.casefold() not in CONFIRMATIONS
    ]
    return [CONFIRMATIONS.get(cell.casefold()) for cell in cells]
