"""Tracks inside artifacts: one recording's in chunks, or many recordings' concatenated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from polycue.archive import Artifact, iter_arrays, read_arrays, read_header
from polycue.arrays import Array, State, add_key_prefix
from polycue.track import Track, concatenate_tracks


def _get_array_fields(track: Track) -> State:
    return {name: array for name, array in track.to_arrays().items() if name != "names"}


def _restore_track(arrays: Mapping[str, Array], names: tuple[str, ...], prefix: str = "") -> Track:
    times, values, valid = (arrays[prefix + name] for name in ("times", "values", "valid"))
    return Track(times, values, valid, names, arrays.get(prefix + "column_valid"))


def pack_track_chunks(chunks: Iterable[Track], joints: Sequence[str] = ()) -> Artifact:
    """Return an artifact that consumes `chunks` as it is written, so that memory stays bounded.

    Its header has the column `names`, a skeleton's `joints`, and the numbers of `chunks`, `frames`
    and `valid` frames.
    """
    header: dict[str, Any] = {"names": [], "joints": joints, "chunks": 0, "frames": 0, "valid": 0}

    def iter_members() -> Iterator[tuple[str, Array]]:
        for index, chunk in enumerate(chunks):
            yield from add_key_prefix(str(index), _get_array_fields(chunk)).items()
            header["names"], header["chunks"] = chunk.names, index + 1
            header["frames"] += len(chunk.valid)
            header["valid"] += int(chunk.valid.sum())

    return Artifact(header, iter_members())


def iter_track_chunks(path: Path) -> Iterator[Track]:
    """Yield the chunks of an artifact of `pack_track_chunks`, reading one at a time."""
    names = tuple(read_header(path)["names"])
    for index, members in groupby(iter_arrays(path), lambda member: member[0].partition("/")[0]):
        yield _restore_track(dict(members), names, f"{index}/")


def read_track(path: Path) -> Track | None:
    """Read an artifact of `pack_track_chunks`; None if it has no valid frame."""
    track = concatenate_tracks(iter_track_chunks(path))
    return track if track and track.valid.any() else None


def pack_tracks(tracks: Mapping[str, Track], state: State, joints: Sequence[str] = ()) -> Artifact:
    """Return an artifact of `tracks` by recording id, with the `state` fitted to make them."""
    concatenated = concatenate_tracks(tracks.values())
    header = {
        "names": concatenated.names if concatenated else [],
        "joints": joints,
        "frames": {recording: len(track.times) for recording, track in tracks.items()},
    }
    arrays = _get_array_fields(concatenated) if concatenated else {}
    members = add_key_prefix("tracks", arrays) | add_key_prefix("state", state)
    return Artifact(header, members.items())


def read_tracks(path: Path) -> dict[str, Track]:
    """Read the tracks of an artifact of `pack_tracks`, by recording id."""
    header, arrays = read_header(path), read_arrays(path, "tracks/")
    names, ends = tuple(header["names"]), np.cumsum(list(header["frames"].values()), dtype=int)
    tracks = {}
    for (recording, frame_count), end in zip(header["frames"].items(), ends, strict=True):
        track = _restore_track(arrays, names).select_rows(slice(end - frame_count, end))
        # A recording has a column mask only if it needs one, whatever the others have.
        tracks[recording] = (
            track if track.column_valid is None else track.select_columns(slice(None))
        )
    return tracks
