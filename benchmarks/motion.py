"""Forecasting and generation on real motion: `python -m benchmarks.motion [PART...]`.

Needs POLYCUE_DATA. Uses the default settings, and seed 0 except in the part `seeds`.
"""

import csv
import json
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.studies import create_recipe_study, time_command

HORIZONS = (1, 10, 30)
FORECASTERS = (
    "[auto, persistence, constant_velocity, linear_ar, single, buffered, context, spaced, focused, "
    "crbm]"
)
NO_FINAL_MODEL = "evaluate.final_model=false"
POSITIONS_ONLY = "features.tracker.descriptors=[position]"
SEEDS = (0, 1, 2)


def print_table(title: str, header: list[str], rows: list[list]) -> None:
    print(f"\n### {title}\n\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def run_study(study: Path) -> tuple[dict, float]:
    """Return the first task's fused metrics by model, and the run's CPU seconds."""
    seconds = time_command("snakemake", "--cores", "1", cwd=study).cpu_seconds
    task_metrics = next(iter(json.loads((study / "results" / "metrics.json").read_text()).values()))
    return {model: inputs["fused"] for model, inputs in task_metrics.items()}, seconds


def print_forecast_table(title: str, study: Path) -> None:
    metrics_by_model, seconds = run_study(study)
    metric_names = [f"mae_{horizon}" for horizon in HORIZONS]
    baseline = metrics_by_model["linear_ar"]
    rows = [
        [f"`{model}`"]
        + [metrics[name] for name in metric_names]
        + [f"{metrics[name] / baseline[name]:.2f}" for name in metric_names]
        for model, metrics in sorted(metrics_by_model.items(), key=lambda item: item[1]["mae"])
    ]
    header = ["model", *(f"`{name}`" for name in metric_names)]
    header += [f"over `linear_ar`, {horizon}" for horizon in HORIZONS]
    print_table(f"{title} ({seconds:.0f} CPU s)", header, rows)


def benchmark_tracker_forecasts(directory: Path) -> None:
    overrides = f"tasks.motion.models={FORECASTERS}", POSITIONS_ONLY
    study = create_recipe_study(directory, "vr_tracker", NO_FINAL_MODEL, *overrides)
    print_forecast_table("Forecasting vr_tracker positions", study)


def benchmark_tracker_seeds(directory: Path) -> None:
    """Print the errors over `linear_ar`'s as means of `SEEDS`, without and with rotations."""
    directory.mkdir()
    metric_names = [*(f"mae_{horizon}" for horizon in HORIZONS), "mae", "position_mae"]
    for features, overrides in {"positions": [POSITIONS_ONLY], "poses": []}.items():
        studies = [
            create_recipe_study(
                directory / f"{features}_{seed}",
                "vr_tracker",
                NO_FINAL_MODEL,
                f"seed={seed}",
                *overrides,
            )
            for seed in SEEDS
        ]
        runs, seconds = zip(*map(run_study, studies), strict=True)
        rows = [
            [f"`{model}`"]
            + [
                fmean(run[model][name] / run["linear_ar"][name] for run in runs)
                for name in metric_names
            ]
            for model in ("auto", "residual")
        ]
        title = f"vr_tracker {features}, over `linear_ar` ({fmean(seconds):.0f} CPU s a seed)"
        print_table(title, ["model", *(f"`{name}`" for name in metric_names)], rows)


def benchmark_skeleton_forecasts(directory: Path) -> None:
    task_override = "tasks={motion: {kind: forecast, streams: [skeleton]}}"
    study = create_recipe_study(directory, "utd_mhad", NO_FINAL_MODEL, task_override)
    print_forecast_table("Forecasting utd_mhad skeletons", study)


def benchmark_experts(directory: Path) -> None:
    study = create_recipe_study(
        directory, "utd_mhad", NO_FINAL_MODEL, "tasks.action.models=[experts]"
    )
    metrics_by_model, _ = run_study(study)
    rows = [["`experts`", metrics_by_model["experts"]["accuracy"]]]
    print_table("Classifying utd_mhad", ["model", "accuracy"], rows)


def benchmark_generation(directory: Path) -> None:
    study = create_recipe_study(directory, "utd_mhad", "features.skeleton.descriptors=[posture]")
    time_command("polycue", "generate", "--errors", cwd=study)
    window_errors, stream_errors = (
        list(csv.DictReader((study / "generated" / name).read_text("utf-8").splitlines()))
        for name in ("window_errors.csv", "stream_errors.csv")
    )
    rows = [
        [
            f"{row['frames']} frames of {row['stream']}",
            float(row["generated"]),
            float(row["hold_last"]),
        ]
        for row in window_errors
        if row["class"] == "(all)" and row["stream"] == "skeleton" and int(row["frames"]) % 10 == 0
    ]
    rows += [
        [
            f"{row['stream']} from the other stream",
            float(row["generated"]),
            float(row["training_mean"]),
        ]
        for row in stream_errors
    ]
    print_table("Generating utd_mhad", ["what", "error", "last frame held, or training mean"], rows)


PARTS = {
    "tracker": benchmark_tracker_forecasts,
    "seeds": benchmark_tracker_seeds,
    "skeletons": benchmark_skeleton_forecasts,
    "experts": benchmark_experts,
    "generation": benchmark_generation,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as temporary_directory:
            PARTS[part](Path(temporary_directory, "study"))
