import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from polycue.errors import InputError
from polycue.features import pose
from polycue.features.joint_layouts import LAYOUTS, get_joint_indices
from polycue.features.joints import (
    Skeleton,
    compute_limb_features,
    compute_partner_features,
    impute_missing_joints,
)
from polycue.keypoints import Keypoints
from polycue.settings import Stream
from polycue.streams.skeleton.reader import convert_table_to_keypoints

TIMES = np.arange(6) / 30
ALL_VALID = np.ones(6, bool)


def build_table(positions):
    return pose.build_track_from_blocks({"positions": positions}, TIMES, ALL_VALID)


def compute_pose183(positions, layout):
    stream = Stream(kind="skeleton", layout=layout, transform="pose183")
    return pose.apply({"lengths": np.linspace(0.2, 0.5, 10)}, build_table(positions), stream)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(LAYOUTS)), st.integers(0, 99), st.floats(0.3, 1000))
def test_pose183_is_invariant_to_translation_rotation_and_scale(layout, seed, scale):
    rng = np.random.default_rng(seed)
    joints = rng.normal(size=(6, len(LAYOUTS[layout]), 3))
    transformed = scale * (joints @ Rotation.random(rng=rng).as_matrix() + rng.normal(size=3))
    expected = compute_pose183(joints, layout).values
    assert expected.shape == (6, 183)
    actual = compute_pose183(transformed, layout).values
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=5e-3)


def test_pose84_matches_angles_computed_by_hand():
    """The left arm is straight out; the right is bent at a right angle."""
    x = [0, 0, 0, -1, -2, -3, 1, 2, 2, -1, 1]
    y = [0, 2, 3, 2, 2, 2, 2, 2, 3, 0, 0]
    table = build_table(np.tile(np.column_stack([x, y, np.zeros(11)]), (6, 1, 1)))
    layout = {name: index for index, name in enumerate(pose.UPPER_BODY_JOINTS)}
    stream = Stream(kind="skeleton", layout=layout, transform="pose84")
    track = pose.apply(pose.fit([table], None, stream, 0), table, stream)
    blocks = {name: track.values[0, columns] for name, columns in track.blocks.items()}
    assert [len(block) for block in blocks.values()] == [9, 9, 11, 55]
    assert np.degrees(blocks["inclination"][:7]) == pytest.approx([180, 90, 90, 180, 180, 180, 90])
    assert blocks["azimuth"][5] == pytest.approx(np.pi / 2)
    assert blocks["distances"][:3] == pytest.approx([2, 3, 5**0.5])


def test_layout_that_does_not_match_the_file_is_rejected():
    with pytest.raises(InputError, match="kinect_v2 has 25 joints, the file 20"):
        get_joint_indices("kinect_v2", 20)
    with pytest.raises(InputError, match="shoulder_center"):
        compute_pose183(np.ones((6, 2, 3)), {"hip_center": 0, "head": 1})


def test_limb_features_are_invariant_to_mirroring():
    indices = get_joint_indices("kinect_v1", 20)
    joints = np.random.default_rng(0).normal(size=(6, 20, 3))
    opposite = {"left": "right", "right": "left"}
    swapped = [indices["_".join(opposite.get(w, w) for w in name.split("_"))] for name in indices]
    original, mirrored = (
        compute_limb_features(Skeleton(TIMES, positions, ALL_VALID, indices))
        for positions in (joints, joints[:, swapped] * [-1, 1, 1])
    )
    assert original.shape == (6, 3, 9)
    assert original == pytest.approx(mirrored)


def test_partner_features_of_a_partner_moving_away_at_constant_speed():
    stationary = Skeleton(TIMES, np.zeros((6, 1, 3)), ALL_VALID, {})
    blocks = compute_partner_features(stationary, (1 + 2 * TIMES[:, None, None]) * [1, 0, 0])
    assert blocks["partner_distances"][:, 0] == pytest.approx(1 + 2 * TIMES)
    assert blocks["partner_velocities"][0, 0] == pytest.approx([-2, 0, 0])


def test_lost_joint_moves_with_the_tracked_joints_unless_it_is_held():
    positions = np.arange(1.0, 73).reshape(6, 4, 3)
    positions[2, 0] = positions[4] = 0
    keypoints = convert_table_to_keypoints(build_table(positions))
    assert keypoints.position.shape == (6, 3, 4, 1)
    assert keypoints.confidence[2, :, 0].tolist() == [0, 1, 1, 1]
    assert impute_missing_joints(keypoints)[2, 0].tolist() == (positions[1, 0] + 12).tolist()
    assert impute_missing_joints(keypoints, hold=True)[2, 0].tolist() == positions[1, 0].tolist()


def test_imputation_selects_one_individual_of_two_dimensional_keypoints():
    position = np.arange(72.0).reshape(6, 2, 3, 2)
    confidence = np.ones((6, 3, 2))
    confidence[3, 2, 1] = 0
    keypoints = Keypoints(TIMES, position, confidence, ("a", "b", "c"), ("left", "right"))
    assert impute_missing_joints(keypoints, 0)[3, 2].tolist() == position[3, :, 2, 0].tolist()
    assert (
        impute_missing_joints(keypoints, 1, hold=True)[3, 2].tolist()
        == position[2, :, 2, 1].tolist()
    )


def test_keypoints_with_inconsistent_shapes_are_rejected():
    with pytest.raises(ValueError, match=r"position has shape \(6, 4, 1, 1\)"):
        Keypoints(TIMES, np.zeros((6, 4, 1, 1)), np.ones((6, 1, 1)), ("a",), ("0",))
