from dataclasses import replace

import pytest

from polycue.evaluation.breakdown import (
    compute_breakdown,
    select_primary_model,
    tabulate_stream_gains,
    tabulate_worst_errors,
)
from polycue.evaluation.guessing import compute_guess_metrics
from polycue.evaluation.predictions import EvaluationResult
from polycue.evaluation.results import RecordingInfo, StudyResults, TaskResults
from tests.report.synthetic_results import make_class_predictions, make_study_results


def make_task_results(predictions, kind="classify", **overrides):
    evaluations = {"svm": {"fused": EvaluationResult({"accuracy": 0.9, "mae": 0.9}, predictions)}}
    return replace(TaskResults(kind, "accuracy", "", evaluations, {}, {}), **overrides)


@pytest.fixture
def breakdown():
    """Twelve recordings of four subjects in two families. The three youngest are misclassified."""
    names = [f"r{index:02}" for index in range(12)]
    recordings = {
        name: RecordingInfo(
            subject=f"s{index // 3}",
            group=f"family{index // 6}",
            duration=1,
            columns={
                "label": "aab"[index % 3],
                "room": "AB"[index % 2],
                "age": f"{20 + index}",
                "id": name,
            },
            coverage={},
        )
        for index, name in enumerate(names)
    }
    task = make_task_results(make_class_predictions("aab" * 4, "bba" + "aab" * 3, recording=names))
    return compute_breakdown(StudyResults({"task": task}, recordings, {}, {}, (), False), "task")


def test_subject_table_has_accuracy_of_each_subject(breakdown):
    table = breakdown.tabulate_by_unit("svm", "subject")
    assert [row["accuracy"] for row in table] == [0, 1, 1, 1]


def test_group_table_pools_subjects_of_each_group(breakdown):
    table = breakdown.tabulate_by_unit("svm", "group")
    expected = [("family0", 6, 0.5), ("family1", 6, 1)]
    assert [(row["group"], row["count"], row["accuracy"]) for row in table] == expected


def test_metadata_table_omits_target_and_identifier_columns(breakdown):
    table = breakdown.tabulate_by_metadata("svm")
    assert {(row["column"], row["value"]): row["accuracy"] for row in table} == {
        ("age", "Q1: 20 to 22"): 0,
        ("age", "Q2: 23 to 25"): 1,
        ("age", "Q3: 26 to 28"): 1,
        ("age", "Q4: 29 to 31"): 1,
        ("room", "A"): 4 / 6,
        ("room", "B"): 5 / 6,
    }


def test_chance_levels_match_constant_predictions(breakdown):
    expected = {"chance": {"accuracy": 0.5}, "majority": {"accuracy": 2 / 3}}
    assert compute_guess_metrics(breakdown) == expected
    regression = make_task_results(make_class_predictions("129", "555"), "regress")
    assert compute_guess_metrics(replace(breakdown, task=regression)) == {"median": {"mae": 8 / 3}}


def test_primary_model_is_selected_without_held_out_scores():
    task = make_study_results(subject_count=1).tasks["emotion"]
    assert select_primary_model(replace(task, validation={"svm": 1, "auto": 0})) == "auto"
    evaluations = {"tcn": task.evaluations["auto"], "svm": task.evaluations["svm"]}
    task = replace(task, evaluations=evaluations)
    assert select_primary_model(replace(task, validation={})) == "tcn"
    task = replace(task, validation={"tcn": 0.1, "svm": 0.2})
    assert select_primary_model(task) == "svm"
    assert select_primary_model(replace(task, primary_metric="mae")) == "tcn"


@pytest.mark.parametrize(("primary_metric", "sign"), [("accuracy", 1), ("mae", -1)])
def test_stream_gain_is_improvement_over_other_streams(primary_metric, sign):
    task = make_task_results(
        make_class_predictions("a", "a"),
        subsets={"svm": {"audio": 0.6, "face": 0.8}},
        primary_metric=primary_metric,
    )
    audio, face = tabulate_stream_gains(task, "svm")
    assert (audio["alone"], audio["without"]) == (0.6, 0.8)
    assert (audio["gain"], face["gain"]) == pytest.approx((0.1 * sign, 0.3 * sign))


def test_worst_errors_rank_by_confidence_and_merge_contiguous_frames():
    predictions = make_class_predictions("aaaaaa", "bbabac", confidence=[0.6, 0.8, 1, 0.9, 1, 0.5])
    clips = tabulate_worst_errors(predictions, make_task_results(predictions), max_count=2)
    assert [(row["start"], row["confidence"]) for row in clips] == [(3, 0.9), (1, 0.8)]
    segment_task = make_task_results(predictions, "segment")
    segments = tabulate_worst_errors(predictions, segment_task, max_count=9)
    assert [(row["start"], row["end"]) for row in segments] == [(0, 2), (3, 4), (5, 6)]
    assert segments[0]["confidence"] == pytest.approx(0.7)


def test_metadata_table_omits_a_rating_in_another_spelling():
    rows = make_class_predictions("1177", "1267", recording="abcd")
    recordings = {
        name: RecordingInfo(name, name, 1, {"rating": f"{rating}.0"}, {})
        for name, rating in zip("abcd", "1177", strict=True)
    }
    task = TaskResults("regress", "mae", "", {"svm": {"fused": EvaluationResult({}, rows)}}, {}, {})
    results = StudyResults({"t": task}, recordings, {}, {}, (), synthetic=True)
    assert compute_breakdown(results, "t").tabulate_by_metadata("svm") == []
