"""The labelled examples of another corpus, in the terms of a trained task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from polycue.corpus.spelling import compute_comparison_key
from polycue.corpus.splits import RecordingRange
from polycue.errors import InputError, raise_input_errors
from polycue.media.tables.delimited import normalize_column_name
from polycue.records import Recording
from polycue.tasks.base import Example, Layer
from polycue.tasks.baseline_periods import exclude_baseline_periods, select_baseline_labels
from polycue.tasks.frame_decoding import split_layer_scores
from polycue.tasks.task_summary import list_names
from polycue.tasks.time_base import TimeBase
from polycue.tasks.timing import Timing
from polycue.tasks.trained_task import TrainedTask


@dataclass(frozen=True)
class LabelledExamples:
    """What one task is scored on."""

    examples: Mapping[str, list[Example]]
    """By recording id."""
    time_bases: Mapping[str, TimeBase]
    notes: Sequence[str]


def cut_labelled_examples(
    name: str,
    trained: TrainedTask,
    recordings: Sequence[Recording],
    timing: Timing,
    baseline_labels: Iterable[str] = (),
) -> LabelledExamples | None:
    """Cut `recordings` for the task `name`; None if none has its labels and its streams.

    The baseline periods that have `baseline_labels` are left out, as in a study.
    """
    task, time_bases = trained.components.task, timing.compute_time_bases()
    classes = trained.decoder["classes"].tolist() if "classes" in trained.decoder else []
    tiers = {segment.tier for recording in recordings for segment in recording.segments}
    tier = getattr(task, "tier", None) if len(tiers) == 1 else None
    target_columns = getattr(task, "target_columns", ())
    selected = [
        task.select_labels(_adopt_names(recording, classes, tier, target_columns))
        for recording in recordings
        if recording.id in time_bases
    ]
    placed = timing.place_labels(filter(task.has_labels, selected))
    raise_input_errors(placed.problems)
    if not placed.recordings:
        return None
    if baselines := {key: select_baseline_labels(recordings, key) for key in baseline_labels}:
        kept = exclude_baseline_periods(task, placed.recordings, baselines, timing, trained.rate)
        placed = replace(placed, recordings=kept.recordings, notes=[*placed.notes, *kept.notes])
    prepared = task.prepare_labels(placed.recordings, time_bases)
    raise_input_errors(f"task {name}: {problem}" for problem in prepared.problems)
    labels = {label for recording in placed.recordings for label in task.count_classes(recording)}
    baseline_keys = set(map(compute_comparison_key, baselines))
    labels = {x for x in labels if x in classes or compute_comparison_key(x) not in baseline_keys}
    unknown = sorted(labels - set(classes)) if classes else []
    if labels and len(unknown) == len(labels):
        raise InputError(
            f"task {name}: the labels are {list_names(unknown)}, but the model's classes are "
            f"{list_names(classes)}. Rename the labels to those"
        )
    layers = _restore_layers(trained, unknown)
    examples = {
        recording.id: task.cut_examples(recording, time_bases, RecordingRange(recording.id), layers)
        for recording in prepared.recordings
    }
    notes = [*placed.notes, *prepared.notes]
    if unknown:
        notes.append(f"the model has no class {list_names(unknown)}, so it is always wrong there")
    return LabelledExamples(examples, time_bases, [f"Task {name}: {note}." for note in notes])


def _adopt_names(
    recording: Recording, classes: Sequence[str], tier: str | None, columns: Sequence[str]
) -> Recording:
    """Spell labels as `classes` and headers as `columns` do; rename every tier to any `tier`."""
    headers = {normalize_column_name(name): name for name in columns}
    spellings = {compute_comparison_key(name): name for name in classes}

    def respell_label(label: str) -> str:
        return spellings.get(compute_comparison_key(label), label) if label else label

    return replace(
        recording,
        columns={
            headers.get(normalize_column_name(name), name): respell_label(cell)
            for name, cell in recording.columns.items()
        },
        segments=tuple(
            replace(segment, label=respell_label(segment.label), tier=tier or segment.tier)
            for segment in recording.segments
        ),
    )


def _restore_layers(trained: TrainedTask, unknown_classes: Sequence[str]) -> tuple[Layer, ...]:
    """Return the layers that the model was trained with. `unknown_classes` join the first."""
    if "layer_count" not in trained.decoder:
        return ()
    background = getattr(trained.components.task, "background", "")
    first, *others = (
        Layer(
            tuple(name for name in decoder["classes"].tolist() if name != background),
            float(decoder["point_radius"]),
        )
        for decoder, _ in split_layer_scores(trained.decoder, None)
    )
    return first._replace(classes=(*first.classes, *unknown_classes)), *others
