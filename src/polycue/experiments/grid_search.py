"""The grid search over the hidden sizes and histories of `mmdcrbm` (section 6.3 of its paper)."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from polycue.errors import InputError
from polycue.evaluation.results import FUSED
from polycue.experiments.base import Experiment, Variant, VariantResults, list_task_names
from polycue.export.table import write_table
from polycue.text import escape_file_name

MODEL_NAME = "mmdcrbm"
GRID_PARAMETERS = ("hidden", "history", "fusion_hidden")
UnitCount = Annotated[int, Field(ge=1, le=4096)]


class GridSearch(Experiment):
    """Trains `mmdcrbm` with every combination of sizes, and selects one on validation data."""

    hidden: list[UnitCount] = Field(default=[30, 100, 200], min_length=1)
    """Numbers of hidden units to try in each stream's layer."""
    history: list[Annotated[int, Field(ge=0, le=64)]] = Field(default=[3, 5, 10], min_length=1)
    """Numbers of past frames to try in each stream's layer."""
    fusion_hidden: list[UnitCount] = []
    """Numbers of hidden units to try in the fusion layer; if empty, the study's value. Varying it
    retrains no stream."""

    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        task_names = list_task_names(params, "classify", "segment")
        if not task_names:
            raise InputError("grid_search: needs a classify or a segment task")
        fusion_sizes = self.fusion_hidden or [params["models"][MODEL_NAME]["fusion_hidden"]]
        grid = [
            dict(zip(GRID_PARAMETERS, values, strict=True))
            for values in sorted(set(product(self.hidden, self.history, fusion_sizes)))
        ]
        return [
            Variant(
                task_name,
                point,
                {f"models.{MODEL_NAME}.{name}": value for name, value in point.items()}
                | {f"tasks.{task_name}.models": [MODEL_NAME]},
            )
            for task_name in task_names
            for point in grid
        ]

    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        """Write scores.csv, best.csv and a heat map per task.

        scores.csv has every variant's validation score. best.csv has each task's best variant,
        the only one whose held-out score is published.
        """
        from polycue.experiments.figures import plot_grid_scores
        from polycue.report.plotting import write_svg

        score_rows, best_rows = [], []
        for task_name in dict.fromkeys(variant.task for variant, _ in results):
            task_results = [
                (variant, task) for variant, task in results if variant.task == task_name
            ]
            if any(MODEL_NAME not in task.validation for _, task in task_results):
                raise InputError(
                    f"grid_search: {task_name} has no validation data; "
                    "raise splits.validation_share"
                )
            rows = [
                {"task": task_name, **variant.labels}
                | {"metric": task.primary_metric, "validation": task.validation[MODEL_NAME]}
                for variant, task in task_results
            ]
            best_index = int(np.argmax([task.validation[MODEL_NAME] for _, task in task_results]))
            _, best = task_results[best_index]
            held_out_score = best.evaluations[MODEL_NAME][FUSED].metrics.get(best.primary_metric)
            best_rows.append(rows[best_index] | {"held_out": held_out_score})
            score_rows += rows
            figure = plot_grid_scores(rows, rows[best_index])
            write_svg(figure, output_directory / f"{escape_file_name(task_name)}.svg")
        write_table(score_rows, output_directory / "scores.csv")
        write_table(best_rows, output_directory / "best.csv")
