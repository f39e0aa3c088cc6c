"""Ingest: generate one of the demo's synthetic recordings."""

from collections.abc import Sequence
from pathlib import Path

from polycue.archive import Artifact
from polycue.corpus.demo.render import render
from polycue.corpus.demo.script import DemoSettings


def generate_recording(
    recording_id: str, settings: DemoSettings, directory: Path, makes: Sequence[Path]
) -> Artifact:
    """Write the files `makes` into `directory`, and return an artifact that lists their names."""
    render(recording_id, directory, settings)
    return Artifact({"files": sorted({path.name for path in makes})})
