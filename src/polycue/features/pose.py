"""Neverova's body-centred pose descriptor, normalised to the training fold's bone lengths.

`NEEDS`, `fit` and `apply` make this module a transform in `polycue.preprocessing.registry`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from polycue.arrays import Array, State
from polycue.errors import InputError
from polycue.features.joint_layouts import list_bones, parse_block_layout
from polycue.settings import Stream
from polycue.track import Track, build_block_names

NEEDS = ("positions",)
"""The descriptors that the transform consumes."""

UPPER_BODY_JOINTS = (
    *("hip_center", "shoulder_center", "head"),
    *("shoulder_left", "elbow_left", "hand_left"),
    *("shoulder_right", "elbow_right", "hand_right"),
    *("hip_left", "hip_right"),
)
BONES = np.array(list_bones({name: index for index, name in enumerate(UPPER_BODY_JOINTS)}))
"""(10, 2) indices of each bone's parent and child joint."""
ANGLE_TRIPLES = np.array(
    [
        (0, 1, 2),
        (0, 1, 3),
        (0, 1, 6),
        (1, 3, 4),
        (1, 6, 7),
        (3, 4, 5),
        (6, 7, 8),
        (4, 5, 0),
        (7, 8, 0),
    ]
)
"""Joint indices of each angle, vertex in the middle: seven between adjacent bones, then elbow, hand
and hip centre on each side."""


def fit(
    tracks: Sequence[Track], targets: Sequence[Array] | None, stream: Stream, seed: int
) -> State:
    """Return `lengths` (10,), the mean length of each bone over the valid frames of `tracks`.

    `stream` gives the joint layout. `targets` and `seed` are unused.
    """
    joints = np.concatenate([_select_measured_upper_body(track, stream) for track in tracks])
    lengths = np.linalg.norm(_compute_bone_vectors(joints), axis=-1)
    return {"lengths": np.nansum(lengths, 0) / np.maximum(np.isfinite(lengths).sum(0), 1)}


def apply(state: State, track: Track, stream: Stream) -> Track:
    """Replace the `positions` block of `track` by the descriptor that `stream.transform` names.

    `pose84` has the 84 columns of `compute_pose84`. `pose183` adds the normalised joints, their
    velocities and their accelerations. A value that depends on a lost joint is missing. Other
    blocks follow unchanged. `state` comes from `fit`.
    """

    def describe_joints(joints: Array) -> Track:
        joints = normalize_skeleton(joints, state["lengths"])
        blocks = compute_pose84(joints)
        if stream.transform == "pose183":
            velocities = compute_time_derivative(joints, track.times)
            accelerations = compute_time_derivative(velocities, track.times)
            blocks |= {"joints": joints, "velocities": velocities, "accelerations": accelerations}
        return build_track_from_blocks(blocks, track.times, track.valid)

    pose = describe_joints(select_upper_body(track, stream))
    measured = pose.measured
    if track.column_valid is not None:
        masked = describe_joints(_select_measured_upper_body(track, stream))
        measured = measured & np.isfinite(masked.values)
    is_other = np.ones(len(track.names), bool)
    is_other[track.blocks["positions"]] = False
    return Track.from_mask(
        track.times,
        np.hstack([pose.values, track.values[:, is_other]], dtype=np.float32),
        np.hstack([measured, track.measured[:, is_other]]),
        (*pose.names, *compress(track.names, is_other)),
    )


def select_upper_body(track: Track, stream: Stream) -> Array:
    """Return the (T, 11, 3) positions of `UPPER_BODY_JOINTS` in the `positions` block of `track`.

    Raises `InputError` if the layout lacks one of them.
    """
    columns = track.blocks["positions"]
    layout = parse_block_layout(track.names[columns], stream.layout)
    if layout.dimension_count != 3:
        raise InputError(f"transform: {stream.transform} needs joints in three dimensions")
    values, indices = track.values[:, columns].astype(float), layout.indices
    joints = values.reshape(len(values), values.shape[1] // 3, 3)
    missing = [name for name in UPPER_BODY_JOINTS if name not in indices]
    if missing:
        raise InputError(f"transform: {stream.transform} needs a layout with {', '.join(missing)}")
    return joints[:, [indices[name] for name in UPPER_BODY_JOINTS]]


def normalize_skeleton(joints: Array, lengths: Array) -> Array:
    """Rescale each bone, and express the joints in the torso's coordinate system.

    Parameters
    ----------
    joints : (T, 11, 3)
        Positions of `UPPER_BODY_JOINTS`.
    lengths : (10,)
        The length to give each of `BONES`.

    Returns
    -------
    (T, 11, 3) in the unit of `lengths`. The origin is the hip centre, and the axes point across the
    body, up the spine and out of the chest.
    """
    rescaled = np.zeros_like(joints)
    bone_vectors = normalize_vectors(_compute_bone_vectors(joints)) * lengths[:, None]
    for bone_index, (parent, child) in enumerate(BONES):
        rescaled[:, child] = rescaled[:, parent] + bone_vectors[:, bone_index]
    up_axis = normalize_vectors(rescaled[:, 1])
    # Left to right, at the shoulders plus at the hips.
    lateral = rescaled[:, 6] - rescaled[:, 3] + rescaled[:, 10] - rescaled[:, 9]
    lateral_axis = normalize_vectors(_project_to_plane(lateral, up_axis))
    return rescaled @ np.stack([lateral_axis, up_axis, np.cross(lateral_axis, up_axis)], -1)


def compute_pose84(joints: Array) -> dict[str, Array]:
    """Compute angles and distances from the (T, 11, 3) `joints` of `normalize_skeleton`.

    Returns
    -------
    `inclination` (T, 9), `azimuth` (T, 9) and `bending` (T, 11) in radians, and `distances`
    (T, 55) between all pairs of joints. An undefined angle, such as a straight limb's azimuth, is
    π/2.
    """
    forward_axis = np.array([0.0, 0.0, 1.0])
    vertices = joints[:, ANGLE_TRIPLES[:, 1]]
    first_rays = normalize_vectors(joints[:, ANGLE_TRIPLES[:, 0]] - vertices)
    second_rays = normalize_vectors(joints[:, ANGLE_TRIPLES[:, 2]] - vertices)
    first_joints, second_joints = np.triu_indices(len(UPPER_BODY_JOINTS), 1)
    return {
        "inclination": _compute_angles(first_rays, second_rays),
        "azimuth": _compute_angles(
            _project_to_plane(second_rays, first_rays), _project_to_plane(forward_axis, first_rays)
        ),
        "bending": _compute_angles(normalize_vectors(joints), forward_axis),
        "distances": np.linalg.norm(joints[:, first_joints] - joints[:, second_joints], axis=-1),
    }


def normalize_vectors(vectors: Array) -> Array:
    """Scale `vectors` to length 1 along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def compute_time_derivative(values: Array, times: Array) -> Array:
    """Differentiate (T, ...) `values` by `times` (T,) in seconds. A single frame gives zeros.

    The result is NaN where a value or one of its neighbours in time is.
    """
    derivative = np.gradient(values, times, axis=0) if len(times) > 1 else np.zeros_like(values)
    return np.where(np.isnan(values), np.nan, derivative)


def build_track_from_blocks(blocks: dict[str, Array], times: Array, valid: Array) -> Track:
    """Flatten each (T, ...) array of `blocks` and stack them as a float32 track.

    The columns are named `<key>/<index>`. `times` and `valid` are (T,).
    """
    flattened = {
        block: values.reshape(len(values), int(np.prod(values.shape[1:])))
        for block, values in blocks.items()
    }
    names = tuple(
        name
        for block, values in flattened.items()
        for name in build_block_names(block, values.shape[1])
    )
    return Track(times, np.hstack(list(flattened.values())).astype(np.float32), valid, names)


def _select_measured_upper_body(track: Track, stream: Stream) -> Array:
    """Like `select_upper_body`, with NaN for what was not measured."""
    masked = replace(track, values=np.where(track.measured, track.values, np.nan))
    return select_upper_body(masked, stream)


def _compute_bone_vectors(joints: Array) -> Array:
    return joints[:, BONES[:, 1]] - joints[:, BONES[:, 0]]


def _project_to_plane(vectors: Array, unit_normal: Array) -> Array:
    return vectors - (vectors * unit_normal).sum(-1, keepdims=True) * unit_normal


def _compute_angles(first: Array, second: Array) -> Array:
    """Return the angles between vectors of length at most 1; π/2 in the limit of a zero vector."""
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.arccos(np.clip((first * second).sum(-1) / np.maximum(norms, 0.01), -1, 1))
