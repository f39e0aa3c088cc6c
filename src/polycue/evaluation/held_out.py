"""groups.npz: the metric sums of each held-out group, from which two runs are compared."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from polycue.arrays import add_key_prefix, select_key_prefix
from polycue.evaluation.metric_sums import MetricSums
from polycue.evaluation.predictions import PredictionTable, split_by_recording

FORMAT_VERSION = 1

type ResultKey = tuple[str, str, str]
"""The names of a task, a model and an input."""


@dataclass(frozen=True)
class HeldOutSums:
    """The sums of each held-out group, and the `compute_test_set_hash` of the rows behind them."""

    group_sums: MetricSums
    test_set_hash: str


def compute_test_set_hash(
    predictions: PredictionTable, group_by_recording: Mapping[str, str]
) -> str:
    """Hash the recordings, groups, times (to 0.1 ms) and targets of the scored `predictions`.

    The result is a hexadecimal SHA-256 that does not depend on the order of the recordings.
    """
    tables = split_by_recording(predictions.select_scored())
    has_points = any((table.start == table.end).any() for table in tables.values())
    # A matched point event has the time of its prediction, so only the counts identify the targets.
    targets = [np.sort(table.truth) if has_points else table.truth for table in tables.values()]
    groups = np.array([group_by_recording[recording] for recording in tables], object)
    digest = hashlib.sha256()
    for index, texts in enumerate([*(t.recording for t in tables.values()), groups, *targets]):
        digest.update((b"\0" if index else b"") + "\0".join(texts.tolist()).encode())
    for column in () if has_points else ("start", "end"):
        for table in tables.values():
            digest.update(np.rint(1e4 * getattr(table, column)).astype("<i8").tobytes())
    return digest.hexdigest()


def write_held_out(results: Mapping[ResultKey, HeldOutSums], path: Path) -> None:
    """Write `results` to the .npz file `path`, as arrays of numbers and text."""
    index = [[*key, result.test_set_hash] for key, result in results.items()]
    arrays: dict[str, Any] = {
        "format": np.array(FORMAT_VERSION),
        "index": np.array(json.dumps(index)),
    }
    for position, result in enumerate(results.values()):
        group_sums = result.group_sums
        labels = {"units": group_sums.units, "classes": group_sums.classes}
        arrays |= add_key_prefix(str(position), labels | add_key_prefix("sums", group_sums.sums))
    np.savez_compressed(path, **arrays)


def read_held_out(file: Path | IO[bytes]) -> dict[ResultKey, HeldOutSums]:
    """Read a `file` of `write_held_out`; empty if it has another `FORMAT_VERSION`."""
    with np.load(file) as archive:
        arrays = dict(archive)
    if arrays["format"] != FORMAT_VERSION:
        return {}
    results = {}
    index = json.loads(str(arrays["index"]))
    for position, (task, model, input_name, test_set_hash) in enumerate(index):
        entry = select_key_prefix(str(position), arrays)
        group_sums = MetricSums(entry["units"], select_key_prefix("sums", entry), entry["classes"])
        results[task, model, input_name] = HeldOutSums(group_sums, test_set_hash)
    return results
