"""The table of results that a run prints, and the formatting of scores and text columns."""

import math
from collections.abc import Mapping, Sequence

_SUMMARY_METRICS = {
    "jaccard": ("macro_jaccard", "jaccard", "f1_50", "accuracy"),
    "accuracy": ("balanced_accuracy", "accuracy", "macro_f1"),
    "mae": ("mae", "concordance", "skill"),
}
"""The metrics to show, the primary one first, by a metric that identifies the kind of task."""


def format_summary(metrics: Mapping[str, Mapping[str, Mapping[str, Mapping[str, float]]]]) -> str:
    """Format the content of metrics.json as one text table per task.

    Each model has a row, with the primary metric for each stream alone, then every summary
    metric for the fused streams. A single stream has only the latter, under its own name.
    """
    tables = []
    for task, models in metrics.items():
        available = {name for inputs in models.values() for name in inputs["fused"]}
        family = next((names for key, names in _SUMMARY_METRICS.items() if key in available), ())
        metric_names = [name for name in family if name in available]
        streams = sorted({name for inputs in models.values() for name in inputs} - {"fused"})
        columns = [(stream, metric) for stream in streams for metric in metric_names[:1]]
        columns += [("fused", metric) for metric in metric_names]
        titles = [input_name for input_name, _ in columns]
        if len(streams) == 1:
            columns, titles = columns[1:], streams * len(metric_names)
        rows = [
            [task, *titles],
            ["", *(metric for _, metric in columns)],
        ]
        for model, inputs in models.items():
            values = (inputs.get(input_name, {}).get(metric) for input_name, metric in columns)
            rows.append([f"  {model}", *map(format_score, values)])
        tables.append(format_columns(rows))
    return "\n\n".join(tables)


def format_score(value: float | None, *, signed: bool = False) -> str:
    """Format a score with three decimals, or three significant digits if it is below 0.01.

    None and NaN give "-". With `signed`, a positive score gets a plus sign.
    """
    if value is None or math.isnan(value):
        return "-"
    value = round(value, 14) + 0.0  # A rounding error is shown as 0, without a sign.
    return format(value, ("+" if signed else "") + ("#.3g" if 0 < abs(value) < 0.01 else ".3f"))


def format_columns(rows: Sequence[Sequence[str]], *, left_aligned_count: int = 1) -> str:
    """Format rows of cells as text columns, right-aligned after the first `left_aligned_count`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left_aligned_count else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
