"""The extent in the header of an ingest artifact."""

from collections.abc import Mapping
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from polycue.archive import Artifact, read_header
from polycue.arrays import State
from polycue.records import Extent, SourceSummary


def pack_extent(
    extent: Extent | None, arrays: State | None = None, summary: SourceSummary | None = None
) -> Artifact:
    """Return an ingest artifact with `extent`, any `arrays` that later steps read, and the
    `summary` that `init` and `check` show."""
    fields = extent and [None if value is None else float(value) for value in astuple(extent)]
    header = {"extent": fields, "summary": asdict(summary or SourceSummary())}
    return Artifact(header, (arrays or {}).items())


def parse_extent(header: Mapping[str, Any]) -> Extent | None:
    """Return the extent in an ingest artifact's header; None if the file has no such track."""
    return Extent(*header["extent"]) if header["extent"] else None


def parse_summary(header: Mapping[str, Any]) -> SourceSummary:
    """Return the summary in an ingest artifact's header."""
    return SourceSummary(**header["summary"])


def read_extent(path: Path) -> Extent | None:
    """Return the extent in the ingest artifact at `path`; None if the file has no such track."""
    return parse_extent(read_header(path))
