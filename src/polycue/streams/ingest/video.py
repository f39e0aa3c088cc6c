"""Ingest of a video, an image, or a directory or array of images."""

from polycue.archive import Artifact
from polycue.media.pixel_format import PixelFormat
from polycue.media.video import describe_video, probe_video
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.ingest.extent import pack_extent


def ingest_video(source: Source, stream: Stream) -> Artifact:
    """Return the extent of `source`, and how it is understood, without decoding all of it."""
    pixel_format: PixelFormat = "depth" if stream.kind == "depth" else "gray"
    variable, track = stream.variable, stream.track
    extent = probe_video(
        source, rate=stream.rate, variable=variable, track=track, pixel_format=pixel_format
    )
    summary = describe_video(source, variable=variable, track=track, pixel_format=pixel_format)
    return pack_extent(extent, summary=summary)
