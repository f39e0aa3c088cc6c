"""SLEAP's instances, and the CSV file that lists them: one row for each animal in each frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.individuals import (
    add_keypoints,
    check_individual_count,
    compute_body_size,
    link_track_fragments,
    rank_individuals,
)
from polycue.media.devices.text_file import open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "SLEAP"
SIGNATURE = re.compile(r'\s*"?track"?[,;\t]"?frame_idx"?[,;\t]"?instance\.score')
MIN_SCORE = 0.2
"""SLEAP's default peak threshold."""
MAX_LINK_DISTANCE = 2.0
"""In body sizes. Where several animals are present, a new track continues one that ended nearer."""
MAX_UNTRACKED_DUPLICATES = 0.1
"""In a file without tracks, a larger fraction of second instances means a second animal."""


@dataclass(frozen=True)
class Instances:
    """N detections, each of one animal in one frame."""

    node_names: Sequence[str]
    track_names: Sequence[str]
    track_indices: Array
    """(N,) indices into `track_names`; negative for an instance without a track."""
    frames: Array
    """(N,) frame numbers."""
    position: Array
    """(N, nodes, 2) pixels."""
    scores: Array
    """(N, nodes); NaN for a point that a person placed."""
    rate: float | None = None


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read an analysis CSV file."""
    file = open_text_file(path, stream.encoding)
    header_row = file.find_row("track")
    header = file.rows[header_row]
    nodes = [name.removesuffix(".x") for name in header if name.endswith(".x")]
    names = ["frame_idx", *(f"{node}.{field}" for node in nodes for field in ("x", "y", "score"))]
    if not nodes or not set(names) <= set(header):
        raise InputError(f"{path}: a SLEAP table has the columns .x, .y and .score for each node")
    cells = file.parse_cells(header_row + 1, len(header), text_column=0)
    table = file.convert_to_numbers(cells[[header.index(name) for name in names]], names)
    track_indices, track_names = cells[0].factorize()
    points = table[:, 1:].reshape(len(table), len(nodes), 3)
    instances = Instances(
        nodes, list(track_names), track_indices, table[:, 0], points[..., :2], points[..., 2]
    )
    return convert_instances(instances, stream, path)


def convert_instances(instances: Instances, stream: Stream, path: Path) -> list[Samples]:
    """Return each animal of `instances`. Of two in one frame and track, the better one counts."""
    check_individual_count(len(instances.track_names), path)
    frames, tracks, omitted = instances.frames, instances.track_indices, {}
    is_located = np.isfinite(instances.position).all(axis=2)
    rows = np.flatnonzero(is_located.any(axis=1) & np.isfinite(frames))
    if (tracks[rows] >= 0).any():
        if untracked_count := (tracks[rows] < 0).sum():
            omitted[f"{untracked_count} instances"] = "they belong to no track"
        rows = rows[tracks[rows] >= 0]
    elif len(rows) > (1 + MAX_UNTRACKED_DUPLICATES) * len(np.unique(frames[rows])):
        raise InputError(f"{path}: has several animals but no tracks; run SLEAP's tracking on it")
    quality = np.nan_to_num(instances.scores[rows], nan=2).sum(axis=1, where=is_located[rows])
    rows = rows[np.argsort(-quality, kind="stable")]
    individual_ids, notes = _identify_individuals(instances, rows, stream, path)
    min_score = MIN_SCORE if stream.min_confidence is None else stream.min_confidence
    individuals = []
    for individual_id in np.unique(individual_ids).tolist() or [-1]:
        own_rows = rows[individual_ids == individual_id]
        own_rows = own_rows[np.unique(frames[own_rows], return_index=True)[1]]
        template = Samples(
            FORMAT_NAME,
            [],
            np.empty(0),
            frames=frames[own_rows],
            rate=instances.rate,
            person=instances.track_names[individual_id] if individual_id >= 0 else "",
            omitted=omitted,
            notes=notes,
        )
        position, scores = instances.position[own_rows], instances.scores[own_rows]
        individuals.append(
            add_keypoints(template, instances.node_names, position, scores, min_score)
        )
    return rank_individuals(individuals)


def _identify_individuals(
    instances: Instances, rows: Array, stream: Stream, path: Path
) -> tuple[Array, list[str]]:
    """Return the individual of each of `rows`, and a note if any tracks were joined.

    Tracks that a person renamed, or one that `stream.person` names, are left as they are.
    """
    tracks, frames = instances.track_indices[rows], instances.frames[rows]
    is_automatic = all(re.fullmatch(r"track_\d+", name) for name in instances.track_names)
    if not len(rows) or not is_automatic or stream.person in instances.track_names:
        return tracks, []
    position = instances.position[rows]
    is_alone = len(np.unique(frames)) == len(frames)
    max_distance = np.inf if is_alone else MAX_LINK_DISTANCE * compute_body_size(position)
    first_ids = link_track_fragments(tracks, frames, np.nanmean(position, 1), max_distance, path)
    joined_count = sum(track != first for track, first in first_ids.items())
    notes = [f"{joined_count} tracks continue an earlier track"] if joined_count else []
    return np.array([first_ids[track] for track in tracks.tolist()]), notes
