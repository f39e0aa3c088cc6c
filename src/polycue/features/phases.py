"""The low-level descriptors of Sun et al. 2017. Each is a block of one column."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from polycue.arrays import Array
from polycue.features.extractors import MOTION_BLOCKS
from polycue.features.motion_history import MotionHistory, compute_entropy, compute_motion_area
from polycue.features.neutral_frame import compute_mean_difference, select_neutral_frame
from polycue.track import ChunkExtractor, Frames, FrameSource, Track


class PhaseSettings(Protocol):
    """The stream settings that the phase extractors read."""

    @property
    def motion_threshold(self) -> int: ...
    @property
    def motion_history(self) -> float: ...


def create_phase_extractor(frame_source: FrameSource, settings: PhaseSettings) -> ChunkExtractor:
    """Create the extractor of `splbp`, `spdct`, `sphog` and `MOTION_BLOCKS`, for an aligned face.

    Reads `frame_source` once, to select the neutral frame.
    """
    from polycue.features.pyramids import PYRAMIDS

    return _create_extractor(frame_source, settings, PYRAMIDS)


def create_body_phase_extractor(
    frame_source: FrameSource, settings: PhaseSettings
) -> ChunkExtractor:
    """Create the extractor of `MOTION_BLOCKS`, for any video.

    Reads `frame_source` once, to select the neutral frame.
    """
    return _create_extractor(frame_source, settings, {})


def _create_extractor(
    frame_source: FrameSource,
    settings: PhaseSettings,
    pyramids: Mapping[str, Callable[[Array], Array]],
) -> ChunkExtractor:
    blocks = [*(f"s{name}" for name in pyramids), *MOTION_BLOCKS]
    names = tuple(f"{block}/0" for block in blocks)
    neutral_frame = select_neutral_frame(frame_source())
    if neutral_frame is None:
        return lambda frames: Track(
            frames.times, np.zeros((len(frames.times), len(names)), np.float32), frames.valid, names
        )
    neutral_pyramids = {name: compute(neutral_frame[None]) for name, compute in pyramids.items()}
    history = MotionHistory(threshold=settings.motion_threshold, duration=settings.motion_history)

    def extract_chunk(frames: Frames) -> Track:
        # The sum of a normalised histogram is constant, so sum its differences from neutral.
        columns = [
            np.abs(compute(frames.images) - neutral_pyramids[name]).sum(axis=1)
            for name, compute in pyramids.items()
        ]
        histograms = history.compute_histograms(frames)
        columns += [
            compute_entropy(histograms),
            compute_motion_area(histograms),
            compute_mean_difference(frames.images, neutral_frame),
        ]
        return Track(frames.times, np.stack(columns, 1, dtype=np.float32), frames.valid, names)

    return extract_chunk
