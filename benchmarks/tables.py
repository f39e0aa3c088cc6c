"""From a synthetic CSV file to a track, against `pandas.read_csv` and against a shorter file."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measurement import Measurement
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.ingest.table import ingest_table

CELL_COUNT = 10_000_000
COLUMN_COUNTS = (10, 100)
REPETITION_COUNT = 5


def write_table(path: Path, row_count: int, column_count: int) -> None:
    """Write a time column at 100 Hz and noise with five decimals, which repeats after 997 rows."""
    noise = np.random.default_rng(0).normal(size=(997, column_count - 1))
    lines = [",".join(f"{value:.5f}" for value in row) for row in noise]
    with path.open("w") as file:
        file.write(",".join(["time", *(f"c{index}" for index in range(column_count - 1))]) + "\n")
        file.writelines(f"{row / 100:.2f},{lines[row % 997]}\n" for row in range(row_count))


def ingest_file(path: Path) -> object:
    return ingest_table(Source(path), Stream(kind="signal"))


def time_readers(*calls: tuple[Callable[[Path], object], Path]) -> list[float]:
    """Return the CPU seconds of each reader's fastest run. They alternate, to share any load."""
    cpu_seconds = np.empty((REPETITION_COUNT, len(calls)))
    for repetition in range(REPETITION_COUNT):
        for index, (read_file, path) in enumerate(calls):
            start = time.process_time()
            read_file(path)
            cpu_seconds[repetition, index] = time.process_time() - start
    return cpu_seconds.min(axis=0).tolist()


def run_benchmarks() -> list[Measurement]:
    measurements = []
    with TemporaryDirectory() as directory:
        path, short_path = Path(directory) / "long.csv", Path(directory) / "short.csv"
        for column_count in COLUMN_COUNTS:
            row_count = CELL_COUNT // column_count
            write_table(path, row_count, column_count)
            write_table(short_path, row_count // 10, column_count)
            seconds, pandas_seconds, short_seconds = time_readers(
                (ingest_file, path), (pd.read_csv, path), (ingest_file, short_path)
            )
            description = f"CSV file of {row_count:,} × {column_count} cells to a track"
            baselines = {
                "pandas.read_csv": pandas_seconds,
                "a tenth of the rows, times 10": 10 * short_seconds,
            }
            measurements += [
                Measurement.from_costs(description, seconds, name, baseline_seconds, "CPU seconds")
                for name, baseline_seconds in baselines.items()
            ]
    return measurements
