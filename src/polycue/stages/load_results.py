"""Load a study's or a task's results from the artifacts of earlier stages."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from polycue.archive import read_header
from polycue.evaluation.breakdown import Table
from polycue.evaluation.feature_summaries import group_columns
from polycue.evaluation.results import (
    MAX_SIGNAL_COUNT,
    RecordingInfo,
    StreamMethod,
    StudyArtifacts,
    StudyResults,
    TaskArtifacts,
    TaskResults,
)
from polycue.records import Extent
from polycue.stages.codings import read_codings
from polycue.stages.evaluate import read_evaluations
from polycue.stages.time_base import read_time_bases, read_timing
from polycue.track import Track
from polycue.track_archive import read_track

MAX_LISTED_RECORDINGS = 5


def load_task_results(task: TaskArtifacts[Path]) -> TaskResults:
    """Read the evaluation of each model of `task`."""
    headers = {model: read_header(path) for model, path in task.evaluations.items()}
    codings, disagreement = read_codings(task.codings) if task.codings else (None, None)
    probe_tables = read_header(task.probe) if task.probe else {}
    return TaskResults(
        kind=task.kind,
        primary_metric=task.primary_metric,
        protocol=task.protocol,
        evaluations={model: read_evaluations(path) for model, path in task.evaluations.items()},
        subsets={model: header["subsets"] for model, header in headers.items()},
        validation={
            model: header["validation"]
            for model, header in headers.items()
            if header["validation"] is not None
        },
        baselines=read_evaluations(task.baselines) if task.baselines else {},
        summary=read_header(task.check)["summary"],
        codings=codings,
        disagreement=disagreement,
        fold_count=task.fold_count,
        probe_tables=probe_tables,
        load_signals=partial(_load_signals, task, probe_tables.get("importance", [])),
    )


def load_study_results(study: StudyArtifacts[Path]) -> StudyResults:
    """Read the results of each task of `study`, and each recording's duration and coverage."""
    timing, labelled_ids = read_timing(study.time_bases), set(study.labelled_ids)
    time_bases = timing.compute_time_bases()
    durations = {name: time_base.end - time_base.start for name, time_base in time_bases.items()}
    recordings = {
        recording.id: RecordingInfo(
            subject=recording.subject,
            group=recording.group,
            duration=durations.get(recording.id, 0.0),
            columns=recording.columns,
            coverage={
                stream: compute_coverage(
                    _read_valid_fraction(paths.get(recording.id)),
                    timing.extents.get(recording.id, {}).get(stream),
                    None if timing.stretch else durations.get(recording.id),
                )
                for stream, paths in study.features.items()
            },
            is_labelled=recording.id in labelled_ids,
        )
        for recording in study.recordings
    }
    task_notes = [
        note for task in study.tasks.values() for note in read_header(task.check)["notes"]
    ]
    return StudyResults(
        tasks={name: load_task_results(task) for name, task in study.tasks.items()},
        recordings=recordings,
        params=study.params,
        versions=study.versions,
        notes=(*task_notes, *study.notes, *_iter_notes(recordings, study.params)),
        synthetic=study.params["dataset"]["recipe"] == "demo",
        streams=[_check_reduction(stream, study) for stream in study.streams],
    )


def compute_coverage(valid_fraction: float, extent: Extent | None, duration: float | None) -> float:
    """Compute the fraction of a recording in which a stream was measured.

    Parameters
    ----------
    valid_fraction
        Of the frames of the stream's features.
    duration
        The recording's seconds; None if the stream is stretched to them.
    """
    if not extent or not extent.rate:
        return valid_fraction
    span = extent.end - extent.start
    seconds = valid_fraction * span
    if extent.measured_seconds is not None:
        seconds = min(seconds, extent.measured_seconds)
    return min(1.0, seconds / (duration or span))


def _check_reduction(stream: StreamMethod, study: StudyArtifacts[Path]) -> StreamMethod:
    """Return `stream` without `components` if none of its descriptors has more columns."""
    headers = map(read_header, study.features.get(stream.name, {}).values())
    names = next((header["names"] for header in headers if header["valid"]), ())
    width = max(Counter(name.partition("/")[0] for name in names).values(), default=0)
    is_learned = study.params["streams"][stream.name].get("transform")
    is_reduced = is_learned or width > (stream.components or 0)
    return stream if is_reduced else replace(stream, components=None)


def _load_signals(task: TaskArtifacts[Path], importance: Table, recording: str) -> dict[str, Track]:
    """Read those single columns of `recording` that rank highest in `importance`, by title."""
    if not (task.time_bases and task.features):
        return {}
    time_base = read_time_bases(task.time_bases)[recording]

    @cache
    def read_stream(stream: str) -> tuple[Track | None, Mapping[str, Sequence[int]]]:
        path = task.features[stream].get(recording)
        track = read_track(path) if path else None
        if not track or len(track.times) < 2:
            return None, {}
        return time_base.align_track(stream, track), group_columns(track.names)

    signals: dict[str, Track] = {}
    for row in importance:
        track, columns = read_stream(row["stream"])
        if track and len(indices := columns.get(row["feature"], ())) == 1:
            signals[f"{row['stream']}: {row['feature']}"] = track.select_columns(indices)
        if len(signals) == MAX_SIGNAL_COUNT:
            break
    return signals


def _read_valid_fraction(features_path: Path | None) -> float:
    """Return the fraction of valid frames in a features artifact; 0 if there is none."""
    if features_path is None:
        return 0.0
    header = read_header(features_path)
    return header["valid"] / header["frames"] if header["valid"] else 0.0


def _iter_notes(
    recordings: Mapping[str, RecordingInfo], params: Mapping[str, Any]
) -> Iterator[str]:
    for stream in params["streams"]:
        if missing := [name for name, info in recordings.items() if not info.coverage[stream]]:
            names = ", ".join(missing[:MAX_LISTED_RECORDINGS])
            if len(missing) > MAX_LISTED_RECORDINGS:
                names += ", ..."
            yield (
                f"The stream {stream} is missing in {len(missing)} of {len(recordings)} recordings "
                f"({names}). Other streams are used; what none measured is not scored."
            )
    if (snr := params["evaluate"]["audio_snr"]) is not None:
        yield f"Held-out audio was scored with white noise added, at {snr:g} dB."
    if params["reduce"]["per_subject"]:
        yield (
            "Per-subject normalisation is on: each test subject's unlabelled recordings were "
            "used to standardise that subject's features."
        )
