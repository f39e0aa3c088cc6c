"""Scores against the amount of training data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from polycue.experiments.base import Experiment, Variant, VariantResults
from polycue.experiments.curves import write_curves


class LearningCurve(Experiment):
    """Trains every model on increasing fractions of the training recordings."""

    shares: list[Annotated[float, Field(gt=0, le=1)]] = Field([0.25, 0.5, 0.75, 1.0], min_length=1)
    """The fractions of the training recordings to use."""

    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        return [
            Variant(task_name, {"share": fraction}, {"splits.train_used": fraction})
            for task_name in params["tasks"]
            for fraction in self.shares
        ]

    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        x_label = "fraction of the training data"
        write_curves(results, output_directory, x_column="share", x_label=x_label)
