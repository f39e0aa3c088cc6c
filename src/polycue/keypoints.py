"""Named points of one or more people over time."""

from dataclasses import dataclass

from polycue.arrays import Array


@dataclass(frozen=True)
class Keypoints:
    """Joints or landmarks in two or three dimensions, with the axes that `movement` uses."""

    times: Array
    """(time,) increasing seconds."""
    position: Array
    """(time, space, keypoint, individual), in the source's unit. `space` is x, y and maybe z."""
    confidence: Array
    """(time, keypoint, individual), from 0 to 1. Where it is 0, `position` means nothing."""
    keypoint_names: tuple[str, ...]
    individual_names: tuple[str, ...]

    def __post_init__(self) -> None:
        expected = len(self.times), len(self.keypoint_names), len(self.individual_names)
        position_shapes = [(expected[0], space, *expected[1:]) for space in (2, 3)]
        if self.position.shape not in position_shapes or self.confidence.shape != expected:
            raise ValueError(
                f"position has shape {self.position.shape} and confidence {self.confidence.shape}, "
                f"but times, keypoint_names and individual_names have lengths {expected}"
            )
