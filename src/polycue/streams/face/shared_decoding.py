"""A face's alignment and its features from one decoding, for when both are pending."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from polycue.archive import Artifact
from polycue.face.crops import AlignedFaces
from polycue.face.settings import FaceSettings
from polycue.features.head_motion import fill_head_columns
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.face.alignment import set_detector_weights
from polycue.streams.ingest.extent import read_extent
from polycue.streams.video import VideoKind, convert_track_to_float16
from polycue.track import Track
from polycue.track_archive import pack_track_chunks


def extract_and_align(
    source: Source,
    stream: Stream,
    settings: FaceSettings,
    weights: Source | None,
    ingest: Path,
    kind: VideoKind,
) -> Iterator[Artifact]:
    """Yield exactly the artifacts of `extract_features` and of `align_face`, in that order.

    The first must be written before the second is requested.
    """
    faces = AlignedFaces(source, stream, set_detector_weights(settings, weights))
    yield pack_track_chunks(extract_while_aligning(kind, faces) if read_extent(ingest) else [])
    yield Artifact({}, faces.alignment.to_arrays().items() if faces.alignment else ())


def extract_while_aligning(kind: VideoKind, faces: AlignedFaces) -> Iterator[Track]:
    """Yield the chunks of `FaceKind.extract` from the decoding that sets `faces.alignment`.

    The head's motion needs the whole alignment. Until then the chunks wait in a temporary file,
    so that memory does not grow with the recording's length.
    """
    with TemporaryFile() as file:
        chunk_count = 0
        for chunk in map(convert_track_to_float16, kind.extract_descriptors(faces.__iter__)):
            chunk_count, names = chunk_count + 1, chunk.names
            for array in (chunk.times, chunk.values, chunk.valid):
                np.save(file, array)
        file.seek(0)
        chunks = (
            Track(np.load(file), np.load(file), np.load(file), names) for _ in range(chunk_count)
        )
        if faces.alignment and faces.alignment.valid.any():
            yield from fill_head_columns(chunks, faces.alignment)
