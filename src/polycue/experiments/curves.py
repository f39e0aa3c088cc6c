"""The output of one-parameter sweeps: the primary metric of each variant, as a table and curves."""

from pathlib import Path
from typing import Any

from polycue.experiments.base import VariantResults, group_rows
from polycue.export.table import write_table
from polycue.text import escape_file_name


def tabulate_primary_metric(results: VariantResults) -> list[dict[str, Any]]:
    """Tabulate the held-out primary metric, with a row for each variant, model and input."""
    return [
        {"task": variant.task, "model": model, "input": input_name, **variant.labels}
        | {"metric": task.primary_metric, "value": evaluation.metrics.get(task.primary_metric)}
        for variant, task in results
        for model, evaluations in task.evaluations.items()
        for input_name, evaluation in evaluations.items()
    ]


def write_curves(
    results: VariantResults, output_directory: Path, *, x_column: str, x_label: str
) -> None:
    """Write scores.csv, and <task>.svg with a panel per input and a curve per model.

    Parameters
    ----------
    results
        Each variant with its task's results.
    output_directory
        An existing directory.
    x_column
        The key of `Variant.labels` that gives the horizontal position.
    x_label
        The label of the horizontal axis.
    """
    from polycue.experiments.figures import plot_curves
    from polycue.report.plotting import write_svg

    rows = tabulate_primary_metric(results)
    write_table(rows, output_directory / "scores.csv")
    for task, task_rows in group_rows(rows, "task").items():
        figure = plot_curves(task_rows, x_column=x_column, x_label=x_label)
        write_svg(figure, output_directory / f"{escape_file_name(task)}.svg")
