"""The figures of the multi-view comparison, as PNG files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from polycue.experiments.base import group_rows
from polycue.report.plotting import create_figure, format_label, get_category_color, use_plot_style

_DOTS_PER_INCH = 110
_MAX_LEGEND_ENTRIES = 40
_MARKERS = "os^Dv"


@use_plot_style()
def write_accuracy_figure(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Plot accuracy against dimensions, with a panel per view and a curve per method.

    `rows` have the columns `view`, `method`, `dimensions` and `accuracy`. A method whose
    `dimensions` is None is a horizontal line.
    """
    rows_by_view = group_rows(rows, "view")
    dimension_counts = sorted({row["dimensions"] for row in rows} - {None})
    figure = create_figure(144 + 308 * len(rows_by_view), 326, constrained=True)
    panels = figure.subplots(1, len(rows_by_view), sharey=True, squeeze=False)[0]
    for axes, (view, view_rows) in zip(panels, rows_by_view.items(), strict=True):
        for index, (method, method_rows) in enumerate(group_rows(view_rows, "method").items()):
            accuracies = [row["accuracy"] for row in method_rows]
            color = get_category_color(index)
            if method_rows[0]["dimensions"] is None:
                axes.axhline(accuracies[0], linestyle="--", color=color, label=method)
            else:
                positions = [dimension_counts.index(row["dimensions"]) for row in method_rows]
                axes.plot(positions, accuracies, "o-", markersize=4, color=color, label=method)
        axes.set(title=format_label(view), xlabel="dimensions, at most", ylim=(0, 1.02))
        axes.set_xticks(range(len(dimension_counts)), map(str, dimension_counts))
        axes.grid()
    panels[0].set_ylabel("held-out balanced accuracy")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=_DOTS_PER_INCH)


@use_plot_style()
def write_embedding_figure(points: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Plot an embedding's first two dimensions and a t-SNE map of all, by class and by view.

    `points` have the columns `class`, `view` and `dimension_<n>`. The t-SNE map is needed because
    with many classes, the first two dimensions separate only a few of them.
    """
    dimension_names = [name for name in points[0] if name.startswith("dimension_")]
    coordinates = np.array([[point[name] for name in dimension_names] for point in points])
    projections = {"dimensions 1 and 2": np.pad(coordinates, ((0, 0), (0, 1)))[:, :2]}
    if len(dimension_names) > 2:
        tsne = TSNE(perplexity=min(30, len(coordinates) / 3), max_iter=500, random_state=0)
        projections[f"t-SNE of {len(dimension_names)} dimensions"] = tsne.fit_transform(coordinates)
    figure = create_figure(336 + 365 * len(projections), 710, constrained=True)
    figure.suptitle("Training clips of the first fold in the common space")
    panel_rows = figure.subplots(2, len(projections), squeeze=False)
    for panels, column in zip(panel_rows, ("class", "view"), strict=True):
        names, group_indices = np.unique([point[column] for point in points], return_inverse=True)
        for axes, (title, projection) in zip(panels, projections.items(), strict=True):
            axes.set_title(f"{title}, by {column}")
            # Points often coincide; hollow markers of different shapes all stay visible.
            for index in range(len(names)):
                x, y = projection[group_indices == index].T
                marker, color = _MARKERS[index % len(_MARKERS)], get_category_color(index)
                axes.scatter(x, y, 28, marker=marker, facecolors="none", edgecolors=color)
        if len(names) <= _MAX_LEGEND_ENTRIES:
            panels[-1].legend(
                panels[-1].collections,
                [format_label(name, 18) for name in names],
                loc="upper left",
                bbox_to_anchor=(1, 1),
                ncols=1 + (len(names) - 1) // 14,
                fontsize="small",
            )
    figure.savefig(path, dpi=_DOTS_PER_INCH)
