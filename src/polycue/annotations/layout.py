"""How a sheet of annotations is to be read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

AUDACITY, BIDS, BORIS, ELAN = "Audacity labels", "BIDS events", "BORIS", "ELAN export"
PREDICTIONS, RANGES, TABLE = "polycue predictions", "labels with time ranges", "annotation table"
_NUMBER_REGEX = re.compile(r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """How to read one sheet of annotations."""

    format_name: str
    header: list[str]
    """The file's own, or one that describes a file without a header."""
    first_index: int
    """The index of the first row of data."""
    roles: dict[str, int]
    """See `Columns.roles`."""
    tiers: dict[int, str]
    """The columns of labels, each with the name of its tier; empty if the table names none."""
    unread: list[str]
    """The names of the columns that are not read."""
    is_certain: bool = True
    """False if the sheet could as well hold a signal."""


def is_numeric(values: Sequence[str]) -> bool:
    """Return whether most `values` are numbers."""
    return 2 * sum(bool(_NUMBER_REGEX.fullmatch(value[:40])) for value in values) > len(values)
