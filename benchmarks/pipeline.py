"""The overhead of the pipeline, through Snakemake, DVC and the command line.

Each ratio is polycue's value over the baseline's, so lower is better.
"""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measurement import Measurement
from benchmarks.studies import (
    create_recipe_study,
    create_study,
    measure_directory_megabytes,
    time_command,
)
from polycue.export.table import write_table

SNAKEMAKE = ("snakemake", "--cores", "2")


def read_stage_timings(study: Path, field: str) -> list[float]:
    """Return `field` of each stage in the study's timings.json."""
    timings = json.loads((study / "results" / "timings.json").read_text())
    return [timing[field] for timing in timings.values()]


def create_signal_study(directory: Path, recording_count: int) -> Path:
    """Create a study that trains an SVM on short two-channel signals of 20 synthetic subjects."""
    raw_directory = directory / "raw"
    raw_directory.mkdir(parents=True)
    rng, times, rows = np.random.default_rng(0), np.arange(50) / 25, []
    for index in range(recording_count):
        values = np.sin(times * (3 + index % 3))[:, None] + rng.normal(size=(50, 2))
        path = raw_directory / f"{index}.csv"
        np.savetxt(path, np.c_[times, values], "%.4f", ",", header="time,x,y", comments="")
        rows.append({"subject": f"p{index % 20}", "label": index % 3, "wrist": path.name})
    write_table(rows, raw_directory / "recordings.csv")
    return create_study(directory, "--data", raw_directory, overrides=("tasks.label.models=[svm]",))


def benchmark_scaling(directory: Path) -> list[Measurement]:
    small_study, large_study = (
        create_signal_study(directory / str(count), count) for count in (1000, 10_000)
    )
    small_seconds, large_seconds = (
        time_command(*SNAKEMAKE, cwd=study).wall_seconds for study in (small_study, large_study)
    )

    def time_fastest_run(*command: str) -> float:
        return min(time_command(*command, cwd=small_study).wall_seconds for _ in range(3))

    cached_seconds = time_fastest_run(*SNAKEMAKE)
    version_seconds = time_fastest_run("snakemake", "--version")
    check_seconds = time_fastest_run("polycue", "check")
    help_seconds = time_fastest_run("polycue", "--help")
    peak_megabytes = max(read_stage_timings(large_study, "peak_megabytes"))
    version = "snakemake --version"
    rows = [
        ("10,000 short recordings, cold", large_seconds, "1,000", small_seconds, "s"),
        ("their largest job", peak_megabytes, "limit", 4000.0, "MB"),
        ("nothing to do, 1,000 recordings", cached_seconds, version, version_seconds, "s"),
        ("polycue check, 1,000 recordings", check_seconds, version, version_seconds, "s"),
        ("polycue --help", help_seconds, "limit", 0.5, "s"),
    ]
    return [Measurement.from_values(*row) for row in rows]


def benchmark_runners(directory: Path) -> list[Measurement]:
    commands = {
        "two_cores": SNAKEMAKE,
        "one_core": ("snakemake", "--cores", "1"),
        "dvc": ("dvc", "repro"),
    }
    recipe, overrides = "javanese_emotion", ("tasks.emotion.models=[auto]", "splits.folds=2")
    two_cores, one_core, dvc = (
        time_command(*command, cwd=create_recipe_study(directory / name, recipe, *overrides))
        for name, command in commands.items()
    )
    study = directory / "two_cores"
    raw_directory = Path(os.environ["POLYCUE_DATA"]).resolve() / recipe
    overhead_seconds = two_cores.cpu_seconds - sum(read_stage_timings(study, "cpu_seconds"))
    video_path = min(raw_directory.glob("*.mp4"))
    predict_seconds = min(
        time_command("polycue", "predict", video_path, cwd=study).wall_seconds for _ in range(2)
    )
    data_megabytes = measure_directory_megabytes(study / "data")
    raw_megabytes = measure_directory_megabytes(raw_directory)
    rows = [
        ("CPU time outside the units of work", overhead_seconds, "all", two_cores.cpu_seconds, "s"),
        ("cold, two cores", two_cores.wall_seconds, "one core", one_core.wall_seconds, "s"),
        ("cold dvc repro", dvc.wall_seconds, "cold snakemake", two_cores.wall_seconds, "s"),
        ("polycue predict, a 3.8 s video", predict_seconds, "limit", 5.0, "s"),
        ("data/ on disk", data_megabytes, "the raw videos", raw_megabytes, "MB"),
    ]
    return [Measurement.from_values(*row) for row in rows]


def run_benchmarks() -> list[Measurement]:
    with TemporaryDirectory() as directory:
        return [*benchmark_scaling(Path(directory)), *benchmark_runners(Path(directory))]
