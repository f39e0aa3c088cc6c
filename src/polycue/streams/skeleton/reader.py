"""A skeleton's table as keypoints."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from polycue.arrays import Array, State
from polycue.errors import InputError
from polycue.features.joint_columns import JointColumns, find_joint_columns
from polycue.features.joint_layouts import get_joint_indices, match_joint_names
from polycue.features.joints import Skeleton, count_upright_frames, impute_missing_joints
from polycue.keypoints import Keypoints
from polycue.settings import Stream
from polycue.track import Track


@dataclass(frozen=True)
class SkeletonTable:
    """A table, interpreted as one individual's joints."""

    skeleton: Skeleton
    """The joints, with the lost ones imputed."""
    is_lost: Array
    """(T, joints) whether the features of a joint are missing."""
    joint_names: tuple[str, ...]
    """Sorted, so that files match by name; empty if the joints are identified by their order."""
    other_columns: Track
    """The columns that belong to no joint."""


def get_column_names(table: Track) -> list[str]:
    """Return the names of the columns of an ingested table, without their block."""
    return [name.partition("/")[2] for name in table.names]


def find_named_joints(table: Track, known_joints: Collection[str] = ()) -> JointColumns | None:
    """Return the columns of each joint; None if the names of most columns do not tell."""
    columns = find_joint_columns(get_column_names(table), known_joints)
    if 3 * len(columns.indices) < len(table.names) or not columns.coordinates:
        return None
    return columns


def convert_table_to_keypoints(
    table: Track, columns: JointColumns | None = None, min_confidence: float | None = None
) -> Keypoints:
    """Return the joints of one individual, in the order of `columns`.

    Without `columns`, the table holds x, y and z of one joint after another, and each joint is
    named after its x column. A joint's confidence is 0 where a coordinate is missing, where all
    are 0 (as depth sensors and OpenPose write a lost joint), and where its confidence column is
    below `min_confidence`, by default the threshold that `columns` gives.
    """
    if columns is None:
        if len(table.names) % 3:
            raise InputError(
                f"has {len(table.names)} columns of numbers, which are not x, y and z of some "
                "joints; name them in the stream's `columns`, or use the kind `signal`"
            )
        indices = np.arange(len(table.names)).reshape(-1, 3)
        names, confidence_columns = get_column_names(table)[::3], {}
    else:
        indices = np.array(list(columns.coordinates.values()))
        names, confidence_columns = list(columns.coordinates), columns.confidences
    joints = table.values[:, indices]
    confidence = (joints.any(axis=-1) & table.measured[:, indices].all(axis=-1)).astype(np.float32)
    for name, (column, default_threshold) in confidence_columns.items():
        scores = np.where(table.measured[:, column], table.values[:, column], 1)
        threshold = default_threshold if min_confidence is None else min_confidence
        confidence[:, names.index(name)] *= np.where(scores < threshold, 0, np.minimum(scores, 1))
    return Keypoints(table.times, joints.mT[..., None], confidence[..., None], tuple(names), ("0",))


def read_skeleton(arrays: State, stream: Stream) -> SkeletonTable:
    """Interpret the `arrays` of an ingested table, by `stream.layout` or by its columns' names."""
    table = Track.from_arrays(arrays)
    columns = find_named_joints(table, set(arrays.get("keypoint_names", ())))
    is_named = bool(columns) and not stream.layout
    if columns and is_named:
        columns = replace(columns, coordinates=dict(sorted(columns.coordinates.items())))
    keypoints = convert_table_to_keypoints(table, columns, stream.min_confidence)
    names, is_lost = keypoints.keypoint_names, keypoints.confidence[..., 0] == 0
    indices = match_joint_names(names) if is_named else get_joint_indices(stream.layout, len(names))
    joints, valid = impute_missing_joints(keypoints), ~is_lost.all(axis=1)
    up_axis: str | None = stream.up_axis
    if not up_axis and joints.shape[2] == 2:
        up_axis = "-y"  # An image's rows are counted from the top.
    elif not up_axis:
        counts = count_upright_frames(np.where(is_lost[..., None], np.nan, joints), indices)
        up_axis = max(counts, key=counts.__getitem__, default=None)
    other_indices = sorted(set(range(len(table.names))) - columns.indices) if columns else []
    return SkeletonTable(
        Skeleton(table.times, joints, valid, indices, up_axis),
        is_lost if is_named else is_lost & valid[:, None],
        names if is_named else (),
        table.select_columns(np.array(other_indices, int)),
    )


def read_legacy_skeleton(arrays: State, stream: Stream) -> SkeletonTable:
    """Like `read_skeleton`, for a model that was trained with `legacy_joints`.

    Joints are triples of columns, y is up, and a lost joint counts as measured where it was last
    tracked. A frame is valid if it has no empty cell and more than half of the joints.
    """
    table = Track.from_arrays(arrays)
    has_data = table.measured.any(axis=0)
    is_complete = table.valid & table.measured[:, has_data].all(axis=1)
    keypoints = convert_table_to_keypoints(
        Track(table.times, table.values * has_data, is_complete, table.names)
    )
    is_tracked = keypoints.confidence[..., 0] > 0
    skeleton = Skeleton(
        table.times,
        impute_missing_joints(keypoints, hold=True),
        2 * is_tracked.sum(1) > is_tracked.any(0).sum(),
        get_joint_indices(stream.layout, is_tracked.shape[1]),
    )
    return SkeletonTable(skeleton, np.zeros_like(is_tracked), (), table.select_columns(slice(0)))
