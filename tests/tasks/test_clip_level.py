from dataclasses import replace
from time import process_time

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.evaluation.regression import compute_concordance
from polycue.records import Recording, Segment
from polycue.tasks.base import FoldScores
from polycue.tasks.classify import ClassifyTask
from polycue.tasks.regress import RegressTask
from tests.tasks.synthetic_tasks import make_clip

CLIP = make_clip(1.0, 10.0)


def build_examples(task, end=10.0, segments=(), **columns):
    recording = Recording("r", "p", "p", {}, "", columns, tuple(segments))
    return task.build_examples(task.select_labels(recording), 0.0, end)


def list_intervals(examples):
    return [(example.start, example.end, example.label) for example in examples]


def test_tier_gives_one_example_per_segment():
    segments = [
        Segment(1, 2, "bin", "word"),
        Segment(2, 3, "sil", "word"),
        Segment(0, 9, "x", "other"),
    ]
    examples = build_examples(ClassifyTask(tier="word", ignore=["sil"]), segments=segments)
    assert list_intervals(examples) == [(1, 2, "bin")]


def test_window_takes_label_that_covers_most_of_it():
    ratings = [Segment(0, 12, "low", "t"), Segment(12, 23, "high", "t")]
    examples = build_examples(ClassifyTask(tier="t", window=10), 36, ratings)
    expected = [(0, 10, "low"), (10, 20, "high"), (20, 30, ""), (30, 36, "")]
    assert list_intervals(examples) == expected


def test_evaluation_scores_majority_without_ties_and_each_annotator():
    task = ClassifyTask(target=["a", "b", "c"])
    votes = [("x", "x", "y"), ("x", "y", ""), ("y", "y", "y")]
    examples = [example for a, b, c in votes for example in build_examples(task, a=a, b=b, c=c)]
    assert [example.label for example in examples] == ["x", "", "y"]
    clips, scores_for_x = [CLIP] * 3, [np.log([[0.9, 0.1]])] * 3
    decoder = task.fit_decoder(task.build_dataset(examples, clips))

    result = task.evaluate_folds([FoldScores(decoder, examples, clips, scores_for_x, {})])

    assert result.metrics["accuracy"] == 0.5
    by_annotator = [(row["examples"], row["accuracy"]) for row in result.tables["annotators"]]
    assert by_annotator == [(3, pytest.approx(2 / 3)), (3, pytest.approx(1 / 3)), (2, 0)]


def test_clip_without_scores_gets_most_frequent_class_unless_nothing_was_measured():
    task = ClassifyTask(target="label")
    examples = [example for label in "abb" for example in build_examples(task, label=label)]
    dataset = task.build_dataset(examples, [CLIP] * 3)
    assert dataset.class_weights.tolist() == [1.5, 0.75]
    decoder = task.fit_decoder(dataset)

    predictions = task.decode_scores(decoder, examples[0], CLIP, None)
    assert (predictions.predicted[0], predictions.error[0]) == ("b", 1)

    predictions = task.decode_scores(decoder, examples[0], replace(CLIP, streams={}), None)
    assert (predictions.predicted[0], len(predictions.select_scored())) == ("", 0)


def test_overlapping_segments_and_points_keep_their_own_labels():
    segments = [Segment(0, 8, "sit", "t"), Segment(2, 3, "sip", "t"), Segment(5, 5, "tap", "t")]
    examples = build_examples(ClassifyTask(tier="t"), segments=segments)
    assert list_intervals(examples) == [(0, 8, "sit"), (2, 3, "sip"), (4.5, 5.5, "tap")]


def test_time_to_cut_a_tier_is_linear_in_segment_count():
    def measure_seconds(count):
        segments = [Segment(i, i + 1, "ab"[i % 2], "t", c) for i in range(count) for c in "xy"]
        start = process_time()
        assert len(build_examples(ClassifyTask(tier="t"), count, segments)) == count
        return process_time() - start

    assert measure_seconds(10_000) < 30 * measure_seconds(1000)


def test_rating_must_be_number_or_listed_level():
    task = RegressTask(target=["a", "b"], levels=["low", "high"], ignore=["NA"])
    assert build_examples(task, a="High", b="5")[0].label == "3.5"
    assert build_examples(task, a="NA", b="")[0].label == ""
    reversed_task = RegressTask(target="a", labels={"1": "5", "5": "1"})
    assert [build_examples(reversed_task, a=text)[0].label for text in ("1.0", "NA")] == ["5", ""]
    with pytest.raises(InputError, match="recording r, column a: the rating 'good'"):
        build_examples(task, a="good")


def test_concordance_matches_closed_form():
    # Both variances and the covariance are 2/3, and the means differ by 1: (4/3) / (7/3).
    concordance = compute_concordance(np.array([1.0, 2, 3]), np.array([2.0, 3, 4]))
    assert concordance == pytest.approx(4 / 7)
