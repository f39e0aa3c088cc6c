import csv
from xml.etree import ElementTree

from polycue.evaluation.predictions import EvaluationResult
from polycue.evaluation.results import TaskResults
from polycue.experiments.grid_search import GridSearch
from tests.report.svg_parsing import list_texts

PARAMS = {"tasks": {"word": {"kind": "classify"}}}


def make_task_results(variant):
    """Return results whose held-out score decreases as the validation score increases."""
    score = sum(variant.labels.values()) / 100
    evaluations = {"mmdcrbm": {"fused": EvaluationResult({"accuracy": 1 - score}, None)}}
    return TaskResults("classify", "accuracy", "", evaluations, {}, {"mmdcrbm": score})


def test_best_variant_is_selected_on_validation_and_all_scores_are_plotted(tmp_path):
    experiment = GridSearch(hidden=[10, 20], history=[1, 2, 3], fusion_hidden=[5, 52])
    results = [
        (variant, make_task_results(variant)) for variant in experiment.build_variants(PARAMS)
    ]
    experiment.write_summary(results, tmp_path)
    (best,) = csv.DictReader((tmp_path / "best.csv").read_text().splitlines())
    assert list(best.values()) == ["word", "20", "3", "52", "accuracy", "0.75", "0.25"]
    expected_texts = {f"{task.validation['mmdcrbm']:.3f}" for _, task in results}
    assert expected_texts <= set(list_texts(ElementTree.parse(tmp_path / "word.svg")))
