"""`predict` and `evaluate` for a table of recordings."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pympi
import pytest
from click.testing import CliRunner
from sklearn.metrics import balanced_accuracy_score

import polycue
from polycue.annotations.elan_writer import write_elan
from polycue.annotations.reader import read_annotation_file
from polycue.cli.main import polycue as command
from polycue.errors import InputError
from polycue.export.table import write_table
from polycue.predictor import batches
from polycue.predictor.evaluation_labels import cut_labelled_examples
from polycue.predictor.recording_table import is_recording_table, list_table_files
from polycue.records import Extent, Recording, Segment, Source
from polycue.settings import Stream
from polycue.tasks.timing import Timing
from tests.predictor.trained_models import simulate_stream, write_stream

SECONDS = ["", "", "slow", "slow", "slow", "slow", "", "", "", "", "slow", "slow", "", ""]


def run_command(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def write_corpus(root, labels_by_id, columns=lambda index, labels: {}, name="recordings.csv"):
    rows = []
    for index, (id_, labels) in enumerate(labels_by_id.items()):
        rows.append({"id": id_, **columns(index, labels)})
        for stream in ("acc", "gyro"):
            rows[-1][stream] = f"{stream}/{id_}.csv"
            write_stream(root / rows[-1][stream], stream, simulate_stream(stream, labels, index))
    write_table(rows, root / name)
    return root / name


def predict_into(directory, model, table):
    run_command("predict", table, "--study", model, "--out", directory)
    return pd.read_csv(directory / "predictions.csv"), pd.read_csv(directory / "measures.csv")


def test_the_combined_file_has_ids_metadata_and_every_probability(clip_model, tmp_path):
    labels = {"b": ["fast"] * 3, "predictions": ["slow"] * 3, "a": ["slow"] * 3}
    table = write_corpus(tmp_path, labels, lambda i, x: {"age": 20 + i, "label": x[0]}, "wave2.csv")
    predictions, measures = predict_into(tmp_path / "out", clip_model, table)
    assert predictions["recording"].tolist() == list(labels)
    assert predictions["age"].tolist() == [20, 21, 22]
    assert predictions["label"].tolist() == predictions["recording_label"].tolist()
    probabilities = predictions[["probability_fast", "probability_slow"]]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(probabilities.max(axis=1), predictions["confidence"], atol=1e-5)
    assert measures.query("recording == 'b'")["proportion"].tolist() == [1, 0]
    assert {"a.eaf", "predictions.recording.csv"} <= {p.name for p in (tmp_path / "out").iterdir()}


def test_measures_equal_the_simulated_bouts_and_have_zero_rows(long_model, tmp_path):
    table = write_corpus(tmp_path, {"a": SECONDS}, lambda *_: {"subject": "s1"})
    rows = [{"recording": "a", "tier": "move", "start": 2, "end": 4, "label": "x"}]
    write_table(rows, tmp_path / "annotations.csv")
    predictions, measures = predict_into(tmp_path / "out", long_model, table)
    fast, slow = measures.query("task == 'move'").to_dict("records")
    assert (fast["duration_s"], fast["bout_count"], fast["source"]) == (0, 0, "random_forest")
    assert slow["bout_count"] == 2
    assert slow["duration_s"] == pytest.approx(6, abs=0.6)
    assert slow["latency_s"] == pytest.approx(2, abs=0.3)
    bouts = predictions.query("task == 'move'")
    np.testing.assert_allclose(bouts["probability_slow"], bouts["confidence"], atol=1e-4)
    given = predictions.query("task == 'bout'")
    assert given[["start", "end", "label"]].values.tolist() == [[2, 4, "slow"]]


def test_an_unusable_recording_keeps_its_row_and_stops_no_other(clip_model, tmp_path):
    table = write_corpus(tmp_path, dict.fromkeys("abc", ("slow",) * 3))
    (tmp_path / "acc/a.csv").write_bytes(b"\0\1\2")
    (tmp_path / "acc/b.csv").unlink()
    with pytest.raises(InputError, match=r"(?s)no such file: acc/b\.csv.*acc/a\.csv"):
        predict_into(tmp_path / "out", clip_model, table)
    predictions = pd.read_csv(tmp_path / "out/predictions.csv")
    assert predictions["label"].fillna("").tolist() == ["", "slow", "slow"]
    assert "a.csv" in predictions["reason"][0]


def test_workers_give_the_rows_of_one_process(clip_model, tmp_path, monkeypatch):
    table = write_corpus(tmp_path, {f"r{i}": [("slow", "fast")[i % 2]] * 3 for i in range(6)})
    expected = polycue.predict_table(polycue.load(clip_model), table).predictions
    monkeypatch.setattr(batches, "MIN_PARALLEL_SECONDS", 0)
    run_command("predict", table, "--study", clip_model, "--out", tmp_path / "out", "--cores", 2)
    actual = pd.read_csv(tmp_path / "out/predictions.csv")
    columns = ["recording", "label", "probability_slow"]
    pd.testing.assert_frame_equal(actual[columns], expected[columns])


def test_a_signal_or_a_table_of_labels_is_no_table_of_recordings(tmp_path):
    table = write_corpus(tmp_path, {"a": ["slow"], "b": ["slow"]}, name="list.csv")
    rows = [{"file": f"acc/{id_}.csv", "start": 0, "end": 1, "label": "x"} for id_ in "ab"]
    write_table(rows, tmp_path / "labels.csv")
    paths = table, tmp_path / "acc/a.csv", tmp_path / "labels.csv"
    assert [is_recording_table(path, {}) for path in paths] == [True, False, False]
    table.write_text("Second wave,\n,\nsubject,acc\np1,acc/a.csv\np2,acc/b.csv\n")
    assert is_recording_table(table, {})


@pytest.mark.parametrize(("header", "expected"), [("subject", True), ("start", False)])
def test_untimed_table_of_text_is_a_table_of_recordings(tmp_path, header, expected):
    (path := tmp_path / "wave2.csv").write_text(f"{header},Diary\n1,A good day\n2,A bad day\n")
    assert is_recording_table(path, {"diary": Stream(kind="text")}) == expected
    assert not is_recording_table(path, {"diary": Stream(kind="signal")})


def test_table_is_read_with_the_recipe_reader_and_no_other_function(tmp_path):
    def list_sources(reader):
        recordings = [Recording("a", "p", "p", {"body": Source(tmp_path / "a.csv")})]
        return list_table_files(recordings, {"body": {"suffix": ".csv", "reader": reader}})[
            0
        ].sources

    reader = "polycue.corpus.recipes.precog:joints"
    assert list_sources(reader)["body"].reader == reader
    with pytest.raises(InputError, match="unknown reader"):
        list_sources("polycue.corpus.recipes.download:FileLock")


def test_elan_times_are_those_of_a_video_that_starts_late(tmp_path):
    media = [Source(tmp_path / "a.wav", 0.5), Source(tmp_path / "a.mp4", 2.0)]
    write_elan({"t": [Segment(0, 1, "x"), Segment(1, 5, "y")]}, media, tmp_path / "a.eaf")
    document = pympi.Eaf(tmp_path / "a.eaf")
    assert document.get_annotation_data_for_tier("t") == [(0, 3000, "y")]
    assert [link.get("TIME_ORIGIN") for link in document.media_descriptors] == [None, "1500"]
    file = read_annotation_file(tmp_path / "a.eaf")
    assert [(s.start, s.end, s.label) for s in file.segments] == [(2, 5, "y")]


def test_evaluate_gives_the_score_of_the_predictions(clip_model, tmp_path):
    coded = ["Slow", "fast", "fast", "Slow", "fast", "hop"]
    shown = {f"r{i}": [("slow", "fast")[i % 2]] * 3 for i in range(6)}
    table = write_corpus(tmp_path, shown, lambda i, _: {"subject": f"s{i % 3}", "label": coded[i]})
    output = run_command("evaluate", table, "--study", clip_model, "--out", tmp_path / "out")
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())["label"]["random_forest"]
    expected = balanced_accuracy_score(list(map(str.lower, coded)), ["slow", "fast"] * 3)
    assert set(metrics) == {"acc", "gyro", "fused"}
    assert metrics["fused"]["accuracy"] == pytest.approx(2 / 6)
    assert metrics["fused"]["balanced_accuracy"] == pytest.approx(expected)
    assert "no class hop" in output
    assert "no class hop" in (tmp_path / "out/report.html").read_text()
    (tmp_path / "out/metrics.json").write_text("mine")
    with pytest.raises(InputError, match=r"metrics\.json: was not written by polycue"):
        run_command("evaluate", table, "--study", clip_model, "--out", tmp_path / "out")


def test_evaluate_finds_the_target_column_in_any_case(clip_model):
    trained = polycue.load(clip_model).tasks["label"]
    task = trained.components.task.model_copy(update={"target": "Mood"})
    trained = replace(trained, components=replace(trained.components, task=task))
    timing = Timing({"a": {"acc": Extent(0, 3, 20)}}, ["acc"], False, True)
    recordings = [Recording("a", "p", "p", {}, columns={"MOOD": "slow"})]
    assert cut_labelled_examples("t", trained, recordings, timing).examples["a"][0].label == "slow"


def test_evaluate_scores_segments_on_a_tier_of_another_name(long_model, tmp_path):
    table = write_corpus(tmp_path, {"a": SECONDS, "uncoded": SECONDS})
    rows = [
        {"recording": "a", "tier": "gait", "start": start, "end": end, "label": "slow"}
        for start, end in ((2, 6), (10, 12))
    ]
    write_table(rows, tmp_path / "annotations.csv")
    output = run_command("evaluate", table, "--study", long_model, "--out", tmp_path / "out")
    assert "not scored (uncoded)" in output
    assert set(pd.read_csv(tmp_path / "out/tables/coverage.csv")["recording"]) == {"a"}
    guesses = pd.read_csv(tmp_path / "out/tables/move.guessing.csv", index_col="guess")
    assert guesses.loc["majority", "macro_jaccard"] == 0
    assert guesses.loc["constant_behaviour", "macro_jaccard"] == pytest.approx(6 / 14, abs=0.01)
    assert "move: The model (macro jaccard" in output
    assert re.search(r">(acc|gyro): \w+", (tmp_path / "out/figures/move.timeline.svg").read_text())
    assert "In the stream “acc”" in (tmp_path / "out/methods.md").read_text()
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["move"]["random_forest"]["fused"]["jaccard"] > 0.85
    assert metrics["bout"]["svm"]["fused"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("copy", "recording b: the model was trained on"),
        ("converted", "recording b: the model was trained on"),
        ("unlabelled", "needs a column label"),
    ],
)
def test_evaluate_refuses_what_it_cannot_score_honestly(clip_model, tmp_path, fault, message):
    columns = {} if fault == "unlabelled" else {"label": "slow"}
    table = write_corpus(tmp_path, dict.fromkeys("ab", ("slow",) * 3), lambda *_: columns)
    if fault == "copy":
        shutil.copyfile(clip_model / "p2_slow1_gyro.csv", tmp_path / "gyro/b.csv")
    if fault == "converted":
        signal = pd.read_csv(clip_model / "p2_slow1_gyro.csv").iloc[:, ::-1]
        signal.to_csv(tmp_path / "gyro/b.csv", sep=";", decimal=",", index=False)
    with pytest.raises(InputError, match=message):
        run_command("evaluate", table, "--study", clip_model, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
