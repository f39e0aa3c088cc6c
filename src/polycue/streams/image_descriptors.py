"""The descriptors of the whole image, for `body`, `crop` and `depth`."""

from typing import TYPE_CHECKING

from polycue.features.appearance import (
    compute_edge_directions,
    compute_hog,
    flatten_pixels,
    resize_images,
)
from polycue.features.extractors import create_frame_extractor
from polycue.features.flow import FlowExtractor
from polycue.track import ChunkExtractor, FrameSource

if TYPE_CHECKING:
    from polycue.streams.body import ImageKind


def create_pixel_extractor(frame_source: FrameSource, settings: ImageKind) -> ChunkExtractor:
    """Return an extractor of grey levels, on a grid `settings.pixel_step` times coarser."""
    size = settings.width // settings.pixel_step, settings.height // settings.pixel_step
    return create_frame_extractor(
        "pixels", lambda images: flatten_pixels(resize_images(images, size))
    )


def create_hog_extractor(frame_source: FrameSource, settings: ImageKind) -> ChunkExtractor:
    """Return an extractor of gradient histograms, in cells of `settings.hog_cell` pixels."""
    return create_frame_extractor(
        "hog", lambda images: compute_hog(images, cell_size=settings.hog_cell)
    )


def create_edge_extractor(frame_source: FrameSource, settings: ImageKind) -> ChunkExtractor:
    """Return an extractor of edge directions, in cells `settings.hog_cell` pixels apart."""
    return create_frame_extractor(
        "edges", lambda images: compute_edge_directions(images, cell_size=settings.hog_cell)
    )


def create_flow_extractor(frame_source: FrameSource, settings: ImageKind) -> ChunkExtractor:
    """Return an extractor of the optical flow, in cells of `settings.hog_cell` pixels."""
    return FlowExtractor("flow", settings.hog_cell)
