"""No test label or test sample influences any fitted value."""

import numpy as np
import pytest

from polycue.archive import read_arrays
from polycue.config.validate import validate_params
from polycue.export.table import write_table
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.runner.jobs import compute_missing_units
from polycue.stages.evaluate import read_evaluations
from tests.studies import write_signal, write_signals

TINY_MODELS = {"tcn": {"epochs": 1, "channels": 8}, "mmdcrbm": {"epochs": 1, "hidden": 8}}


def fit_first_fold(root, tasks, splits):
    """Return every array fitted for the first fold, and each task's fused `auto` predictions."""
    tree = {
        "dataset": {"path": "."},
        "streams": {"wrist": {"kind": "signal"}, "ankle": {"kind": "signal", "components": 1}},
        "evaluate": {"final_model": False},
    }
    study = open_study(
        root, validate_params(tree | {"tasks": tasks, "splits": splits, "models": TINY_MODELS})
    )
    plan, store = plan_study(study), Store(root, root)
    units = [unit for unit in plan.graph.units.values() if unit not in plan.published]
    compute_missing_units(units, store, workers=1, name="test")
    arrays, predictions = [], {}
    for name, task in plan.tasks.items():
        for run in (task.test_runs[0], task.validation_runs[0]):
            unimodal = [unit for by_stream in run.unimodal.values() for unit in by_stream.values()]
            for unit in (*run.tracks.values(), *unimodal, *run.fusion.values()):
                arrays += read_arrays(store.get_path(unit), "state/").values()
        (evaluation_unit,) = [unit for unit in units if unit.title == f"auto on {name}"]
        predictions[name] = read_evaluations(store.get_path(evaluation_unit))["fused"].predictions
    return arrays, predictions


def assert_arrays_equal(first, second):
    assert len(first) == len(second) > 10
    for first_array, second_array in zip(first, second, strict=True):
        np.testing.assert_array_equal(first_array, second_array)


def test_held_out_subject_affects_no_fitted_value(tmp_path):
    rows = write_signals(tmp_path)
    tasks = {
        "label": {"kind": "classify", "models": ["auto", "svm", "tcn", "mmdcrbm", "mvle"]},
        "phase": {"kind": "segment", "models": ["auto", "svm", "tcn"]},
    }

    def write_annotations(altered_rows):
        segments = [
            {"recording": row["id"], "tier": "phase", "start": start, "end": start + 0.5}
            | {"label": "unheard of" if row in altered_rows else label}
            for row in rows
            for start, label in ((0, "early"), (1.5, row["label"]))
        ]
        write_table(segments, tmp_path / "annotations.csv")

    # The split is fixed, since k folds are balanced by class and so would follow the new labels.
    for row in rows:
        row["split"] = "test" if row["subject"] in ("p0", "p2") else "train"
    write_table(rows, tmp_path / "recordings.csv")
    write_annotations([])
    arrays, predictions = fit_first_fold(tmp_path, tasks, {"protocol": "column"})
    # One of the test recordings stays as a control.
    control_row, *altered_rows = [row for row in rows if row["split"] == "test"]
    for index, row in enumerate(altered_rows):
        row["label"] = ("fast", "unheard of")[index % 2]
        write_signal(tmp_path / row["wrist"], 9, seconds=3, seed=index)
        write_signal(tmp_path / row["ankle"], 0.1, seconds=3, rate=40, seed=index)
    write_table(rows, tmp_path / "recordings.csv")
    write_annotations(altered_rows)
    other_arrays, other_predictions = fit_first_fold(tmp_path, tasks, {"protocol": "column"})

    assert_arrays_equal(arrays, other_arrays)
    for task in tasks:
        before, after = (
            tables[task].select_rows(tables[task].recording == control_row["id"])
            for tables in (predictions, other_predictions)
        )
        # The control also shows `auto`'s weights and the decoder to be unchanged.
        assert before.predicted.tolist() == after.predicted.tolist()
        assert before.confidence == pytest.approx(after.confidence, abs=1e-5)
        assert predictions[task].predicted.tolist() != other_predictions[task].predicted.tolist()


def test_future_samples_affect_no_value_fitted_on_the_past(tmp_path):
    rows = write_signals(tmp_path, subjects=1, takes=1)
    segments = [
        {"recording": row["id"], "tier": "phase", "start": t, "end": t + 1, "label": "ab"[t % 2]}
        for row in rows
        for t in range(10)
    ]
    write_table(segments, tmp_path / "annotations.csv")
    tasks = {"phase": {"kind": "segment", "models": ["auto", "svm"]}}
    results = []
    for late_hertz in (1, 7):
        for index, row in enumerate(rows):
            for stream in ("wrist", "ankle"):
                hertz = lambda times, late=late_hertz: np.where(times < 7, 2, late)  # noqa: E731
                write_signal(tmp_path / row[stream], hertz, seconds=10, seed=index)
        results.append(fit_first_fold(tmp_path, tasks, {"protocol": "time"})[0])
    assert_arrays_equal(*results)
