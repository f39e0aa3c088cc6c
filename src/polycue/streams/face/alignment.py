"""The align step: track one face through one video. The artifact holds maps, and no pixels."""

from pathlib import Path

from polycue.archive import Artifact
from polycue.face.align import align
from polycue.face.settings import FaceSettings
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.ingest.extent import read_extent


def align_face(
    source: Source, stream: Stream, settings: FaceSettings, weights: Source | None, ingest: Path
) -> Artifact:
    """Return the arrays of the face's `Alignment`; none if `ingest` found no video track.

    `weights` is the detector's file, or None for the default.
    """
    if not read_extent(ingest):
        return Artifact()
    alignment = align(source, stream, set_detector_weights(settings, weights))
    return Artifact({}, alignment.to_arrays().items())


def set_detector_weights(settings: FaceSettings, weights: Source | None) -> FaceSettings:
    """Return a copy of `settings` whose `model` is the path of `weights`."""
    return settings.model_copy(update={"model": weights and str(weights.path)})
