"""`suggest` and `add`, on studies of synthetic sensors."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pympi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polycue
from polycue.annotations.elan_writer import write_elan
from polycue.config.files import read_params_tree
from polycue.corpus.added_labels import read_label_files
from polycue.corpus.splits import SplitSettings
from polycue.errors import InputError
from polycue.export.table import write_table
from polycue.plan.study import open_study
from polycue.records import Recording, Segment
from polycue.runner import jobs
from polycue.runner.safeguards import prepare_run
from polycue.runner.state import StudyState
from polycue.scaffold.repository import render_dvc_file
from polycue.tasks.classify import ClassifyTask
from polycue.tasks.folds import make_task_folds
from tests.predictor.test_tables import run_command
from tests.predictor.trained_models import simulate_stream, write_stream

BOUTS = ["", "", "slow", "slow", "", "", "fast", "fast", "", ""]


@pytest.fixture(autouse=True)
def compute_in_process(monkeypatch):
    run_units = jobs.run_units
    monkeypatch.setattr(jobs, "run_units", lambda *a, workers: run_units(*a, workers=0))


def write_study(root, task, splits, extra_count=0):
    """p0 to p2 are coded. p0_b, q0 and q1 are not. Under `column`, p0 is the test subject."""
    rows, annotations = [], []
    names = ["p0_a", "p1_a", "p2_a", "p0_c", "p1_c", "p0_b", "q0_a", "q1_a"]
    for seed, name in enumerate([*names, *(f"p{i % 3}_{i}" for i in range(extra_count))]):
        label, is_coded = ("slow", "fast")[seed % 2], not 5 <= seed < 8
        seconds = BOUTS if task["kind"] == "segment" else [label] * 3
        write_stream(root / f"{name}.csv", "gyro", simulate_stream("gyro", seconds, seed))
        rows.append({"id": name, "subject": name[:2], "gyro": f"{name}.csv"})
        rows[-1] |= {"move": label * is_coded, "split": "test" if name[:2] == "p0" else "train"}
        annotations += [
            {"recording": name, "tier": "move", "start": start, "end": start + 2, "label": text}
            for start, text in ((2, "slow"), (6, "fast")) * is_coded
        ]
    write_table(rows, root / "recordings.csv")
    if task["kind"] == "segment":
        write_table(
            [{k: v for k, v in r.items() if k != "move"} for r in rows], root / "recordings.csv"
        )
        write_table(annotations, root / "annotations.csv")
    tree = {"dataset": {"path": "."}, "streams": {"gyro": {"kind": "signal"}}}
    tree |= {
        "tasks": {"move": task | {"models": ["svm"]}},
        "splits": splits | {"validation_share": 0},
    }
    (root / "params.yaml").write_text(json.dumps(tree))


def relabel_first_annotation(path, label):
    document = pympi.Eaf(path)
    annotations = document.tiers["move"][0]
    key = next(iter(annotations))
    annotations[key] = (*annotations[key][:2], label, None)
    document.to_file(path)


def list_scored_ids(root):
    return set(polycue.Study(root).load_predictions().dropna(subset="truth")["recording"])


def test_a_round_of_coding_trains_on_corrections_and_keeps_the_test_data(tmp_path):
    write_study(tmp_path, {"kind": "segment"}, {"protocol": "column"})
    scored_ids, manifest = list_scored_ids(tmp_path), (tmp_path / "recordings.csv").read_bytes()
    run_command("suggest", "--study", tmp_path)
    directory = tmp_path / "coding/suggestions"
    assert sorted(path.name for path in directory.glob("*.eaf")) == ["q0_a.eaf", "q1_a.eaf"]
    suggested = sorted(pympi.Eaf(directory / "q0_a.eaf").get_annotation_data_for_tier("move"))
    assert [label for *_, label in suggested] == ["slow", "fast"]
    np.testing.assert_allclose([x[:2] for x in suggested], [[2e3, 4e3], [6e3, 8e3]], atol=400)

    relabel_first_annotation(directory / "q0_a.eaf", "FAST")
    edited = (directory / "q0_a.eaf").read_bytes()
    assert "left as you edited it" in run_command("suggest", "--study", tmp_path)
    assert (directory / "q0_a.eaf").read_bytes() == edited
    assert "not added, being unchanged" in run_command("add", directory, "--study", tmp_path)
    recordings = {r.id: r for r in open_study(tmp_path).corpus.recordings}
    assert [s.label for s in recordings["q0_a"].segments] == ["", "fast", "fast"]
    assert not recordings["q1_a"].segments
    assert len(polycue.load_fold(tmp_path, "move")[0].clips) == 4
    assert list_scored_ids(tmp_path) == scored_ids == {"p0_a", "p0_c"}
    assert (tmp_path / "recordings.csv").read_bytes() == manifest


def test_added_labels_are_versioned_and_survive_later_rounds(tmp_path):
    write_study(tmp_path, {"kind": "segment"}, {"protocol": "column"})
    (tmp_path / "files.dvc").write_bytes(render_dvc_file(["results/tables"]))
    path = tmp_path / "q0_a.eaf"

    def add_labels(*options, last_label=None):
        if last_label:
            segments = [Segment(k / 2, k / 2 + 0.4, "slow") for k in range(14)]
            write_elan({"move": [*segments, Segment(8, 9, last_label)]}, [], path)
            relabel_first_annotation(path, "fast")
        output = run_command("add", path, *options, "--study", tmp_path)
        (recording,) = (r for r in open_study(tmp_path).corpus.recordings if r.id == "q0_a")
        return output, [segment.label for segment in recording.segments if segment.label]

    assert add_labels(last_label="slow")[1] == ["fast"]
    _, labels = add_labels("--confirmed")
    assert len(labels) == 15
    assert add_labels() == (f"{path}  move: already added\n", labels)

    (tmp_path / "q0_a.csv").rename(tmp_path / "moved.csv")
    manifest = tmp_path / "recordings.csv"
    manifest.write_bytes(manifest.read_bytes().replace(b"q0_a.csv", b"moved.csv"))
    path = tmp_path / "q0_a~2.eaf"
    assert add_labels("--confirmed", last_label="fast")[1][-1] == "fast"
    outputs = read_params_tree(tmp_path / "files.dvc")["outs"]
    assert [output["path"] for output in outputs] == ["results/tables", "coding/labels"]

    shutil.rmtree(tmp_path / "coding/labels")
    with pytest.raises(InputError, match="lists coding/labels, which is missing; run `dvc pull`"):
        prepare_run(StudyState(tmp_path))


def test_added_clock_times_stay_on_the_wall_clock(tmp_path):
    write_study(tmp_path, {"kind": "segment"}, {"protocol": "column"})
    row = {"recording": "q0_a", "tier": "move", "start": 1.7e9, "end": 1.7e9 + 2, "label": "slow"}
    write_table([row], tmp_path / "coded.csv")
    run_command("add", tmp_path / "coded.csv", "--study", tmp_path)
    (added,) = read_label_files(tmp_path).values()
    assert [(s.label, s.is_wall_clock) for s in added.segments] == [("", False), ("slow", True)]


def test_cross_validation_never_prefills_a_tested_subject(tmp_path):
    write_study(tmp_path, {"kind": "classify"}, {"protocol": "leave_one_out"})
    lines = run_command("suggest", "--study", tmp_path).splitlines()
    assert "p0_b.eaf" in lines[2]
    directory = tmp_path / "coding/suggestions"
    assert not pympi.Eaf(directory / "p0_b.eaf").get_annotation_data_for_tier("move")
    ((*_, suggested),) = pympi.Eaf(directory / "q1_a.eaf").get_annotation_data_for_tier("move")
    relabel_first_annotation(directory / "q0_a.eaf", "fasst")
    with pytest.raises(InputError, match="did you mean fast"):
        run_command("add", directory, "--confirmed", "--study", tmp_path)
    labels = {r.id: r.columns["move"] for r in open_study(tmp_path).corpus.recordings}
    assert (labels["q0_a"], labels["q1_a"], labels["p0_b"]) == ("", suggested, "")
    (directory / "q1_a.eaf").rename(tmp_path / "p1_a.eaf")
    with pytest.raises(InputError, match="recording p1_a has labels"):
        run_command("add", tmp_path / "p1_a.eaf", "--confirmed", "--study", tmp_path)


def test_subject_without_a_coded_baseline_is_suggested_without_labels(tmp_path):
    write_study(tmp_path, {"kind": "segment"}, {"protocol": "column"})
    tree = json.loads((tmp_path / "params.yaml").read_text())
    tree["streams"]["gyro"]["baseline"] = "slow"
    (tmp_path / "params.yaml").write_text(json.dumps(tree))
    lines = run_command("suggest", "--study", tmp_path).splitlines()
    assert sum("has no baseline period yet" in line for line in lines) == 2
    document = pympi.Eaf(tmp_path / "coding/suggestions/q0_a.eaf")
    assert not document.get_annotation_data_for_tier("move")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 7), min_size=1, max_size=8), st.integers(2, 4))
def test_added_recordings_change_no_test_set_and_leak_into_none(added_subjects, fold_count):
    def build_recording(id_, subject, label):
        return Recording(id_, f"s{subject}", f"s{subject}", {}, columns={"label": label})

    task, splits = ClassifyTask(target="label"), SplitSettings(folds=fold_count)
    coded = [build_recording(f"c{i}", i % 5, "xy"[i % 2]) for i in range(10)]
    added = [
        replace(build_recording(f"a{i}", subject, "x"), added_names=("label",))
        for i, subject in enumerate(added_subjects)
    ]
    subjects = {recording.id: recording.subject for recording in coded + added}
    training_counts = Counter()
    before, after = (make_task_folds(task, items, splits) for items in (coded, coded + added))
    for old, new in zip(before, after, strict=True):
        assert new.test.held_out == old.test.held_out
        tested = {subjects[part.recording] for part in new.test.held_out}
        assert tested.isdisjoint(subjects[part.recording] for part in new.test.train)
        training_counts.update(part.recording for part in new.test.train)
    assert all(training_counts[recording.id] >= fold_count - 1 for recording in added)
