"""Names of channels, and the choice between the parts of a file that has several."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from polycue.errors import InputError
from polycue.media.tables.questions import format_setting_request
from polycue.settings import Stream

_BOOKKEEPING_PATTERN = re.compile(
    r"(status|sti|trig(ger)?s?|markers?|events?|(sample|packet)?[\W_]*counter|time[\W_]*stamps?)"
    r"[\W_]*\d*",
    re.IGNORECASE,
)


class AmbiguousPartError(InputError):
    """A file has several parts, and the stream's `variable` selects none of `part_names`."""

    def __init__(self, message: str, part_names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.part_names = part_names


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Append ` 2`, ` 3`, ... to each repetition of a name."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} {counts[name]}")
    return unique_names


def select_channels(names: Sequence[str], stream: Stream) -> tuple[list[int], dict[str, str]]:
    """Return the indices of an amplifier's channels to read, and the reason for each other one.

    A trigger channel holds the conditions, and a counter the time, so neither is read unless
    `stream.columns` names it.
    """
    requested = {name.casefold() for name in stream.columns or ()}
    if requested and requested <= {name.casefold() for name in names}:
        return [index for index, name in enumerate(names) if name.casefold() in requested], {}
    omitted = dict.fromkeys(filter(_BOOKKEEPING_PATTERN.fullmatch, names), "triggers or a counter")
    return [index for index, name in enumerate(names) if name not in omitted], omitted


def select_part(
    names: Sequence[str], stream: Stream, path: Path, *, default: str | None = None
) -> tuple[int, dict[str, str]]:
    """Return the index in `names` of `stream.variable`, else of `default`, else of the only name.

    The second result says how to read each of the other parts.
    """
    keys = [name.casefold() for name in names]
    choice = stream.variable or (default if default in names else None)
    if choice is None and len(names) == 1:
        choice = names[0]
    if choice is None or choice.casefold() not in keys:
        if not names:
            raise InputError(f"{path}: holds no samples")
        problem = f"has no part named {choice}" if choice else "has several parts"
        raise AmbiguousPartError(
            f"{path}: {problem}. Which of {', '.join(names)[:300]} is this stream? "
            f"Use a stream for each; {format_setting_request(f'variable: "{names[0]}"')}",
            names,
        )
    index = keys.index(choice.casefold())
    other_names = [*names[:index], *names[index + 1 :]]
    return index, {name: f'needs a stream with `variable: "{name}"`' for name in other_names}
