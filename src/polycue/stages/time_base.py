"""Ingest stage: the time base of each recording, from the extents of its streams."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from polycue.archive import Artifact, read_header
from polycue.errors import raise_input_errors
from polycue.records import Extent
from polycue.streams.ingest.extent import read_extent
from polycue.tasks.time_base import TimeBase
from polycue.tasks.timing import Timing


def collect_extents(
    extents: Mapping[str, Mapping[str, Path]],
    recording_ids: Sequence[str],
    stretch: bool,
    wall_clock: bool,
    streams: Sequence[str],
) -> Artifact:
    """Store the extents of all recordings, with the settings that place them in time.

    Parameters
    ----------
    extents
        The ingest artifacts of all streams, by stream name, then by recording ID.
    stretch, wall_clock, streams
        As in `Timing`.
    """
    recordings: dict[str, dict[str, Extent]] = {key: {} for key in recording_ids}
    for stream, paths in extents.items():
        for recording_id, path in paths.items():
            if extent := read_extent(path):
                recordings[recording_id][stream] = extent
    timing = Timing(recordings, streams, stretch, wall_clock)
    raise_input_errors(timing.find_clock_problems())
    rows = {
        recording_id: {name: astuple(extent) for name, extent in by_stream.items()}
        for recording_id, by_stream in recordings.items()
    }
    settings = {"streams": timing.streams, "stretch": stretch, "wall_clock": wall_clock}
    return Artifact({"recordings": rows, **settings})


def read_timing(path: Path) -> Timing:
    """Read the artifact of `collect_extents`."""
    header = read_header(path)
    extents = {
        recording_id: {name: Extent(*fields) for name, fields in by_stream.items()}
        for recording_id, by_stream in header["recordings"].items()
    }
    return Timing(extents, header["streams"], header["stretch"], header["wall_clock"])


def read_time_bases(path: Path) -> dict[str, TimeBase]:
    """Read the time bases, by recording ID, from the artifact of `collect_extents`."""
    return read_timing(path).compute_time_bases()
