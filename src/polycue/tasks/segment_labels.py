"""What a `segment` task decides from all of a study's annotations: coded time and layers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from polycue.records import Recording, Segment
from polycue.tasks.base import Layer, PreparedLabels
from polycue.tasks.coded_time import CodedMode, Interval, build_timeline, infer_coding_rule
from polycue.tasks.frame_labels import assign_layers
from polycue.tasks.task_summary import list_names
from polycue.tasks.time_base import TimeBase


def prepare_segment_labels(
    labels: PreparedLabels,
    time_bases: Mapping[str, TimeBase],
    classes: Mapping[str, str],
    mode: CodedMode,
    background: str,
) -> PreparedLabels:
    """Add segments with an empty label over the coded time of `labels`, and assign the layers.

    Parameters
    ----------
    classes
        The class of each label; empty if it is ignored.
    mode
        The task's `coded`. With `auto` or `sampled`, a coder's own empty-label segments are final.
    """
    annotations: dict[tuple[str, str], list[Segment]] = defaultdict(list)
    marked = set()
    for recording in labels.recordings:
        for segment in recording.segments if recording.id in time_bases else ():
            segments = annotations[recording.id, segment.annotator]
            if segment.label or segment.end > segment.start:
                segments.append(replace(segment, label=classes[segment.label]))
            if not segment.label and segment.end > segment.start:
                marked.add((recording.id, segment.annotator))
    timelines = {
        key: build_timeline(segments, time_bases[key[0]].start, time_bases[key[0]].end)
        for key, segments in annotations.items()
        if key not in marked or mode in ("whole", "annotated")
    }
    rule = infer_coding_rule(list(timelines.values()), mode, background=background)
    marks: dict[str, list[Segment]] = defaultdict(list)
    for (recording_id, annotator), timeline in timelines.items():
        marks[recording_id] += [
            Segment(*interval, "", annotator=annotator)
            for interval in _merge_intervals(rule.select_coded_time(timeline))
        ]
    layers = assign_layers(
        [segment for segment in segments if segment.label not in ("", background)]
        for segments in annotations.values()
    )
    recordings = [replace(r, segments=(*r.segments, *marks[r.id])) for r in labels.recordings]
    coded_seconds, total_seconds = _measure_coded_time(recordings, time_bases)
    coded_line = f"{coded_seconds:.0f} s of {total_seconds:.0f} s are coded"
    notes = list(labels.notes)
    if mode == "auto" and timelines and coded_seconds < 0.9 * total_seconds:
        notes.append(
            f"{total_seconds - coded_seconds:.0f} s of {total_seconds:.0f} s seem not to have been "
            "coded, and are neither trained on nor scored. If all was watched, add `coded: whole`"
        )
    return PreparedLabels(
        recordings,
        layers,
        [*labels.problems, *filter(None, [rule.question])],
        [coded_line, *_describe_layers(layers)],
        notes,
    )


def _measure_coded_time(
    recordings: Sequence[Recording], time_bases: Mapping[str, TimeBase]
) -> tuple[float, float]:
    """Return the seconds that segments cover, and the duration of the recordings that have any."""
    coded_seconds = total_seconds = 0.0
    for recording in recordings:
        if recording.segments and (base := time_bases.get(recording.id)):
            intervals = _merge_intervals([(s.start, s.end) for s in recording.segments])
            coded_seconds += sum(
                max(0, min(b, base.end) - max(a, base.start)) for a, b in intervals
            )
            total_seconds += base.end - base.start
    return coded_seconds, total_seconds


def _describe_layers(layers: Sequence[Layer]) -> Iterator[str]:
    if len(layers) > 1:
        groups = [f"[{list_names(layer.classes)}]" for layer in layers]
        yield f"labels co-occur, and are learnt in {len(layers)} layers: {list_names(groups)}"


def _merge_intervals(intervals: list[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            start, previous_end = merged.pop()
            end = max(end, previous_end)
        merged.append((start, end))
    return merged
