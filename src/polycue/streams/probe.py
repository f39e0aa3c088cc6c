"""Checking a file of any stream kind without storing anything."""

from pkgutil import resolve_name

from polycue.records import Extent, Source, SourceSummary
from polycue.settings import Stream
from polycue.streams.ingest.extent import parse_extent, parse_summary
from polycue.streams.registry import STREAM_KINDS


def probe_source(source: Source, stream: Stream) -> Extent | None:
    """Return the extent of `source` as the ingest stage measures it for `stream`.

    The result is None if the file has no track of that kind. An unusable file raises `InputError`.
    """
    return probe_source_summary(source, stream)[0]


def probe_source_summary(source: Source, stream: Stream) -> tuple[Extent | None, SourceSummary]:
    """Return the result of `probe_source`, and how the file was understood."""
    ingest = resolve_name(resolve_name(STREAM_KINDS[stream.kind]).ingest_function)
    header = ingest(source, stream).header
    return parse_extent(header), parse_summary(header)
