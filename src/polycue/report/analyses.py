"""What the report shows of a task's behaviours, feature importance and learning curve."""

from collections import Counter
from dataclasses import dataclass

from matplotlib.figure import Figure

from polycue.evaluation.breakdown import Table, TaskBreakdown, format_metric_name
from polycue.evaluation.learning_curve import (
    assess_probe,
    describe_learning_curve,
    select_size_unit,
)
from polycue.evaluation.measures import CODER
from polycue.evaluation.results import FUSED
from polycue.report.analysis_charts import (
    ICC_TITLES,
    plot_bland_altman,
    plot_importance,
    plot_learning_curve,
)
from polycue.report.tables import build_measure_tables

MAX_FEATURE_COUNT = 12
MAX_PLOTTED_BEHAVIOUR_COUNT = 3


@dataclass(frozen=True)
class TaskAnalyses:
    """The tables, figures and text of the primary model. Whatever does not apply is empty."""

    agreement: Table
    validity: Table
    icc_rows: Table
    """A row for each label and source, with its row of `validity` under each measure's name."""
    stream_importance: dict[str, float]
    probe_score: dict[str, float | str]
    """The `metric`, its value for the `probe`, the `model` and a `constant` guess, and the probe's
    `quality`."""
    more_coding: str
    """Answers whether more coding would help."""
    figures: dict[str, Figure]


def analyze_task(breakdown: TaskBreakdown, model: str) -> TaskAnalyses:
    """Tabulate and plot the analyses of the task of `breakdown`, for `model`."""
    task, figures = breakdown.task, {}
    tables = build_measure_tables(breakdown, [model])
    validity = tables.get("validity", [])
    if pairs := [row for row in tables.get("pairs", []) if row["source"] != CODER]:
        bout_counts = Counter[str]()
        for row in pairs:
            bout_counts[row["label"]] += row["coder_bout_count"]
        labels = [label for label, _ in bout_counts.most_common(MAX_PLOTTED_BEHAVIOUR_COUNT)]
        model_validity = [row for row in validity if row["source"] != CODER]
        figures["bland_altman"] = plot_bland_altman(pairs, model_validity, labels)
    icc_rows: dict[tuple[str, str], dict[str, object]] = {}
    for row in validity:
        keys = {name: row[name] for name in ("label", "source", "recordings")}
        if row["measure"] in ICC_TITLES:
            icc_rows.setdefault((row["label"], row["source"]), keys)[row["measure"]] = row
    if importance := task.probe_tables.get("importance", []):
        figures["importance"] = plot_importance(importance[:MAX_FEATURE_COUNT])
    probe_score, more_coding = {}, ""
    if curve := task.probe_tables.get("learning_curve", []):
        metric = curve[-1]["metric"]
        model_value = task.evaluations[model][FUSED].metrics[metric]
        probe_score = {
            "metric": format_metric_name(metric),
            "probe": curve[-1]["value"],
            "model": model_value,
            "constant": curve[-1]["constant"],
            "quality": assess_probe(curve, model_value),
        }
        more_coding = describe_learning_curve(curve, model_value)
        if len(curve) > 1:
            figures["learning_curve"] = plot_learning_curve(curve, select_size_unit(curve))
    return TaskAnalyses(
        tables.get("agreement", []),
        validity,
        list(icc_rows.values()),
        {row["stream"]: row["stream_importance"] for row in importance},
        probe_score,
        more_coding,
        figures,
    )
