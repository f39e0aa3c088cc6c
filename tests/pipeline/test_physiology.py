"""Sensors, baseline periods, overlapping windows and synchrony, from `init` to `predict`."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import polycue
from polycue.config.files import read_params_tree
from polycue.errors import InputError
from polycue.export.table import write_table
from polycue.generation import study_generator
from polycue.plan.check import check_study
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.predictor.batches import group_batches
from polycue.predictor.evaluation import evaluate_table
from polycue.scaffold.study import create_study
from tests.physiology import render_beats, write_columns
from tests.random_studies import run_in_process

PHASES = {"rest": (0, 30), "calm": (30, 70), "stress": (70, 110)}
SETTINGS = {
    "streams.heart.baseline": "Rest",
    "streams.mimicry": {"kind": "synchrony", "between": ["sway.mother", "sway.child"]},
    "features.signal.hrv_window": 20,
    "tasks": {"phase": {"kind": "classify", "tier": "phase", "window": 10, "step": 2.5}},
    "tasks.phase.models": ["svm"],
    "splits.folds": 2,
}


def write_people(directory, resting_rates):
    """Under stress, a person's heart rate rises by 10 and the child follows the mother's sway."""
    rows, annotations = [], []
    for resting_rate in resting_rates:
        name, rng, beats = f"p{resting_rate}", np.random.default_rng(resting_rate), [0.5]
        while beats[-1] < 109:
            beats.append(beats[-1] + 60 / (resting_rate + 10 * (beats[-1] > 70) + rng.normal()))
        times, ecg = render_beats(beats, "ecg", 200, 110)
        write_columns(directory / f"{name}_heart.csv", time=times, ECG=ecg)
        times, (mother, child) = times[::25], rng.normal(size=(2, 880))
        child = np.where(times > 70, np.roll(mother, 4), child)
        write_columns(directory / f"{name}_sway.csv", time=times, mother=mother, child=child)
        files = {stream: f"{name}_{stream}.csv" for stream in ("heart", "sway")}
        rows.append({"id": name, "subject": name, **files})
        annotations += [
            {"recording": name, "tier": "phase", "start": start, "end": end, "label": label}
            for label, (start, end) in PHASES.items()
        ]
    write_table(rows, directory / "recordings.csv")
    write_table(annotations, directory / "annotations.csv")
    return directory


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("physiology")
    data = write_people(root / "data", [50, 65, 80, 95])
    create_study(root / "study", data_path=data, overrides=SETTINGS, log=lambda _: None)
    (root / "metrics.json").write_text(json.dumps(run_in_process(root / "study")))
    return root / "study"


@pytest.fixture(scope="module")
def predictor(study):
    opened = open_study(study)
    path = Store(opened.root, opened.home).get_path(plan_study(opened).published[1])
    with zipfile.ZipFile(path) as archive:
        return polycue.load(archive.extract("model.npz", study.parent))


@pytest.fixture(scope="module")
def new_data(tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("new"), [58, 86])


def compute_accuracy(segments):
    """Score the windows that lie within one phase."""
    calm = [s.label == "calm" for s in segments if s.start >= 30 and s.end <= 65]
    return np.mean(calm + [s.label == "stress" for s in segments if s.start >= 75])


def test_init_recognizes_the_ecg_and_check_describes_the_study(study):
    streams = read_params_tree(study / "params.yaml")["streams"]
    assert streams["heart"]["sensors"] == {"*": "ecg"}
    assert "sensors" not in streams["sway"]
    summary = "\n".join(check_study(study))
    assert "sampled at 200 Hz, and measured 4 times per second" in summary
    assert "stream mimicry (synchrony): 4 recordings" in summary
    assert "the first period of Rest is each person's baseline" in summary


def test_baseline_and_synchrony_each_reveal_the_phase(study):
    scores = json.loads((study.parent / "metrics.json").read_text())["phase"]["svm"]
    # Without the baseline, resting rates 15 apart would hide a rise of 10.
    assert scores["heart"]["balanced_accuracy"] > 0.85
    assert scores["mimicry"]["balanced_accuracy"] > 0.9


def test_predict_takes_the_baseline_from_annotations(predictor, new_data):
    files = new_data / "p86_heart.csv", new_data / "annotations.csv"
    segments = predictor.predict(*files)["phase"]
    assert [(s.start, s.end) for s in segments[:2]] == [(0, 10), (2.5, 12.5)]
    assert compute_accuracy(segments) == 1
    with pytest.raises(InputError, match="p86: has no baseline period"):
        predictor.predict(files[0])
    assert compute_accuracy(predictor.predict(new_data / "p86_sway.csv")["phase"]) > 0.9


def test_predict_takes_the_baseline_from_a_named_recording(predictor, new_data, tmp_path):
    pd.read_csv(new_data / "p58_heart.csv")[:6000].to_csv(tmp_path / "p58_rest.csv", index=False)
    arguments = [f"heart={new_data / 'p58_heart.csv'}", f"heart={tmp_path / 'p58_rest.csv'}"]
    (batch,) = group_batches(predictor, predictor.takes(arguments))
    prediction, _ = predictor.predict_all(list(map(predictor.read, batch)))
    assert compute_accuracy(prediction["phase"]) == 1


def test_generate_models_changes_from_the_baseline(study, predictor, tmp_path, monkeypatch):
    monkeypatch.setattr(study_generator, "Predictor", lambda _: predictor)
    monkeypatch.setattr(study_generator.animation, "write_trace_plot", lambda *a: a[-1].touch())
    data = write_people(tmp_path, [120])
    table = pd.read_csv(path := data / "p120_heart.csv")
    table.assign(ECG=table["ECG"].mask(table["time"].between(50, 65))).to_csv(path, index=False)
    generator = study_generator.StudyGenerator(study, None, ["heart"], update_count=30)

    files = [str(path), str(data / "annotations.csv")]
    imputed = pd.read_csv(next(generator.write_imputations(files, "calm", tmp_path / "out")))
    sample = pd.read_csv(next(generator.write_samples("calm", tmp_path / "out", frame_count=9)))

    # The training subjects rest at 50 to 95 beats a minute.
    (column,) = (name for name in imputed if name.endswith("heart_rate_bpm"))
    assert imputed[column][imputed["generated"] == 1].mean() == pytest.approx(120, abs=10)
    assert imputed[column][imputed["time"] < 30].median() == pytest.approx(120, abs=2)
    assert 50 < sample[column].mean() < 95


def test_evaluate_does_not_score_the_baseline(predictor, new_data, tmp_path):
    lines = list(evaluate_table(predictor, new_data / "recordings.csv", tmp_path, worker_count=1))
    assert not any("always wrong" in line for line in lines)
    scores = json.loads((tmp_path / "metrics.json").read_text())["phase"]["svm"]
    assert scores["fused"]["accuracy"] > 0.9
