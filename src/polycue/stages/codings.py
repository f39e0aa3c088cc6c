"""Evaluate stage: the coders' bouts and coded time, and what their disagreement leaves out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polycue.archive import Artifact, read_header
from polycue.corpus.splits import RecordingRange
from polycue.evaluation.coding import Coding, TaskCodings
from polycue.evaluation.intervals import (
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
    trim_overlaps,
)
from polycue.evaluation.results import Disagreement
from polycue.models.base import Clip
from polycue.records import Segment
from polycue.stages.labels import read_labels
from polycue.stages.time_base import read_time_bases
from polycue.tasks.base import Example, Task
from polycue.tasks.classify import ClassifyTask
from polycue.tasks.frame_labels import UNLABELED
from polycue.tasks.segment import SegmentTask
from polycue.tasks.time_base import TimeBase


def store_codings(task: Task, labels: Path, time_bases: Path) -> Artifact:
    """Store `collect_codings` and `count_disagreement` of all recordings of `task`.

    `labels` and `time_bases` are the artifacts of `store_labels` and `collect_extents`.
    """
    time_bases_by_id = read_time_bases(time_bases)
    prepared = task.prepare_labels(list(read_labels(labels).values()), time_bases_by_id)
    examples = [
        example
        for recording in prepared.recordings
        for example in task.cut_examples(
            recording, time_bases_by_id, RecordingRange(recording.id), prepared.layers
        )
    ]
    codings = collect_codings(task, examples, time_bases_by_id)
    return Artifact(
        {
            "codings": codings and _serialize_codings(codings),
            "disagreement": count_disagreement(task, examples, read_header(labels)["rate"]),
        }
    )


def read_codings(path: Path) -> tuple[TaskCodings | None, Disagreement | None]:
    """Read the artifact of `store_codings`."""
    header = read_header(path)
    disagreement = header["disagreement"] and Disagreement(*header["disagreement"])
    if not (fields := header["codings"]):
        return None, disagreement
    by_recording = {
        recording: {
            coder: Coding(
                merge_intervals(observed),
                {label: merge_intervals(rows) for label, rows in bouts.items()},
            )
            for coder, (observed, bouts) in by_coder.items()
        }
        for recording, by_coder in fields["by_recording"].items()
    }
    return TaskCodings(**fields | {"by_recording": by_recording}), disagreement


def collect_codings(
    task: Task, examples: Sequence[Example], time_bases: Mapping[str, TimeBase]
) -> TaskCodings | None:
    """Return each coder's labels in `examples`, which cover whole recordings in time order.

    The result is None unless `task` is a `segment` task, or classifies windows.
    """
    examples_by_id = defaultdict(list)
    for example in examples:
        examples_by_id[example.recording].append(example)
    point_radii = {
        name: layer.point_radius
        for example in examples
        for layer in example.layers
        for name in layer.classes
        if layer.point_radius
    }
    if isinstance(task, SegmentTask):
        tolerance = task.tolerance
        by_recording = {
            key: _code_segments(task, rows, point_radii) for key, rows in examples_by_id.items()
        }
    elif isinstance(task, ClassifyTask) and task.window:
        tolerance = task.window
        by_recording = {key: _code_windows(task, rows) for key, rows in examples_by_id.items()}
    else:
        return None
    codings = [coding for by_coder in by_recording.values() for coding in by_coder.values()]
    return TaskCodings(
        labels=sorted({label for coding in codings for label in coding.bouts}),
        by_recording={key: by_coder for key, by_coder in by_recording.items() if by_coder},
        start_times={key: time_bases[key].start for key in examples_by_id},
        point_radii=point_radii,
        tolerance=tolerance,
    )


def count_disagreement(task: Task, examples: Sequence[Example], rate: float) -> Disagreement | None:
    """Count the frames (at `rate` Hz) or `examples` on which coders tie; None with one coder."""
    coder_count = len({s.annotator for e in examples for s in e.segments})
    if coder_count < 2 or getattr(task, "annotator", None):
        return None
    if not isinstance(task, SegmentTask):
        coded = [example for example in examples if example.segments]
        return Disagreement(sum(not example.label for example in coded), len(coded), coder_count)
    tied_count = coded_count = 0
    for example in (example for example in examples if example.segments):
        clip = Clip({}, example.end - example.start, rate)
        labels = task.compute_frame_labels(example, clip)
        is_coded = np.any([codes != UNLABELED for codes in labels.by_annotator.values()], axis=0)
        is_tied = is_coded & (labels.consensus == UNLABELED)
        tied_count += int(is_tied.reshape(-1, len(clip.times)).any(axis=0).sum())
        coded_count += int(is_coded.reshape(-1, len(clip.times)).any(axis=0).sum())
    return Disagreement(tied_count, coded_count, coder_count)


def _code_segments(
    task: SegmentTask, examples: Sequence[Example], point_radii: Mapping[str, float]
) -> dict[str, Coding]:
    # Each example of a recording has all of its segments.
    example, windows = examples[0], merge_intervals((e.start, e.end) for e in examples)
    classes = {label: task.resolve_class(label) for label in {s.label for s in example.segments}}
    segments_by_coder = defaultdict(list)
    for segment in example.segments:
        name = classes[segment.label]
        end = segment.start if name in point_radii else segment.end
        segments_by_coder[segment.annotator].append(replace(segment, label=name, end=end))
    codings = {}
    for coder, segments in sorted(segments_by_coder.items()):
        coded = merge_intervals((s.start, s.end) for s in segments)
        ignored = merge_intervals((s.start, s.end) for s in segments if not s.label)
        observed = intersect_intervals(subtract_intervals(coded, ignored), windows)
        behaviours = [segment for segment in segments if segment.label != task.background]
        codings[coder] = Coding.from_segments(behaviours, observed)
    return codings


def _code_windows(task: ClassifyTask, examples: Sequence[Example]) -> dict[str, Coding]:
    windows = trim_overlaps(*np.array([[example.start, example.end] for example in examples]).T)
    segments_by_coder = defaultdict(list)
    for example, (start, end) in zip(examples, windows.tolist(), strict=True):
        for vote in example.segments:
            if task.annotator in (None, vote.annotator):
                segments_by_coder[vote.annotator].append(Segment(start, end, vote.label))
    return {
        coder: Coding.from_segments(segments, [(s.start, s.end) for s in segments])
        for coder, segments in sorted(segments_by_coder.items())
    }


def _serialize_codings(codings: TaskCodings) -> dict[str, Any]:
    by_recording = {
        recording: {
            coder: [coding.observed.tolist(), {k: v.tolist() for k, v in coding.bouts.items()}]
            for coder, coding in by_coder.items()
        }
        for recording, by_coder in codings.by_recording.items()
    }
    return vars(codings) | {"by_recording": by_recording}
