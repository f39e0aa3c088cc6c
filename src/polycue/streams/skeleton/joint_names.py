"""What `init` needs to know about a table that may hold joints."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from polycue.features.joint_columns import find_joint_columns, split_name
from polycue.features.joint_layouts import match_joint_names
from polycue.features.joints import count_upright_frames
from polycue.streams.skeleton.reader import convert_table_to_keypoints, find_named_joints
from polycue.track import Track

MIN_UNNAMED_JOINTS = 6
"""Fewer sets of x, y and z may be sensors, unless their names say that they are joints."""
_JOINT_PATTERN = re.compile(
    r"[lr]?(nose|snout|ears?|neck|shoulder|elbow|knee|thumb|pinky|spine|tail\w*|\w*paw"
    r"|joints?|keypoints?|kp|landmarks?|markers?)"
)
"""Words for a joint that is not also a usual site of a wearable sensor, as the wrist is."""


def are_joint_columns(channel_names: Sequence[str]) -> bool:
    """Return whether a table with these channels holds the positions of joints.

    x, y and z of an accelerometer, a gaze point or OpenFace's mixed columns do not.
    """
    columns = find_joint_columns(channel_names)
    joints, indices = tuple(columns.coordinates), columns.indices
    joint_column_count = sum(
        index in indices or name.startswith(joints) for index, name in enumerate(channel_names)
    )
    words = {word for name in channel_names for word in split_name(name)}
    if len(joints) < 2 or joint_column_count < 0.8 * len(channel_names):
        return False
    if words & {"acc", "accel", "acceleration", "gyr", "gyro", "gaze", "pupil"}:
        return False
    has_joint_word = any(map(_JOINT_PATTERN.fullmatch, words))
    is_planar_body = len(columns.coordinates[joints[0]]) == 2 and bool(match_joint_names(joints))
    return (
        has_joint_word
        or is_planar_body
        or bool(columns.confidences)
        or len(joints) >= MIN_UNNAMED_JOINTS
    )


def infer_up_axis(tables: Iterable[Track]) -> str | None:
    """Return the axis along which the bodies in `tables` are most often upright.

    None unless the tables have named joints, in three dimensions, at two heights of the body.
    """
    counts: Counter[str] = Counter()
    for table in tables:
        if columns := find_named_joints(table):
            keypoints = convert_table_to_keypoints(table, columns)
            joints = np.where(keypoints.confidence[:, None] > 0, keypoints.position, np.nan)
            if joints.shape[1] == 3:
                indices = match_joint_names(keypoints.keypoint_names)
                counts += count_upright_frames(joints[..., 0].mT, indices)
    return max(counts, key=counts.__getitem__, default=None)
