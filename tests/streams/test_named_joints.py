"""The kind `skeleton` on tables whose columns name the joints."""

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.features import pose
from polycue.features.joint_layouts import match_joint_names
from polycue.media.tables.signals import read_signal
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.probe import probe_source
from polycue.streams.skeleton.joint_names import are_joint_columns, infer_up_axis
from polycue.streams.skeleton.kind import SkeletonKind
from tests.streams.extraction import extract_track

TIMES = np.arange(20) / 20
BODY = {
    "Pelvis": (0, 1, 0),
    "Head": (0, 1.7, 0),
    "LeftWrist": (-0.4, 1.5, 0.1),
    "RightWrist": (0.3, 0.8, 0.2),
}
MOUSE = {"snout": (30, 5), "tail_base": (2, 6), "left_ear": (25, 2)}


def build_columns(rest_pose, axes="xyz"):
    """Return columns by name, of a rigid body that moves at 2 units a second along each axis."""
    return {
        f"{joint}_{axis}": coordinate + 2 * TIMES + 1
        for joint, position in rest_pose.items()
        for axis, coordinate in zip(axes, position, strict=False)
    }


@pytest.fixture
def write_table(tmp_path):
    def write(columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        header = ",".join(["time", *columns])
        table = np.column_stack([TIMES, *columns.values()])
        np.savetxt(path, table, delimiter=",", header=header, comments="")
        return Source(path)

    return write


@pytest.fixture
def extract(write_table):
    def extract(columns, kind=None, **options):
        stream = Stream(kind="skeleton", **options)
        return extract_track(kind or SkeletonKind(), write_table(columns), stream)

    return extract


def get_column(track, name):
    index = track.names.index(name)
    return np.where(track.measured[:, index], track.values[:, index], np.nan)


def test_joints_are_matched_by_name_in_any_column_order(extract):
    columns = build_columns(BODY)
    track = extract(columns)
    permuted = extract(dict(sorted(columns.items(), key=lambda item: item[0][::-1])))
    assert track.names == permuted.names
    np.testing.assert_array_equal(track.values, permuted.values)
    assert get_column(track, "posture/Head_y") == pytest.approx(1)


def test_two_dimensional_animal_gets_the_descriptors_that_apply(extract):
    track = extract(build_columns(MOUSE))
    widths = {block: len(track.names[columns]) for block, columns in track.blocks.items()}
    assert widths == {"posture": 6, "travel": 2, "speeds": 3}
    assert track.measured.all()


@pytest.mark.parametrize("cause", ["empty", "zeros", "likelihood"])
def test_lost_joint_is_missing_and_does_not_disturb_the_other_joints(extract, cause):
    columns = build_columns(MOUSE) | {"snout_likelihood": np.full(20, 0.9)}
    expected = extract(columns)
    for axis in "xy":
        columns[f"snout_{axis}"][5:12] = {"empty": np.nan, "zeros": 0, "likelihood": 999}[cause]
    columns["snout_likelihood"][5:12] = 0.1 if cause == "likelihood" else 0.9
    track = extract(columns)
    assert track.valid.all()
    assert track.measured[8].tolist() == ["snout" not in name for name in track.names]
    assert np.flatnonzero(np.isnan(get_column(track, "speeds/snout"))).tolist() == [*range(4, 13)]
    np.testing.assert_allclose(track.values, expected.values, atol=1e-4)


@pytest.mark.parametrize(("axes", "up_axis"), [("xyz", "y"), ("xzy", "z"), ("yxz", "x")])
def test_limb_heights_follow_the_up_axis(extract, write_table, axes, up_axis):
    columns = build_columns(BODY, axes)
    track = extract(columns)
    assert get_column(track, "sides/wrist_max_height") == pytest.approx(0.5 / 0.7, abs=1e-5)
    assert get_column(track, "sides/wrist_min_height") == pytest.approx(-0.2 / 0.7, abs=1e-5)
    assert infer_up_axis([read_signal(write_table(columns), Stream(kind="signal"))]) == up_axis


def test_limb_heights_are_missing_if_nothing_shows_the_up_axis(extract):
    columns = build_columns({name: BODY[name] for name in ("LeftWrist", "RightWrist")})
    assert np.isnan(get_column(extract(columns), "sides/wrist_max_height")).all()
    assert (get_column(extract(columns, up_axis="z"), "sides/wrist_max_height") > 0).all()


def test_legacy_joints_are_numbered_and_held(extract):
    columns = build_columns(BODY)
    for axis in "xyz":
        columns[f"Head_{axis}"][3] = 0
    track = extract(columns, SkeletonKind(legacy_joints=True, descriptors=["positions"]))
    assert track.measured.all()
    assert track.values[3, track.names.index("positions/4")] == pytest.approx(1.7 + 1.2)


def test_pose84_finds_named_joints_and_masks_what_depends_on_a_lost_one(extract):
    rng = np.random.default_rng(0)
    columns = build_columns({name: rng.normal(size=3) for name in pose.UPPER_BODY_JOINTS})
    columns["hand_left_x"][2] = np.nan
    stream = Stream(kind="skeleton", transform="pose84")
    positions = extract(columns, SkeletonKind(descriptors=["positions"]))
    track = pose.apply(pose.fit([positions], None, stream, 0), positions, stream)
    assert track.measured[1].all()
    assert (~track.measured[2, track.blocks["distances"]]).sum() == 10


def test_table_without_joints_is_rejected_at_ingest(write_table):
    source = write_table({"pulse": TIMES, "temperature": TIMES})
    with pytest.raises(InputError, match="not x, y and z of some joints"):
        probe_source(source, Stream(kind="skeleton"))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("nose_x,nose_y,left_wrist_x,left_wrist_y", True),
        ("Head.X,Head.Y,Head.Z,ElbowLeft.X,ElbowLeft.Y,ElbowLeft.Z", True),
        ("a_x,a_y,a_score,b_x,b_y,b_score", True),
        (",".join(f"{axis}{joint}" for joint in range(17) for axis in "xyz"), True),
        ("x,y,z", False),
        ("acc_x,acc_y,acc_z,gyro_x,gyro_y,gyro_z,mag_x,mag_y,mag_z", False),
        ("ax,ay,az,gx,gy,gz,mx,my,mz", False),
        ("wrist_x,wrist_y,wrist_z,ankle_x,ankle_y,ankle_z", False),
        ("knee_acc_x,knee_acc_y,knee_acc_z,elbow_acc_x,elbow_acc_y,elbow_acc_z", False),
        ("left_eye_x,left_eye_y,right_eye_x,right_eye_y", False),
        ("nose_x,nose_y,chin_x,chin_y,AU01,AU02,AU04,AU06", False),
    ],
)
def test_joint_tables_are_told_from_sensor_tables(header, expected):
    assert are_joint_columns(header.split(",")) is expected


def test_joint_names_of_several_tools_are_matched():
    names = ["LWRA", "right_wrist", "SpineBase", "RShoulder", "FootLeft", "tail"]
    expected = ["wrist_left", "wrist_right", "hip_center", "shoulder_right", "foot_left"]
    assert match_joint_names(names) == {name: index for index, name in enumerate(expected)}
