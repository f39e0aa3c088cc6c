"""Recognise the columns of positions and rotations by their names."""

import re
from collections.abc import Sequence
from itertools import product

_SCALAR_FIRST_SUFFIXES = list("1230")
_COMPONENT_SUFFIXES = [
    *(
        ("matrix", ["".join(pair) for pair in product(axes, repeat=2)])
        for axes in ("012", "123", "xyz")
    ),
    ("quaternion", list("xyzw")),
    ("position", list("xyz")),
    ("quaternion", _SCALAR_FIRST_SUFFIXES),
]
"""In order of precedence: a column belongs to the first group that it completes."""
_UNIT_PATTERN = re.compile(r"\s*[(\[][^\d)\]][^)\]]*[)\]]$")
_QUATERNION_STEM_PATTERN = re.compile(r"(q|quat|quaternion)$")
_NON_POSITION_PATTERN = re.compile(
    r"rot|ori|euler|ang|dir|gaze|vel|acc|gyr|mag|grav|scale|(\b|_)(up|forward|[agmrv])(\b|_)"
)


def find_pose_columns(names: Sequence[str]) -> dict[str, list[list[int]]]:
    """Group the columns whose `names` differ only in a component suffix.

    The suffixes are x, y, z for a position; x, y, z, w (or q0 to q3, scalar first) for a
    quaternion; and 00 to 22, 11 to 33 or xx to zz for a matrix. Case, punctuation and a unit in
    brackets are ignored.

    Returns
    -------
    For each of the keys `position`, `quaternion` and `matrix`, a list of groups of column indices.
    A quaternion's scalar component is listed last.
    """
    unitless_names = [_UNIT_PATTERN.sub("", name).lower() for name in names]
    unassigned = {re.sub(r"[\W_]", "", name): index for index, name in enumerate(unitless_names)}
    groups: dict[str, list[list[int]]] = {"position": [], "quaternion": [], "matrix": []}
    for kind, suffixes in _COMPONENT_SUFFIXES:
        stems = [
            name.removesuffix(suffixes[0]) for name in unassigned if name.endswith(suffixes[0])
        ]
        for stem in stems:
            if not all(stem + suffix in unassigned for suffix in suffixes):
                continue
            if kind == "position":
                punctuated_stem = unitless_names[unassigned[stem + "x"]][:-1]
                if _NON_POSITION_PATTERN.search(punctuated_stem):
                    continue
            if suffixes == _SCALAR_FIRST_SUFFIXES and not _QUATERNION_STEM_PATTERN.search(stem):
                continue
            groups[kind].append([unassigned.pop(stem + suffix) for suffix in suffixes])
    return groups
