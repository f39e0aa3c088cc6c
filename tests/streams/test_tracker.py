import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polycue.errors import InputError
from polycue.features.pose_columns import find_pose_columns
from polycue.features.rotations import compute_rotation_angles, project_to_rotations
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.tracker import TrackerKind
from tests.streams.extraction import extract_track

ROTATIONS = Rotation.from_rotvec(np.linspace(0.1, 9, 50)[:, None] * [0.6, 0, 0.8])
MATRIX_HEADER = ",".join(f"r{row}{column}" for row in "123" for column in "123")


@pytest.fixture
def extract_table(tmp_path):
    def extract(header, values, **settings):
        path = tmp_path / "hand.csv"
        table = np.column_stack([np.arange(len(values)) / 90, values])
        np.savetxt(path, table, delimiter=",", header=f"time,{header}", comments="")
        return extract_track(TrackerKind(**settings), Source(path), Stream(kind="tracker"))

    return extract


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("x,y,z,qw,qx,qy,qz", {"position": [[0, 1, 2]], "quaternion": [[4, 5, 6, 3]]}),
        (
            "Head X (cm),Head Y (cm),Head Z (cm),handX,handY,handZ",
            {"position": [[0, 1, 2], [3, 4, 5]]},
        ),
        ("q0,q1,q2,q3", {"quaternion": [[1, 2, 3, 0]]}),
        ("emg0,emg1,emg2,emg3,acc_x,acc_y,acc_z,rot_x,rot_y,rot_z,gx,gy,gz", {}),
        (MATRIX_HEADER, {"matrix": [list(range(9))]}),
        (
            "xx,xy,xz,yx,yy,yz,zx,zy,zz,x,y,z",
            {"matrix": [list(range(9))], "position": [[9, 10, 11]]},
        ),
    ],
)
def test_pose_columns_are_recognized_by_name(header, expected):
    column_groups = find_pose_columns(header.split(","))
    assert {kind: groups for kind, groups in column_groups.items() if groups} == expected


def test_quaternion_sign_flips_are_removed_and_zero_rows_are_invalid(extract_table):
    smooth = ROTATIONS.as_quat()
    flipped = smooth * np.random.default_rng(0).choice([-1, 1], (50, 1))
    flipped[20:23] = 0
    track = extract_table("rot_x,rot_y,rot_z,rot_w,x,y,z,grip", np.c_[flipped, np.ones((50, 4))])
    assert list(track.blocks) == ["position", "quaternion", "other"]
    has_rotation = track.measured[:, 3:7].all(axis=1)
    assert np.flatnonzero(~has_rotation).tolist() == [20, 21, 22]
    assert track.measured[:, :3].all()
    np.testing.assert_allclose(track.values[has_rotation, 3:7], smooth[has_rotation], atol=1e-6)


def test_lost_tracker_leaves_the_other_tracker_measured(extract_table):
    values = np.tile(np.c_[np.ones((50, 3)), ROTATIONS.as_quat()], 2)
    values[5:8, 7:] = 0
    suffixes = ("pos_x", "pos_y", "pos_z", "rot_x", "rot_y", "rot_z", "rot_w")
    header = ",".join(f"{name}_{suffix}" for name in ("head", "hand") for suffix in suffixes)
    track = extract_table(header, values)
    assert track.measured[4].all()
    assert track.measured[5].tolist() == ["head" in name for name in track.names]
    assert np.flatnonzero(~extract_table(header, values, legacy_rows=True).valid).tolist() == [
        5,
        6,
        7,
    ]


def test_rounded_matrices_are_projected_onto_rotations(extract_table):
    track = extract_table(MATRIX_HEADER, ROTATIONS.as_matrix().reshape(-1, 9).round(2))
    matrices = track.values.reshape(-1, 3, 3)
    np.testing.assert_allclose(matrices @ matrices.mT - np.eye(3), 0, atol=1e-6)
    np.testing.assert_allclose(matrices, ROTATIONS.as_matrix(), atol=0.01)


def test_descriptors_select_columns(extract_table):
    values = np.c_[np.ones((50, 3)), ROTATIONS.as_quat()]
    track = extract_table("x,y,z,qx,qy,qz,qw", values, descriptors=["position"])
    assert track.names == ("position/x", "position/y", "position/z")


def test_table_without_pose_columns_is_rejected(extract_table):
    with pytest.raises(InputError, match=r"hand\.csv: none of a, b form a position"):
        extract_table("a,b", np.ones((5, 2)))
    with pytest.raises(InputError, match="right-handed"):
        extract_table(MATRIX_HEADER, -ROTATIONS.as_matrix().reshape(-1, 9))


def test_projection_and_angles_agree_with_scipy():
    first, second = Rotation.random(40, rng=0), Rotation.random(40, rng=1)
    angles = np.degrees((first.inv() * second).magnitude())
    np.testing.assert_allclose(compute_rotation_angles(first.as_quat(), -second.as_quat()), angles)
    flat = [rotation.as_matrix().reshape(-1, 9) for rotation in (first, second)]
    np.testing.assert_allclose(compute_rotation_angles(*flat), angles)
    noise = np.random.default_rng(0).normal(size=(20, 3, 3))
    expected = [Rotation.align_vectors(matrix.T, np.eye(3))[0].as_matrix() for matrix in noise]
    np.testing.assert_allclose(
        project_to_rotations(noise.reshape(-1, 9)), np.reshape(expected, (-1, 9))
    )
