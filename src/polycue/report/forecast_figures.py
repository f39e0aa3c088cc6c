"""The figures of a forecast task, drawn from the tables of its evaluation results."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from polycue.evaluation.breakdown import Table
from polycue.evaluation.predictions import EvaluationResult
from polycue.report.plotting import create_figure, format_label, use_plot_style

type ModelColors = Mapping[str, Any]

ERROR_LABELS = {
    "mae": "standardised absolute error",
    "position_error": "position error (data units)",
    "rotation_error": "rotation error (degrees)",
}
EXCERPT_MODEL_COUNT = 3
"""The number of best models whose forecasts are plotted against the truth."""


class _DecimalLogFormatter(LogFormatter):
    """Label a logarithmic axis with plain numbers, since mathtext is disabled."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


@use_plot_style()
def plot_forecast_figures(evaluations: Mapping[str, EvaluationResult]) -> dict[str, Figure]:
    """Plot the figures that compare forecasting models on one input.

    Parameters
    ----------
    evaluations
        Each model's result, by model name.

    Returns
    -------
    dict
        `error_against_horizon`, `error_against_epochs` and `forecast_against_truth`. A figure is
        omitted if no model has its table.
    """
    palette = [*colormaps["tab10"](range(10)), *colormaps["Dark2"](range(8))[::-1]]
    colors = {model: palette[index % len(palette)] for index, model in enumerate(evaluations)}
    ranked_models = sorted(evaluations, key=lambda model: evaluations[model].metrics.get("mae", 0))
    figures = {}
    for name, table_name, draw in [
        ("error_against_horizon", "horizons", _draw_horizon_errors),
        ("error_against_epochs", "epochs", _draw_learning_curves),
        ("forecast_against_truth", "excerpt", _draw_excerpt),
    ]:
        tables = {
            model: evaluations[model].tables[table_name]
            for model in ranked_models
            if table_name in evaluations[model].tables
        }
        if tables:
            figures[name] = figure = create_figure(864, 326, constrained=True)
            figure.set_label(name.replace("_", " "))
            draw(figure, tables, colors)
            figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figures


def _draw_horizon_errors(figure: Figure, tables: Mapping[str, Table], colors: ModelColors) -> None:
    first_table = next(iter(tables.values()))
    metrics = [metric for metric in ERROR_LABELS if metric in first_table[0]]
    horizons = _get_column(first_table, "horizon")
    ticks = horizons[:: math.ceil(len(horizons) / 6)]
    panels: list[Axes] = list(figure.subplots(1, len(metrics), squeeze=False)[0])
    for axes, metric in zip(panels, metrics, strict=True):
        axes.set(xlabel="samples ahead", ylabel=ERROR_LABELS[metric])
        for model, table in tables.items():
            axes.plot(horizons, _get_column(table, metric), ".-", color=colors[model], label=model)
        if axes.dataLim.ymin > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(_DecimalLogFormatter())
            axes.yaxis.set_minor_formatter(_DecimalLogFormatter())
        axes.set_xscale("log")
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.set_xticks([], minor=True)


def _draw_learning_curves(figure: Figure, tables: Mapping[str, Table], colors: ModelColors) -> None:
    training_axes, validation_axes = figure.subplots(1, 2)
    training_axes.set(xlabel="epoch", ylabel="error on training samples")
    validation_axes.set(xlabel="epoch", ylabel="error on samples kept out of training")
    for model, table in tables.items():
        epochs = _get_column(table, "epoch")
        for axes, split in ((training_axes, "training"), (validation_axes, "validation")):
            axes.plot(epochs, _get_column(table, split), color=colors[model], label=model)
        best_row = min(table, key=lambda row: row["validation"])
        validation_axes.plot(best_row["epoch"], best_row["validation"], "o", color=colors[model])


def _draw_excerpt(figure: Figure, tables: Mapping[str, Table], colors: ModelColors) -> None:
    first_table = next(iter(tables.values()))
    first_row = first_table[0]
    title = f"{format_label(first_row['recording'], 80)}, {first_row['horizon']} samples ahead"
    axes = figure.add_subplot(
        title=title, xlabel="seconds", ylabel=format_label(first_row["feature"], 40)
    )
    times, targets = _get_column(first_table, "time"), _get_column(first_table, "truth")
    axes.plot(times, targets, "k", linewidth=2, label="truth")
    for model, table in list(tables.items())[:EXCERPT_MODEL_COUNT]:
        times, forecasts = _get_column(table, "time"), _get_column(table, "forecast")
        axes.plot(times, forecasts, color=colors[model], linewidth=1, label=model)


def _get_column(table: Table, name: str) -> list[Any]:
    return [row[name] for row in table]
