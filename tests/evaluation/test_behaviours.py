from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from polycue.evaluation.behaviours import build_behaviour_tables, count_matched_onsets
from polycue.evaluation.results import RecordingInfo
from polycue.records import Recording, Segment
from polycue.stages.codings import collect_codings, count_disagreement
from polycue.tasks.classify import ClassifyTask
from polycue.tasks.segment import SegmentTask
from tests.report.synthetic_results import make_class_predictions
from tests.tasks.synthetic_tasks import cut_examples, make_time_bases

FRAMES = {
    "ann": "--aaaa----aa--bbbb--",
    "bob": "---aaa-------bbbbb--",
    "model": "--aaaaa----a--------",
}
"""One letter for each second."""


def make_examples(task, rows_by_coder, **fields):
    segments = tuple(
        Segment(*row, "t", coder) for coder, rows in rows_by_coder.items() for row in rows
    )
    recordings = [Recording("r", "p", "p", {}, segments=segments, **fields)]
    task = task.resolve_defaults("t")
    examples = cut_examples(task, recordings, 20)
    return examples, collect_codings(task, examples, make_time_bases(recordings, 20))


def build_tables(codings, predictions):
    recordings = {"r": RecordingInfo("p", "p", 20, {"age": "4"}, {})}
    return build_behaviour_tables(codings, {"svm": predictions}, recordings)


def index_rows(table):
    return {(row["label"], row["source"]): row for row in table}


@pytest.fixture(scope="module")
def two_coders():
    rows = {"ann": [(2, 6, "a"), (10, 12, "a"), (14, 18, "b")], "bob": [(3, 6, "a"), (13, 18, "b")]}
    return make_examples(SegmentTask(coded="whole"), rows)


def test_frame_agreement_equals_scikit_learn(two_coders):
    tables = build_tables(two_coders[1], make_class_predictions([""] * 20, FRAMES["model"]))
    pairs = {
        "coder": (FRAMES["ann"], FRAMES["bob"]),
        "svm": (FRAMES["ann"] + FRAMES["bob"], FRAMES["model"] * 2),
    }
    assert len(tables["agreement"]) == 4
    for (label, source), row in index_rows(tables["agreement"]).items():
        first, second = (np.array(list(frames)) == label for frames in pairs[source])
        assert row["frame_kappa"] == pytest.approx(metrics.cohen_kappa_score(first, second))
        assert row["frame_f1"] == pytest.approx(metrics.f1_score(first, second))


def test_events_match_within_the_tolerance(two_coders):
    predictions = make_class_predictions([""] * 20, FRAMES["model"])
    for tolerance, expected_counts in [(0.5, (0, 1)), (1, (1, 3))]:
        tables = build_tables(replace(two_coders[1], tolerance=tolerance), predictions)
        rows = index_rows(tables["agreement"])
        assert tuple(rows["a", x]["matched_events"] for x in ("coder", "svm")) == expected_counts
    assert rows["a", "coder"]["event_f1"] == pytest.approx(2 / 3)
    assert count_matched_onsets(np.array([1, 1.4]), np.array([1.3, 1.8]), tolerance=0.5) == 2
    assert count_matched_onsets(np.array([1, 1.1]), np.array([1.0]), tolerance=0.5) == 1


def test_ties_are_counted_and_left_out_of_the_coders_measures(two_coders):
    examples, codings = two_coders
    assert count_disagreement(SegmentTask(), examples, 10) == (40, 200, 2)
    tables = build_tables(codings, make_class_predictions([""] * 20, FRAMES["model"]))
    rows = index_rows(tables["measures"])
    assert [rows["a", "coder"][name] for name in ("observed_s", "duration_s")] == [17, 3]
    assert (rows["b", "svm"]["bout_count"], rows["b", "svm"]["age"]) == (0, "4")


def test_sources_are_compared_only_where_both_observed():
    rows = {"": [(0, 10, ""), (2.25, 8, "a"), (4, 5, "ignore"), (7, 9, "b"), (9.5, 9.5, "clap")]}
    _, codings = make_examples(SegmentTask(), rows)
    tables = build_tables(codings, make_class_predictions([""] * 20, [""] * 3 + ["a"] * 17))
    measures, pairs = index_rows(tables["measures"]), index_rows(tables["pairs"])
    columns = "observed_s", "duration_s", "bout_count", "latency_s"
    assert [measures["a", "coder"][name] for name in columns] == [9, 4.75, 1, 2.25]
    assert [measures["a", "svm"][name] for name in columns] == [17, 17, 1, 3]
    assert [measures["clap", "coder"][name] for name in columns] == [9, 0, 1, 9.5]
    assert [pairs["a", "svm"][name] for name in (*columns, "coder_duration_s")] == [6, 6, 2, 3, 4]


def test_baseline_period_is_not_observed():
    _, codings = make_examples(SegmentTask(coded="whole"), {"": [(2, 12, "a")]}, excluded=((5, 9),))
    assert codings.by_recording["r"][""].observed.tolist() == [[0, 5], [9, 20]]


def test_windows_have_measures_but_whole_recordings_do_not():
    rows = {"": [(0, 9, "a"), (9, 15, "b")]}
    coding = make_examples(ClassifyTask(tier="t", window=5), rows)[1].by_recording["r"][""]
    assert (coding.observed.tolist(), coding.bouts["a"].tolist()) == ([[0, 15]], [[0, 10]])
    assert make_examples(ClassifyTask(tier="t"), rows)[1] is None
