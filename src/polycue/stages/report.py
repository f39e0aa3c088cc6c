"""The report stage: report.html and its figures."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from polycue.archive import Artifact, read_arrays
from polycue.evaluation.results import StudyArtifacts
from polycue.records import Source
from polycue.report.page import write_report
from polycue.settings import Stream
from polycue.stages.directory_artifact import build_directory_artifact
from polycue.stages.load_results import load_study_results


def build_report(faces: Mapping[str, Mapping[str, Any]], study: StudyArtifacts[Path]) -> Artifact:
    """Return the report of `study`.

    `faces` gives the `source`, `stream` and `alignment` artifact of each recording whose face the
    report shows. If it is empty, the report shows no face.
    """
    face_images = {
        recording: png for recording, face in faces.items() if (png := _encode_face_image(**face))
    }
    results = load_study_results(study)
    return build_directory_artifact(partial(write_report, results, face_images=face_images or None))


def _encode_face_image(source: Source, stream: Stream, alignment: Path) -> bytes | None:
    """Encode as PNG the middle face of the first chunk that has one; None without a face."""
    import cv2

    from polycue.face.alignment import Alignment
    from polycue.face.crops import crops

    arrays = read_arrays(alignment)
    if not arrays:
        return None
    chunks = crops(
        source,
        Alignment.from_arrays(arrays),
        rate=stream.rate,
        variable=stream.variable,
        track=stream.track,
    )
    for chunk in chunks:
        if len(images := chunk.images[chunk.valid]):
            return cv2.imencode(".png", images[len(images) // 2])[1].tobytes()
    return None
