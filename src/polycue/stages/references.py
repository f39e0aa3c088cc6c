"""Evaluate stage: fit each stream's `StreamReference` to the training examples of a run."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from polycue.archive import read_header
from polycue.stages.examples import deserialize_example
from polycue.stages.time_base import read_time_bases
from polycue.tasks.base import Task
from polycue.tasks.reference.fitting import TrainingRecording, fit_reference
from polycue.tasks.reference.statistics import Interval
from polycue.tasks.reference.stream_reference import StreamReference
from polycue.track import Track
from polycue.track_archive import read_track


def fit_references(
    task: Task,
    examples: Path,
    time_bases: Path,
    features: Mapping[str, Mapping[str, Path]],
    *,
    per_subject: bool,
) -> dict[str, StreamReference]:
    """Return the reference of each stream that has training data; none for a forecast.

    Parameters
    ----------
    examples, time_bases
        The artifacts of `build_examples` and `collect_extents`.
    features
        The extracted features by stream name, then by recording ID.
    per_subject
        The value of `reduce.per_subject`.
    """
    if task.kind == "forecast":
        return {}
    time_base_by_id = read_time_bases(time_bases)
    intervals: dict[tuple[str, str], list[Interval]] = defaultdict(list)
    for example in map(deserialize_example, read_header(examples)["train"]):
        if example.label or task.kind == "segment":
            intervals[example.recording, example.group].append((example.start, example.end))

    def load_track(stream: str, recording_id: str) -> Track | None:
        track = read_track(features[stream][recording_id])
        return track and time_base_by_id[recording_id].align_track(stream, track)

    references = {}
    for stream, paths in features.items():
        recordings = [
            TrainingRecording(group, items, partial(load_track, stream, recording_id))
            for (recording_id, group), items in intervals.items()
            if recording_id in paths
        ]
        windowed = task.kind == "segment"
        if reference := fit_reference(recordings, windowed=windowed, scale_free=per_subject):
            references[stream] = reference
    return references
