"""Images that are no video file: a directory, a file of one or several images, or an array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.arrays import is_array_source, read_array
from polycue.media.container import MAX_GAP_SECONDS
from polycue.media.formats import get_file_format
from polycue.media.frame_names import parse_frame_names
from polycue.media.images import (
    compute_gain,
    convert_image,
    list_image_files,
    list_pages,
    read_image_file,
    read_image_pages,
    to_image_stack,
)
from polycue.media.pixel_format import PixelFormat
from polycue.records import Extent, Source, SourceSummary


@dataclass(frozen=True)
class ImageSequence:
    """Images in the order of time, read lazily."""

    source: Source
    format_name: str
    read_stored_images: Callable[[], Iterator[Array]]
    """Yields each image in its stored dtype, as (H, W) or (H, W, channels) in RGB order."""
    frame_numbers: Array
    timestamps: Array | None = None
    clock_start: float | None = None
    omitted_names: list[str] = field(default_factory=list)
    """This and the three fields before it are as in `FrameNames`."""

    def compute_times(self, rate: float | None) -> Array:
        """Return each image's seconds from the first. `rate` is needed without timestamps."""
        path, count = self.source.path, len(self.frame_numbers)
        if self.timestamps is not None:
            times, interval = self.timestamps, float(np.median(np.diff(self.timestamps)))
        elif count == 1:
            return np.zeros(1)
        elif rate is None:
            raise InputError(
                f"{path}: its {count} images have no timestamps; "
                "set this stream's `rate` (frames per second) in params.yaml"
            )
        else:
            times, interval = self.frame_numbers * (1 / rate), 1 / rate
        if (gap := np.diff(times).max()) > interval + MAX_GAP_SECONDS:
            raise InputError(
                f"{path}: the numbers in the images' names jump by {gap:.0f} s after image "
                f"{np.diff(times).argmax() + 1}; the limit is an hour"
            )
        return times

    def compute_extent(self, rate: float | None) -> Extent:
        """Return the extent, including the source's offset. `rate` is as in `compute_times`."""
        times, offset = self.compute_times(rate), self.source.offset
        if len(times) == 1:
            return Extent(offset, offset, 0.0)
        intervals = np.diff(times)
        if self.timestamps is not None or rate is None:
            rate = 1 / float(np.median(intervals))
        duration = float(times[-1]) + 1 / rate
        gap_seconds = float((intervals[intervals > 1.5 / rate] - 1 / rate).sum())
        return Extent(
            offset,
            offset + duration,
            rate,
            clock_start=self.clock_start,
            measured_seconds=duration - gap_seconds if gap_seconds else None,
            offset=0.0 if self.clock_start is None else offset,
        )

    def read_images(self, pixel_format: PixelFormat) -> Iterator[Array]:
        """Yield each image in `pixel_format`, with one scale of intensities for all."""
        gain = compute_gain(self.read_stored_images(), pixel_format)
        for image in self.read_stored_images():
            yield convert_image(image, gain, pixel_format)

    def describe(self, pixel_format: PixelFormat) -> SourceSummary:
        """Return how the images are understood. Only the first is read."""
        image, notes = next(self.read_stored_images()), []
        if self.timestamps is not None:
            notes.append("the times are the Unix times in the file names")
        elif self.frame_numbers[-1] >= len(self.frame_numbers):
            notes.append("frames are placed by the numbers in their names, which have gaps")
        if image.dtype != np.uint8 and pixel_format != "depth":
            notes.append(f"{image.dtype} levels are scaled by the range that the recording uses")
        return SourceSummary(
            f"{self.format_name}, {image.shape[1]} × {image.shape[0]}",
            omitted=dict.fromkeys(self.omitted_names, "it is not named like the other images"),
            notes=notes,
        )


def open_image_sequence(
    source: Source, variable: str | None, pixel_format: PixelFormat
) -> ImageSequence | None:
    """Open an array, an image directory or an image file; return None for a video file."""
    path, is_rgb = source.path, pixel_format == "rgb"
    if is_array_source(source):
        stack = to_image_stack(read_array(source, variable), path)
        return ImageSequence(source, "array of images", stack.__iter__, np.arange(len(stack)))
    if not path.is_dir() and get_file_format(path.name) != "image":
        return None
    names = parse_frame_names(list_image_files(path) if path.is_dir() else [path])
    suffix = names.paths[0].suffix[1:].upper()
    if len(list_pages(names.paths[0])) > 1:
        pages = {file: list_pages(file) for file in names.paths}
        frame_numbers = np.arange(sum(map(len, pages.values())))
        read_pages = partial(_read_all_pages, pages)
        return ImageSequence(source, f"{suffix} stack", read_pages, frame_numbers)
    return ImageSequence(
        source,
        f"{suffix} image{'s' * path.is_dir()}",
        lambda: (read_image_file(file, is_rgb=is_rgb) for file in names.paths),
        names.frame_numbers,
        names.timestamps,
        names.clock_start,
        names.omitted_names,
    )


def _read_all_pages(pages: dict[Path, list[int]]) -> Iterator[Array]:
    return chain.from_iterable(read_image_pages(path, indices) for path, indices in pages.items())
