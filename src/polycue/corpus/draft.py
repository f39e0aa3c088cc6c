"""Draft the rows of a manifest from the files in a directory."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import count
from pathlib import Path

from polycue.annotations.reader import list_recording_names
from polycue.corpus.draft_labels import (
    Rows,
    has_timed_labels,
    infer_labels_from_names,
    read_inline_labels,
    read_listed_labels,
)
from polycue.corpus.inventory import Inventory, take_inventory
from polycue.corpus.path_fields import PATTERN_ADVICE, RecordingKey, compile_pattern, infer_fields
from polycue.corpus.stream_names import split_annotation_path, split_stream_paths
from polycue.errors import InputError, raise_input_errors
from polycue.media.formats import get_file_format

ANNOTATION_COLUMN = "annotation"
MAX_LISTED_FILES = 20


def draft_manifest(
    directory: Path, pattern: str | None = None, log: Callable[[str], None] = lambda _: None
) -> list[dict[str, str]]:
    """Group the files under `directory` into recordings.

    Files that differ only in suffix, stream or stream directory (`video/`, `audio/`) are one
    recording.

    Parameters
    ----------
    directory
        The root of the data, searched at any depth.
    pattern
        The end of each file's path without its suffix. Each `{field}` becomes a column, except
        `{stream}`, which names the file's column; `*` skips text. Without a pattern, a file's
        directory is its label, and its subject is a part of its path such as `p01`.
    log
        Receives the names of the files that are left out, with the reason.

    Returns
    -------
    list of dict
        One row per recording. All rows have the same keys, and paths are absolute.
    """
    directory = directory.absolute()
    inventory = take_inventory(directory)
    if not inventory.streams:
        raise InputError(f"{directory}: contains no video, audio, images or tables of signals")
    fields, files, keys_by_path = _group_streams(inventory, directory, pattern)
    _attach_annotations(inventory, directory, files, keys_by_path)
    has_labels = any("label" in row for row in fields.values()) or any(
        ANNOTATION_COLUMN in column for row in files.values() for column in row
    )
    if not has_labels and (origin := _add_labels(inventory, fields, files, bool(pattern))):
        log(f"The labels are taken from {origin}.")
    for line in _describe_left_out(inventory.left_out, directory):
        log(line)
    return _complete_rows(fields, files)


def _group_streams(
    inventory: Inventory, directory: Path, pattern: str | None
) -> tuple[Rows, Rows, dict[RecordingKey, RecordingKey]]:
    """Return the fields and the files of each recording, and the recording of each path's key."""
    regex = compile_pattern(pattern) if pattern else None
    channels = {path.relative_to(directory): names for path, names in inventory.streams.items()}
    parts = {
        directory / path: (key or (directory.name,), column)
        for path, (key, column) in split_stream_paths(channels).items()
    }
    inferred = {} if regex else infer_fields([key for key, _ in parts.values()])
    fields: Rows = {}
    files: Rows = defaultdict(dict)
    keys, unmatched_paths, problems = {}, [], []
    for path, (path_key, column) in parts.items():
        row = _match_fields(regex, path_key, path) if regex else inferred.get(path_key)
        if row is None:
            unmatched_paths.append(path)
            continue
        key = path_key
        if stream := row.pop("stream", None):
            key, column = tuple(row.values()), stream
        if column in files[key]:
            problems.append(
                f"{path}: {files[key][column]} is already this recording's {column}; "
                f"{PATTERN_ADVICE}"
            )
        fields[key], files[key][column], keys[path_key] = row, str(path), key
    unmatched_paths = _leave_out_other_tables(inventory, unmatched_paths)
    if unmatched_paths:
        first_path, *other_paths = unmatched_paths
        cause = f"does not match the pattern {pattern}" if pattern else "its path names no subject"
        remainder = f" (and {len(other_paths)} more)" if other_paths else ""
        problems.append(f"{first_path}{remainder}: {cause}; {PATTERN_ADVICE}")
    raise_input_errors(problems)
    return fields, files, keys


def _add_labels(inventory: Inventory, fields: Rows, files: Rows, has_pattern: bool) -> str:
    """Add labels from a list of files, the tables themselves or the names; return their origin."""

    def set_labels(labels: Mapping[RecordingKey, str]) -> None:
        for key, label in labels.items():
            fields[key]["label"] = label

    for path in inventory.left_out:
        if labels := read_listed_labels(path, files):
            set_labels(labels)
            del inventory.left_out[path]
            return path.name
    for column in next(iter(files.values())):
        paths = {key: row[column] for key, row in files.items() if column in row}
        cells = read_inline_labels(paths)
        if len(set().union(*cells.values())) < 2:
            continue
        if all(len(values) < 2 for values in cells.values()):
            set_labels({key: "".join(values) for key, values in cells.items()})
        elif has_timed_labels(Path(next(iter(paths.values())))):
            for key, name in paths.items():
                files[key][ANNOTATION_COLUMN] = name
        else:
            continue
        return f"a column of the tables under {column}"
    set_labels(labels := {} if has_pattern else infer_labels_from_names(fields))
    return "the files' names" if labels else ""


def _match_fields(regex: re.Pattern[str], key: RecordingKey, path: Path) -> dict[str, str] | None:
    """Match the key, then the full path. A pattern with `{stream}` tries the full path first."""
    candidates = ["/".join(key), path.with_suffix("").as_posix()]
    for text in reversed(candidates) if "stream" in regex.groupindex else candidates:
        if match := regex.fullmatch(text):
            return match.groupdict()
    return None


def _leave_out_other_tables(inventory: Inventory, unmatched_paths: list[Path]) -> list[Path]:
    """Return the unmatched paths that may be recordings. A table that shares no channel with a
    matched one is more likely a list of participants, and is left out."""
    unmatched = set(unmatched_paths)
    matched = [names for path, names in inventory.streams.items() if path not in unmatched]
    known_channels = {name for names in matched for name in names}
    for path in unmatched_paths:
        names = inventory.streams[path]
        is_unlike = known_channels.isdisjoint(names) and (names or not path.stat().st_size)
        if matched and get_file_format(path.name) == "table" and is_unlike:
            inventory.left_out[path] = "its path names no recording, and it is unlike the others"
    return [path for path in unmatched_paths if path not in inventory.left_out]


def _attach_annotations(
    inventory: Inventory, directory: Path, files: Rows, keys: Mapping[RecordingKey, RecordingKey]
) -> None:
    """Give each annotation file to the recording that its path names. A file whose rows name their
    recordings goes to all that its path allows."""
    keys_by_stem = defaultdict(set)
    for path_key, key in keys.items():
        keys_by_stem[path_key[-1]].add(key)
    for path in inventory.annotations:
        path_key = split_annotation_path(path.relative_to(directory))
        recordings, suffix = _find_recordings(path_key, keys, keys_by_stem)
        if not recordings and (not path_key or list_recording_names(path)):
            recordings = [key for name, key in keys.items() if name[: len(path_key)] == path_key]
            recordings = list(dict.fromkeys(recordings or keys.values()))
        if not recordings:
            inventory.left_out[path] = "annotations, but no recording has its name"
        name = "_".join(filter(None, [ANNOTATION_COLUMN, suffix]))
        candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
        column = next(c for c in candidates if all(c not in files[key] for key in recordings))
        for key in recordings:
            files[key][column] = str(path)


def _find_recordings(
    path_key: RecordingKey,
    keys: Mapping[RecordingKey, RecordingKey],
    keys_by_stem: Mapping[str, Collection[RecordingKey]],
) -> tuple[list[RecordingKey], str]:
    """Return the one recording whose name begins `path_key`, and the rest, such as a coder."""
    if not path_key:
        return [], ""
    *parents, stem = path_key
    ends = [len(stem), *(match.start() for match in reversed(list(re.finditer("[-_ .]", stem))))]
    for end in ends:
        name, rest = stem[:end], stem[end + 1 :]
        if rest.isdigit():  # another take, not another coder
            break
        if key := keys.get((*parents, name)):
            return [key], rest
        if len(keys_by_stem.get(name, ())) == 1:
            return list(keys_by_stem[name]), rest
    return ([keys[tuple(parents)]], stem) if tuple(parents) in keys else ([], "")


def _describe_left_out(reasons: Mapping[Path, str], directory: Path) -> list[str]:
    names_by_reason = defaultdict(list)
    for path, reason in reasons.items():
        names_by_reason[reason].append(path.relative_to(directory).as_posix())
    return [
        f"Left out ({reason}): {', '.join(names[:MAX_LISTED_FILES])}"
        + (f" and {len(names) - MAX_LISTED_FILES} more" if len(names) > MAX_LISTED_FILES else "")
        for reason, names in names_by_reason.items()
    ]


def _complete_rows(fields: Rows, files: Rows) -> list[dict[str, str]]:
    """Give each row an id and every column, files last. The id is the stem if stems are unique."""
    rows = {key: fields[key] | files[key] for key in fields}
    columns = dict.fromkeys(c for table in (fields, files) for row in table.values() for c in row)
    has_unique_stems = len({key[-1] for key in rows}) == len(rows)
    return [
        {"id": key[-1] if has_unique_stems else "_".join(key)}
        | {name: row.get(name, "") for name in columns}
        for key, row in rows.items()
    ]
