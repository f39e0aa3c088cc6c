"""Recognises the recordings that a model was trained on, so that they are not scored."""

from collections.abc import Mapping
from pathlib import Path

from polycue.errors import InputError
from polycue.plan.file_hash import compute_content_hash
from polycue.predictor.model import Predictor
from polycue.predictor.recording_features import RecordingFeatures
from polycue.predictor.recording_table import ListedFiles
from polycue.records import Extent
from polycue.stages.feature_hashes import compute_feature_hash
from polycue.tasks.model_header import CONTENT_HASH_LENGTH


def probe_recording(predictor: Predictor, files: ListedFiles) -> Mapping[str, Extent] | str:
    """Return the extents of the recording's streams, or the reason why it cannot be scored."""
    try:
        extents = predictor.read(files).extents
    except InputError as error:
        return str(error)
    is_known = {
        name: compute_content_hash(source.path)[:CONTENT_HASH_LENGTH] in predictor.training_hashes
        for name, source in files.sources.items()
        if name in extents and source.path.exists()
    }
    # A single row, or a file without measurements, may be equal by chance.
    decisive = [n for n in is_known if extents[n].rate and extents[n].measured_seconds != 0]
    if any(map(is_known.get, decisive)) if decisive else is_known and all(is_known.values()):
        path = files.sources[next(filter(is_known.get, decisive or is_known))].path
        return _describe_training_file(files.name, path)
    return extents


def _describe_training_file(recording_id: str, path: Path) -> str:
    return (
        f"recording {recording_id}: the model was trained on {path}, or on a copy of it, so its "
        "score would be too high. Remove it from the table"
    )


def find_converted_copy(predictor: Predictor, reading: RecordingFeatures, task_name: str) -> str:
    """Describe a file of `reading` that has the features of a training file, if there is one."""
    trained = predictor.tasks[task_name]
    for stream in (name for name in trained.pipelines if name in reading.files.sources):
        track = reading.features(stream, trained.components.task)
        if track and compute_feature_hash([track]) in predictor.training_hashes:
            return _describe_training_file(reading.files.name, reading.files.sources[stream].path)
    return ""
