import time

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose
from openpyxl.styles import Font

from polycue.errors import InputError
from polycue.media.tables.probe import detect_signal_channels
from polycue.media.tables.signal_table import compute_track_extent
from polycue.media.tables.signals import read_signal_table
from polycue.records import Source
from polycue.settings import Stream

NOISE = np.random.default_rng(0).normal(size=500).round(3)


def test_slow_channel_is_valid_between_its_samples_but_not_in_a_gap(read_rows):
    rows = [
        (i / 50, NOISE[i], 60 + i / 50 if i % 50 == 0 and not 150 < i < 350 else "", "", "")
        for i in range(500)
    ]
    table = read_rows("time,x,hr,skin,marker", *rows)
    assert table.names == ("x", "hr", "skin")
    assert np.isfinite(table.values).sum(axis=0).tolist() == [500, 7, 0]
    track = table.to_track()
    assert track.measured[:, 0].all() and not track.measured[:, 2].any()
    assert np.flatnonzero(~track.measured[:, 1]).tolist() == list(range(151, 350))
    assert track.values[25, 1] == 60.5
    assert read_rows("time,x,hr,skin,marker", *rows, columns=["hr"]).to_track().valid[:150].all()


@pytest.mark.parametrize("delay", [0, 0.001, 0.01])
@pytest.mark.parametrize("is_long", [False, True])
def test_interleaved_sensors_keep_their_own_samples(read_rows, delay, is_long):
    rows = []
    for i in range(50):
        acc, gyro = (i / 50, NOISE[i]), (round(i / 50 + delay, 3), NOISE[50 + i])
        rows += (
            [(*acc, "acc"), (*gyro, "gyro")] if is_long else [(*acc, ""), (gyro[0], "", gyro[1])]
        )
    table = read_rows("time,x,sensor" if is_long else "time,acc_x,gyro_x", *rows)
    assert table.names == ("acc_x", "gyro_x")
    assert_allclose(table.values.T[np.isfinite(table.values.T)], NOISE[:100])
    track = table.to_track()
    assert track.interpolate_at(np.arange(2, 190) / 200).measured.all()
    assert compute_track_extent(track).rate == (100 if delay == 0.01 else 50)


def test_melted_table_gives_a_channel_for_each_variable(read_rows):
    rows = [
        (i / 10, name, NOISE[i] + k) for k, name in enumerate(["eda", "temp"]) for i in range(20)
    ]
    table = read_rows("time,variable,value", *rows)
    assert table.names == ("eda", "temp")
    assert_allclose(table.values, NOISE[:20, None] + [0, 1])


def test_each_channel_may_have_its_own_time_column(read_rows):
    rows = [(i / 100, NOISE[i], *((i / 25, -NOISE[i]) if i < 10 else ("", ""))) for i in range(40)]
    table = read_rows("X[s],EMG 1,X[s],ACC 1", *rows)
    assert table.names == ("EMG 1", "ACC 1")
    assert_allclose(table.values[:, 0], NOISE[:40])
    assert_allclose(table.values[::4, 1], -NOISE[:10])


def test_empty_row_in_a_table_without_times_is_a_lost_sample(read_rows):
    table = read_rows("x,y", "1,5", "", "2,3", ",", "7,4", ",", rate=1)
    assert_allclose(table.values[:, 0], [1, 2, np.nan, 7])


@pytest.mark.parametrize("text", ["calibrating", "#VALUE!"])
@pytest.mark.parametrize("has_time", [False, True])
def test_leading_text_cells_are_missing_samples(read_rows, text, has_time):
    cells = [text] * 11 + list(NOISE[:9])
    rows = [(i / 10, cell) if has_time else (cell,) for i, cell in enumerate(cells)]
    table = read_rows("time,eda" if has_time else "eda", *rows, rate=10)
    assert table.names == ("eda",)
    assert_allclose(table.values[:, 0], [np.nan] * 11 + list(NOISE[:9]))


def test_trailing_minus_and_full_width_digits_are_numbers(read_rows):
    assert_allclose(
        read_rows("x", "0.5", "2.5-", "－１．５", rate=1).values[:, 0], [0.5, -2.5, -1.5]
    )


def test_parentheses_mean_negative_only_beside_plain_numbers(read_rows):
    assert_allclose(read_rows("x", "0.5", "(0.98)", rate=1).values[:, 0], [0.5, -0.98])
    with pytest.raises(InputError, match="row 2, column x: its numbers are in parentheses"):
        read_rows("x", "(0.5)", "(0.98)", rate=1)
    with pytest.raises(InputError, match="row 3, column x: it mixes the units mV and uV"):
        read_rows("x", "1.5 mV", "900 uV", "2 mV", rate=1)


@pytest.mark.parametrize(
    ("name", "code"), [("x", -999), ("x", 1e8), ("x", 65_535), ("x", -1), ("hr", 0), ("x", 9999.9)]
)
def test_customary_missing_value_code_is_masked(read_rows, name, code):
    values = (70 + NOISE[:40].cumsum()).round(2)
    cells = np.where(np.isin(np.arange(40), [7, 8, 30]), code, values)
    table = read_rows(name, *map(str, cells), rate=10)
    assert np.flatnonzero(np.isnan(table.values)).tolist() == [7, 8, 30]


@pytest.mark.parametrize(
    "values",
    [[-999, -990, -940, -700], [-1, 1, -1, 1], [-1, 0, 1, 2, 3, 4, 5], [0, 32_767, -30_000]],
)
def test_value_that_the_signal_reaches_is_no_missing_value_code(read_rows, values):
    assert_allclose(read_rows("x", *map(str, values), rate=10).values[:, 0], values)


def test_stated_missing_value_codes_are_masked(read_rows):
    table = read_rows("# missing value: -7", "x", "1", "-7", "3", "4", rate=1, missing_values=[3])
    assert_allclose(table.values[:, 0], [1, np.nan, np.nan, 4])


def test_measurements_that_resemble_metadata_are_channels(read_rows):
    header = "time,step_count,distance,index,heat_index,reaction_time,phase,marker_x,const"
    rows = [
        (i / 10, i, i / 10, i * 37 % 90, 20 + i / 7, abs(NOISE[i]), i / 9, NOISE[i], 3)
        for i in range(40)
    ]
    assert read_rows(header, *rows).names == tuple(header.split(",")[1:])


def test_trigger_is_a_channel_only_of_a_tracker(write_table):
    source = write_table("time,pos_x,trigger", *((i / 10, NOISE[i], i % 2) for i in range(5)))
    assert read_signal_table(source, Stream(kind="signal")).names == ("pos_x",)
    assert read_signal_table(source, Stream(kind="tracker")).names == ("pos_x", "trigger")


def test_columns_option_reads_a_counter_or_the_clock(read_rows):
    rows = [(i / 10, 70 + i, NOISE[i]) for i in range(5)]
    table = read_rows("time,Counter,x", *rows, columns=["counter", "time"])
    assert table.names == ("counter", "time")
    assert_allclose(table.values, [(70 + i, i / 10) for i in range(5)])


def test_measured_seconds_exclude_gaps(read_rows):
    beats = np.concatenate([start + 0.8 * np.arange(130) for start in (5, 1500, 3461)])
    extent = compute_track_extent(read_rows("time,ibi", *((t, 0.8) for t in beats)).to_track())
    assert (extent.measured_seconds, extent.end) == pytest.approx((312, 3565))


def test_people_are_separated_and_selected(read_rows, read_people):
    rows = [(i / 10, name, x + i) for i in range(8) for name, x in (("ann", 500), ("bo", 100))]
    people = read_people("time,person,x", *rows)
    assert [(table.person, table.values[0, 0]) for table in people] == [("ann", 500), ("bo", 100)]
    assert read_rows("time,person,x", *rows, person="left").person == "bo"
    table = read_rows("time,person,x", *rows, person="ann")
    assert table.values[:, 0].tolist() == list(range(500, 508))
    assert "person bo" in table.summary.omitted
    with pytest.raises(InputError, match='`person: "ann"` or `person: "bo"`'):
        read_rows("time,person,x", *rows)


def test_faces_without_identifier_are_linked_by_position(read_people):
    rows = [(x + i, i) for i in range(6) for x in [(50, 400), (400, 50), (400,)][i % 3]]
    people = read_people("FaceRectX,frame", *rows, rate=30)
    assert [table.values[:, 0].tolist() for table in people] == [
        [50, 51, 53, 54],
        list(range(400, 406)),
    ]


def test_successive_tracks_are_one_person(read_people):
    (table,) = read_people("time,track_id,x", *((i / 10, i // 5, NOISE[i]) for i in range(10)))
    assert_allclose(table.values[:, 0], NOISE[:10])


def test_workbook_with_two_sheets_of_signals_needs_sheet(tmp_path):
    workbook, source = openpyxl.Workbook(), Source(tmp_path / "s.xlsx")
    for row in (["setting", "value"], ["gain", 4], ["filter", 50]):
        workbook.active.append(row)
    for name, sign in (("left", 1), ("right", -1)):
        sheet = workbook.create_sheet(name)
        for row in (["time", "x"], *([i / 10, sign * NOISE[i]] for i in range(5))):
            sheet.append(row)
        workbook.save(source.path)
        if name == "left":
            table = read_signal_table(source, Stream(kind="signal"))
            assert table.summary.omitted == {"sheet Sheet": "holds no signals"}
    with pytest.raises(InputError, match='`sheet: "left"` or `sheet: "right"`'):
        read_signal_table(source, Stream(kind="signal"))
    table = read_signal_table(source, Stream(kind="signal", sheet="right"))
    assert_allclose(table.values[:, 0], -NOISE[:5])


def test_formatted_empty_cells_cost_no_time(tmp_path):
    workbook, source = openpyxl.Workbook(), Source(tmp_path / "s.xlsx")
    for number, row in enumerate((["time", "x"], *([i / 10, NOISE[i]] for i in range(400))), 1):
        workbook.active.append(row)
        workbook.active[f"XFD{number}"].font = Font(bold=True)
    workbook.save(source.path)
    start = time.process_time()
    table = read_signal_table(source, Stream(kind="signal"))
    assert time.process_time() - start < 1
    assert_allclose(table.values[:, 0], NOISE[:400])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["time,x,class", "0,1.5,1", "20,2.5,1"], ["x"]),
        (["x", "0,5", "1,5", "2,5"], []),
        (["onset,duration,trial_type,rt", "0,1,go,0.4", "2,1,stop,0.3"], None),
        (["participant,score", "1,12", "2,15"], None),
        (["file,score", "a.mp4,12", "b.mp4,15"], None),
        (["Recorded in room 4, in spring.", "See the protocol."], None),
    ],
)
def test_detect_signal_channels(write_table, rows, expected):
    assert detect_signal_channels(write_table(*rows).path) == expected
