"""Named joints: the index of each in a skeleton file, and the bones between them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from polycue.errors import InputError
from polycue.features.joint_columns import split_name

_SIDES = ("left", "right")
_ARMS = [f"{joint}_{side}" for side in _SIDES for joint in ("shoulder", "elbow", "wrist", "hand")]
_LEGS = [f"{joint}_{side}" for side in _SIDES for joint in ("hip", "knee", "ankle", "foot")]
_FINGERS = [f"{joint}_{side}" for side in _SIDES for joint in ("hand_tip", "thumb")]
LIMB_JOINTS = ("wrist", "hand", "foot")

LAYOUTS = {
    "kinect_v1": ["hip_center", "spine", "shoulder_center", "head", *_ARMS, *_LEGS],
    "kinect_v2": [
        "hip_center",
        "spine",
        "neck",
        "head",
        *_ARMS,
        *_LEGS,
        "shoulder_center",
        *_FINGERS,
    ],
    "utd_mhad": ["head", "shoulder_center", "spine", "hip_center", *_ARMS, *_LEGS],
}

_CHAINS = [
    ["hip_center", "spine", "shoulder_center", "neck", "head"],
    ["shoulder_center", *_ARMS[:4]],
    ["shoulder_center", *_ARMS[4:]],
    ["hip_center", *_LEGS[:4]],
    ["hip_center", *_LEGS[4:]],
]

_CENTRAL_SYNONYMS = {
    "hip_center": "hipcenter|hipcentre|midhip|chip|hips?|pelvis|spinebase|sacr|sacrum",
    "spine": "spine|spinemid|spinenavel|torso|t10",
    "shoulder_center": "shouldercenter|shouldercentre|spineshoulder|spinechest|chest|c7",
    "neck": "neck",
    "head": "head|nose|lfhd",
}
_LATERAL_SYNONYMS = {
    "shoulder": "shoulder|sho",
    "elbow": "elbow|elb",
    "wrist": "wrist|wra",
    "hand": "hand|fin",
    "hip": "hip|asi",
    "knee": "knee|kne",
    "ankle": "ankle|ank",
    "foot": "foot|footindex|bigtoe|toe",
}
_SYNONYM_PATTERNS = _CENTRAL_SYNONYMS | {
    f"{joint}_{side}": f"({side}|{side[0]})({synonyms})|({synonyms})({side}|{side[0]})"
    for joint, synonyms in _LATERAL_SYNONYMS.items()
    for side in _SIDES
}
"""How Kinect, COCO, OpenPose, MediaPipe, Motive and Plug-in Gait write each joint's name."""


@dataclass(frozen=True)
class BlockLayout:
    """The joints in a block of features that has one column for each joint and axis."""

    dimension_count: int
    indices: dict[str, int]
    """The index of each joint of `LAYOUTS` that is present."""


def match_joint_names(names: Sequence[str]) -> dict[str, int]:
    """Return the index in `names` of each joint of `LAYOUTS`, under any of its usual names.

    `left_wrist`, `LWrist` and `WristLeft` are all `wrist_left`. Of two matches, the first counts.
    """
    words = [split_name(name) for name in names]
    if len(words) > 1 and all(len(name) > 1 and name[0] == words[0][0] for name in words):
        prefix_length = int(words[0][0] not in _SIDES)  # as in `pose_nose`, `pose_left_wrist`
        words = [name[prefix_length:] for name in words]
    indices: dict[str, int] = {}
    for index, name in enumerate(map("".join, words)):
        for joint, pattern in _SYNONYM_PATTERNS.items():
            if re.fullmatch(pattern, name):
                indices.setdefault(joint, index)
    return indices


def parse_block_layout(names: Sequence[str], layout: str | Mapping[str, int] | None) -> BlockLayout:
    """Return the joints of the `positions` or `posture` block whose columns are `names`.

    `layout` is the stream's. Without one, the joints are identified by their names.
    """
    dimension_count = 2 if names[-1].endswith("_y") else 3
    joints = [name.partition("/")[2].removesuffix("_x") for name in names[::dimension_count]]
    indices = get_joint_indices(layout, len(joints)) if layout else match_joint_names(joints)
    return BlockLayout(dimension_count, indices)


def get_joint_indices(layout: str | Mapping[str, int] | None, joint_count: int) -> dict[str, int]:
    """Return the index of each joint that `layout` names, in a file of `joint_count` joints.

    `layout` is a key of `LAYOUTS`, a map from name to index, or None for no names.
    """
    if not isinstance(layout, str):
        indices = dict(layout or {})
        out_of_range = [name for name, index in indices.items() if index >= joint_count]
        if out_of_range:
            raise InputError(
                f"layout: {', '.join(out_of_range)} lies beyond the file's {joint_count} joints"
            )
        return indices
    if layout not in LAYOUTS:
        raise InputError(
            f"layout: {layout!r} is not one of {', '.join(LAYOUTS)}, or a map from joint to index"
        )
    if len(LAYOUTS[layout]) != joint_count:
        raise InputError(
            f"layout: {layout} has {len(LAYOUTS[layout])} joints, the file {joint_count}"
        )
    return {name: index for index, name in enumerate(LAYOUTS[layout])}


def find_limb_pairs(joint_names: Collection[str]) -> list[list[str]]:
    """Return the left and right name of each of `LIMB_JOINTS` that `joint_names` has both of."""
    pairs = [[f"{joint}_{side}" for side in _SIDES] for joint in LIMB_JOINTS]
    return [pair for pair in pairs if set(pair) <= set(joint_names)]


def list_bones(indices: Mapping[str, int]) -> list[tuple[int, int]]:
    """Return each bone's two joint indices, from the hips outwards, skipping absent joints."""
    pairs: list[tuple[int, int]] = []
    for chain in _CHAINS:
        present = [indices[name] for name in chain if name in indices]
        pairs += pairwise(present)
    return pairs
