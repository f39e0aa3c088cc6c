from dataclasses import replace

import numpy as np
import pytest

from polycue.evaluation.segmentation import extract_segments
from polycue.models.base import IGNORED
from polycue.records import Recording, Segment
from polycue.tasks.base import FoldScores
from polycue.tasks.segment import SegmentTask
from tests.tasks.synthetic_tasks import cut_examples, make_clip, run_check


def make_task_example_clip(segments, *, start=0, end=10, coded="annotated", **settings):
    task = SegmentTask(background="_", coded=coded, **settings).resolve_defaults("t")
    recording = Recording("r", "s", "s", {}, segments=tuple(segments))
    (example,) = cut_examples(task, [recording], 10)
    return task, replace(example, start=start, end=end), make_clip(end - start)


def parse_segments(text, annotator=""):
    """Each character is the label of one second; a dot is a second without an annotation."""
    return [
        Segment(i, i + 1, label, "t", annotator) for i, label in enumerate(text) if label != "."
    ]


def format_frame_labels(segments, **options):
    """One character for each frame; a question mark for a frame without a target."""
    task, example, clip = make_task_example_clip(segments, **options)
    labels = task.compute_frame_labels(example, clip)
    return "".join(label or "?" for label in labels.names[labels.consensus])


def make_confident_scores(text, classes):
    return np.log(np.where(np.array(list(text))[:, None] == np.array(classes), 0.999, 0.0005))


def test_unlabeled_time_is_background_only_inside_annotated_range():
    segments = parse_segments("..aa..b...")
    assert format_frame_labels(segments) == "??aa__b???"
    assert format_frame_labels(segments, coded="whole") == "__aa__b___"
    assert format_frame_labels([*segments, Segment(1, 9, "", "t")]) == "?_aa__b__?"


def test_partial_example_uses_annotated_range_of_whole_recording():
    assert format_frame_labels(parse_segments("a........b"), start=3, end=6) == "___"


def test_frame_takes_label_at_its_midpoint():
    segments = [Segment(0.5, 2.5, "a", "t"), Segment(2.5, 3.6, "b", "t")]
    assert format_frame_labels(segments, end=5) == "aabb?"


def test_label_mapping_and_ignore_list_are_case_insensitive():
    settings = {"labels": {"S": "_", "*": "w", "n": "x"}, "ignore": ["X"]}
    assert format_frame_labels(parse_segments("sab.x_nabs"), **settings) == "_ww_?_?ww_"


def test_other_tiers_and_annotators_are_excluded():
    segments = parse_segments("aaaa", "ann") + parse_segments("bbbb", "bob")
    segments.append(Segment(0, 4, "c", "other", "bob"))
    assert format_frame_labels(segments, end=4, annotator="bob") == "bbbb"


def test_frame_label_is_majority_vote_without_ties():
    segments = parse_segments("aaabb", "ann") + parse_segments("aabaa", "bob")
    segments += parse_segments("abcb.", "cat")
    assert format_frame_labels(segments, end=6) == "aa?b??"


def test_dataset_drops_unlabeled_examples_and_balances_classes():
    task, example, clip = make_task_example_clip(parse_segments(".aaab"), end=5, balanced=True)

    dataset = task.build_dataset([replace(example, segments=()), example], [clip, clip])

    assert dataset.classes == ("a", "b")
    assert [target.tolist() for target in dataset.targets] == [[IGNORED, 0, 0, 0, 1]]
    np.testing.assert_allclose(dataset.class_weights, [2 / 3, 2])
    assert task.encode_target(example, clip, ["b"]).tolist() == [IGNORED] * 4 + [0]


def test_tier_without_labeled_frame_is_a_problem():
    segments = (Segment(2.01, 2.02, "a", "t"),)
    recordings = [Recording(name, name, name, {}, segments=segments) for name in "pq"]
    (problem,) = run_check(SegmentTask(coded="annotated"), recordings, 10).problems
    assert "no example or frame has a label" in problem


def test_rare_class_gets_more_weight_by_default():
    task, example, clip = make_task_example_clip(parse_segments("aaaaaaaaab"))
    dataset = task.build_dataset([example], [clip])
    assert dataset.class_weights[1] / dataset.class_weights[0] == pytest.approx(5**0.5)

    # A model that knows nothing returns the weighted prior; the confidence is the real one.
    scores = np.tile(np.log(dataset.class_weights * [0.9, 0.1]), (10, 1))
    predictions = task.decode_scores(task.fit_decoder(dataset), example, clip, scores)
    np.testing.assert_allclose(predictions.confidence, 0.9)


def test_dropout_of_every_stream_is_a_gap_but_a_brief_loss_is_not():
    task, example, _ = make_task_example_clip(parse_segments("aaaaaaaaab"))
    valid = np.ones(100, bool)
    valid[10:13] = valid[40:70] = False
    clip = make_clip(10, 10.0, valid)
    decoder = task.fit_decoder(task.build_dataset([example], [clip]))

    predictions = task.decode_scores(
        decoder, example, clip, make_confident_scores("a" * 100, ["a", "b"])
    )

    intervals = [(s.start, s.end) for s in extract_segments(predictions)]
    np.testing.assert_allclose(intervals, [(0, 4), (7, 10)], atol=0.11)
    assert np.isnan(predictions.error[45:65]).all()


@pytest.mark.parametrize("decoder", ["viterbi", "window"])
def test_confident_scores_decode_to_their_labels(decoder):
    segments = parse_segments("..aaa..bbb")
    task, example, clip = make_task_example_clip(segments, start=1, decoder=decoder)
    dataset = task.build_dataset([example], [clip])
    scores = make_confident_scores("aaaa__bbb", dataset.classes)

    predictions = task.decode_scores(task.fit_decoder(dataset), example, clip, scores)

    assert "".join(predictions.predicted) == "aaaa__bbb"
    assert (predictions.start[0], predictions.end[-1]) == (1, 10)
    assert len(predictions.select_scored()) == 8
    assert task.compute_metrics(predictions)["jaccard"] == 1


def test_missing_scores_decode_to_most_frequent_class():
    task, example, clip = make_task_example_clip(parse_segments("abbb"), end=4)
    decoder = task.fit_decoder(task.build_dataset([example], [clip]))

    predictions = task.decode_scores(decoder, example, clip, None)

    assert "".join(predictions.predicted) == "bbbb"
    np.testing.assert_allclose(predictions.confidence, 0.75)


def test_evaluation_reports_agreement_of_annotators_and_model():
    segments = parse_segments("aaaaabbbbb", "ann") + parse_segments("aaabbbbbbb", "bob")
    task, example, clip = make_task_example_clip(segments, decoder="window")
    dataset = task.build_dataset([example], [clip])
    scores = make_confident_scores("aaaaabbbbb", dataset.classes)

    result = task.evaluate_folds(
        [FoldScores(task.fit_decoder(dataset), [example], [clip], [scores], {})]
    )

    # They agree on 8 of 10 frames, and would on 5 by chance. F1 is 6/8 for a and 10/12 for b.
    assert result.metrics["coder_kappa"] == pytest.approx(0.6)
    assert result.metrics["coder_macro_f1"] == pytest.approx((6 / 8 + 10 / 12) / 2)
    assert result.metrics["coder_f1_50"] == result.metrics["accuracy"] == 1
    rows = [(r["coder"], r["against"], round(r["kappa"], 2)) for r in result.tables["coders"]]
    assert rows == [("ann", "bob", 0.6), ("ann", "(model)", 1), ("bob", "(model)", 0.6)]
