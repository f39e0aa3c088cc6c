"""The variation of scores over random seeds."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from pydantic import Field

from polycue.experiments.base import Experiment, Variant, VariantResults
from polycue.experiments.curves import tabulate_primary_metric
from polycue.export.table import write_table


class SeedSweep(Experiment):
    """Trains every model with consecutive seeds, on the same splits."""

    count: int = Field(default=3, ge=2, le=100)
    """The number of seeds, starting with the study's seed."""

    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        return [
            Variant(task_name, {"seed": seed}, {"seed": seed})
            for task_name in params["tasks"]
            for seed in range(params["seed"], params["seed"] + self.count)
        ]

    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        write_table(tabulate_primary_metric(results), output_directory / "scores.csv")
        seed_scores = defaultdict(list)
        for variant, task in results:
            for model, evaluations in task.evaluations.items():
                for input_name, evaluation in evaluations.items():
                    for metric, value in evaluation.metrics.items():
                        seed_scores[variant.task, model, input_name, metric].append(value)
        rows = [
            dict(zip(("task", "model", "input", "metric"), key, strict=True))
            | {"mean": fmean(scores), "deviation": stdev(scores) if len(scores) > 1 else None}
            for key, scores in seed_scores.items()
        ]
        write_table(rows, output_directory / "summary.csv")
