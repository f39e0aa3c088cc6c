"""Scores a saved model on a table of labelled recordings that it was not trained on."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from polycue.arrays import select_key_prefix
from polycue.corpus.splits import merge_groups
from polycue.errors import InputError, raise_input_errors
from polycue.evaluation.results import RecordingInfo, StreamMethod
from polycue.export.receipts import copy_outputs
from polycue.models.base import Clip
from polycue.plan.code_hash import get_distribution_version
from polycue.plan.stream_methods import list_stream_methods
from polycue.predictor.batches import group_batches, map_batches
from polycue.predictor.evaluation_labels import LabelledExamples, cut_labelled_examples
from polycue.predictor.model import Predictor
from polycue.predictor.recording_table import ListedFiles, list_table_files, read_recording_table
from polycue.predictor.task_input import prepare_task_input
from polycue.predictor.task_prediction import build_task_clips
from polycue.predictor.training_data import find_converted_copy, probe_recording
from polycue.records import Recording
from polycue.report.summary import format_summary
from polycue.stages.load_results import compute_coverage
from polycue.stages.transfer import evaluate_trained_task, write_evaluation
from polycue.tasks.base import Example
from polycue.tasks.task_summary import list_names
from polycue.tasks.time_base import TimeBase
from polycue.tasks.timing import Timing

type TaskExamples = Mapping[str, list[Example]]
"""One recording's examples, by task name."""


@dataclass
class _RecordingClips:
    clips: dict[str, list[Clip]] = field(default_factory=dict)
    """By task name: one for each example."""
    task_streams: set[str] = field(default_factory=set)
    """The streams of those tasks. No other stream's coverage is known."""
    valid_fractions: dict[str, float] = field(default_factory=dict)
    """By stream name."""
    reasons: dict[str, str] = field(default_factory=dict)
    """By stream name: why it was not used somewhere."""
    problem: str = ""
    """Why the recording must not be scored."""


def evaluate_table(
    predictor: Predictor, path: Path, output_directory: Path, *, worker_count: int | None = None
) -> Iterator[str]:
    """Write a study's result files for the table at `path`, and yield the lines to print."""
    params, apply = predictor.params, partial(map_batches, worker_count=worker_count)
    corpus = read_recording_table(path, params.streams)
    groups = merge_groups(corpus.recordings)
    recordings = [replace(r, group=groups[r.id]) for r in corpus.recordings]
    files = list_table_files(recordings, predictor.header.files)
    probes = list(apply(probe_recording, predictor, files, title="read"))
    raise_input_errors(probe for probe in probes if isinstance(probe, str))
    extents = {f.name: p for f, p in zip(files, probes, strict=True) if not isinstance(p, str)}
    timing = Timing(
        extents, list(params.streams), params.dataset.stretch, params.dataset.wall_clock
    )
    labelled = {
        name: examples
        for name, trained in predictor.tasks.items()
        if (
            examples := cut_labelled_examples(
                name,
                trained,
                recordings,
                replace(timing, streams=list(trained.pipelines)),
                predictor.get_baseline_labels(trained).values(),
            )
        )
    }
    if not labelled:
        raise InputError(f"{path}: has no labels to score; {_describe_required_labels(predictor)}")
    batches = [
        [(item, _select_examples(labelled, item.name)) for item in batch]
        for batch in group_batches(predictor, files)
    ]
    clips: dict[str, _RecordingClips] = {}
    for batch_clips in apply(_cut_clips, predictor, batches, title="features"):
        clips |= batch_clips
    raise_input_errors(item.problem for item in clips.values() if item.problem)
    tasks = {
        name: evaluate_trained_task(
            predictor.tasks[name],
            [example for examples in item.examples.values() for example in examples],
            [clip for id_ in item.examples for clip in clips[id_].clips[name]],
            item.time_bases,
        )
        for name, item in labelled.items()
    }
    notes = [*corpus.notes, *_iterate_notes(predictor, labelled, clips)]
    time_bases = timing.compute_time_bases()
    infos = {
        r.id: _describe_recording(r, clips[r.id], timing, time_bases.get(r.id)) for r in recordings
    }
    with TemporaryDirectory(prefix="polycue-") as directory:
        versions = {"polycue": get_distribution_version("polycue")}
        tree = params.to_tree("cache", "experiments")
        streams = _list_streams(predictor, tasks, recordings)
        conclusions = write_evaluation(
            tasks, infos, tree, Path(directory), versions=versions, notes=notes, streams=streams
        )
        copy_outputs(Path(directory), output_directory, [path])
    yield format_summary(json.loads((output_directory / "metrics.json").read_bytes()))
    for name, conclusion in conclusions.items():
        yield f"{name}: {conclusion.sentence} {conclusion.warning}".rstrip()
    yield from notes
    yield f"Open {output_directory / 'report.html'}"


def _list_streams(
    predictor: Predictor, task_names: Collection[str], recordings: Sequence[Recording]
) -> list[StreamMethod]:
    """Describe the streams that the tasks `task_names` use, and that any of `recordings` has."""
    pipelines = [item for name in task_names for item in predictor.tasks[name].pipelines.items()]
    names = {name for name, _ in pipelines} & {key for r in recordings for key in r.sources}
    reduced = {name for name, item in pipelines if select_key_prefix("axes", item.projection)}
    return [
        stream if stream.name in reduced else replace(stream, components=None)
        for stream in list_stream_methods(predictor.params, [r.sources for r in recordings])
        if stream.name in names
    ]


def _select_examples(labelled: Mapping[str, LabelledExamples], recording_id: str) -> TaskExamples:
    return {k: v.examples[recording_id] for k, v in labelled.items() if recording_id in v.examples}


def _describe_recording(
    recording: Recording, clips: _RecordingClips, timing: Timing, time_base: TimeBase | None
) -> RecordingInfo:
    duration = time_base.end - time_base.start if time_base else 0.0
    coverage = {
        stream: compute_coverage(
            clips.valid_fractions.get(stream, 0.0),
            timing.extents[recording.id].get(stream),
            None if timing.stretch else duration,
        )
        for stream in timing.streams
        if stream in clips.task_streams
    }
    return RecordingInfo(
        recording.subject, recording.group, duration, recording.columns, coverage, bool(clips.clips)
    )


def _cut_clips(
    predictor: Predictor, batch: Sequence[tuple[ListedFiles, TaskExamples]]
) -> dict[str, _RecordingClips]:
    """Return the clips that `predict` would score for the examples, by recording id."""
    readings = [(predictor.read(files), examples) for files, examples in batch]
    predictor.check_recording_count(len(readings))
    results = {files.name: _RecordingClips() for files, _ in batch}
    for name, trained in predictor.tasks.items():
        references, inputs = predictor.get_references(name), []
        for reading, examples in (pair for pair in readings if name in pair[1]):
            result = results[reading.files.name]
            result.task_streams.update(trained.pipelines)
            if item := prepare_task_input(reading, trained, references, examples[name]):
                inputs.append(item)
            else:
                result.clips[name] = [
                    Clip({}, e.end - e.start, trained.rate) for e in examples[name]
                ]
        all_tracks = predictor.transform_inputs(trained, inputs, [item for item, _ in readings])
        for item, tracks in zip(inputs, all_tracks, strict=True):
            result = results[item.recording.files.name]
            result.problem = result.problem or find_converted_copy(predictor, item.recording, name)
            result.clips[name] = build_task_clips(trained, item, tracks)
            result.valid_fractions |= {k: float(v.valid.mean()) for k, v in item.tracks.items()}
            result.reasons |= {k: v[0].reason for k, v in item.rejections.items() if v}
    return results


def _iterate_notes(
    predictor: Predictor,
    labelled: Mapping[str, LabelledExamples],
    clips: Mapping[str, _RecordingClips],
) -> Iterator[str]:
    for name in predictor.tasks:
        if name in labelled:
            yield from labelled[name].notes
        else:
            yield f"Task {name} is not scored: no recording has its labels and streams."
    if unscored_ids := [id_ for id_, item in clips.items() if not item.clips]:
        yield (
            f"{len(unscored_ids)} of {len(clips)} recordings have no label or no stream, and are "
            f"not scored ({list_names(unscored_ids)})."
        )
    for stream in predictor.params.streams:
        if ids := [id_ for id_, item in clips.items() if stream in item.reasons]:
            yield (
                f"The stream {stream} was not used in all or part of {len(ids)} of {len(clips)} "
                f"recordings ({ids[0]}: {clips[ids[0]].reasons[stream]}). What the model declines "
                "to label is not scored."
            )
    if not predictor.training_hashes:
        yield (
            "This model does not list its training files, so none of these recordings could be "
            "recognised as one. Run its study again to get a model that does."
        )


def _describe_required_labels(predictor: Predictor) -> str:
    parts = [
        f"the task {name} needs "
        + (
            f"a column {columns[0]}"
            if (columns := getattr(task, "target_columns", ()))
            else f"annotations with a tier {getattr(task, 'tier', name)}"
        )
        for name, task in predictor.params.tasks.items()
    ]
    return "; ".join(parts)
