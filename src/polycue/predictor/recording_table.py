"""Reads a table of new recordings, which has the form of a study's recordings.csv."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polycue.annotations.columns import match_columns
from polycue.corpus.manifest import read_manifest
from polycue.corpus.manifest_table import (
    detect_file_columns,
    read_manifest_table,
    resolve_cell_path,
)
from polycue.errors import InputError
from polycue.media.formats import get_file_format
from polycue.media.tables.delimited import Table, normalize_column_name
from polycue.predictor.directory_listing import is_annotation
from polycue.predictor.recording_files import RecordingFiles
from polycue.predictor.stream_matching import restore_reader
from polycue.records import Corpus, Recording
from polycue.settings import Stream

MAX_TABLE_BYTES = 2**21
"""A larger table is taken for one of recordings only if its name says so."""


@dataclass(frozen=True, kw_only=True)
class ListedFiles(RecordingFiles):
    """The files of one row of a table of recordings."""

    recording: Recording


def is_recording_table(path: Path, streams: Mapping[str, Stream]) -> bool:
    """Return whether the table `path` names recordings' files, or holds the text of `streams`."""
    if not path.is_file() or get_file_format(path.name) != "table":
        return False
    if path.stem.casefold() == "recordings":
        return True
    if path.stat().st_size > MAX_TABLE_BYTES or is_annotation(path):
        return False
    try:
        table = read_manifest_table(path, needs_subject=False)
    except InputError:
        return False
    return _has_text_column(table, streams) or any(
        len(cells := set(filter(None, table.get_column(name)))) > (len(table.rows) > 1)
        and any(resolve_cell_path(table, cell) for cell in cells)
        for name in detect_file_columns(table)
    )


def read_recording_table(
    path: Path, streams: Mapping[str, Stream], problems: list[str] | None = None
) -> Corpus:
    """Read the table at `path`. It needs no subjects, and a column for only some of `streams`.

    If `problems` is given, those of single rows are appended to it instead of being raised.
    """
    corpus = read_manifest(path, streams, problems=problems, is_partial=True)
    if not any(recording.sources for recording in corpus.recordings) and not problems:
        raise InputError(
            f"{path}: names no file for the model's streams; it needs a column "
            f"{' or '.join(dict.fromkeys(s.column or name for name, s in streams.items()))}"
        )
    return corpus


def list_table_files(
    recordings: Iterable[Recording], training_files: Mapping[str, Mapping[str, Any]]
) -> list[ListedFiles]:
    """Return the files of each of `recordings`. `training_files` is `ModelHeader.files`."""
    return [
        ListedFiles(
            recording.id,
            {
                name: restore_reader(source, training_files.get(name, {}))
                for name, source in recording.sources.items()
            },
            recording=recording,
        )
        for recording in recordings
    ]


def _has_text_column(table: Table, streams: Mapping[str, Stream]) -> bool:
    """A table with times is one recording's transcript, and does not count."""
    names = {
        normalize_column_name(stream.transcript or stream.column or name)
        for name, stream in streams.items()
        if stream.kind == "text"
    }
    has_column = not names.isdisjoint(map(normalize_column_name, table.header))
    return has_column and "start" not in match_columns(table.header).roles
