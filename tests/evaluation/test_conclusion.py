from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from benchmarks.simulated_predictions import DESIGNS, simulate_predictions
from polycue.evaluation.agreement import compute_agreement
from polycue.evaluation.breakdown import compute_breakdown
from polycue.evaluation.conclusion import draw_conclusion
from polycue.evaluation.metric_sums import compute_metric_sums
from polycue.evaluation.permutation import run_chance_test
from polycue.evaluation.points import match_points
from polycue.evaluation.predictions import EvaluationResult, concatenate_predictions
from polycue.evaluation.results import RecordingInfo, StudyResults, TaskResults
from polycue.evaluation.segmentation import compute_segmentation_metrics
from polycue.models.base import Clip
from polycue.tasks.base import Example, FoldScores
from polycue.tasks.classify import ClassifyTask
from tests.report.synthetic_results import make_class_predictions

METRICS = {"classify": "balanced_accuracy", "segment": "macro_jaccard", "regress": "mae"}


def conclude(rows, subjects=None, kind="classify", **baselines):
    def evaluate_rows(table):
        return EvaluationResult(
            compute_metric_sums(
                table, kind, background="background", all_segment_metrics=False
            ).compute_totals(),
            table,
        )

    subjects = subjects or {name: name for name in rows.recording.tolist()}
    task = TaskResults(kind, METRICS[kind], "", {"svm": {"fused": evaluate_rows(rows)}}, {}, {})
    task = replace(
        task, fold_count=5, baselines={k: evaluate_rows(v) for k, v in baselines.items()}
    )
    recordings = {name: RecordingInfo(key, key, 1, {}, {}) for name, key in subjects.items()}
    params = {"tasks": {"t": {"background": "background"}}}
    results = StudyResults({"t": task}, recordings, params, {}, (), synthetic=True)
    return draw_conclusion(compute_breakdown(results, "t"))


def predict_protocol(accuracy, seed=0):
    """Eight subjects go through the same conditions at the same times."""
    targets = np.tile(list("aaaaabbbaaaaaaabbbbbbaabbaaaaa"), 8)
    is_correct = np.random.default_rng(seed).random(len(targets)) < accuracy
    predicted = np.where(is_correct == (targets == "a"), "a", "b")
    return make_class_predictions(
        targets, predicted, recording=np.repeat(list("01234567"), 30).tolist()
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_unrelated_labels_are_no_better_than_chance_and_an_effect_is_found(design):
    def conclude_design(effect, seed):
        return conclude(*simulate_predictions(design, effect=effect, seed=seed), DESIGNS[design][0])

    sentences = [conclude_design(0, seed).sentence for seed in range(10)]
    assert sum("is no better than chance" in sentence for sentence in sentences) >= 9
    assert "is better than chance" in (conclusion := conclude_design(4, 0)).sentence
    assert conclusion.is_positive


def test_recognising_subjects_is_not_counted_as_many_successes():
    # Each of six subjects has one label, and four are guessed correctly in all 50 clips.
    names = [f"r{index}" for index in range(300)]
    rows = make_class_predictions(
        np.repeat(list("aaabbb"), 50), np.repeat(list("aabbba"), 50), recording=names
    )
    p_values = [
        run_chance_test(rows, "classify", groups, is_cross_validated=False).p_value
        for groups in ({x: int(x[1:]) // 50 for x in names}, {x: x for x in names})
    ]
    assert p_values[0] > 0.5
    assert p_values[1] == 0.001


def test_point_events_matched_by_luck_are_no_better_than_chance():
    rng, p_values = np.random.default_rng(0), {}
    for name, jitter in [("random", 300), ("accurate", 3)]:
        tables = []
        for recording in "abcdef":
            frames = rng.choice(np.arange(10, 590, 12), 25, replace=False)
            targets, predicted = np.full((2, 600), "-", object)
            targets[frames] = predicted[(frames + rng.integers(-jitter, jitter, 25)) % 600] = "x"
            targets = match_points(targets, predicted, background="-", tolerance=5)
            rows = make_class_predictions(targets, predicted, recording=recording * 600, rate=10)
            is_event = (targets == "x") | (predicted == "x")
            rows.start[is_event] = rows.end[is_event] = rows.start[is_event] + 0.05
            tables.append(rows)
        p_values[name] = run_chance_test(
            concatenate_predictions(tables),
            "segment",
            {name: name for name in "abcdef"},
            is_cross_validated=False,
            tolerance=0.5,
        ).p_value
    assert p_values["accurate"] < 0.01 < 0.05 < p_values["random"]


@pytest.mark.parametrize(
    ("model_accuracy", "time_accuracy", "expected"),
    [
        (0.7, 0.95, "does not beat time in the recording alone; time alone explains the labels"),
        (1.0, 0.85, "time alone explains much of the labels"),
        (0.9, 0.5, "beats a constant guess and time in the recording alone."),
    ],
)
def test_time_confound_is_named(model_accuracy, time_accuracy, expected):
    baseline = predict_protocol(time_accuracy, seed=1)
    conclusion = conclude(predict_protocol(model_accuracy), time_in_recording=baseline)
    assert expected in conclusion.sentence
    assert conclusion.is_positive == (time_accuracy == 0.5)


def test_single_class_model_is_flagged_but_a_rare_behaviour_is_not():
    assert "“a” is 97.5%" in conclude(make_class_predictions("ab" * 20, "a" * 39 + "b")).warning
    assert not conclude(make_class_predictions("a" * 39 + "b", "a" * 39 + "b")).warning


def test_perfect_score_in_a_tiny_study_is_called_untestable():
    sentence = conclude(make_class_predictions("abab", "abab", recording="pqrs")).sentence
    assert "so few independent examples" in sentence


def test_auc_and_kappa_equal_scikit_learn():
    rng = np.random.default_rng(0)
    targets = rng.choice(list("abc"), 60)
    weights = rng.integers(1, 4, (60, 3)) + (targets[:, None] == np.array(list("abc")))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    examples = [Example(f"r{index}", "p", 0, 1, label) for index, label in enumerate(targets)]
    decoder = {"classes": np.array(list("abc"))}
    clips, scores = [Clip({"s": None}, 1, 1)] * 60, list(np.log(probabilities)[:, None])
    result = ClassifyTask().evaluate_folds([FoldScores(decoder, examples, clips, scores, {})])
    expected_auc = metrics.roc_auc_score(targets, probabilities, multi_class="ovr")
    expected_kappa = metrics.cohen_kappa_score(targets, result.predictions.predicted)
    assert result.metrics["auc"] == pytest.approx(expected_auc)
    assert result.metrics["kappa"] == pytest.approx(expected_kappa)


def predict_layers(talk_predictions):
    """In six recordings, `play` fills 80 % of one layer and `talk` 60 % of the other."""
    layers = [("p" * 8 + "--", "p" * 10), ("--" + "t" * 6 + "--", talk_predictions)]
    tables = [make_class_predictions(*pair, recording=x * 10) for x in "abcdef" for pair in layers]
    rows = concatenate_predictions(tables)
    targets, predicted = (np.where(x == "-", "background", x) for x in (rows.truth, rows.predicted))
    return replace(rows, truth=targets, predicted=predicted)


def test_kappa_gives_no_credit_for_using_each_label_in_its_own_layer():
    rows = predict_layers("t" * 10)
    assert metrics.cohen_kappa_score(rows.truth, rows.predicted) > 0.5
    assert compute_metric_sums(rows, "segment").compute_totals()["kappa"] == pytest.approx(0)
    rows = predict_layers("--" + "t" * 6 + "--")
    # Of 20 frame labels, 18 match, and 8 + (6 * 6 + 4 * 4) / 10 would by chance.
    expected = pytest.approx((18 - 13.2) / (20 - 13.2))
    assert compute_metric_sums(rows, "segment").compute_totals()["kappa"] == expected
    assert compute_segmentation_metrics(rows, background="background")["kappa"] == expected
    label_pairs = [(rows.truth[:20], rows.predicted[:20])]
    assert compute_agreement(label_pairs, background="", layer_count=2)["kappa"] == expected


def test_constant_guess_is_the_most_frequent_behaviour_of_each_layer():
    constant = conclude(predict_layers("t" * 10), kind="segment").table[0]
    assert constant["baseline"] == pytest.approx((0.8 + 0.6) / 2)
    assert constant["outcome"] == "does not beat"
    labels = ["background"] * 7 + ["a"] * 3
    assert (
        conclude(make_class_predictions(labels, labels), kind="segment").table[0]["baseline"] == 0.3
    )
