import pickle

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from polycue.errors import InputError
from polycue.media.devices import hdf5
from tests.media.devices import example_files as examples

START = examples.START.timestamp()


@pytest.mark.parametrize("name", ["night.edf", "night.bdf"])
def test_edf_channels_keep_their_own_rates_and_triggers_are_left_out(read_table, name):
    table = read_table(name)
    assert (table.names, table.clock_start) == (("ECG", "Resp"), START)
    assert_allclose(table.values[:, 0], table.times, atol=1e-4)
    has_breath = np.isfinite(table.values[:, 1])
    assert has_breath.sum() == 24
    assert_allclose(table.values[has_breath, 1], table.times[has_breath], atol=0.0051)


def test_edf_with_an_interruption_places_each_record_at_its_onset(read_table):
    data = examples.build_edf().replace(b"EDF+C", b"EDF+D").replace(b"+2\x14\x14", b"+7\x14\x14")
    assert_allclose(read_table("a.edf", data).times[199:201], [1.99, 7])


@pytest.mark.parametrize("name", ["night.edf", "gait.c3d"])
def test_truncated_file_is_refused(read_table, name):
    with pytest.raises(InputError, match="truncated to"):
        read_table(name, examples.build_example(name)[:-700])


def test_xdf_streams_are_asked_for_and_share_their_time_base(read_table):
    belt_times = np.r_[502 + np.arange(20) / 10, 520 + np.arange(20) / 10]
    eeg = (100, 500 + np.arange(50) / 100, ["Cz", "Trigger"])
    data = examples.build_xdf({"Belt": (10, belt_times, ["chest"]), "Cap": eeg})
    with pytest.raises(InputError, match=r'Which of Belt, Cap .*variable: "Belt"'):
        read_table("a.xdf", data)
    belt = read_table("a.xdf", data, variable="Belt")
    assert_allclose(belt.times, belt_times - 500, atol=1e-6)
    assert belt.clock_start == START
    assert read_table("a.xdf", data, variable="CapType").names == ("Cz",)


def test_c3d_has_markers_with_gaps_and_analog_channels(read_table):
    markers = read_table("gait.c3d", kind="skeleton")
    assert markers.keypoint_names == ("LWRA", "RWRA")
    assert_allclose(markers.times, np.arange(40) / 50)
    assert_allclose(markers.values[2:4], [[2, 2, 3, 4, 5, 6], [3, 2, 3, nan, nan, nan]])
    analog = read_table("gait.c3d", variable="analog")
    assert_allclose(analog.times, np.arange(160) / 200)
    assert_allclose(analog.values[:, 0], np.arange(160))


@pytest.mark.parametrize(
    "name", ["dlc.csv", "dlc_table.h5", "dlc_fixed.h5", "analysis.h5", "standard.h5", "project.slp"]
)
def test_pose_formats_give_the_same_keypoints(read_table, name):
    table = read_table(name, rate=10)
    assert table.names == ("paw_x", "paw_y", "ear_x", "ear_y")
    assert_allclose(table.times, np.arange(5) / 10)
    assert_allclose(table.values[1:3], [[1, 5, 8, 9], [2, 5, nan, nan]])
    assert_allclose(table.confidence[2], [0.9, 0.1])


def test_pickled_call_in_a_table_is_refused_and_not_run(read_table, tmp_path):
    class FileCreator:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    data = examples.build_deeplabcut_table(pickle.dumps([FileCreator()], protocol=0))
    with pytest.raises(InputError, match="pickle instruction GLOBAL"):
        read_table("a.h5", data)
    assert not (tmp_path / "created").exists()


def test_hdf5_link_to_another_file_is_refused(read_table, write_file):
    import h5py

    link = h5py.ExternalLink(write_file("dlc_table.h5"), "df")
    with pytest.raises(InputError, match="df is a link"):
        read_table("a.h5", examples.build_hdf5({"df": link}))


def test_hdf5_without_h5py_names_the_extra(read_table, monkeypatch):
    monkeypatch.setattr(hdf5, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"polycue\[hdf5\]"):
        read_table("analysis.h5")
