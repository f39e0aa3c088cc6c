"""Find the labels of drafted recordings whose directories name no class."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from polycue.annotations.reader import read_annotation_file
from polycue.corpus.path_fields import RecordingKey
from polycue.errors import InputError
from polycue.media.devices.registry import detect_device_format
from polycue.media.formats import get_file_format
from polycue.media.tables.delimited import read_table
from polycue.media.tables.loading import load_table
from polycue.media.tables.roles import Role
from polycue.media.tables.signals import read_signal_table
from polycue.records import Source
from polycue.settings import Stream

LABEL_COLUMNS = ("label", "class", "activity", "behavior", "behaviour", "action")
MAX_LIST_BYTES = 2**24
"""A larger table is not searched for a list of files and their labels."""
_NUMBER_REGEX = re.compile(r"\d+(?![^\W_])")
"""Digits that end a word: a take, a session or a date."""

type Rows = dict[RecordingKey, dict[str, str]]
type Labels = dict[RecordingKey, str]


def read_listed_labels(path: Path, files: Rows) -> Labels:
    """Return the labels in a table with a column of labels and one that names most of `files`."""
    if get_file_format(path.name) != "table" or path.stat().st_size > MAX_LIST_BYTES:
        return {}
    keys_by_name = defaultdict(set)
    for key, paths in files.items():
        for file in map(Path, paths.values()):
            for name in (file.name, file.stem, f"{file.parent.name}/{file.name}", key[-1]):
                keys_by_name[name].add(key)
    for label_column in LABEL_COLUMNS:
        with suppress(InputError):
            table = read_table(path, required=[label_column])
            for column in filter(None, table.header):
                rows = zip(table.get_column(column), table.get_column(label_column), strict=True)
                pairs = {
                    (key, label)
                    for name, label in rows
                    if len(keys := keys_by_name.get(name, ())) == 1
                    for key in keys
                }
                if 2 * len(pairs) > len(files) and len(labels := dict(pairs)) == len(pairs):
                    return labels
    return {}


def read_inline_labels(paths: Mapping[RecordingKey, str]) -> dict[RecordingKey, set[str]]:
    """Return the distinct cells of each table's column of labels; none unless all have one."""
    labels = {}
    for key, path in zip(paths, map(Path, paths.values()), strict=True):
        if get_file_format(path.name) != "table" or detect_device_format(path):
            return {}
        try:
            _, roles = load_table(Source(path), Stream(kind="signal"))
        except InputError:
            return {}
        columns = {c.name.casefold(): c for c in roles if roles[c] in (Role.TEXT, Role.IDENTIFIER)}
        if not (name := next(filter(columns.__contains__, LABEL_COLUMNS), None)):
            return {}
        cells = set(columns[name].values.tolist())
        labels[key] = {c if isinstance(c, str) else f"{c:g}" for c in cells} - {"", "nan"}
    return labels


def has_timed_labels(path: Path) -> bool:
    """Return whether a table of signals also reads as timed labels, on the same time axis."""
    try:
        segments = read_annotation_file(path).segments
        table = read_signal_table(Source(path), Stream(kind="signal"))
    except InputError:
        return False
    if not segments or len(table.times) < 2:
        return False
    last_time = max(segment.end for segment in segments)
    last_time -= (table.clock_start or 0) if segments[0].is_wall_clock else 0
    return bool(table.times[0] < last_time < table.times[-1] + 1)


def infer_labels_from_names(fields: Rows) -> Labels:
    """Return the text in each recording's name besides its subject and its take, if it is a class.

    It is if there are several such texts, and most of them occur in several subjects' names.
    """
    words = {
        key: re.findall(r"[^\W_]+", _NUMBER_REGEX.sub(" ", key[-1].replace(row["subject"], " ")))
        for key, row in fields.items()
    }
    common = set.intersection(*map(set, words.values()))
    labels = {key: "_".join(w for w in words[key] if w not in common) for key in fields}
    subjects = defaultdict(set)
    for key, row in fields.items():
        subjects[labels[key]].add(row["subject"])
    shared_count = sum(len(names) > 1 for names in subjects.values())
    is_class = "" not in subjects and shared_count > max(1, len(subjects) / 2)
    return labels if is_class else {}
