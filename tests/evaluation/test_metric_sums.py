import pytest

from polycue.evaluation.metric_sums import compute_metric_sums, compute_metrics_from_sums
from tests.report.synthetic_results import make_class_predictions, make_study_results


def compute_pooled_metrics(predictions, kind, background):
    recording_sums = compute_metric_sums(predictions, kind, background=background)
    pooled = recording_sums.pool_units(dict.fromkeys(recording_sums.units, "all"))
    return {name: values.item() for name, values in compute_metrics_from_sums(pooled.sums).items()}


@pytest.mark.parametrize("task_name", ["emotion", "phase", "valence"])
def test_metrics_from_sums_equal_metrics_from_rows(task_name):
    task = make_study_results(subject_count=3).tasks[task_name]
    for evaluation in task.evaluations["svm"].values():
        actual = compute_pooled_metrics(evaluation.predictions, task.kind, "neutral")
        assert {name: actual[name] for name in evaluation.metrics} == pytest.approx(
            evaluation.metrics
        )


def test_background_only_recording_has_no_weight_in_jaccard():
    predictions = make_class_predictions("--aa----", "-aaa----", recording="xxxxyyyy")
    assert compute_pooled_metrics(predictions, "segment", "-")["jaccard"] == pytest.approx(2 / 3)
