from xml.etree import ElementTree

from polycue.evaluation.predictions import EvaluationResult
from polycue.evaluation.results import TaskResults
from polycue.experiments.learning_curve import LearningCurve
from tests.report.svg_parsing import list_texts


def make_task_results(variant):
    evaluation = EvaluationResult({"accuracy": variant.labels["share"]}, None)
    evaluations = {"svm": {"$a$": evaluation, "fused": evaluation}}
    return TaskResults("classify", "accuracy", "", evaluations, {}, {})


def test_sweep_writes_scores_and_figure_with_panel_per_input(tmp_path):
    experiment = LearningCurve(shares=[0.5, 1])
    variants = experiment.build_variants({"tasks": {"word": {}}})
    results = [(variant, make_task_results(variant)) for variant in variants]
    experiment.write_summary(results, tmp_path)
    lines = (tmp_path / "scores.csv").read_text().splitlines()
    assert lines[:2] == ["task,model,input,share,metric,value", "word,svm,$a$,0.5,accuracy,0.5"]
    assert len(lines) == 5
    texts = list_texts(ElementTree.parse(tmp_path / "word.svg"))
    assert {"$a$", "svm", "accuracy"} <= set(texts)
    assert "fused" not in texts
