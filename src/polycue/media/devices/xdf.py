"""The Extensible Data Format, in which Lab Streaming Layer records streams, through `pyxdf`."""

import logging
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from polycue.errors import InputError
from polycue.media.devices.channels import deduplicate_names, select_channels, select_part
from polycue.media.devices.limits import check_value_count, report_damaged_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "XDF"
SIGNATURE = re.compile("XDF:")
MIN_GAP_SAMPLES = 5
"""A gap of this many samples, and of a second, is an interruption and not jitter. With the default
of `pyxdf`, 500, a slow stream's samples would be spread evenly over its interruptions."""


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the stream whose name or type is `stream.variable`, or else the only one of numbers.

    Clocks are synchronised, and times count from the first sample of any stream of numbers.
    """
    import pyxdf

    check_value_count(path.stat().st_size // 4, path)
    logging.getLogger("pyxdf").setLevel(logging.CRITICAL)
    with report_damaged_file(path, FORMAT_NAME), path.open("rb") as file:
        entries, header = pyxdf.load_xdf(file, jitter_break_threshold_samples=MIN_GAP_SAMPLES)
        numeric, skipped = [], {}
        for entry in entries:
            info = entry["info"]
            is_marker = _get_text(info, "type").casefold() in ("markers", "marker", "events")
            if not len(entry["time_stamps"]):
                skipped[_get_text(info, "name")] = "it has no samples"
            elif is_marker or _get_text(info, "channel_format") == "string":
                skipped[_get_text(info, "name")] = "it holds markers or text"
            else:
                numeric.append(entry)
        stream_names = deduplicate_names(_get_text(entry["info"], "name") for entry in numeric)
        types = [_get_text(entry["info"], "type") for entry in numeric]
        if stream.variable not in stream_names and types.count(stream.variable or "\0") == 1:
            stream_names[types.index(str(stream.variable))] = str(stream.variable)
        index, other_streams = select_part(stream_names, stream, path)
        entry = numeric[index]
        names = _list_channel_names(entry)
        columns, omitted = select_channels(names, stream)
        if not columns:
            raise InputError(f"{path}: the stream {stream_names[index]} holds only triggers")
        return [
            Samples(
                f"XDF, stream {stream_names[index]}",
                [names[column] for column in columns],
                entry["time_series"][:, columns].astype(float),
                entry["time_stamps"] - min(np.min(other["time_stamps"]) for other in numeric),
                clock_start=_read_clock_start(header),
                omitted=omitted | other_streams | skipped,
                notes=[]
                if "footer" in entry
                else ["the recording was not closed, or is truncated"],
            )
        ]


def _get_text(element: Any, name: str) -> str:
    """Return the text of an XML element's child, which `pyxdf` gives as a list; empty if none."""
    return str(((element or {}).get(name) or [""])[0] or "")


def _list_channel_names(entry: dict[str, Any]) -> list[str]:
    """Return the labels in a stream's description, or else its channels' numbers."""
    numbers = [str(index) for index in range(entry["time_series"].shape[1])]
    try:
        channels = entry["info"]["desc"][0]["channels"][0]["channel"]
        labels = [_get_text(channel, "label") or _get_text(channel, "name") for channel in channels]
    except AttributeError, IndexError, KeyError, TypeError:
        return numbers
    return deduplicate_names(labels) if len(labels) == len(numbers) and all(labels) else numbers


def _read_clock_start(header: dict[str, Any] | None) -> float | None:
    """Return the time at which LabRecorder started, to the second; None if it is not stated."""
    try:
        start = datetime.fromisoformat(_get_text((header or {}).get("info"), "datetime"))
    except ValueError:
        return None
    return start.replace(tzinfo=start.tzinfo or UTC).timestamp()
