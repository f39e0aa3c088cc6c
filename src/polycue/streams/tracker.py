"""The stream kind `tracker`: positions and orientations of heads, hands and objects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import Field

from polycue.errors import InputError
from polycue.features.pose_columns import find_pose_columns
from polycue.features.rotations import ROTATION_WIDTHS, project_to_rotations, remove_sign_flips
from polycue.settings import Stream
from polycue.streams.base import DescriptorSpec, StreamInput
from polycue.streams.table import TableKind
from polycue.track import Track, stack_features

ROTATION_TOLERANCE = 0.2
"""A sample further than this from the nearest true rotation (Euclidean distance) is invalid."""


@dataclass(frozen=True)
class PoseTable:
    """A tracker's table, with the column indices of each `position`, `quaternion` and `matrix`."""

    path: Path
    track: Track
    column_names: list[str]
    column_groups: dict[str, list[list[int]]]

    def select_columns(self, block: str, columns: Sequence[int]) -> Track:
        """Return the columns at the indices `columns`, renamed to `<block>/<column>`."""
        names = tuple(f"{block}/{self.column_names[column]}" for column in columns)
        return replace(self.track.select_columns(columns), names=names)


class TrackerKind(TableKind):
    """The poses of one or more trackers, whose columns are recognised by their names."""

    descriptor_specs = {
        "position": DescriptorSpec(f"{__name__}:select_positions"),
        "rotation": DescriptorSpec(f"{__name__}:select_rotations"),
        "other": DescriptorSpec(f"{__name__}:select_other_columns"),
    }

    descriptors: list[str] = Field(default=["position", "rotation", "other"], min_length=1)
    """Any of position, rotation (quaternions or matrices) and other (the remaining columns)."""
    legacy_rows: bool = False
    """For models of polycue 0.1: a row in which one tracker is lost is missing as a whole."""

    def extract(self, stream_input: StreamInput) -> Iterator[Track]:
        track, path = Track.from_arrays(stream_input.inputs["table"]), stream_input.source.path
        names = [name.partition("/")[2] for name in track.names]
        table = PoseTable(path, track, names, find_pose_columns(names))
        if not any(table.column_groups.values()):
            raise InputError(
                f"{path}: none of {', '.join(names)} form a position (such as pos_x, pos_y, pos_z) "
                "or a rotation (rot_x to rot_w, or r00 to r22); rename them, or use the kind "
                "`signal`"
            )
        specs = [spec for name, spec in self.descriptor_specs.items() if name in self.descriptors]
        tracks = [track for spec in specs for track in spec.load_function()(table)]
        if not tracks:
            raise InputError(f"{path}: has no columns for {', '.join(self.descriptors)}")
        # With a mask for each column, one lost tracker does not invalidate the others.
        poses = stack_features([replace(track, column_valid=track.measured) for track in tracks])
        if self.legacy_rows:
            is_complete = poses.measured[:, poses.measured.any(axis=0)].all(axis=1)
            poses = replace(poses, valid=poses.valid & is_complete, column_valid=None)
        yield poses

    def get_block_names(self, stream: Stream) -> list[str]:
        return []


def select_positions(table: PoseTable) -> list[Track]:
    """Return a (T, 3) track for each position, in the file's units.

    A position of zeros beside a rotation of zeros is a lost tracker's.
    """
    is_lost = np.zeros(len(table.track.times), bool)
    for block in ROTATION_WIDTHS:
        for group in table.column_groups[block]:
            is_lost |= ~table.track.values[:, group].any(axis=1)
    tracks = [table.select_columns("position", group) for group in table.column_groups["position"]]
    return [
        replace(track, valid=track.valid & (track.values.any(axis=1) | ~is_lost))
        for track in tracks
    ]


def select_rotations(table: PoseTable) -> list[Track]:
    """Return a track of true rotations for each quaternion (T, 4) and each matrix (T, 9)."""
    return [
        _normalize_rotations(table.select_columns(block, group), table.path)
        for block, groups in table.column_groups.items()
        if block in ROTATION_WIDTHS
        for group in groups
    ]


def select_other_columns(table: PoseTable) -> list[Track]:
    """Return a (T, 1) track for each column that belongs to no position or rotation."""
    pose_columns = {c for groups in table.column_groups.values() for group in groups for c in group}
    other_columns = [c for c in range(len(table.column_names)) if c not in pose_columns]
    return [table.select_columns("other", [column]) for column in other_columns]


def _normalize_rotations(track: Track, path: Path) -> Track:
    """Project onto true rotations. Quaternions start with w ≥ 0 and never flip sign.

    A sample that is no rotation is invalid, and repeats the previous valid one.
    """
    rotations = project_to_rotations(track.values)
    is_complete = track.measured.all(axis=1)
    valid = is_complete & (np.linalg.norm(rotations - track.values, axis=1) <= ROTATION_TOLERANCE)
    if not valid.any():
        if track.values[is_complete].any():
            raise InputError(
                f"{path}: columns from {track.names[0].partition('/')[2]} hold neither unit "
                "quaternions nor right-handed rotation matrices; leave them out of the stream's "
                "`columns`, or use the kind `signal`"
            )
        return Track(track.times, rotations.astype(np.float32), valid, track.names)
    if len(track.names) == ROTATION_WIDTHS["quaternion"]:
        rotations[valid] = remove_sign_flips(rotations[valid], np.array([0, 0, 0, 1]))
    latest_valid = np.flatnonzero(valid)[np.maximum(np.cumsum(valid) - 1, 0)]
    return Track(track.times, rotations[latest_valid].astype(np.float32), valid, track.names)
