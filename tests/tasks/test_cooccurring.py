import numpy as np
import pytest

from polycue.evaluation.points import match_points
from polycue.evaluation.predictions import split_by_recording
from polycue.evaluation.segmentation import extract_segments
from polycue.models.random_forest import RandomForest
from polycue.models.svm import Svm
from polycue.records import Segment
from polycue.tasks.base import Layer
from polycue.tasks.frame_labels import assign_layers
from polycue.tasks.segment import SegmentTask
from tests.tasks.synthetic_tasks import make_recordings, train_and_evaluate


def draw_behaviours(seed, names, duration):
    rng, rows = np.random.default_rng(seed), []
    for name in names:
        start = rng.uniform(0, 5)
        while (end := start + rng.uniform(2, 5)) < duration:
            rows.append((start, end, name))
            start = end + rng.uniform(3, 7)
    return rows


def test_only_overlapping_classes_get_separate_layers():
    rows = [(0, 5, "sit"), (5, 9, "walk"), (3, 7, "talk"), (8, 8, "clap"), (2, 2, "blink")]
    segments = [Segment(*row) for row in rows]
    assert assign_layers([segments[:2]]) == ()
    assert assign_layers([segments]) == (
        Layer(("talk",), 0),
        Layer(("sit", "walk"), 0),
        Layer(("blink", "clap"), 0.2),
    )


def test_many_independent_behaviours_are_each_learnt():
    names = [f"b{index}" for index in range(6)]
    recordings = make_recordings([draw_behaviours(seed, names, 30) for seed in range(5)])

    result = train_and_evaluate(SegmentTask(), Svm(), recordings, 30, names, train_count=4)

    f1_by_class = {row["class"]: row["f1"] for row in result.tables["classes"]}
    assert min(f1_by_class[name] for name in names) > 0.85
    assert result.metrics["f1_50"] > 0.75
    assert result.metrics["boundary_error"] < 0.5


def test_combination_that_training_lacks_is_predicted_as_overlapping_segments():
    apart = [[(2, 6, "play"), (9, 13, "talk")], [(3, 7, "talk"), (12, 17, "play")]] * 2
    recordings = make_recordings([*apart, [(4, 12, "play"), (8, 16, "talk")]])

    result = train_and_evaluate(
        SegmentTask(coded="whole"),
        RandomForest(trees=30),
        recordings,
        20,
        ["play", "talk"],
        train_count=4,
    )

    segments = extract_segments(result.predictions, background="background")
    assert [segment.label for segment in segments] == ["play", "talk"]
    assert segments[1].start < segments[0].end - 2


def test_point_events_are_predicted_as_points_and_scored_with_tolerance():
    rng = np.random.default_rng(0)
    times = np.arange(2, 28, 3) + rng.uniform(0, 1.5, (5, 9))
    recordings = make_recordings([[(t, t, "clap") for t in row] for row in times])

    result = train_and_evaluate(SegmentTask(), Svm(), recordings, 30, ["clap"], train_count=4)

    (rows,) = split_by_recording(result.predictions).values()
    events = extract_segments(rows, background="background")
    assert all(event.start == event.end for event in events)
    np.testing.assert_allclose([event.start for event in events], times[-1], atol=0.2)
    assert result.metrics["macro_jaccard"] == result.metrics["f1_50"] == 1


@pytest.mark.parametrize(
    ("targets", "predicted", "expected"),
    [
        ("_aaa______", "____a_____", "____a_____"),
        ("_aaa______", "_____a____", "__a_______"),
        ("_aaa______", "___b______", "__a_______"),
        ("__a__a____", "____a_____", "__a_a_____"),
        ("____a_____", "__a__a____", "_____a____"),
    ],
    ids=["within_tolerance", "too_late", "other_class", "one_match_each", "closest"],
)
def test_point_matches_one_prediction_within_tolerance(targets, predicted, expected):
    labels = (np.array(list(text), object) for text in (targets, predicted))
    assert "".join(match_points(*labels, background="_", tolerance=2)) == expected


def test_behaviour_that_training_lacks_counts_as_missed():
    rows = [(2, 8, "play")]
    recordings = make_recordings([rows, rows, [*rows, (4, 6, "talk")]])
    result = train_and_evaluate(
        SegmentTask(coded="whole"), Svm(), recordings, 12, ["play"], train_count=2
    )
    assert result.metrics["macro_jaccard"] == pytest.approx(0.5, abs=0.05)
