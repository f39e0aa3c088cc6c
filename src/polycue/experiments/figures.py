"""The figures of the one-parameter sweeps and of the grid search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from polycue.evaluation.results import FUSED
from polycue.experiments.base import group_rows
from polycue.report.plotting import create_figure, format_label, use_plot_style


@use_plot_style()
def plot_curves(rows: Sequence[Mapping[str, Any]], *, x_column: str, x_label: str) -> Figure:
    """Plot one task's scores against `x_column`, with a panel per input and a curve per model.

    `rows` have the columns `input`, `model`, `metric`, `value` and `x_column`.
    """
    rows_by_input = group_rows(rows, "input")
    if len(rows_by_input.keys() - {FUSED}) == 1:  # A single stream's fused scores are its own.
        rows_by_input.pop(FUSED, None)
    figure = create_figure(326 * len(rows_by_input), 308, constrained=True)
    figure.set_label(f"{rows[0]['metric']} against {x_label}")
    panels = figure.subplots(1, len(rows_by_input), sharey=True, squeeze=False)[0]
    for axes, (input_name, input_rows) in zip(panels, rows_by_input.items(), strict=True):
        for model, model_rows in group_rows(input_rows, "model").items():
            points = sorted((row[x_column], row["value"]) for row in model_rows)
            axes.plot(*zip(*points, strict=True), marker="o", label=model)
        axes.set(title=format_label(input_name), xlabel=x_label)
        axes.grid()
    panels[0].set_ylabel(rows[0]["metric"])
    panels[-1].legend()
    return figure


@use_plot_style()
def plot_grid_scores(rows: Sequence[Mapping[str, Any]], best_row: Mapping[str, Any]) -> Figure:
    """Plot one task's validation scores as a heat map per fusion size, and outline `best_row`.

    `rows` have the columns `fusion_hidden`, `history`, `hidden`, `metric` and `validation`.
    """
    grid = {
        name: sorted({row[name] for row in rows}) for name in ("fusion_hidden", "history", "hidden")
    }
    fusion_sizes, histories, hidden_sizes = grid.values()

    def locate_cell(row: Mapping[str, Any]) -> tuple[int, ...]:
        return tuple(values.index(row[name]) for name, values in grid.items())

    scores = np.full([len(values) for values in grid.values()], np.nan)
    for row in rows:
        scores[locate_cell(row)] = row["validation"]
    width = (115 + 77 * len(hidden_sizes)) * len(fusion_sizes) + 96
    figure = create_figure(width, 134 + 58 * len(histories), constrained=True)
    score_label = f"validation {best_row['metric']}"
    figure.set_label(score_label)
    panels = figure.subplots(1, len(fusion_sizes), squeeze=False)[0]
    for axes, fusion_size, panel_scores in zip(panels, fusion_sizes, scores, strict=True):
        image = axes.imshow(
            panel_scores, vmin=scores.min(), vmax=scores.max(), aspect="auto", origin="lower"
        )
        axes.set_xticks(range(len(hidden_sizes)), hidden_sizes)
        axes.set_yticks(range(len(histories)), histories)
        axes.set(xlabel="hidden units", ylabel="history", title=f"{fusion_size} fusion units")
    for cell, score in np.ndenumerate(scores):
        panel_index, y, x = cell
        edge_color = "red" if cell == locate_cell(best_row) else "none"
        box = {"facecolor": "white", "edgecolor": edge_color, "linewidth": 2}
        panels[panel_index].text(x, y, f"{score:.3f}", ha="center", va="center", bbox=box)
    figure.colorbar(image, ax=list(panels), label=score_label)
    return figure
