"""The size limits of the device readers, and the errors of the libraries that they call."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polycue.errors import InputError

MAX_COLUMNS = 20_000
MAX_VALUES = 2**29
MAX_INDIVIDUALS = 2_000


def check_value_count(count: int, path: Path) -> None:
    """Raise `InputError` if `count` exceeds `MAX_VALUES`."""
    if count > MAX_VALUES:
        raise InputError(
            f"{path}: holds {count:,} values, and the limit is {MAX_VALUES:,}; split it, or export "
            "fewer channels"
        )


@contextmanager
def report_damaged_file(path: Path, format_name: str) -> Iterator[None]:
    """Raise `InputError` for any error in the block: libraries let every kind of error through."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise InputError(f"{path}: not a readable {format_name} file ({cause})") from None
