"""What `predict` declines, and what it must not."""

import json
from pathlib import Path

import numpy as np
import pytest

import polycue
from polycue.errors import InputError
from polycue.export.table import write_table
from polycue.predictor.outputs import write_prediction
from tests.predictor.trained_models import (
    RATE,
    predict_values,
    simulate_stream,
    train_study,
    write_stream,
)
from tests.released.test_format_1 import extract_fixture
from tests.studies import read_csv_rows

LONG_LABELS = ["", "", "fast", "fast", "", "", "slow", "slow"] * 6


@pytest.mark.parametrize(
    ("stream", "corrupt", "reason"),
    [
        ("acc", lambda x: x * [9.81, 9.81, 9.81, 1], "acc_x, acc_y, acc_z are far larger"),
        ("acc", lambda x: x / [9.81, 9.81, 9.81, 1], "far smaller"),
        ("acc", lambda x: x * [1, 1, 1, 1.8] + [0, 0, 0, 32], "column skin are far"),
        ("gyro", lambda x: x * 57.3, "check their unit"),
        ("gyro", lambda x: x / 1000, "far"),
        ("gyro", lambda x: x * 0, "constant"),
        ("acc", lambda x: x * 0 + x[0], "constant"),
        ("acc", lambda x: np.r_[x[:5], np.repeat(x[4:5], 55, axis=0)], "constant"),
        ("acc", lambda x: x * [np.nan, np.nan, np.nan, 1], "most columns have no value"),
        ("acc", lambda x: x[:2], "too few"),
        ("acc", lambda x: x[:1], "too few"),
        ("acc", lambda x: np.where(np.arange(60)[:, None] % 20, np.nan, x), "too few"),
    ],
)
def test_unusable_clip_gets_reason_and_no_label(clip_model, tmp_path, stream, corrupt, reason):
    values = corrupt(simulate_stream(stream, ["fast"] * 3))
    prediction = predict_values(clip_model, tmp_path, **{stream: values})
    (segment,) = prediction["label"]
    assert (segment.label, segment.confidence) == ("", None)
    assert reason in segment.reason
    write_prediction(polycue.load(clip_model), prediction, tmp_path / "out" / "a")
    (row,) = read_csv_rows(tmp_path / "out" / "a.csv")
    assert (row["label"], row["reason"]) == ("", segment.reason)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x * [1.6, 1.6, 1.6, 1] + [0.1, -0.1, 0, 1],
        lambda x: x * [1, 1, 1, np.nan],
        lambda x: x * [1, 1, np.nan, 1],
        lambda x: x[:30],
    ],
    ids=["ordinary", "new_person", "no_temperature", "no_gravity_axis", "short"],
)
def test_usable_clip_is_labelled(clip_model, tmp_path, change):
    values = change(simulate_stream("acc", ["fast"] * 3))
    (segment,) = predict_values(clip_model, tmp_path, acc=values)["label"]
    assert (segment.label, segment.reason) == ("fast", "")


def test_stream_without_skill_gives_no_label_on_its_own(tmp_path):
    labels, rows, annotations = ["slow", "slow", "fast", "fast"] * 6, [], []
    for seed, name in enumerate(["p0", "p1", "p2", "p3", "p4"]):
        rows.append({"id": name, "subject": name, "acc": f"{name}.a.csv", "gyro": f"{name}.g.csv"})
        write_stream(tmp_path / rows[-1]["acc"], "acc", simulate_stream("acc", labels, seed))
        write_stream(tmp_path / rows[-1]["gyro"], "gyro", simulate_stream("gyro", [""] * 24, seed))
        annotations += [
            {"recording": name, "tier": "move", "start": t, "end": t + 2, "label": labels[t]}
            for t in range(0, 24, 2)
        ]
    write_table(rows, tmp_path / "recordings.csv")
    write_table(annotations, tmp_path / "annotations.csv")
    tasks = {
        "move": {"kind": "segment", "models": ["svm"]},
        "window": {"kind": "classify", "tier": "move", "window": 2, "models": ["svm"]},
    }
    streams = {name: {"kind": "signal"} for name in ("acc", "gyro")}
    model_path = train_study(tmp_path, {"streams": streams, "tasks": tasks, "splits": {"folds": 2}})

    acc, gyro = simulate_stream("acc", labels, 9), simulate_stream("gyro", [""] * 24, 9)
    acc[12 * RATE :] *= 9.81
    prediction = predict_values(model_path, tmp_path, acc=acc, gyro=gyro)
    for task in tasks:
        assert [s.label for s in prediction[task] if s.label] == ["slow", "fast"] * 3
        assert "check their unit" in prediction[task][-1].reason
    prediction = predict_values(model_path, tmp_path, gyro=gyro)
    assert all(not s.label and "needs acc" in s.reason for task in tasks for s in prediction[task])


def test_empty_column_is_named(clip_model, tmp_path, caplog):
    values = simulate_stream("acc", ["fast"] * 3) * [1, 1, 1, np.nan]
    predict_values(clip_model, tmp_path, acc=values)
    assert "new_acc.csv: has no value in skin" in caplog.text


def test_exported_times_can_be_converted_to_the_files_clock(long_model, tmp_path):
    files = {}
    for stream, start in (("acc", 1.7e9 + 7), ("gyro", 1.7e9)):
        labels = [""] * round(1.7e9 + 9 - start) + ["fast"] * 2 + [""] * 4
        values = simulate_stream(stream, labels)
        files[stream] = write_stream(tmp_path / f"a_{stream}.csv", stream, values, start)
    model = polycue.load(long_model)
    write_prediction(model, model.predict(**files), tmp_path / "out" / "a")
    document = json.loads((tmp_path / "out" / "a.json").read_text())
    (bout,) = document["tasks"]["move"]["predictions"]
    assert document["clock_origin"] + bout["start"] == pytest.approx(1.7e9 + 9, abs=0.3)


def test_other_stream_answers_for_unusable_one(clip_model, tmp_path):
    acc, gyro = 9.81 * simulate_stream("acc", ["fast"] * 3), simulate_stream("gyro", ["slow"] * 3)
    (segment,) = predict_values(clip_model, tmp_path, acc=acc, gyro=gyro)["label"]
    assert segment.label == "slow"
    assert segment.reason.startswith("acc was not used")


@pytest.mark.parametrize("factor", [np.nan, 0, 9.81])
def test_segment_task_declines_only_the_unusable_stretch(long_model, tmp_path, factor):
    values = simulate_stream("acc", LONG_LABELS)
    values[round(16.5 * RATE) : round(32.5 * RATE)] *= factor
    segments = predict_values(long_model, tmp_path, acc=values)["move"]
    (declined,) = (segment for segment in segments if not segment.label)
    assert (declined.start, declined.end) == pytest.approx(
        (16.5, 32.5), abs=0.3 if np.isnan(factor) else 2
    )
    assert declined.start < 16.6 and declined.end > 32.4
    assert declined.reason.startswith("acc: ")
    assert [segment.label for segment in segments if segment.end < 17] == ["fast", "slow"] * 2
    assert not any(s.label and s.start < declined.end and s.end > declined.start for s in segments)


@pytest.mark.parametrize("factor", [57.3, 1 / 57.3])
def test_rest_in_the_wrong_unit_is_not_taken_for_movement(long_model, tmp_path, factor):
    values = factor * simulate_stream("gyro", LONG_LABELS)
    (segment,) = predict_values(long_model, tmp_path, gyro=values)["move"]
    assert (segment.start, segment.end, segment.label) == (0, 48, "")


def test_plain_background_is_not_declined(long_model, tmp_path):
    streams = {name: simulate_stream(name, [""] * 60) for name in ("acc", "gyro")}
    assert predict_values(long_model, tmp_path, **streams)["move"] == []


def test_tier_task_labels_given_segments_or_asks_for_them(long_model, tmp_path):
    path = write_stream(tmp_path / "a_gyro.csv", "gyro", simulate_stream("gyro", LONG_LABELS))
    model = polycue.load(long_model)
    (segment,) = model.predict(path)["bout"]
    assert not segment.label
    assert "Where are the segments?" in segment.reason
    with pytest.raises(InputError, match="annotation=FILE"):
        model.predict(path, model="svm")

    rows = [{"start": start, "end": start + 2, "label": "todo"} for start in (2, 6, 10)]
    write_table(rows, tmp_path / "a.csv")
    for prediction in model.predict(tmp_path), model.predict(path, annotation=tmp_path / "a.csv"):
        assert [(s.start, s.label) for s in prediction["bout"]] == [
            (2, "fast"),
            (6, "slow"),
            (10, "fast"),
        ]
    cut = predict_values(long_model, tmp_path / "cut", gyro=simulate_stream("gyro", ["slow"] * 2))
    assert cut["bout"][0].label == "slow"


def test_per_subject_model_labels_each_long_recording_alone(per_subject_model, tmp_path):
    model = polycue.load(per_subject_model)
    for name, gain in (("a", 1), ("b", 30)):
        write_stream(
            tmp_path / "new" / f"{name}_gyro.csv",
            "gyro",
            gain * simulate_stream("gyro", LONG_LABELS),
        )
    predictions = [model.predict(tmp_path / "new" / "a_gyro.csv")]
    predictions += model.predict_all([model.read(t) for t in model.takes([str(tmp_path / "new")])])
    for prediction in predictions:
        assert [segment.label for segment in prediction["move"]] == ["fast", "slow"] * 6


def test_released_model_declines_by_its_stored_statistics(tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("all_kinds_model", tmp_path))
    model = polycue.load(".")
    source = model.takes(json.loads(Path("expected.json").read_text())["inputs"])[0].sources[
        "wrist"
    ]
    header, table = (
        source.path.read_text().partition("\n")[0],
        np.loadtxt(source.path, delimiter=",", skiprows=1),
    )
    gains = np.r_[1, np.full(table.shape[1] - 1, 1000)]
    reasons = []
    for values in (table, table * gains, table * (gains == 1), table[:2]):
        np.savetxt("new.csv", values, delimiter=",", header=header, comments="")
        (segment,) = model.predict(wrist="new.csv", model="svm")["gesture"]
        reasons.append(segment.reason)
        assert bool(segment.label) != bool(segment.reason)
    assert not reasons[0]
    assert [
        word in reason
        for word, reason in zip(["larger", "constant", "few"], reasons[1:], strict=True)
    ] == [True] * 3
