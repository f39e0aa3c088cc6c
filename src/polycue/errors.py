"""The one error type for bad input."""

from collections.abc import Iterable


class InputError(ValueError):
    """Parameters or data that polycue cannot use. The message names the location and the cause."""


def raise_input_errors(problems: Iterable[str]) -> None:
    """Raise one `InputError` with a line for each distinct message in `problems`, if any."""
    if lines := list(dict.fromkeys(problems)):
        raise InputError("\n".join(lines))
