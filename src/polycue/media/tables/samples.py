"""The samples of a timed table, as a format's reader hands them to the general one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from polycue.arrays import Array


@dataclass(frozen=True)
class Samples:
    """One person's rows of a table, in the file's order, with only the columns that are channels.

    The reader gives `times` or `frames`. With neither, rows are evenly spaced.
    """

    format_name: str
    names: Sequence[str]
    """The name of each column of `values`. A keypoint's are `<keypoint>_x`, `_y` and `_z`."""
    values: Array
    """(T, D) floats; NaN where a channel has no measurement."""
    times: Array | None = None
    """(T,) seconds."""
    frames: Array | None = None
    """(T,) frame or sample numbers, counted from 0 at the start of the recording."""
    rate: float | None = None
    """The frames per second that the file states. Without it, the stream's `rate` is needed."""
    clock_start: float | None = None
    """The wall-clock time, in Unix seconds, at time 0."""
    person: str = ""
    """The person's name, in a file that can hold several."""
    horizontal_position: float | None = None
    """The person's x when first seen, for `person: left` and `right`."""
    size: float | None = None
    """The person's size, for `person: largest`."""
    keypoint_names: Sequence[str] = ()
    """Empty unless the columns are the coordinates of these keypoints."""
    confidence: Array | None = None
    """(T, keypoints), from 0 to 1."""
    omitted: Mapping[str, str] = field(default_factory=dict)
    """As in `SourceSummary`."""
    notes: Sequence[str] = ()
