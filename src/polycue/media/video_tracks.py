"""Choose one of a file's video tracks, such as the depth track of an Azure Kinect recording."""

import re
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from polycue.errors import InputError
from polycue.media.container import check_track_index
from polycue.media.pixel_format import PixelFormat


def list_video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams that are not the cover art of an audio file."""
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


def select_video_stream(
    container: InputContainer, path: Path, pixel_format: PixelFormat, track: int | None
) -> av.VideoStream | None:
    """Return the video stream numbered `track`; None if the file at `path` has no video.

    By default, `depth` takes the depth track, and another `pixel_format` takes the first ordinary
    track, or else an infrared one.
    """
    streams = list_video_streams(container)
    if not streams:
        return None
    if track is not None:
        check_track_index(track, len(streams), "video", path)
        streams = [streams[track]]
    elif len(streams) > 1 and pixel_format == "depth":
        streams = [_find_depth_stream(streams, path)]
    content_order = "video", "infrared", "16-bit", "depth"
    stream = min(streams, key=lambda stream: content_order.index(classify_stream(stream)))
    if stream.codec_context is None:
        raise InputError(f"{path}: its video is damaged, or in a format that cannot be decoded")
    # FFmpeg assumes this format for raw 16-bit pixels that have no FourCC.
    if pixel_format == "depth" and stream.cctx.pix_fmt == "rgb555le":
        raise InputError(
            f"{path}: its depth track is declared as rgb555le, so the byte order is unknown; "
            "export the depth as 16-bit PNG images with the camera's software"
        )
    return stream


def classify_stream(stream: av.VideoStream) -> str:
    """Return `depth` or `infrared` by the title; else `16-bit` for deep grey, or `video`."""
    words = set(re.findall(r"[a-z]+", stream.metadata.get("title", "").lower()))
    if "depth" in words:
        return "depth"
    if words & {"ir", "infrared"}:
        return "infrared"
    video_format = stream.codec_context and stream.codec_context.format
    is_grey = video_format and video_format.name.startswith("gray")
    return "16-bit" if video_format and is_grey and video_format.components[0].bits > 8 else "video"


def _find_depth_stream(streams: list[av.VideoStream], path: Path) -> av.VideoStream:
    contents = [classify_stream(stream) for stream in streams]
    depth_content = "depth" if "depth" in contents else "16-bit"
    if contents.count(depth_content) == 1:
        return streams[contents.index(depth_content)]
    listing = ", ".join(f"{index} ({content})" for index, content in enumerate(contents))
    example = contents.index(depth_content) if depth_content in contents else 1
    raise InputError(
        f"{path}: which of its video tracks holds depth: {listing}? Add its number to this stream "
        f"in params.yaml, as in `track: {example}`"
    )
