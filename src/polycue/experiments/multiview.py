"""MvLE and its baselines: accuracy from each view against the dimension of the common space."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from polycue.errors import InputError
from polycue.evaluation.results import FUSED, TaskResults
from polycue.experiments.base import (
    Experiment,
    Variant,
    VariantResults,
    group_rows,
    list_task_names,
)
from polycue.export.table import write_table
from polycue.models.multiview.settings import Method
from polycue.text import escape_file_name


class MultiviewComparison(Experiment):
    """Compares raw features, CCA-LDA, PLS, MvDA and MvLE on each classify task."""

    methods: list[Method] = Field(default=["mvle", "raw", "cca_lda", "pls", "mvda"], min_length=1)
    """The methods to compare. All use the same classifier."""
    dimensions: list[Annotated[int, Field(ge=1, le=500)]] = Field(
        default=[2, 4, 8, 16, 32], min_length=1
    )
    """The dimensions to try. cca_lda and mvda use at most the number of classes minus one."""

    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        task_names = list_task_names(params, "classify")
        if not task_names:
            raise InputError("experiments.multiview: the study has no task of the kind classify")
        dimension_counts: list[int | None] = [*sorted(set(self.dimensions))]
        return [
            Variant(
                task_name,
                {"method": method, "dimensions": dimension_count},
                {
                    f"tasks.{task_name}.models": ["mvle"],
                    "models.mvle.method": method,
                    "models.mvle.dimensions": dimension_count,
                },
            )
            for task_name in task_names
            for method in dict.fromkeys(self.methods)
            for dimension_count in ([None] if method == "raw" else dimension_counts)
        ]

    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        from polycue.experiments.multiview_figures import (
            write_accuracy_figure,
            write_embedding_figure,
        )

        rows = [
            {"task": variant.task, **variant.labels, "view": view, "accuracy": accuracy}
            for variant, task in results
            for view, accuracy in _get_view_accuracies(task).items()
        ]
        write_table(rows, output_directory / "accuracy.csv")
        for task_name, task_rows in group_rows(rows, "task").items():
            path = output_directory / escape_file_name(f"{task_name}_accuracy.png")
            write_accuracy_figure(task_rows, path)
        # Variants are in ascending dimension, so each method keeps its largest embedding.
        evaluations = {
            (variant.task, variant.labels["method"]): task.evaluations["mvle"][FUSED]
            for variant, task in results
        }
        for (task_name, method), evaluation in evaluations.items():
            if points := evaluation.tables.get("embedding"):
                path = output_directory / escape_file_name(f"{task_name}_{method}_embedding.png")
                write_embedding_figure(points, path)


def _get_view_accuracies(task: TaskResults) -> dict[str, float]:
    """Return the joint model's balanced accuracy from each stream alone, and from all streams."""
    evaluations, subsets = task.evaluations["mvle"], task.subsets.get("mvle", {})
    accuracies = {view: subsets[view] for view in evaluations if view in subsets}
    return accuracies | {FUSED: evaluations[FUSED].metrics[task.primary_metric]}
