"""Read image files, and convert the intensities and the size of images."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.container import check_media_file
from polycue.media.formats import get_file_format, is_system_file
from polycue.media.pixel_format import PixelFormat

MAX_DEPTH_METERS = 65
"""Floating-point depth that never exceeds this is in meters, and is converted to millimeters."""
MAX_PIXEL_COUNT = 120_000_000
SENSOR_MAXIMA = tuple(2**bit_count - 1 for bit_count in (8, 10, 12, 14, 16))
"""The highest level of each usual bit depth."""
SATURATED_FRACTION = 0.001
"""This fraction of an image may exceed its sensor's range, as glints in infrared images do."""


def list_image_files(directory: Path) -> list[Path]:
    """List the image files of `directory` by name, without hidden files."""
    files = [
        path
        for path in sorted(directory.iterdir())
        if get_file_format(path.name) == "image" and not is_system_file(path.name)
    ]
    if not files:
        raise InputError(f"{directory}: the directory holds no images")
    return files


def list_pages(path: Path) -> list[int]:
    """Return the indices of an image file's frames: a TIFF stack or an animation has several.

    Only headers are read. An image of more than `MAX_PIXEL_COUNT` pixels raises `InputError`.
    """
    check_media_file(path)
    with suppress(UnidentifiedImageError), _open_image(path) as image:  # OpenCV may still read it
        page_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        if image.format != "TIFF":
            return list(range(page_count))
        description = str(image.getexif().get(270, ""))
        declared = re.match(r"ImageJ=.*\bimages=(\d{1,12})", description, re.DOTALL)
        if declared and (int(declared[1]) > page_count or "\nchannels=" in description):
            raise InputError(
                f"{path}: an ImageJ stack that is truncated, exceeds 4 GB or has several channels; "
                "save it as an image sequence"
            )
        size, indices = image.size, []
        for index in range(page_count):
            image.seek(index)
            if image.size == size:  # Any other page is a thumbnail.
                indices.append(index)
        return indices
    return [0]


def read_image_file(path: Path, *, is_rgb: bool = False) -> Array:
    """Read a file of one image in its stored dtype, rotated upright by its EXIF orientation.

    The result is (H, W) grey levels, or (H, W, 3) if `is_rgb`.
    """
    if len(list_pages(path)) > 1:
        raise InputError(f"{path}: holds several images, but the files before it hold one each")
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR if is_rgb else cv2.IMREAD_GRAYSCALE)
    with suppress(cv2.error):
        if (image := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is not None:
            return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if is_rgb else image
    raise InputError(f"{path}: truncated, damaged or not an image")


def read_image_pages(path: Path, indices: Sequence[int]) -> Iterator[Array]:
    """Yield the pages `indices` of an image file, as (H, W) in their stored dtype, or as RGB."""
    with _open_image(path) as image:
        for index in indices:
            image.seek(index)
            page = ImageOps.exif_transpose(image)
            is_grey = page.mode in ("L", "F") or page.mode.startswith("I")
            yield np.asarray(page if is_grey else page.convert("RGB"))


def to_image_stack(array: Array, path: Path) -> Array:
    """Return `array` as (T, H, W) or (T, H, W, channels), with T = 1 for a single image.

    Any other shape raises an `InputError` that names `path`.
    """
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4)):
        array = array[None]
    if not array.size or not (array.ndim == 3 or (array.ndim == 4 and array.shape[3] in (1, 3, 4))):
        raise InputError(f"{path}: images need the shape (time, height, width), not {array.shape}")
    return array


def compute_gain(images: Iterable[Array], pixel_format: PixelFormat) -> float:
    """Return the factor that brings the values of all `images` to the range of `pixel_format`.

    Integer levels fill one of `SENSOR_MAXIMA`, floating-point levels 1, 255 or their own maximum.
    No more images are read than are needed to tell: one, if they have 8 bits.
    """
    maximum, is_integer = 0.0, False
    for image in images:
        is_integer = image.dtype.kind in "iu"
        if image.dtype == np.uint8 or (pixel_format == "depth" and image.dtype.kind != "f"):
            return 1.0
        if is_integer:
            peak = np.quantile(image, 1 - SATURATED_FRACTION, method="higher")
        else:
            peak = np.nan_to_num(image, posinf=0).max()
        maximum = max(maximum, float(peak))
        if is_integer and maximum > SENSOR_MAXIMA[-2]:
            return 255 / SENSOR_MAXIMA[-1]
    if pixel_format == "depth":
        return 1000.0 if maximum <= MAX_DEPTH_METERS else 1.0
    if is_integer:
        return 255 / next(limit for limit in SENSOR_MAXIMA if limit >= maximum)
    return 255.0 if maximum <= 1 else 255 / max(maximum, 255)


def convert_image(image: Array, gain: float, pixel_format: PixelFormat) -> Array:
    """Return `image`, (H, W) or (H, W, channels) in RGB order, times `gain`, in `pixel_format`.

    NaN becomes 0.
    """
    dtype = np.uint16 if pixel_format == "depth" else np.uint8
    shape = image.shape[:2] + (3,) * (pixel_format == "rgb")
    if gain == 1 and image.dtype == dtype and image.shape == shape:
        return np.ascontiguousarray(image)
    pixels: Array = np.nan_to_num(image.astype(np.float32), posinf=0) * gain
    if pixels.ndim == 3 and pixels.shape[2] > 1 and pixel_format != "rgb":
        pixels = cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2GRAY)
    pixels = np.rint(pixels.clip(0, np.iinfo(dtype).max)).astype(dtype).reshape(*shape[:2], -1)
    if pixel_format == "rgb":
        return np.broadcast_to(pixels[..., :3], shape).copy()
    return np.ascontiguousarray(pixels[..., 0])


def resize_image(image: Array, size: tuple[int, int]) -> Array:
    """Resize `image` to `size`, (width, height) in pixels; return it as is if it has that size.

    Depth (uint16) uses nearest-neighbor interpolation, so that readings are never averaged.
    """
    if image.shape[1::-1] == size:
        return image
    if image.dtype == np.uint16:
        return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
    upsample = size[0] > image.shape[1] or size[1] > image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if upsample else cv2.INTER_AREA)


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image's header. Errors other than an unknown format become `InputError`."""
    size_error = InputError(f"{path}: the image exceeds the limit of {MAX_PIXEL_COUNT:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path)
        with image:
            if image.width * image.height > MAX_PIXEL_COUNT:
                raise size_error
            yield image
    except InputError, UnidentifiedImageError:
        raise
    except Image.DecompressionBombError:
        raise size_error from None
    except Exception as error:  # Pillow's parsers raise many types on damaged input.
        raise InputError(f"{path}: truncated, damaged or not an image ({error})") from None
