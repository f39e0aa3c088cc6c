"""Feature importance and the learning curve, from synthetic files, with no other model trained."""

import numpy as np
import pytest

from polycue.archive import read_header
from polycue.evaluation.feature_summaries import group_columns, summarize_track
from polycue.evaluation.learning_curve import assess_probe, describe_learning_curve
from polycue.evaluation.probe import ProbeData, fit_probe
from polycue.export.table import write_table
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.runner.jobs import compute_missing_units
from polycue.track import Track

PARAMS = """
dataset: {path: recordings.csv}
streams: {wrist: {kind: signal}, room: {kind: signal}}
reduce: {components: 4}
tasks:
  level: {kind: classify, models: [svm]}
  tremor: {kind: classify, models: [svm]}
  rating: {kind: regress, models: [svm]}
  act: {kind: segment, models: [svm], coded: whole}
"""
TIMES = np.arange(60) / 10


def write_signal(path, values):
    header = ",".join(["time", *(f"ch{index}" for index in range(values.shape[1]))])
    np.savetxt(path, np.c_[TIMES, values], "%.3f", ",", header=header, comments="")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Each task's label shows in one of the wrist's 20 channels, whose scales differ."""
    root, rng, recordings, annotations = (
        tmp_path_factory.mktemp("s"),
        np.random.default_rng(0),
        [],
        [],
    )
    for index in range(48):
        values, name = rng.normal(size=(60, 20)), f"r{index}"
        is_low, is_fast, rating, onset = *rng.integers(2, size=2), rng.normal(), rng.uniform(0, 4)
        values[:, 7] -= 0.6 * is_low
        values[:, 3] = np.sin(TIMES * (3 + 9 * is_fast) + rng.uniform(0, 7))
        values[:, 11] -= 0.4 * rating
        values[(onset <= TIMES) & (onset + 2 > TIMES), 15] += 1.5
        write_signal(root / f"{name}.csv", 1000 + values * np.arange(20, 0, -1))
        write_signal(root / f"{name}_room.csv", rng.normal(size=(60, 2)))
        recordings.append(
            {"id": name, "subject": f"p{index % 8}", "wrist": f"{name}.csv"}
            | {"room": f"{name}_room.csv" if index % 5 else "", "rating": rating}
            | {"level": ["high", "low"][is_low], "tremor": ["slow", "fast"][is_fast]}
        )
        annotations.append(
            {"recording": name, "tier": "act", "start": onset, "end": onset + 2, "label": "wave"}
        )
    write_table(recordings, root / "recordings.csv")
    write_table(annotations, root / "annotations.csv")
    (root / "params.yaml").write_text(PARAMS)
    graph, store = plan_study(open_study(root)).graph, Store(root, root)
    units = [unit for unit in graph.units.values() if unit.call.endswith(":run_probe")]
    compute_missing_units(graph.find_required_units(units), store, workers=0, name="probe")
    return {unit.title.split()[-1]: read_header(store.get_path(unit)) for unit in units}


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("level", ("ch7", "mean", "higher", "high")),
        ("tremor", ("ch3", "change", "higher", "fast")),
        ("rating", ("ch11", "mean", "lower", None)),
        ("act", ("ch15", "mean", "higher", "wave")),
    ],
)
def test_informative_channel_ranks_first_with_its_direction(tables, task, expected):
    first, second, *others = tables[task]["importance"]
    assert tuple(first[name] for name in ("feature", "statistic", "direction", "label")) == expected
    assert (first["stream"], len(others)) == ("wrist", 20)
    assert first["low"] > 0
    assert first["importance"] > 3 * second["importance"]
    room = next(row for row in [second, *others] if row["stream"] == "room")
    assert first["stream_importance"] > 5 * abs(room["stream_importance"])


def test_learning_curve_rises_with_subjects(tables):
    curve = tables["level"]["learning_curve"]
    assert [row["subjects"] for row in curve] == sorted({row["subjects"] for row in curve})
    assert (curve[0]["subjects"], curve[-1]["subjects"]) == (1, 6.4)
    assert all(row["low"] <= row["value"] <= row["high"] for row in curve)
    assert curve[0]["gain_low"] > 0
    assert curve[-1]["value"] > 0.9


@pytest.mark.parametrize(
    ("metric", "value", "gains", "expected"),
    [
        ("balanced_accuracy", 0.8, (0.06, 0.02, 0.1), "Probably yes: going from 4 to 8 subjects"),
        ("balanced_accuracy", 0.8, (0.0, -0.01, 0.01), "Probably not"),
        ("balanced_accuracy", 0.8, (0.03, -0.02, 0.08), "Unclear"),
        ("balanced_accuracy", 0.5, (0.06, 0.02, 0.1), "Unknown"),
        ("mae", 0.3, (-0.06, -0.1, -0.02), "Probably yes"),
    ],
)
def test_answer_follows_the_last_doubling(metric, value, gains, expected):
    row = {"metric": metric, "value": value, "low": value - 0.05, "high": value + 0.05}
    row |= dict(zip(("gain", "gain_low", "gain_high"), gains, strict=True)) | {"constant": 0.5}
    curve = [row | {"subjects": count, "recordings": 3 * count} for count in (2, 4, 6, 8)]
    assert describe_learning_curve(curve, value).startswith(expected)


@pytest.mark.parametrize(
    ("value", "low", "model_value", "quality", "answer"),
    [
        (0.7, 0.65, 0.72, "comparable", "Probably not"),
        (0.7, 0.65, 0.9, "weaker", "Unknown"),
        (0.55, 0.45, 0.9, "uninformative", "Unknown"),
        (0.55, None, 0.5, "uninformative", "Unknown"),
    ],
)
def test_flat_curve_of_a_weak_probe_says_nothing_of_the_model(
    value, low, model_value, quality, answer
):
    row = {"metric": "balanced_accuracy", "value": value, "low": low, "high": low and 0.8}
    row |= {"gain": 0, "gain_low": -0.01, "gain_high": 0.01, "constant": 0.5}
    curve = [row | {"subjects": count, "recordings": count} for count in (4, 8)]
    assert assess_probe(curve, model_value) == quality
    assert describe_learning_curve(curve, model_value).startswith(answer)


def test_summaries_of_a_ramp_with_a_gap():
    times = np.arange(12.0)
    measured = np.c_[times >= 0, times >= 6]
    track = Track.from_mask(times, np.c_[2 * times, 1e9 * ~measured[:, 1]], measured, ["a", "b"])
    summaries = summarize_track(track, np.array([[0.0, 6], [3, 9]]))
    assert summaries[0, 0] == pytest.approx([5, np.var(2 * times[:6]) ** 0.25, 2**0.5, 8, 0])
    assert np.isnan(summaries[0, 1]).all()
    assert summaries[1, 1, :3].tolist() == [0, 0, 0]


def test_embedding_is_one_feature_but_named_columns_are_not():
    names = [f"hog/{i}" for i in range(500)] + [f"signal/{i}" for i in range(200)] + ["head/yaw"]
    features = group_columns(names)
    assert (len(features), len(features["hog"]), features["head/yaw"]) == (202, 128, [700])


def test_held_out_rows_do_not_affect_the_fit():
    rng = np.random.default_rng(0)
    summaries, rows = rng.normal(size=(30, 3, 5)).astype(np.float32), np.arange(30)
    data = ProbeData(summaries, rows % 2, ["a", "b"], rows, rows, [])
    expected = fit_probe(data, rows[:20], rows[20:]).coefficients
    summaries[20:], data.targets[20:] = 100, 0
    assert np.array_equal(fit_probe(data, rows[:20], rows[20:]).coefficients, expected)
