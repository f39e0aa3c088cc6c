"""The pixel and gradient descriptors of the aligned face and of its mouth."""

from dataclasses import replace
from typing import TYPE_CHECKING

from polycue.arrays import Array
from polycue.face.crops import mouths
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
    from polycue.streams.face.kind import FaceKind


def create_pixel_extractor(frame_source: FrameSource, settings: FaceKind) -> ChunkExtractor:
    """Return an extractor of the face's standardised pixels, `settings.pixel_size` a side."""
    size = settings.pixel_size, settings.pixel_size
    return create_frame_extractor(
        "pixels", lambda faces: flatten_pixels(resize_images(faces, size), standardize=True)
    )


def create_hog_extractor(frame_source: FrameSource, settings: FaceKind) -> ChunkExtractor:
    """Return an extractor of gradient histograms of the face, resized to `settings.hog_size`."""
    size = settings.hog_size, settings.hog_size
    return create_frame_extractor(
        "hog", lambda faces: compute_hog(resize_images(faces, size), cell_size=settings.hog_cell)
    )


def create_lip_pixel_extractor(frame_source: FrameSource, settings: FaceKind) -> ChunkExtractor:
    """Return an extractor of the mouth's standardised pixels, `settings.lip_size` wide."""
    return create_frame_extractor(
        "lip_pixels",
        lambda faces: flatten_pixels(_crop_mouths(faces, settings.lip_size), standardize=True),
    )


def create_lip_hog_extractor(frame_source: FrameSource, settings: FaceKind) -> ChunkExtractor:
    """Return an extractor of the mouth's gradient histograms, in cells half the face's size."""
    width, cell_size = settings.hog_size // 2, max(2, settings.hog_cell // 2)
    return create_frame_extractor(
        "lip_hog", lambda faces: compute_hog(_crop_mouths(faces, width), cell_size=cell_size)
    )


def create_edge_extractor(frame_source: FrameSource, settings: FaceKind) -> ChunkExtractor:
    """Return an extractor of the face's edge directions, on the grid of `hog`."""
    size, cell_size = (settings.hog_size, settings.hog_size), settings.hog_cell
    return create_frame_extractor(
        "edges",
        lambda faces: compute_edge_directions(resize_images(faces, size), cell_size=cell_size),
    )


def create_lip_flow_extractor(frame_source: FrameSource, settings: FaceKind) -> ChunkExtractor:
    """Return an extractor of the mouth's optical flow, as `crop` computes it."""
    width, extract = settings.hog_size, FlowExtractor("lip_flow", settings.hog_cell)
    return lambda frames: extract(replace(frames, images=_crop_mouths(frames.images, width)))


def _crop_mouths(faces: Array, width: int) -> Array:
    return resize_images(mouths(faces), (width, width * 3 // 4))
