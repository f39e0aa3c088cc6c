"""Errors for tables whose data cannot settle how they are read."""

from pathlib import Path

from polycue.errors import InputError


class MissingRateError(InputError):
    """A file has neither timestamps nor a stated rate, and its stream has no `rate`."""


def format_setting_request(*lines: str) -> str:
    """Return the end of a question, which asks for one of the params.yaml `lines`."""
    return f"add {' or '.join(f'`{line}`' for line in lines)} to this stream in params.yaml"


def require_rate(rate: float | None, row_count: int, path: Path, *, has_frames: bool) -> float:
    """Return `rate` for a file without times, or ask for it. A single row needs none."""
    if not rate and row_count > 1:
        raise MissingRateError(
            f"{path}: has no time column and states no rate; how many "
            f"{'frames' if has_frames else 'rows'} are there in a second? For 30, "
            + format_setting_request("rate: 30")
        )
    return rate or 1.0
