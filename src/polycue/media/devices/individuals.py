"""The individuals of a tracking tool's file, and their keypoints."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.channels import deduplicate_names
from polycue.media.devices.limits import MAX_INDIVIDUALS
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

_UNLABELED_PATTERN = re.compile(r"\*\d*|Unlabell?ed[ _:]?\d*|Marker_\d{3,}|New \d{4}|(.*:)?", re.I)
_NUMBERED_MARKER_PATTERN = re.compile(r".*:Marker ?\d+")


def add_keypoints(
    template: Samples,
    names: Sequence[str],
    position: Array,
    confidence: Array | None = None,
    min_confidence: float = 0.0,
) -> Samples:
    """Return `template` with the (T, keypoints, space) `position` as its values.

    A keypoint is missing if any coordinate is, or if its (T, keypoints) `confidence` is below
    `min_confidence`. A confidence of NaN is that of a point which a person placed.
    """
    is_tracked = np.isfinite(position).all(axis=2)
    if confidence is not None:
        is_tracked &= ~(confidence < min_confidence)
        confidence = np.nan_to_num(confidence, nan=1).clip(0, 1) * np.isfinite(position[..., 0])
    position = np.where(is_tracked[..., None], position, np.nan)
    names, axes = deduplicate_names(names), "xyz"[: position.shape[2]]
    samples = replace(
        template,
        names=[f"{name}_{axis}" for name in names for axis in axes],
        values=position.reshape(len(position), len(names) * len(axes)),
        keypoint_names=names,
        confidence=confidence,
    )
    if not len(seen := position[is_tracked.any(axis=1)]):
        return replace(samples, size=0.0)
    horizontal_position = float(np.nanmean(seen[0, :, 0]))
    return replace(samples, horizontal_position=horizontal_position, size=compute_body_size(seen))


def compute_body_size(position: Array) -> float:
    """Return the median diagonal of the bounding box of (T, keypoints, space) `position`."""
    extents = np.fmax.reduce(position, axis=1) - np.fmin.reduce(position, axis=1)
    return float(np.nanmedian(np.linalg.norm(extents, axis=1)))


def rank_individuals(individuals: Sequence[Samples]) -> list[Samples]:
    """Sort by the number of rows that hold a measurement, in descending order."""
    return sorted(individuals, key=lambda samples: -np.isfinite(samples.values).any(axis=1).sum())


def split_markers(
    template: Samples, labels: Sequence[str], position: Array, stream: Stream
) -> list[Samples]:
    """Divide the (T, markers, 3) `position` of a motion capture system among its subjects.

    A label is `subject:marker` or `marker`. The subject is no part of a keypoint's name, so that
    files of different people match. An unlabelled marker has another number in every file, so it
    is read only as a `signal`, or if no marker is labelled. A marker at (0, 0, 0) is occluded.
    """
    position = np.where(position.any(axis=2, keepdims=True), position, np.nan)
    unlabeled = {index for index, label in enumerate(labels) if _UNLABELED_PATTERN.fullmatch(label)}
    if unlabeled and stream.kind != "signal" and len(unlabeled) < len(labels):
        reason = {f"{len(unlabeled)} unlabelled markers": "they differ from file to file"}
        template = replace(template, omitted={**template.omitted, **reason})
    else:
        unlabeled = set()
    markers_by_subject: dict[str, dict[int, str]] = defaultdict(dict)
    for index, label in enumerate(labels):
        subject, _, name = label.rpartition(":")
        if _NUMBERED_MARKER_PATTERN.fullmatch(label):  # The prefix names an object.
            subject, name = "", label
        if index not in unlabeled:
            markers_by_subject[subject][index] = name
    shared_markers = markers_by_subject.pop("", {})
    individuals = []
    for subject, own_markers in markers_by_subject.items() or [("", {})]:
        markers = own_markers | shared_markers
        names = list(markers.values())
        samples = add_keypoints(template, names, position[:, list(markers)])
        individuals.append(replace(samples, person=subject))
    return rank_individuals(individuals)


def link_track_fragments(
    track_ids: Array, frames: Array, centers: Array, max_distance: float, path: Path
) -> dict[int, int]:
    """Join the tracks that a tool numbered anew after it had lost an individual.

    A track continues the nearest one that has ended, if that ended within `max_distance` of it.

    Parameters
    ----------
    track_ids, frames
        (N,) integers, for each detection.
    centers
        (N, space) position of each detection.

    Returns
    -------
    dict
        For each track ID, the ID of the individual's first track.
    """
    order = np.argsort(frames, kind="stable")
    ids, first_rows = np.unique(track_ids[order], return_index=True)
    last_rows = len(order) - 1 - np.unique(track_ids[order][::-1], return_index=True)[1]
    check_individual_count(len(ids), path)
    first_ids: dict[int, int] = {}
    last_row_by_individual: dict[int, int] = {}
    for index in np.argsort(first_rows):
        row, track_id = order[first_rows[index]], int(ids[index])
        individuals, ends = list(last_row_by_individual), list(last_row_by_individual.values())
        distances = np.linalg.norm(centers[ends] - centers[row], axis=1)
        candidates = np.flatnonzero((frames[ends] < frames[row]) & (distances <= max_distance))
        first_ids[track_id] = (
            individuals[min(candidates, key=distances.__getitem__)] if len(candidates) else track_id
        )
        last_row_by_individual[first_ids[track_id]] = order[last_rows[index]]
    return first_ids


def check_individual_count(count: int, path: Path) -> None:
    """Raise `InputError` if `count` exceeds `MAX_INDIVIDUALS`."""
    if count > MAX_INDIVIDUALS:
        raise InputError(f"{path}: has {count:,} tracks, and the limit is {MAX_INDIVIDUALS:,}")
