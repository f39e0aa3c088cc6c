"""MvLE: its cost at 20,000 samples per view, its two solvers, and its accuracy on mfeat."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.linalg import subspace_angles

from benchmarks.measurement import Measurement
from polycue.models.multiview.eigenmaps import compute_eigenmap
from polycue.models.multiview.estimator import MvLE
from polycue.models.multiview.graph import NeighborGraph, compute_neighbor_bags

CLASS_COUNT = 10
LARGE_SAMPLE_COUNT = 20_000
BASELINES = ("raw", "cca_lda", "pls", "mvda")


def make_overlapping_views(sample_count, *, separation=0.3):
    """Return views of 76 and 64 features, and labels. Classes overlap, so few bags coincide."""
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASS_COUNT, size=sample_count)
    class_means = [rng.normal(0, separation, (CLASS_COUNT, width)) for width in (76, 64)]
    return [rng.normal(means[labels]) for means in class_means], labels


def fit_large_views():
    """Fit MvLE, and print this process's CPU seconds and peak gigabytes, imports included."""
    views, labels = make_overlapping_views(LARGE_SAMPLE_COUNT)
    MvLE().fit(views, labels)
    peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak_rss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([time.process_time(), peak_bytes / 1e9]))


def benchmark_large_fit() -> list[Measurement]:
    # A separate process, so that the peak memory is this fit's alone.
    command = [sys.executable, "-m", "benchmarks.multiview", "large"]
    process = subprocess.run(
        command, check=True, capture_output=True, cwd=Path(__file__).parents[1]
    )
    seconds, peak_gigabytes = json.loads(process.stdout)
    title = f"MvLE fit, 2 synthetic views of {LARGE_SAMPLE_COUNT:,} samples"
    dense_gigabytes = (2 * LARGE_SAMPLE_COUNT) ** 2 * 8 / 1e9
    return [
        Measurement.from_costs(f"{title}: time", seconds, "the goal", 60, "s"),
        Measurement.from_costs(
            f"{title}: peak memory", peak_gigabytes, "a dense graph alone", dense_gigabytes, "GB"
        ),
    ]


def benchmark_solvers() -> list[Measurement]:
    views, labels = make_overlapping_views(1000)
    bags = np.vstack(
        [
            compute_neighbor_bags(view, labels, neighbor_count=15, class_count=CLASS_COUNT)
            for view in views
        ]
    )
    labels = np.tile(labels, 2)
    embeddings, seconds = [], []
    for solver in ("iterative", "dense"):
        start = time.process_time()
        eigenmap = compute_eigenmap(bags, labels, dimensions=CLASS_COUNT - 1, solver=solver)
        seconds.append(time.process_time() - start)
        embeddings.append(eigenmap.coordinates)
    title = f"Eigenmap of {len(NeighborGraph.from_bags(bags, labels).sample_counts):,} nodes"
    agreement = float(np.cos(subspace_angles(*embeddings).max()))
    return [
        Measurement.from_costs(f"{title}: time", seconds[0], "the dense solver", seconds[1], "s"),
        Measurement.from_values(
            f"{title}: agreement", agreement, "the dense solver", 1.0, "cosine of the widest angle"
        ),
    ]


def compute_mfeat_accuracies(directory, method, *, seed=0):
    """Return the accuracy of `method` from `fou`, from `kar` and from `both`, in 9 dimensions.

    Every third row of the mfeat tables in `directory` is held out.
    """
    tables = [
        np.loadtxt(directory / f"mfeat-{view}.csv", delimiter=",", skiprows=1)
        for view in ("fou", "kar")
    ]
    labels = tables[0][:, -1].astype(int)
    is_held_out = np.arange(len(labels)) % 3 == 0
    model = MvLE(9, method=method, random_state=seed)
    model.fit([table[~is_held_out, :-1] for table in tables], labels[~is_held_out])
    fou, kar = (table[is_held_out, :-1] for table in tables)
    inputs = {"fou": [fou, None], "kar": [None, kar], "both": [fou, kar]}
    return {name: model.score(views, labels[is_held_out]) for name, views in inputs.items()}


def benchmark_mfeat(directory: Path) -> list[Measurement]:
    accuracies = compute_mfeat_accuracies(directory, "mvle")
    return [
        Measurement.from_values(
            f"MvLE on mfeat, {name}", accuracies[name], baseline, baseline_accuracy, "accuracy"
        )
        for baseline in BASELINES
        for name, baseline_accuracy in compute_mfeat_accuracies(directory, baseline).items()
    ]


def run_benchmarks() -> list[Measurement]:
    """Run the synthetic benchmarks, and mfeat if POLYCUE_DATA is set."""
    measurements = benchmark_large_fit() + benchmark_solvers()
    if data_directory := os.environ.get("POLYCUE_DATA"):
        measurements += benchmark_mfeat(Path(data_directory) / "mfeat")
    return measurements


if __name__ == "__main__":
    if sys.argv[1:] == ["large"]:
        fit_large_views()
    else:
        print(*run_benchmarks(), sep="\n")
