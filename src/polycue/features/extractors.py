"""Helpers for the extractors that turn chunks of video frames into tracks."""

from collections.abc import Callable

import numpy as np

from polycue.arrays import Array
from polycue.track import ChunkExtractor, Frames, Track, build_block_names

MOTION_BLOCKS = ("entropy", "motion_area", "neutral_divergence")
"""The blocks that the descriptor `phases` yields for any video."""


def create_frame_extractor(
    block: str, compute_features: Callable[[Array], Array]
) -> ChunkExtractor:
    """Create a stateless extractor from a function of images.

    Parameters
    ----------
    block
        Prefix of the column names, which are `<block>/0`, `<block>/1` and so on.
    compute_features
        Maps (T, height, width) images to (T, D) features.
    """

    def extract_chunk(frames: Frames) -> Track:
        values = compute_features(frames.images)
        return Track(frames.times, values, frames.valid, build_block_names(block, values.shape[1]))

    return extract_chunk


def convert_to_float16(values: Array) -> Array:
    """Return `values` as float16, clipped to its finite range."""
    max_value = float(np.finfo(np.float16).max)
    return values.clip(-max_value, max_value).astype(np.float16)
