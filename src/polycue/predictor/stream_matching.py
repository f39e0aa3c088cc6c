"""Infers which streams of a model a file belongs to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from polycue.corpus.recipes.registry import RECIPES
from polycue.errors import InputError
from polycue.media.formats import get_file_format
from polycue.media.names import split_words
from polycue.media.tables.probe import detect_signal_channels
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.registry import STREAM_KINDS

READER_NAMES = ("frames", "joints", "lips")
"""A model may come from anyone, so it can name only these functions of polycue's own recipes."""


def restore_reader(source: Source, training_file: Mapping[str, Any]) -> Source:
    """Give `source` the reader of an entry of `ModelHeader.files`, if their suffixes match."""
    reader = training_file.get("reader")
    if not reader or source.path.suffix != training_file.get("suffix"):
        return source
    if reader not in {f"{module}:{name}" for module in RECIPES.values() for name in READER_NAMES}:
        raise InputError(f"the model names an unknown reader, {reader}")
    return replace(source, reader=reader)


@dataclass(frozen=True)
class StreamMatcher:
    """What a model knows about the files of its streams. Each mapping is by stream name."""

    streams: Mapping[str, Stream]
    training_files: Mapping[str, Mapping[str, Any]]
    """As `ModelHeader.files`."""
    training_columns: Mapping[str, Sequence[str]]
    """Only for streams of the kind `signal`."""

    def find_candidates(self, path: Path) -> list[str]:
        """Return the streams trained on the suffix of `path`, or else all that can read it."""
        suffix, files = path.suffix.casefold(), self.training_files
        same_suffix = [
            name
            for name in self.streams
            if name in files and files[name]["suffix"].casefold() == suffix
        ]
        if same_suffix and (suffix or path.is_dir()):
            return same_suffix
        return [
            name
            for name, stream in self.streams.items()
            if get_file_format(path.name) in resolve_name(STREAM_KINDS[stream.kind]).file_formats
        ]

    def infer_streams(self, path: Path) -> list[str]:
        """Return the stream of `path`, then any that it also holds, such as a video's audio.

        The file's name decides, then its directory's name, then its columns.
        """
        if not (candidates := self.find_candidates(path)):
            raise InputError(f"{path}: no stream reads such a file; name one, as in STREAM=FILE")
        names = self.find_named_streams(path) or candidates
        if not self._add_sharing_streams(path, names):
            names = self._match_columns(path, names) or names
        if not (streams := self._add_sharing_streams(path, names)):
            raise InputError(
                f"{path}: could be {' or '.join(names)}; say which, as in {names[0]}={path.name}"
            )
        return streams

    def find_named_streams(self, path: Path) -> list[str]:
        """Return the candidate streams that the name of `path`, or of its directory, names."""
        candidates = self.find_candidates(path)
        stem, directory = split_words(path.stem), split_words(path.parent.name)
        words = {name: split_words(name) for name in candidates}
        for matches in (
            [name for name in candidates if words[name] == stem],
            [name for name in candidates if strip_stream_name(path.stem, name, at_end=True)],
            [name for name in candidates if strip_stream_name(path.stem, name, at_end=False)],
            [name for name in candidates if words[name] == directory],
            [name for name in candidates if len(stem) == 1 and stem[0] in words[name]],
        ):
            if matches:  # `p1_left_wrist` is `left_wrist`, not `wrist`
                return [name for name in matches if len(name) == max(map(len, matches))]
        return []

    def needs_name(self, path: Path, stream: str) -> bool:
        """Return whether only its name tells that `path` belongs to `stream`."""
        return self._add_sharing_streams(path, self.find_candidates(path))[:1] != [stream]

    def create_source(self, path: Path, stream: str) -> Source:
        """Return `path` with the recipe's reader that `stream` was trained with, if it applies."""
        return restore_reader(Source(path), self.training_files.get(stream, {}))

    def _add_sharing_streams(self, path: Path, names: Sequence[str]) -> list[str]:
        """Return the first of `names` and those that share its file; nothing if it is ambiguous."""
        if not names:
            return []
        is_video = get_file_format(path.name) == "video"
        sharing = self.training_files.get(names[0], {}).get("with", [])
        sharing = sharing if is_video or names[1:] else []
        is_face_video = is_video and self.streams[names[0]].kind == "face"
        if set(names[1:]) - set(sharing) and not is_face_video:
            return []
        return list(dict.fromkeys([names[0], *sharing]))

    def _match_columns(self, path: Path, names: Sequence[str]) -> list[str]:
        if not self.training_columns.keys() >= set(names):
            return []
        channels = sorted(detect_signal_channels(path) or ())
        return [name for name in names if sorted(self.training_columns[name]) == channels]


def strip_stream_name(stem: str, stream: str, *, at_end: bool) -> str:
    """Return `stem` without `stream` and a separator at its end or start; empty if it has none."""
    name = re.escape(stream)
    match = re.fullmatch(
        f"(.+)[._ -]{name}" if at_end else f"{name}[._ -](.+)", stem, re.IGNORECASE
    )
    return match[1] if match else ""
