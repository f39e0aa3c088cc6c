"""Recognise the columns of named joints by their names."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

MIN_CONFIDENCE_BY_WORD = {
    "likelihood": 0.6,
    "visibility": 0.5,
    **dict.fromkeys(("confidence", "conf", "score", "trackingstate", "c"), 0.2),
}
"""The threshold of the tool that uses the word: DeepLabCut, MediaPipe, and SLEAP for the rest."""
_COMPONENT = f"(?P<component>{'|'.join(['x', 'y', 'z', *MIN_CONFIDENCE_BY_WORD])})"
_COLUMN_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"(?P<joint>.+)[\W_]{_COMPONENT}",
        rf"{_COMPONENT}(?:[\W_]|(?=\d))(?P<joint>.+)",
        rf"(?P<joint>.*?){_COMPONENT}",
    )
]
_UNIT_PATTERN = re.compile(r" ?[(\[][^\d)\]][^)\]]{0,20}[)\]]$")
_POSITION_PATTERN = re.compile(r"(?<=.)(?:[\W_](?i:pos|position)|Pos|Position)$")
_OTHER_QUANTITY_PATTERN = re.compile(
    r"q|w|vel|velocity|rot|rotation|ori|orient\w*|quat\w*|euler|ang|angles?|angular|dir|direction"
    r"|acc|accel\w*|gyr\w*|mag|magnet\w*|grav\w*|gaze|force|moment|power"
)


@dataclass(frozen=True)
class JointColumns:
    """The column indices of each joint of a table."""

    coordinates: dict[str, list[int]]
    """For each joint, in the table's order: the indices of x, y and, in three dimensions, z."""
    confidences: dict[str, tuple[int, float]]
    """For each joint that has a confidence column: its index and its default threshold."""

    @property
    def indices(self) -> set[int]:
        """The indices of all of these columns."""
        coordinates = {index for indices in self.coordinates.values() for index in indices}
        return coordinates | {index for index, _ in self.confidences.values()}


def split_name(name: str) -> list[str]:
    """Return the lower-case words of a name such as `LeftHand`, `RWrist` or `hand_left2`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][a-z]*|\d+", name)]


def find_joint_columns(names: Sequence[str], known_joints: Collection[str] = ()) -> JointColumns:
    """Group columns named like `nose_x`, `Nose.X (mm)`, `noseX`, `x_nose` or `x0`, by joint.

    A name with a word for another quantity (`wrist_acc_x`) is no joint, unless it is one of
    `known_joints`. If any joint has a z column, only the joints that have one are returned.
    """
    components: dict[str, dict[str, int]] = {}
    for index, name in enumerate(names):
        name = _UNIT_PATTERN.sub("", name)
        if match := next(filter(None, (p.fullmatch(name) for p in _COLUMN_PATTERNS)), None):
            joint = match["joint"] or "point"
            if joint not in known_joints:
                if any(map(_OTHER_QUANTITY_PATTERN.fullmatch, split_name(joint))):
                    continue
                joint = _POSITION_PATTERN.sub("", joint)
            components.setdefault(joint, {}).setdefault(match["component"].lower(), index)
    axes = "xyz" if any(set("xyz") <= columns.keys() for columns in components.values()) else "xy"
    joints = {name: columns for name, columns in components.items() if set(axes) <= columns.keys()}
    return JointColumns(
        {name: [columns[axis] for axis in axes] for name, columns in joints.items()},
        {
            name: (columns[word], threshold)
            for name, columns in joints.items()
            for word, threshold in MIN_CONFIDENCE_BY_WORD.items()
            if word in columns
        },
    )
