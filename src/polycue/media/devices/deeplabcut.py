"""DeepLabCut's tables of poses, which Lightning Pose also writes.

Each column has a scorer, an individual (in a project with several), a body part and a coordinate.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.individuals import add_keypoints, rank_individuals
from polycue.media.devices.text_file import open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "DeepLabCut"
SIGNATURE = re.compile(r'\s*"?scorer"?[,;\t]+([^,;\t\r\n]+)[,;\t]\1')
MIN_LIKELIHOOD = 0.6
"""DeepLabCut's default `pcutoff`."""
_SCENE = "single"
"""The individual under which DeepLabCut lists unique body parts, such as an arena's corners."""


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read a CSV file. Its first column numbers the frames, and it states no rate."""
    file = open_text_file(path, stream.encoding)
    last_header_row = file.find_row("coords")
    header = [cells for cells in file.rows[: last_header_row + 1] if any(cells)]
    columns = list(zip(*header, strict=False))
    table = file.parse_numbers(last_header_row + 1, [" ".join(levels[1:]) for levels in columns])
    return convert_table(columns[1:], table[:, 1:], table[:, 0], stream, path)


def convert_table(
    columns: Sequence[Sequence[str]], values: Array, frames: Array, stream: Stream, path: Path
) -> list[Samples]:
    """Return each individual of the (T, D) `values`, whose `columns` have three or four levels."""
    indices: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for index, levels in enumerate(columns):
        if len(levels) in (3, 4) and levels[-1]:
            indices[levels[1] if len(levels) == 4 else ""][levels[-2]][levels[-1]] = index
    omitted = {}
    if _SCENE in indices and len(indices) > 1 and stream.person != _SCENE:
        omitted = dict.fromkeys(indices.pop(_SCENE), f"needs a stream with `person: {_SCENE}`")
    min_likelihood = MIN_LIKELIHOOD if stream.min_confidence is None else stream.min_confidence
    individuals = []
    for person, parts in indices.items():
        coordinates = set.intersection(*map(set, parts.values()))
        if not coordinates >= {"x", "y"}:
            raise InputError(f"{path}: not every body part has the columns x and y")
        axes = "xyz" if "z" in coordinates else "xy"
        position = values[:, [[part[axis] for axis in axes] for part in parts.values()]]
        likelihood, notes = None, []
        if "likelihood" in coordinates:
            likelihood = values[:, [part["likelihood"] for part in parts.values()]]
            notes = [f"a body part with a likelihood below {min_likelihood:g} is missing"]
        template = Samples(
            FORMAT_NAME, [], values, frames=frames, person=person, omitted=omitted, notes=notes
        )
        individuals.append(
            add_keypoints(template, list(parts), position, likelihood, min_likelihood)
        )
    if not individuals:
        raise InputError(f"{path}: has no columns of body parts and coordinates")
    return rank_individuals(individuals)
