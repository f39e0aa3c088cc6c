"""OpenFace's CSV output for a video or a sequence of images: a row for each face in each frame."""

import re
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.individuals import (
    check_individual_count,
    link_track_fragments,
    rank_individuals,
)
from polycue.media.devices.text_file import open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "OpenFace"
_SEPARATOR = r'"?[,;\t]"? ?"?'
SIGNATURE = re.compile(
    rf'\s*"?frame{_SEPARATOR}(face_id{_SEPARATOR})?timestamp{_SEPARATOR}confidence{_SEPARATOR}success'
)
MAX_LINK_DISTANCE = 300.0
"""In millimetres. A face with a new ID is the person who was lost nearer than this to it."""
_FEATURE_PATTERN = re.compile(r"(gaze|eye_lmk|pose|[xyXYZ]|p)_.+|AU\d.*")


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read each face. A row whose `success` is 0 is missing."""
    file = open_text_file(path, stream.encoding)
    header_row = file.find_row("frame")
    header = file.rows[header_row]
    if not {"timestamp", "success"} <= set(header):
        raise InputError(f"{path}, row {header_row + 1}: lacks the column timestamp or success")
    requested = {name.casefold() for name in stream.columns or ()}
    names = [n for n in header if _FEATURE_PATTERN.fullmatch(n) or n.casefold() in requested]
    if not names:
        raise InputError(f"{path}: has none of OpenFace's features; list others under `columns`")
    cells = file.parse_cells(header_row + 1, len(header))

    def read_columns(*column_names: str) -> Array:
        present = [name for name in column_names if name in header]
        return file.convert_to_numbers(cells[[header.index(name) for name in present]], present)

    frames, times, success = read_columns("frame", "timestamp", "success").T
    is_tracked = success == 1
    values = np.where(is_tracked[:, None], read_columns(*names), np.nan)
    face_ids = np.nan_to_num(read_columns("face_id").sum(axis=1)).clip(0, 2**31).astype(int)
    check_individual_count(len(np.unique(face_ids)), path)
    first_ids, notes = {}, []
    if not stream.person.isdigit():
        centers = np.nan_to_num(read_columns("pose_Tx", "pose_Ty")[is_tracked])
        first_ids = link_track_fragments(
            face_ids[is_tracked], frames[is_tracked], centers, MAX_LINK_DISTANCE, path
        )
        notes = [f"face_id {new} continues {old}" for new, old in first_ids.items() if new != old]
    face_ids = np.array([first_ids.get(face_id, face_id) for face_id in face_ids.tolist()], int)
    # The timestamps of a sequence of images are all 0.
    has_times = len(np.unique(times)) > 1 or len(np.unique(frames)) == 1
    positions = read_columns("pose_Tx", "p_tx", "x_30", "x_0")[:, :1]
    sizes = np.hstack([read_columns("p_scale"), -read_columns("pose_Tz")])[:, :1]
    omitted = {name: "not a feature of OpenFace" for name in header if name and name not in names}
    individuals = []
    for face_id in np.unique(face_ids).tolist() or [0]:
        rows = np.flatnonzero(face_ids == face_id)
        # Of two rows in one frame, the tracked one counts.
        rows = rows[np.argsort(~is_tracked[rows], kind="stable")]
        rows = np.sort(rows[np.unique(frames[rows], return_index=True)[1]])
        tracked_rows = rows[is_tracked[rows]]
        samples = Samples(
            FORMAT_NAME,
            names,
            values[rows],
            times=times[rows] if has_times else None,
            frames=None if has_times else frames[rows] - 1,
            person=str(face_id),
            horizontal_position=_compute_median(positions[tracked_rows[:1]]),
            size=_compute_median(sizes[tracked_rows]) if len(tracked_rows) else 0.0,
            omitted=omitted,
            notes=notes,
        )
        individuals.append(samples)
    return rank_individuals(individuals)


def _compute_median(values: Array) -> float | None:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else None
