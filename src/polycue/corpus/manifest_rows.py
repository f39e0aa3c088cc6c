"""The rows of a manifest, and which of them the names in an annotation file denote."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from polycue.media.formats import get_file_format
from polycue.media.names import split_words
from polycue.records import Source


class AnnotationSource(NamedTuple):
    """An annotation file, with the cells `<column>_offset` and `<column>_confirmed` if filled."""

    path: Path
    offset: float | None = None
    is_confirmed: bool | None = None


@dataclass(eq=False)
class ManifestRow:
    """What one row says about a recording's files."""

    id: str
    subject: str
    session: str = ""
    file_names: list[str] = field(default_factory=list)
    """The cells of its columns of media and signals."""
    sources: dict[str, Source] = field(default_factory=dict)
    fixed_streams: set[str] = field(default_factory=set)
    """The streams whose offset is stated, or has been derived from an annotation file."""
    annotations: dict[str, AnnotationSource] = field(default_factory=dict)
    """By column."""


def split_path(text: str) -> list[str]:
    """Return the case-folded components of a path or URL of any system, last first."""
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/").split("/")[::-1]


def get_stem(name: str) -> str:
    """Return the file name without its suffix, if it has a known one."""
    return name.rpartition(".")[0] if get_file_format(name) else name


def count_common_components(first: str, second: str) -> int:
    """Score how far the ends of two paths agree: 0 if their stems differ, else 1 for the stem and
    1 each for the suffix and every parent directory in common."""
    (name, *directories), (other_name, *other_directories) = split_path(first), split_path(second)
    if get_stem(name) != get_stem(other_name):
        return 0
    pairs = zip([*directories, ""], [*other_directories, None], strict=False)
    return 1 + (name == other_name) + next(i for i, (a, b) in enumerate(pairs) if a != b)


class RowIndex:
    """Finds the rows that a name denotes."""

    def __init__(self, rows: Sequence[ManifestRow]) -> None:
        self._rows: dict[tuple[str, str], list[ManifestRow]] = defaultdict(list)
        self.find_rows = cache(self._find_rows)
        for row in rows:
            keys = [("id", row.id), ("subject", row.subject.casefold())]
            keys += [("words", _join_words(get_stem(row.id)))]
            keys += [("session", _join_words(f"{row.subject} {row.session}"))] * bool(row.session)
            keys += [("stem", get_stem(split_path(name)[0])) for name in row.file_names]
            keys += [("path", "/".join(split_path(name)[:2])) for name in row.file_names]
            for key in dict.fromkeys(keys):
                self._rows[key].append(row)

    def _find_rows(self, name: str, kind: str) -> list[list[ManifestRow]]:
        """Return the candidates for `name`, which is the field `kind` of a `RecordingKey`.

        A name is tried as an id, as a file's path or stem, and as a subject. Each candidate is one
        row, or all the rows that share the named file. Several candidates make `name` ambiguous.
        """
        if not name:
            return []
        stem = get_stem(split_path(name)[0])
        keys = [("id", name), ("path", "/".join(split_path(name)[:2])), ("stem", stem)]
        keys += [("words", _join_words(stem)), ("session", _join_words(name))]
        keys += [("subject", name.casefold())]
        for key in keys[-1:] + keys if kind == "subject" else keys:
            if not (rows := self._rows.get(key)):
                continue
            if key[0] == "id":
                return [rows[:1]]  # A repeated id is reported by itself.
            if key[0] not in ("path", "stem"):
                return [[row] for row in rows]
            rows_by_file, scores = defaultdict(list), {}
            for row in rows:
                file = max(row.file_names, key=lambda file: count_common_components(file, name))
                rows_by_file[file].append(row)
                scores[file] = count_common_components(file, name)
            best_score = max(scores.values())
            return [rows_by_file[file] for file in scores if scores[file] == best_score]
        return []


def _join_words(name: str) -> str:
    return " ".join(split_words(name.casefold()))
