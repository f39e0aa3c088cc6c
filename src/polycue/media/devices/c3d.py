"""C3D motion capture files, through `c3d`: markers, and analog channels at a higher rate."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polycue.errors import InputError
from polycue.media.devices.channels import deduplicate_names, select_channels, select_part
from polycue.media.devices.individuals import split_markers
from polycue.media.devices.limits import check_value_count, report_damaged_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "C3D"
SIGNATURE = re.compile(r"[\x02-\x08]P")
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
"""Parameters that list the points which a biomechanical model computed, and are no positions."""


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the part that `stream.variable` names, `points` or `analog`; by default the points."""
    import c3d

    with report_damaged_file(path, FORMAT_NAME), path.open("rb") as file:
        reader = c3d.Reader(file)
        point_count, analog_count = int(reader.point_used), int(reader.analog_used)
        rate, frame_count = float(reader.point_rate), int(reader.frame_count)
        subframe_count = int(reader.analog_per_frame) if analog_count else 0
        counts = {"points": 4 * point_count, "analog": analog_count * subframe_count}
        parts = [part for part, count in counts.items() if count]
        index, omitted = select_part(parts, stream, path, default="points")
        check_value_count(frame_count * sum(counts.values()), path)
        field = 1 if parts[index] == "points" else 2
        blocks = [frame[field] for frame in reader.read_frames()]
        if len(blocks) < frame_count:
            raise InputError(f"{path}: truncated to {len(blocks)} of {frame_count} frames")
        if not 0 < rate < np.inf:
            raise InputError(f"{path}: states the frame rate {rate}")
        first_frame = max(int(reader.first_frame) - 1, 0)
        template = Samples(FORMAT_NAME, [], np.empty(0), rate=rate, omitted=omitted)
        if parts[index] == "analog":
            names = deduplicate_names(_read_labels(reader, "ANALOG", analog_count))
            columns, triggers = select_channels(names, stream)
            values = np.hstack(blocks).T[:, columns]
            samples = replace(
                template,
                names=[names[column] for column in columns],
                values=values,
                frames=first_frame * subframe_count + np.arange(len(values)),
                rate=rate * subframe_count,
                omitted=omitted | triggers,
            )
            return [samples]
        labels = _read_labels(reader, "POINT", point_count)
        computed = {name for kind in _MODEL_OUTPUTS for name in _read_list(reader, f"POINT:{kind}")}
        markers = [index for index, label in enumerate(labels) if label not in computed]
        if len(markers) < len(labels):
            omitted |= {f"{len(labels) - len(markers)} points": "a model's angles or forces"}
        points = np.stack(blocks)[:, markers]
        position = np.where(points[..., 3:4] < 0, np.nan, points[..., :3])  # a negative residual
        template = replace(template, frames=first_frame + np.arange(len(points)), omitted=omitted)
        return split_markers(template, [labels[index] for index in markers], position, stream)


def _read_labels(reader: Any, group: str, count: int) -> list[str]:
    """Return `count` labels. A parameter holds 255 at most, and an absent label is a number."""
    suffixes = ["", *map(str, range(2, count // 255 + 2))]
    labels = [name for suffix in suffixes for name in _read_list(reader, f"{group}:LABELS{suffix}")]
    return [label or f"*{index}" for index, label in enumerate([*labels, *[""] * count][:count])]


def _read_list(reader: Any, name: str) -> list[str]:
    parameter = reader.get(name)
    if parameter is None or not parameter.bytes:
        return []
    return [str(text).strip(" \0") for text in np.ravel(parameter.string_array)]
