import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from polycue.errors import InputError
from polycue.media.tables.signal_table import compute_track_extent
from polycue.media.tables.signals import read_signal
from polycue.records import Extent, Source
from polycue.settings import Stream

VALUES = np.array([[0.5, -1], [1.25, 2], [3, 4.5], [2, 1]])
TIMES = [0, 0.02, 0.04, 0.06]
MILLISECONDS = [0, 20, 40, 60]


@pytest.fixture
def read_csv(tmp_path):
    """A function from CSV text and stream options to a track."""

    def write_and_read(text, *, kind="signal", offset=0.0, **options):
        (tmp_path / "s.csv").write_text(text)
        return read_signal(Source(tmp_path / "s.csv", offset), Stream(kind=kind, **options))

    return write_and_read


def format_csv(time_name, timestamps):
    rows = (f"{time},{x},{y}\n" for time, (x, y) in zip(timestamps, VALUES, strict=True))
    return f"{time_name},x,y\n" + "".join(rows)


def add_index_column(text):
    lines = text.splitlines(keepends=True)
    return "".join(f"{index},{line}" for index, line in zip(["", *"0123"], lines, strict=True))


def pack_htk_header(values, *, parameter_kind=9, extra_frame_count=0):
    frame_count = len(values) + extra_frame_count
    return struct.pack(">iihH", frame_count, 200_000, values[0].nbytes, parameter_kind)


@pytest.mark.parametrize(
    "text",
    [
        format_csv("time", TIMES),
        format_csv("Time (ms)", MILLISECONDS),
        format_csv("timestampMs", [1_700_000_000_000 + time for time in MILLISECONDS]),
        format_csv("time [µs]", [0, 20_000, 40_000, 60_000]),
        format_csv("timestamp_ns", [1_700_000_000 * 10**9 + time * 10**6 for time in MILLISECONDS]),
        format_csv("timestamp", [1_700_000_000 + time for time in TIMES]),
        format_csv("time", [f"14:03:07.{digits}" for digits in (10, 12, 14, 16)]),
        format_csv("time", ["23:59:59.96", "23:59:59.98", "00:00:00.00", "00:00:00.02"]),
        format_csv("datetime", [f"2024-03-01T14:03:07.{digits}Z" for digits in (10, 12, 14, 16)]),
        format_csv("time", [0, 0, 0.04, 0.04]),
        format_csv("time", TIMES).replace(",", ";").replace(".", ","),
        format_csv("time", TIMES).replace(",", "  "),
        "Device,Wrist 2\nRate,50\n\n" + format_csv("time", TIMES),
        add_index_column(format_csv("t", TIMES)),
    ],
)
def test_track_is_independent_of_time_format_and_dialect(read_csv, text):
    track = read_csv(text)
    assert track.names == ("signal/x", "signal/y")
    assert_allclose(track.times, TIMES, atol=1e-6)
    assert_allclose(track.values, VALUES)
    assert track.valid.all()


def test_ambiguous_time_unit_requires_rate_or_unit_suffix(read_csv):
    with pytest.raises(InputError, match="time_s or time_ms"):
        read_csv(format_csv("time", MILLISECONDS))
    with pytest.raises(InputError, match="time_s or time_ms"):
        read_csv("time,x\n" + "".join(f"{time},1\n" for time in range(2000)))
    assert_allclose(read_csv(format_csv("time", MILLISECONDS), rate=50).times, TIMES)
    assert_allclose(read_csv(format_csv("time_s", [0, 20, 40, 60])).times, [0, 20, 40, 60])


def test_irregular_timestamps_keep_start_time_and_offset(read_csv):
    track = read_csv(format_csv("time", [2, 2.01, 2.5, 2.6]), offset=-1)
    assert_allclose(track.times, [1, 1.01, 1.5, 1.6])


def test_slightly_unordered_rows_are_sorted(read_csv):
    track = read_csv(format_csv("time", [0, 0.04, 0.02, 0.06]))
    assert_allclose(track.values, VALUES[[0, 2, 1, 3]])


def test_timestamp_reset_is_rejected(read_csv):
    with pytest.raises(InputError, match="row 22: time goes back"):
        read_csv("time,x\n" + "".join(f"{index % 20 / 10},1\n" for index in range(40)))


def test_missing_values_are_invalid_and_interpolated(read_csv):
    track = read_csv("time,x,y,unused\n0,1,5,NaN\n0.1,,5,NaN\n0.2,3,5,NaN\n0.3,inf,n/a,NaN\n")
    assert track.measured.tolist() == [[1, 1, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0]]
    assert_allclose(track.values, [[1, 5, 0], [2, 5, 0], [3, 5, 0], [3, 5, 0]])


def test_zero_row_is_invalid_for_skeleton_and_valid_for_signal(read_csv):
    text = "x,y,z\n1,2,3\n0,0,0\n1,2,3\n"
    assert read_csv(text, kind="skeleton", rate=30).valid.tolist() == [True, False, True]
    assert read_csv(text, rate=30).valid.all()


def test_openface_table_gives_times_validity_and_one_face(read_csv):
    track = read_csv(
        "frame, face_id, timestamp, confidence, success, gaze_0_x, AU01_r\n"
        "1, 0, 0.000, 0.98, 1, 0.1, 1.0\n"
        "2, 0, 0.033, 0.00, 0, 0.0, 0.0\n"
        "2, 1, 0.033, 0.90, 1, 9.0, 9.0\n"
        "3, 0, 0.066, 0.98, 1, 0.3, 2.0\n"
    )
    assert track.names == ("signal/gaze_0_x", "signal/AU01_r")
    assert track.valid.tolist() == [True, False, True]
    assert_allclose(track.times, [0, 0.033, 0.066])
    assert_allclose(track.values[:, 1], [1, 1.5, 2])


def test_features_exclude_text_and_labels_and_follow_columns_option(read_csv):
    text = "time,x,note,label,y\n0,1,ok,3,2\n0.1,3,fine,3,4\n"
    assert read_csv(text).names == ("signal/x", "signal/y")
    assert_allclose(read_csv(text, columns=["y", "x"]).values, [[2, 1], [4, 3]])
    with pytest.raises(InputError, match="named yy; nearest is y"):
        read_csv(text, columns=["yy"])


def test_table_without_time_column_requires_rate_unless_single_row(read_csv):
    assert_allclose(read_csv("0.5,-1\n1.25,2\n3,4.5\n2,1\n", rate=50).values, VALUES)
    assert_allclose(read_csv("0,1,2\n5,6,7\n").values, [[5, 6, 7]])
    assert read_csv("height,weight\n1.8,70\n").times.tolist() == [0]
    with pytest.raises(InputError, match="no time column"):
        read_csv("x,y\n1,2\n3,4\n")


def test_single_column_with_decimal_commas_is_rejected(read_csv):
    with pytest.raises(InputError, match="row 2: 2 cells under 1 columns"):
        read_csv("pulse\n0,5\n0,75\n1,5\n", rate=10)


def test_text_cell_far_below_the_header_is_missing(read_csv):
    values = np.random.default_rng(0).normal(size=(12_000, 2)).round(4)
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in values) + "1,#DIV/0!\n2,3,a remark\n"
    track = read_csv(text, rate=10)
    assert_allclose(track.values[:-2], values, atol=1e-6)
    assert track.measured[-2:].tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize("parameter_kind", [0, 5])
def test_htk_waveform_and_reflection_coefficients_are_integers(tmp_path, parameter_kind):
    values = np.array([[300], [-20], [7], [12_000]], ">i2")
    header = pack_htk_header(values, parameter_kind=parameter_kind)
    (tmp_path / "a.htk").write_bytes(header + values.tobytes())
    assert_allclose(read_signal(Source(tmp_path / "a.htk"), Stream(kind="signal")).values, values)


def test_array_file_may_state_its_rate(tmp_path):
    savemat(tmp_path / "a.mat", {"data": VALUES, "Fs": 50})
    assert_allclose(read_signal(Source(tmp_path / "a.mat"), Stream(kind="signal")).times, TIMES)


@pytest.mark.parametrize(
    "name", ["a.npy", "a.npz", "timed.npz", "a.mat", "timed.mat", "a.htk", "compressed.mfc"]
)
def test_track_and_extent_are_independent_of_array_format(tmp_path, name):
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "a.npz", data=VALUES, version=1)
    np.savez(tmp_path / "timed.npz", data=VALUES, time_ms=MILLISECONDS)
    savemat(tmp_path / "a.mat", {"data": VALUES, "subject": "p01"})
    savemat(tmp_path / "timed.mat", {"data": VALUES.T, "time": TIMES})
    floats, quantized = VALUES.astype(">f4"), (VALUES * 100 - 7).astype(">i2")
    (tmp_path / "a.htk").write_bytes(pack_htk_header(floats) + floats.tobytes())
    (tmp_path / "compressed.mfc").write_bytes(
        pack_htk_header(quantized, parameter_kind=0o2011, extra_frame_count=4)
        + np.array([100, 100, 7, 7], ">f4").tobytes()
        + quantized.tobytes()
    )
    rate = 50 if name in ("a.npy", "a.npz", "a.mat") else None
    track = read_signal(Source(tmp_path / name, 1.0), Stream(kind="signal", rate=rate))
    assert_allclose(track.values, VALUES)
    assert_allclose(track.times, np.add(TIMES, 1))
    extent = compute_track_extent(track)
    assert_allclose([extent.start, extent.end, extent.rate], [1, 1.08, 50])


def test_vector_is_one_row_without_rate_and_one_column_with_rate(tmp_path):
    np.save(tmp_path / "v.npy", [1.0, 2, 3])
    source = Source(tmp_path / "v.npy")
    track = read_signal(source, Stream(kind="signal"))
    assert track.values.shape == (1, 3)
    assert compute_track_extent(track) == Extent(0, 0, 0)
    assert read_signal(source, Stream(kind="signal", rate=10)).values.shape == (3, 1)


def test_file_with_several_arrays_requires_variable(tmp_path):
    np.savez(tmp_path / "two.npz", left=VALUES, right=-VALUES)
    source = Source(tmp_path / "two.npz")
    with pytest.raises(InputError, match="one of left, right"):
        read_signal(source, Stream(kind="signal", rate=1))
    track = read_signal(source, Stream(kind="signal", rate=1, variable="right"))
    assert_allclose(track.values, -VALUES)


def test_pickled_objects_are_rejected(tmp_path):
    np.savez(tmp_path / "objects.npz", data=np.array([{}, {}]))
    with pytest.raises(InputError, match="pickled objects"):
        read_signal(Source(tmp_path / "objects.npz"), Stream(kind="signal"))
