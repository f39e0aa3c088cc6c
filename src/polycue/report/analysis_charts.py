"""Charts of feature importance, of the learning curve and of Bland-Altman agreement."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from polycue.evaluation.breakdown import Table
from polycue.report.charts import MAX_POINT_COUNT, compute_ticks
from polycue.report.plotting import (
    ACCENT_COLOR,
    CHARACTER_WIDTH,
    MUTED_COLOR,
    TEXT_COLOR,
    add_axes,
    create_figure,
    format_label,
    use_plot_style,
)

MEASURE_TITLES = {
    "duration_s": "duration (s)",
    "bout_count": "bouts",
    "mean_bout_s": "mean bout (s)",
    "latency_s": "latency (s)",
}
ICC_TITLES = {"proportion": "proportion"} | MEASURE_TITLES
_STATISTIC_TITLES = {
    "mean": "level",
    "variability": "variability",
    "change": "rate of change",
    "trend": "upward trend",
    "peak": "mid-point peak",
}
# Lengths in pixels.
_ROW_HEIGHT = 22
_BAR_AXIS_WIDTH = 300
_PANEL_WIDTH, _PANEL_HEIGHT = 170, 120
_PANEL_MARGIN = 72


@use_plot_style()
def plot_importance(rows: Table) -> Figure:
    """Plot one or more `rows` of `tabulate_importance` as bars, with intervals and directions."""
    labels = [format_label(f"{row['stream']}: {row['feature']}", 44) for row in rows]
    directions = [_describe_direction(row) for row in rows]
    values = [row["importance"] for row in rows]
    limits = [(row["low"], row["high"]) for row in rows if row["low"] is not None]
    extent = np.r_[0, values, np.ravel(limits)]
    ticks = compute_ticks(extent.min(), extent.max(), max_count=5)
    left, right = (24 + CHARACTER_WIDTH * max(map(len, texts)) for texts in (labels, directions))
    height = _ROW_HEIGHT * len(rows)
    figure = create_figure(left + _BAR_AXIS_WIDTH + right + 8, height + 50)
    figure.set_label("Importance of features")
    axes = add_axes(figure, left=left, top=4, width=_BAR_AXIS_WIDTH, height=height)
    axes.set(
        xlim=(ticks[0], ticks[-1]),
        ylim=(len(rows) - 0.5, -0.5),
        xlabel="importance to the linear probe",
    )
    axes.set_xticks(ticks, _format_ticks(ticks))
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.hlines(range(len(rows)), 0, values, ACCENT_COLOR, linewidth=10, alpha=0.7)
    if limits:
        lows, highs = np.transpose(limits)
        axes.hlines(range(len(rows)), lows, highs, TEXT_COLOR, linewidth=0.9)
    label_column, direction_column = (
        offset_copy(axes.get_yaxis_transform(), figure, x=offset, units="points")
        for offset in (-8, 8)
    )
    for index, (label, direction) in enumerate(zip(labels, directions, strict=True)):
        axes.text(0, index, label, transform=label_column, ha="right", va="center")
        axes.text(1, index, direction, transform=direction_column, va="center", color=MUTED_COLOR)
    return figure


@use_plot_style()
def plot_learning_curve(rows: Table, unit: str) -> Figure:
    """Plot `rows` of `tabulate_learning_curve` against their column `unit`, with intervals."""
    sizes, values = (np.array([row[column] for row in rows]) for column in (unit, "value"))
    limits = np.array([(row["low"], row["high"]) for row in rows], float)
    constant = rows[-1]["constant"]
    extent = np.r_[values, limits.ravel(), constant]
    figure = create_figure(520, 270)
    figure.set_label("Learning curve")
    axes = add_axes(figure, left=_PANEL_MARGIN, top=10, width=420, height=210)
    size_ticks = [tick for tick in compute_ticks(0, math.ceil(sizes.max())) if tick == int(tick)]
    _set_ticks(axes, size_ticks, compute_ticks(np.nanmin(extent), np.nanmax(extent)))
    axes.set(xlabel=f"{unit} trained on", ylabel=f"linear probe's {rows[0]['metric']}")
    axes.grid()
    axes.fill_between(sizes, *limits.T, color=ACCENT_COLOR, alpha=0.18, linewidth=0)
    axes.plot(sizes, values, "o-", color=ACCENT_COLOR, clip_on=False)
    axes.axhline(constant, color=MUTED_COLOR, linestyle="--", linewidth=0.8)
    axes.text(
        size_ticks[-1], constant, "constant guess", ha="right", va="bottom", color=MUTED_COLOR
    )
    return figure


@use_plot_style()
def plot_bland_altman(pairs: Table, validity: Table, labels: Sequence[str]) -> Figure:
    """Plot each recording's difference from the coder against the mean of both values.

    Parameters
    ----------
    pairs, validity
        One source's rows of these tables of `build_behaviour_tables`.
    labels
        The behaviours to plot. Each gets a row of panels, one for each of `MEASURE_TITLES`.
    """
    column_width, row_height = _PANEL_WIDTH + _PANEL_MARGIN, _PANEL_HEIGHT + 72
    figure = create_figure(column_width * len(MEASURE_TITLES) + 20, row_height * len(labels))
    figure.set_label("Bland-Altman plots")
    for row_index, label in enumerate(labels):
        summaries = {row["measure"]: row for row in validity if row["label"] == label}
        rows = [row for row in pairs if row["label"] == label]
        rows = rows[:: math.ceil(len(rows) * len(labels) / MAX_POINT_COUNT)]
        top = row_index * row_height + 26
        figure.text(0, 1 - (top - 10) / figure.bbox.height, format_label(label, 60), weight="bold")
        for index, measure in enumerate(name for name in MEASURE_TITLES if name in summaries):
            left = index * column_width + _PANEL_MARGIN
            axes = add_axes(figure, left=left, top=top, width=_PANEL_WIDTH, height=_PANEL_HEIGHT)
            axes.set_xlabel(MEASURE_TITLES[measure])
            axes.set_ylabel("" if index else "model - coder")
            _draw_differences(axes, rows, measure, summaries[measure])
    return figure


def _draw_differences(axes: Axes, rows: Table, measure: str, summary: dict[str, float]) -> None:
    rows = [row for row in rows if None not in (row[measure], row[f"coder_{measure}"])]
    model, coder = (np.array([row[key] for row in rows]) for key in (measure, f"coder_{measure}"))
    means, differences = (model + coder) / 2, model - coder
    levels = [summary[name] for name in ("bias", "limit_low", "limit_high")]
    levels = [level for level in levels if level is not None]
    extent = np.r_[0, differences, levels]
    x_ticks = compute_ticks(0, means.max(initial=0), max_count=4)
    _set_ticks(axes, x_ticks, compute_ticks(extent.min(), extent.max(), max_count=4))
    axes.hlines(levels[:1], x_ticks[0], x_ticks[-1], MUTED_COLOR, linewidth=0.8)
    axes.hlines(levels[1:], x_ticks[0], x_ticks[-1], MUTED_COLOR, "dashed", linewidth=0.8)
    points = axes.scatter(means, differences, 20, ACCENT_COLOR, alpha=0.6, lw=0, clip_on=False)
    points.set_urls([row["recording"] for row in rows])


def _set_ticks(axes: Axes, x_ticks: list[float], y_ticks: list[float]) -> None:
    axes.set(xlim=(x_ticks[0], x_ticks[-1]), ylim=(y_ticks[0], y_ticks[-1]))
    axes.set_xticks(x_ticks, _format_ticks(x_ticks))
    axes.set_yticks(y_ticks, _format_ticks(y_ticks))


def _format_ticks(ticks: Sequence[float]) -> list[str]:
    return [f"{round(tick, 12):g}" for tick in ticks]


def _describe_direction(row: dict[str, str]) -> str:
    if not row["direction"]:
        return ""
    context = f"in {format_label(row['label'], 20)}" if row["label"] else "with higher ratings"
    return f"{row['direction']} {_STATISTIC_TITLES[row['statistic']]} {context}"
