import csv

import numpy as np

from polycue.export.table import write_columns, write_table, write_track
from polycue.track import Track

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", " =A1", "-ve"]
PLAIN_TEXTS = ["smile", "007", "NA", "-", "-1.5", "+3", "-1e-3", "a=b", 'ça, "va"', "a\nb", "a\rb"]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_formulas_are_escaped_and_other_text_is_unchanged(tmp_path):
    texts = FORMULAS + PLAIN_TEXTS
    write_table([{"=name": text} for text in texts], tmp_path / "rows.csv")
    write_columns({"=name": np.array(texts)}, tmp_path / "columns.csv")
    expected = ["'=name", *(f"'{text}" for text in FORMULAS), *PLAIN_TEXTS]
    assert (
        read_csv(tmp_path / "rows.csv")
        == read_csv(tmp_path / "columns.csv")
        == [[x] for x in expected]
    )


def test_numbers_are_rounded_and_missing_values_are_empty(tmp_path):
    write_table([{"a": -0.1 - 0.2, "b": None}, {"a": np.nan, "c": -3}], tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv") == [["a", "b", "c"], ["-0.3", "", ""], ["", "", "-3"]]
    write_columns({"x": np.float32([-0.1, np.nan]), "n": np.array([-1, 2])}, tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv") == [["x", "n"], ["-0.1", "-1"], ["", "2"]]


def test_written_track_round_trips_exactly(tmp_path):
    values = np.float32([[1e-9, -2.5], [7, 7], [np.pi, 1e9]])
    track = Track(np.arange(3) / 25, values, np.array([True, False, True]), ("a/x", "a/y"))
    write_track(track, tmp_path / "track.csv")
    header, *rows = read_csv(tmp_path / "track.csv")
    assert header == ["time", "a/x", "a/y"]
    assert rows[1] == ["0.04", "", ""]
    assert np.array_equal(np.float32([rows[0][1:], rows[2][1:]]), values[[0, 2]])
