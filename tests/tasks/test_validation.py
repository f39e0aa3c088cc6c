from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from polycue.corpus.splits import SplitSettings
from polycue.models.elastic.model import Elastic
from polycue.models.svm import Svm
from polycue.records import Recording
from polycue.tasks.classify import ClassifyTask
from polycue.tasks.folds import make_task_folds
from polycue.tasks.forecast import ForecastTask
from polycue.tasks.regress import RegressTask
from polycue.tasks.segment import SegmentTask
from polycue.tasks.validation import check_task
from tests.tasks.synthetic_tasks import (
    make_recordings,
    make_time_bases,
    run_check,
    train_and_evaluate,
)

TIER_TASKS = [SegmentTask, ClassifyTask]


def make_labelled_subjects(labels_by_subject):
    return [
        Recording(f"r{subject:02}{index}", f"p{subject:02}", f"p{subject:02}", {}, "", {"t": label})
        for subject, labels in enumerate(labels_by_subject)
        for index, label in enumerate(labels)
    ]


def make_sequences(*labels, count=4):
    return make_recordings([[(5 * i, 5 * i + 5, label) for i, label in enumerate(labels)]] * count)


def list_fold_subjects(labels_by_subject):
    """Return each fold's held-out and validation subjects, by number."""
    recordings = make_labelled_subjects(labels_by_subject)
    folds = make_task_folds(ClassifyTask(target="t"), recordings, SplitSettings())
    return [
        [
            sorted({int(part.recording[1:3]) for part in run.held_out})
            for run in (fold.test, fold.validation)
        ]
        for fold in folds
    ]


@pytest.mark.parametrize(
    "labels",
    [["abcde"[i % 5] for i in range(20)], ["aaaaab" if i % 5 else "bbbbba" for i in range(25)]],
)
def test_folds_are_balanced_by_class(labels):
    folds = list_fold_subjects(labels)
    assert sorted(subject for held_out, _ in folds for subject in held_out) == list(
        range(len(labels))
    )
    for held_out, validation in folds:
        counts = Counter(labels[subject] for subject in held_out)
        for label, total in Counter(labels).items():
            assert abs(counts[label] - total / 5) < 1
        assert {labels[s] for s in range(len(labels)) if s not in held_out + validation} == set(
            labels
        )


def test_folds_of_equal_mixes_are_round_robin_and_survive_a_correction():
    labels = ["aabb"] * 12
    folds = list_fold_subjects(labels)
    assert [held_out for held_out, _ in folds] == [list(range(i, 12, 5)) for i in range(5)]
    assert list_fold_subjects(["aaab", *labels[1:]]) == folds


def test_correcting_one_subject_moves_few_others():
    moved_counts = []
    for seed in range(10):
        labels = np.random.default_rng(seed).choice(["a", "b"], 40).tolist()
        corrected = [*labels[:20], "ab"[labels[20] == "a"], *labels[21:]]
        pairs = zip(list_fold_subjects(labels), list_fold_subjects(corrected), strict=True)
        moved_counts.append(sum(len(set(before[0]) - set(after[0])) for before, after in pairs))
    assert np.median(moved_counts) <= 4


def test_class_that_training_lacks_is_named_and_runs():
    check = run_check(ClassifyTask(), make_labelled_subjects("xyx"), 5)
    assert not check.problems
    assert "lacks the class y " in check.notes[-1]

    recordings = make_recordings([[(0, 5, label)] for label in "xxy"])
    result = train_and_evaluate(ClassifyTask(tier="t"), Svm(), recordings, 5, ["x"], train_count=2)
    assert result.predictions.predicted.tolist() == ["x"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("xxx", "only the class x"),
        ("xyz", "never both trained and tested"),
        (["xy"], "one subject"),
    ],
)
def test_task_that_cannot_be_scored_is_refused(labels, message):
    (problem,) = run_check(ClassifyTask(), make_labelled_subjects(labels), 5).problems
    assert problem.startswith("task t: ")
    assert message in problem


def test_held_out_data_without_event_is_refused():
    train, test = make_recordings([[(3, 5, "wave")], [(0, 10, "")]])
    recordings = [replace(train, split="train"), replace(test, split="test")]
    (problem,) = run_check(SegmentTask(), recordings, 10, protocol="column").problems
    assert "no held-out example has a label" in problem


def test_summary_counts_merged_classes_windows_and_labelled_subjects():
    recordings = (
        make_sequences("Rest", "stroop", "interview", count=3) + make_recordings([[]] * 5)[3:]
    )
    task = ClassifyTask(tier="t", window=2.5, labels={"rest": "calm", "*": "stress"})
    check = run_check(task, recordings, 15)
    assert check.summary[:2] == [
        "task t: classify 18 windows of 2.5 s, in 3 recordings of 3 subjects",
        "task t: 2 classes (calm 6, stress 12)",
    ]
    assert "2 of 5 recordings have no label" in check.notes[0]


@pytest.mark.parametrize("task_type", TIER_TASKS)
@pytest.mark.parametrize(
    ("label", "as_class"), [("Ignore", {"ignore": []}), ("NA", {"labels": {"NA": "NA"}})]
)
def test_label_that_may_be_a_mark_gets_question(task_type, label, as_class):
    recordings = make_sequences("attend", label, "praise")
    (problem,) = run_check(task_type(tier="t"), recordings, 15).problems
    assert f"`ignore: [{label}]`" in problem
    assert "2 classes" in run_check(task_type(tier="t", ignore=[label]), recordings, 15).summary[1]
    assert "3 classes" in run_check(task_type(tier="t", **as_class), recordings, 15).summary[1]


@pytest.mark.parametrize("task_type", TIER_TASKS)
@pytest.mark.parametrize("settings", [{"ignore": ["nuetral"]}, {"labels": {"nuetral": "rest"}}])
def test_mistyped_label_names_nearest(task_type, settings):
    recordings = make_sequences("Neutral", "smile", "frown")
    (problem,) = run_check(task_type(tier="t", **settings), recordings, 15).problems
    assert problem.endswith("did you mean Neutral?")


def test_background_may_be_new_name_but_not_misspelling():
    recordings = make_sequences("neutral", "active")
    assert (
        "did you mean neutral?"
        in run_check(SegmentTask(background="nuetral"), recordings, 10).problems[0]
    )
    assert not run_check(SegmentTask(background="inactive"), recordings, 10).problems


@pytest.mark.parametrize("task_type", [*TIER_TASKS, RegressTask])
def test_ignored_label_matches_whatever_its_case(task_type):
    check = run_check(
        task_type(tier="t", ignore=["unclear"]), make_sequences("1", "Unclear", "2"), 15
    )
    assert (check.problems, check.notes) == ([], ["task t: left out: Unclear"])


def test_forecast_that_is_too_short_is_refused():
    recordings = make_recordings([[]] * 3)
    arguments = (
        "t",
        ForecastTask(),
        recordings,
        make_time_bases(recordings, 10),
        10.0,
        SplitSettings(),
    )
    assert not check_task(*arguments, stream_rates={"s": 10}).problems
    assert "horizon of 30" in check_task(*arguments, stream_rates={"s": 3}).problems[0]


def test_rare_class_is_learnt():
    labels = np.where(np.arange(20) % 10 == 3, "fall", "walk").tolist()
    recordings = make_recordings([[(i, i + 1, label) for i, label in enumerate(labels)]] * 24)
    result = train_and_evaluate(
        ClassifyTask(tier="t"), Elastic(), recordings, 20, ["fall"], train_count=12, strength=1
    )
    rows = result.predictions
    assert (rows.predicted[rows.truth == "fall"] == "fall").mean() > 0.7
    assert result.metrics[ClassifyTask.primary_metric] > 0.8
