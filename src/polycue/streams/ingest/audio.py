"""Ingest of the audio track of a file."""

from polycue.archive import Artifact
from polycue.media.audio import describe_audio, probe_audio
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.ingest.extent import pack_extent


def ingest_audio(source: Source, stream: Stream) -> Artifact:
    """Return the extent of `source`, and how it is understood."""
    extent = probe_audio(source, channel=stream.channel, track=stream.track)
    summary = describe_audio(source.path, channel=stream.channel, track=stream.track)
    return pack_extent(extent, summary=summary)
