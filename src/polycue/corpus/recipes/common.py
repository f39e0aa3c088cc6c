"""Functions that several recipes use: finding files by name, and converting frame labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from polycue.errors import InputError
from polycue.media.formats import list_visible_files
from polycue.records import Segment


@dataclass(frozen=True)
class Download:
    """Where a data set's owners publish it. `size` and `terms` are shown before the download."""

    size: str
    terms: str
    archives: dict[str, str | None]
    """The checksum (`algorithm:digest`, or None if unknown) of each zip file, by URL."""


def find_files(directory: Path, pattern: str, *, example: str) -> list[tuple[Path, re.Match[str]]]:
    """Find the files under `directory`, at any depth, whose name matches `pattern`.

    Parameters
    ----------
    directory
        The value of `dataset.path`.
    pattern
        A regular expression for the whole file name. Case is ignored.
    example
        A matching name, for the error that is raised if no file matches.

    Returns
    -------
    list of (Path, Match)
        Sorted by name, with only the first file of each name, because some releases contain a
        second copy of their files.
    """
    if not directory.is_dir():
        raise InputError(f"{directory}: no such directory (dataset.path)")
    regex = re.compile(pattern, re.IGNORECASE)
    matches_by_name: dict[str, tuple[Path, re.Match[str]]] = {}
    for path in list_visible_files(directory):
        if match := regex.fullmatch(path.name):
            matches_by_name.setdefault(path.name, (path, match))
    if not matches_by_name:
        raise InputError(f"{directory}: contains no file named like {example}; check dataset.path")
    return [matches_by_name[name] for name in sorted(matches_by_name)]


def get_split_by_parity(subject: str) -> str:
    """Return `train` for an odd subject number and `test` for an even one."""
    return "train" if int(subject) % 2 else "test"


def merge_frame_labels(
    labels: Sequence[str], *, rate: float, tier: str, path: Path
) -> tuple[Segment, ...]:
    """Convert one label per frame to one segment per run of equal labels.

    Parameters
    ----------
    labels
        The label of each frame. The first frame starts at 0 s.
    rate
        Frames per second.
    tier
        The tier of the segments.
    path
        The file of the labels, for each segment's `origin`.
    """
    segments, first_frame = [], 0
    for label, run in groupby(labels):
        stop_frame = first_frame + sum(1 for _ in run)
        origin = f"{path}, frame {first_frame + 1}"
        segments.append(Segment(first_frame / rate, stop_frame / rate, label, tier, origin=origin))
        first_frame = stop_frame
    return tuple(segments)
