"""Hashes of features, which identify a training recording that was saved in another format."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from polycue.archive import read_header
from polycue.stages.examples import deserialize_example
from polycue.tasks.model_header import CONTENT_HASH_LENGTH
from polycue.tasks.trained_task import FinalRun
from polycue.track import Track
from polycue.track_archive import iter_track_chunks

MIN_DISTINCT_ROW_COUNT = 32
"""Two recordings with fewer different frames, as of silence or a switch, may be equal by chance."""


def compute_feature_hash(chunks: Iterable[Track]) -> str | None:
    """Hash the measured values of a track's `chunks`, whatever their times and column order.

    The result is None without `MIN_DISTINCT_ROW_COUNT` different frames.
    """
    digest, distinct_rows = sha256(), set[bytes]()
    for chunk in chunks:
        values = np.where(chunk.measured, chunk.values, 0)[chunk.valid][:, np.argsort(chunk.names)]
        digest.update(values.astype("<f4").tobytes())
        for row in values:
            if len(distinct_rows) == MIN_DISTINCT_ROW_COUNT:
                break
            distinct_rows.add(row.tobytes())
    is_distinctive = len(distinct_rows) == MIN_DISTINCT_ROW_COUNT
    return digest.hexdigest()[:CONTENT_HASH_LENGTH] if is_distinctive else None


def add_feature_hashes(
    files: Mapping[str, Mapping[str, Any]], final_runs: Iterable[FinalRun[Path]]
) -> dict[str, dict[str, Any]]:
    """Extend the `hashes` of `files`, which is `ModelHeader.files`, by the training features'."""
    paths: dict[str, set[Path]] = defaultdict(set)
    for final_run in final_runs:
        examples = read_header(final_run.run.examples)["train"]
        ids = {deserialize_example(row).recording for row in examples}
        for stream, path_by_id in final_run.features.items():
            paths[stream].update(path_by_id[id_] for id_ in ids & path_by_id.keys())
    extended = {}
    for stream, entry in files.items():
        hashes = {compute_feature_hash(iter_track_chunks(path)) for path in paths[stream]}
        extended[stream] = {**entry, "hashes": sorted({*entry["hashes"], *filter(None, hashes)})}
    return extended
