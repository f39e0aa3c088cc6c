"""CSV exports of OptiTrack's Motive, in format 1.2 and later.

Row 1 holds pairs of key and value. The rows below it give each column's type, name, ID, parent (if
there are bones), quantity and axis.
"""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.individuals import split_markers
from polycue.media.devices.text_file import TextFile, open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "OptiTrack Motive"
SIGNATURE = re.compile(r'\s*"?Format Version"?[,;\t]"?1[.,]\d')
_KEYPOINT_TYPES = ("Bone", "Marker", "Bone Marker", "Rigid Body Marker", "Rigid Body")
"""In order of preference. Markers of the two prefixed types are a model's, not measured."""

type Asset = dict[str, list[int]]
"""The column indices of an object's `Position` and `Rotation`."""


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the poses of the rigid bodies, or else the positions of the bones or the markers.

    The kind `skeleton` always gets positions, and the kind `tracker` also the poses of bones.
    """
    file = open_text_file(path, stream.encoding)
    first_row = next(filter(any, file.rows), [])
    metadata = dict(zip(first_row[::2], first_row[1::2], strict=False))
    axis_row = file.find_row("Frame")
    assets = _find_assets(file, axis_row)
    cells = file.parse_cells(axis_row + 1, len(file.rows[axis_row]))
    if cells.shape[1] < 2:
        raise InputError(f"{path}, row {axis_row + 1}: has no column of times")

    def read_columns(indices: list[int]) -> Array:
        return file.convert_to_numbers(cells[indices], [str(index + 1) for index in indices])

    template = Samples(
        FORMAT_NAME,
        [],
        np.empty(0),
        times=read_columns([1])[:, 0],
        clock_start=_parse_start_time(metadata.get("Capture Start Time", "")),
        notes=[f"lengths are in {unit.lower()}" for unit in [metadata.get("Length Units")] if unit],
    )
    # In local space, a bone's position is relative to its parent and hardly changes.
    is_local = metadata.get("Coordinate Space") == "Local"
    types = [name for name in _KEYPOINT_TYPES[is_local:] if name in assets]
    pose_types = ["Rigid Body", "Bone"] if stream.kind == "tracker" else ["Rigid Body"]
    pose_types = [name for name in pose_types if name in assets]
    if pose_types and (
        stream.kind == "tracker" or (stream.kind == "signal" and types[0] != "Bone")
    ):
        types = pose_types + ["Marker"] * (stream.kind == "signal" and "Marker" in assets)
    elif types:
        types, pose_types = types[:1], []
    else:
        raise InputError(f"{path}: has no markers, rigid bodies or bones in global space")
    omitted = {f"{name} columns": f"{types[0]} columns are read" for name in assets.keys() - types}
    template = replace(template, omitted=dict(sorted(omitted.items())))

    objects = [(name, asset) for type_name in types for name, asset in assets[type_name].items()]
    positions = [read_columns(asset["Position"]) for _, asset in objects]
    if not pose_types:
        return split_markers(
            template, [name for name, _ in objects], np.stack(positions, 1), stream
        )
    names, blocks = [], []
    for (name, asset), position in zip(objects, positions, strict=True):
        rotation = asset.get("Rotation", [])
        names += [f"{name}_{'pos_' * bool(rotation)}{axis}" for axis in "xyz"]
        names += [f"{name}_rot_{file.rows[axis_row][index].lower()}" for index in rotation]
        blocks.append(np.hstack([position, read_columns(rotation)]))
        blocks[-1][~position.any(axis=1)] = np.nan  # An untracked body is at the origin.
    return [replace(template, names=names, values=np.hstack(blocks))]


def _find_assets(file: TextFile, axis_row: int) -> dict[str, dict[str, Asset]]:
    """Return the objects that have a position, by type and name."""
    header = [cells for cells in file.rows[:axis_row] if any(cells)][1:]
    if len(header) < 3:
        raise InputError(f"{file.path}: lacks the rows of types and names above its Frame row")
    assets: dict[str, dict[str, Asset]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    columns = zip(header[0], header[1], header[-1], file.rows[axis_row], strict=False)
    for index, (type_name, name, quantity, axis) in enumerate(columns):
        if axis in ("X", "Y", "Z", "W"):
            assets[type_name][name][quantity].append(index)
    for objects in assets.values():
        for name, asset in list(objects.items()):
            if len(asset["Position"]) > 3:
                raise InputError(f"{file.path}: several objects are named {name}; rename them")
            if len(asset["Position"]) < 3:
                del objects[name]
    return {type_name: objects for type_name, objects in assets.items() if objects}


def _parse_start_time(text: str) -> float | None:
    """Parse `2024-04-22 08.22.47.673 PM` as Unix seconds, as if in UTC."""
    for pattern in ("%Y-%m-%d %I.%M.%S.%f %p", "%Y-%m-%d %I.%M.%S %p"):
        try:
            return datetime.strptime(text, pattern).replace(tzinfo=UTC).timestamp()
        except ValueError:
            pass
    return None
