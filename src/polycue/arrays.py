"""Array types, and named arrays under key prefixes."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
State = dict[str, Array]
"""Fitted values as named arrays of numbers or text, never of objects."""


def add_key_prefix(prefix: str, state: Mapping[str, Array]) -> State:
    """Return `state` with each key changed to `<prefix>/<key>`, so that states can be merged."""
    return {f"{prefix}/{name}": array for name, array in state.items()}


def select_key_prefix(prefix: str, state: Mapping[str, Array]) -> State:
    """Return the entries of `state` whose key starts with `<prefix>/`, without that prefix."""
    head = f"{prefix}/"
    return {name[len(head) :]: array for name, array in state.items() if name.startswith(head)}
