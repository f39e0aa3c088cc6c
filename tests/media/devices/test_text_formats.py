import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from polycue.errors import InputError
from polycue.media.devices.keypoint_files import read_keypoints
from polycue.media.devices.registry import describe_companion_file, detect_device_format
from polycue.media.tables.signals import read_signal_table
from polycue.records import Source
from polycue.settings import Stream
from tests.media.devices import example_files as examples
from tests.media.devices.example_files import TEXT_FILES, join_rows

START = examples.START.timestamp()


def test_empatica_header_gives_the_start_and_the_rate(read_table):
    table = read_table("ACC.csv")
    assert (table.names, table.clock_start) == (("x", "y", "z"), START)
    assert_allclose(table.times, np.arange(40) / 32)
    assert_allclose(table.values, [[1, -2, 64]] * 40)


def test_empatica_heartbeats_keep_their_times_and_may_be_absent(read_table):
    assert_allclose(read_table("IBI.csv").times, [12.5, 13.25, 14])
    assert not len(read_table("IBI.csv", f"{START}, IBI\n").times)


def test_empatica_tags_are_a_companion_file_only_beside_an_export(write_file):
    tags = write_file("tags.csv", join_rows([START], [START + 60]))
    assert detect_device_format(tags) is None
    assert describe_companion_file(tags) is None
    write_file("ACC.csv")
    assert "button" in describe_companion_file(tags)


@pytest.mark.parametrize("text", ["1741080600,5\n1741080601,6\n", "frame,timestamp,x\n1,0,2\n"])
def test_ordinary_table_has_no_signature(write_file, text):
    assert detect_device_format(write_file("a.csv", text)) is None


def test_actigraph_raw_rows_follow_the_header_and_zero_rows_are_missing(read_table):
    table = read_table("actigraph.csv")
    assert table.clock_start == START
    assert_allclose(table.times, np.arange(6) / 50)
    assert_allclose(table.values[:, 2], [1, 1, 1, 1, nan, 1])


def test_actigraph_epochs_follow_their_timestamps_if_rows_were_removed(read_table):
    rows = [("04/03/2025", f"09:{minute}:00", 0, 0, 0, 12) for minute in (40, 41, 42, 45)]
    text = examples.build_actigraph("Date, Time, Axis1,Axis2,Axis3,Steps", *rows, epoch="00:01:00")
    table = read_table("a.csv", text)
    assert table.clock_start == START + 600
    assert_allclose(table.times, [0, 60, 120, 300])
    assert_allclose(table.values, [[0, 0, 0, 12]] * 4)


def test_optitrack_rigid_body_is_a_pose_and_is_missing_at_the_origin(read_table):
    table = read_table("motive.csv", kind="tracker")
    assert table.names == tuple(f"Hat_pos_{a}" for a in "xyz") + tuple(
        f"Hat_rot_{a}" for a in "xyzw"
    )
    assert table.clock_start == START
    assert_allclose(table.values[:2], [[nan] * 7, [1, 2, 3, 0, 0.6, 0, 0.8]])


def test_optitrack_skeleton_has_the_labelled_markers_without_their_subject(read_table):
    table = read_table("motive.csv", kind="skeleton")
    assert table.keypoint_names == ("Knee",)
    assert "1 unlabelled markers" in table.summary.omitted
    assert_allclose(table.values, [[4, 5, 6]] * 4)


@pytest.mark.parametrize(("space", "expected"), [("Global", [1, 2, 3]), ("Local", [4, 5, 6])])
def test_optitrack_bones_are_joints_only_in_global_space(read_table, space, expected):
    objects = [("Bone", "Ann:Hip", "XYZWXYZ"), ("Marker", "Ann:Waist", "XYZ")]
    text = examples.build_optitrack(objects, [(0, 0, 0, 1, 1, 2, 3, 4, 5, 6)] * 3, space)
    assert_allclose(read_table("a.csv", text).values[0], expected)


def test_vicon_trajectories_are_divided_among_subjects(read_table):
    table = read_table("nexus.csv", kind="skeleton", person="Ann")
    assert_allclose(table.times, [0.5, 0.51, 0.52])
    assert_allclose(table.values, [[1, 2, 3], [nan] * 3, [3, 2, 3]])
    assert {"Devices", "person Bo"} <= table.summary.omitted.keys()
    assert read_table("nexus.csv", kind="skeleton", person="right").person == "Bo"


def test_vicon_device_samples_are_placed_by_frame_and_subframe(read_table):
    table = read_table("nexus.csv", variable="Devices")
    assert table.names == ("Plate - Force_Fx", "Plate - Force_Fz")
    assert_allclose(table.times, 0.5 + np.arange(6) / 200)


def test_vicon_error_names_the_row_in_the_whole_file(read_table):
    with pytest.raises(InputError, match=r"row 24, column X: 'x1' is not a number"):
        read_table("nexus.csv", TEXT_FILES["nexus.csv"].replace("901", "x1"))


def test_trc_markers_are_keypoints(read_table):
    table = read_table("walk.trc")
    assert table.keypoint_names == ("LKnee", "RKnee")
    assert_allclose(table.times, np.arange(4) / 50)
    assert_allclose(table.values[3], [3, 2, 3, 4, 5, 6])


def test_deeplabcut_threshold_is_settable_and_its_rate_is_asked_for(read_table):
    assert read_table("dlc.csv", rate=10, min_confidence=0.05).values[2, 2] == 8
    with pytest.raises(InputError, match="rate: 30"):
        read_table("dlc.csv")


def test_deeplabcut_individual_is_selected_and_unique_body_parts_are_no_individual(read_table):
    columns = [("net", who, "paw", axis) for who in ("m1", "m2", "single") for axis in "xy"]
    header = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
    text = join_rows(*header, (0, 1, 2, "", "", 99, 9), (1, 1, 2, 30, 4, 99, 9))
    assert_allclose(
        read_table("a.csv", text, rate=10, person="right").values, [[nan, nan], [30, 4]]
    )
    assert_allclose(read_table("a.csv", text, rate=10, person="m1").values, [[1, 2]] * 2)


def test_sleap_tracks_are_separate_individuals(read_table):
    assert_allclose(read_table("sleap.csv", rate=10, person="right").values[:, 0], range(300, 304))
    assert_allclose(read_table("sleap.csv", rate=10, person="track_0").values[:, 0], range(4))


def test_keypoints_hold_every_individual_with_its_confidence(write_file):
    rows = [("female", 0, 10), ("female", 1, 11), ("male", 1, 300)]
    keypoints = read_keypoints(write_file("a.csv", examples.build_sleap(*rows)), rate=10)
    assert keypoints.individual_names == ("female", "male")
    assert_allclose(keypoints.position[:, 0, 0], [[10, nan], [11, 300]])
    assert_allclose(keypoints.confidence[0], [[0.9, 0], [0.7, 0]])


def test_sleap_track_continues_the_track_that_ended_beside_it(read_table):
    rows = [("track_0", t, 10) for t in (0, 1)] + [("track_1", t, 400) for t in (0, 1, 2)]
    table = read_table(
        "a.csv", examples.build_sleap(*rows, ("track_2", 9, 15)), rate=10, person="left"
    )
    assert_allclose(table.times, [0, 0.1, 0.9])


def test_sleap_instances_without_tracks_are_one_animal_or_refused(read_table):
    rows = [("", frame, 10) for frame in range(5)]
    assert len(read_table("a.csv", examples.build_sleap(*rows), rate=10).times) == 5
    with pytest.raises(InputError, match="several animals but no tracks"):
        read_table("a.csv", examples.build_sleap(*rows, *rows), rate=10)


@pytest.mark.parametrize(("person", "x"), [("left", -100), ("right", 100), ("largest", 100)])
def test_openface_person_is_selected_by_head_position(read_table, person, x):
    table = read_table("openface.csv", person=person)
    assert table.names == ("pose_Tx", "pose_Tz", "AU06_r")
    assert_allclose(table.values[:, 0], [x] * 3)


@pytest.mark.parametrize(("later_x", "expected"), [(40, [0, 0, 0, nan, 40]), (450, [0, 0, 0, nan])])
def test_openface_new_id_is_the_same_person_only_near_the_lost_face(read_table, later_x, expected):
    rows = [(1, 0, 1, 0), (2, 0, 1, 0), (3, 0, 1, 0), (4, 0, 0, 77), (5, 1, 1, later_x)]
    table = read_table("a.csv", examples.build_openface(*rows), person="left")
    assert_allclose(table.values[:, 0], expected)


def test_openface_image_sequence_is_placed_by_frame(read_table):
    rows = [(frame, 0, 0.9, 1, frame) for frame in (1, 2, 5)]
    text = join_rows("frame, timestamp, confidence, success, AU06_r", *rows)
    assert_allclose(read_table("a.csv", text, rate=10).times, [0, 0.1, 0.4])


def test_arff_has_times_and_no_class(read_table):
    table = read_table("smile.arff")
    assert table.names == ("pcm energy",)
    assert_allclose(table.times, np.arange(4) / 100)
    assert_allclose(table.values[:, 0], [0, nan, 2, 3])


def test_arff_of_several_recordings_is_refused(read_table):
    with pytest.raises(InputError, match="holds 2 recordings"):
        read_table("a.arff", TEXT_FILES["smile.arff"] + "'c',0,1,2\n")


def test_eyelink_blink_is_missing_and_its_binary_file_is_refused(read_table):
    table = read_table("gaze.asc")
    assert_allclose(table.times, [0, 0.002, 0.004])
    assert_allclose(table.values, [[512.5, 300, 900], [nan] * 3, [513.5, 301, 910]])
    with pytest.raises(InputError, match="edf2asc"):
        read_table("gaze.edf", b"SR_RESEARCH_1000FILE\n\x00\x01")


@pytest.mark.parametrize("name", ["ACC.csv", "nexus.csv", "dlc.csv", "sleap.csv", "openface.csv"])
def test_export_saved_again_by_a_spreadsheet_gives_the_same_table(read_table, name):
    expected = read_table(name, rate=10)
    header, *rows = TEXT_FILES[name].replace(",", ";").splitlines()
    header = header.replace(".", ",") if name == "ACC.csv" else header
    text = "\r\n".join([header, *(row.replace(".", ",") for row in rows)])
    table = read_table(name, text.encode("utf-16"), rate=10)
    assert_allclose(table.times, expected.times)
    assert_allclose(table.values, expected.values)


def test_real_empatica_and_openface_exports_are_read(real_data):
    def read(path):
        return read_signal_table(Source(real_data / path), Stream(kind="signal"))

    eda, heart_rate = read("stress_e4/S05/EDA.csv"), read("stress_e4/S05/HR.csv")
    assert heart_rate.clock_start - eda.clock_start == 10
    assert abs(eda.times[-1] - 10 - heart_rate.times[-1]) < 3
    face = read("openface_pairs/subj01_timepoint01.csv")
    assert len(face.names) == 709
    assert np.isfinite(face.values).mean() > 0.9
