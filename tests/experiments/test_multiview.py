import csv

import pytest

from polycue.errors import InputError
from polycue.evaluation.predictions import EvaluationResult
from polycue.evaluation.results import TaskResults
from polycue.experiments.multiview import MultiviewComparison

PARAMS = {"tasks": {"act": {"kind": "classify"}, "phase": {"kind": "segment"}}}


def make_task_results(variant):
    dimension_count = variant.labels["dimensions"]
    points = [
        {"view": "a", "class": label}
        | {f"dimension_{n + 1}": index * n for n in range(dimension_count or 0)}
        for index, label in enumerate(["$\\no such symbol$", "_b", "_b"])
    ]
    tables = {"embedding": points} if dimension_count else {}
    stream_evaluation = EvaluationResult({"accuracy": 0.1}, None)
    evaluations = {
        "a": stream_evaluation,
        "b": stream_evaluation,
        "fused": EvaluationResult({"accuracy": 0.9}, None, tables),
    }
    subsets = {"a": 0.5, "b": 0.6, "a + b": 0.9}
    return TaskResults("classify", "accuracy", "", {"mvle": evaluations}, {"mvle": subsets}, {})


def test_variants_sweep_dimensions_except_for_raw():
    variants = MultiviewComparison(methods=["raw", "pls"], dimensions=[4, 1]).build_variants(PARAMS)
    assert [tuple(variant.labels.values()) for variant in variants] == [
        ("raw", None),
        ("pls", 1),
        ("pls", 4),
    ]
    assert variants[1].overrides == {
        "tasks.act.models": ["mvle"],
        "models.mvle.method": "pls",
        "models.mvle.dimensions": 1,
    }
    with pytest.raises(InputError, match="classify"):
        MultiviewComparison().build_variants({"tasks": {"phase": {"kind": "segment"}}})


@pytest.mark.parametrize("dimension_count", [1, 3])
def test_table_has_joint_model_accuracy_of_each_view(tmp_path, dimension_count):
    experiment = MultiviewComparison(methods=["raw", "mvle"], dimensions=[dimension_count])
    experiment.write_summary(
        [(variant, make_task_results(variant)) for variant in experiment.build_variants(PARAMS)],
        tmp_path,
    )
    file_names = {path.name for path in tmp_path.iterdir()}
    assert file_names == {"accuracy.csv", "act_accuracy.png", "act_mvle_embedding.png"}
    rows = list(csv.DictReader((tmp_path / "accuracy.csv").read_text().splitlines()))
    mvle_accuracies = {row["view"]: row["accuracy"] for row in rows if row["method"] == "mvle"}
    assert mvle_accuracies == {"a": "0.5", "b": "0.6", "fused": "0.9"}
