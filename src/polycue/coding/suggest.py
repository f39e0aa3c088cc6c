"""Writes ELAN files for the recordings of a study that are most worth coding next."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from polycue.annotations.elan_writer import write_elan
from polycue.archive import read_header
from polycue.coding.embedding import Embedding, embed_recordings
from polycue.coding.selection import estimate_errors, iterate_best_candidates
from polycue.coding.tasks import get_label_name, select_coded_task
from polycue.config.params import AUTO
from polycue.corpus.added_labels import has_added_labels
from polycue.errors import InputError
from polycue.evaluation.predictions import PredictionTable, split_by_recording
from polycue.evaluation.results import FUSED
from polycue.export.predictions import trim_segments
from polycue.export.receipts import reserve_stem, write_outputs
from polycue.export.segments import build_segments
from polycue.models.base import Clip
from polycue.plan.git import exclude_names
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import Study, open_study, select_sources, select_task_recordings
from polycue.plan.tasks import TaskPlan
from polycue.records import Recording, Segment, Source
from polycue.runner.jobs import compute_required_units
from polycue.stages.evaluate import read_evaluations
from polycue.stages.time_base import read_time_bases
from polycue.stages.training_run import TrainingRun
from polycue.tasks.base import Example, Task
from polycue.text import escape_file_name
from polycue.track_archive import read_tracks

SUGGESTION_DIRECTORY = Path("coding", "suggestions")


@dataclass(frozen=True)
class Suggestion:
    """One recording that is worth coding."""

    recording: Recording
    seconds: float
    segments: Sequence[Segment]
    """The model's labels; none for a test subject, or without a baseline period."""
    is_test_subject: bool
    lacks_baseline: bool = False


def rank_recordings(study: Study, task_name: str) -> Iterator[Suggestion]:
    """Yield the task's uncoded recordings, best first. What the study lacks is computed.

    Those of test subjects come last, and only if another fold trains on them. Those that the model
    cannot label, because their baseline period is not coded yet, follow the ranked ones.
    """
    task, splits = study.params.tasks[task_name], study.params.splits
    labelled = [r for r in select_task_recordings(study, task) if task.has_labels(r)]
    labelled_ids = {recording.id for recording in labelled}
    uncoded = [r for r in study.corpus.recordings if r.id not in labelled_ids]
    if not uncoded:
        raise InputError(
            f"every recording has labels for {task_name}. List further recordings in "
            "recordings.csv, with their labels left empty"
        )
    if splits.subject_dependent or splits.protocol == "time":
        test_groups = set[str]()
    elif splits.protocol == "column":
        test_groups = {r.group for r in study.corpus.recordings if r.split == "test"}
    else:
        test_groups = {r.group for r in labelled if not has_added_labels(r)}
    if splits.protocol == "column":
        uncoded = [r for r in uncoded if r.split != "test" and r.group not in test_groups]
        labelled = [r for r in labelled if r.split != "test"]
    ids = {recording.id for recording in (*labelled, *uncoded)}
    predictions, durations, embeddings, ids_without_baseline = _load_evidence(study, task_name, ids)
    rows = split_by_recording(predictions)
    times = {r.id: embeddings[r.id].times for r in uncoded if r.id in embeddings}
    errors = estimate_errors(predictions, times)
    coded = [embeddings[r.id].points for r in labelled if r.id in embeddings]
    for is_test_subject in (False, True):
        candidates = [
            r for r in uncoded if (r.group in test_groups) == is_test_subject and r.id in errors
        ]
        points = [embeddings[r.id].points for r in candidates]
        costs = np.array([durations[r.id] for r in candidates])
        for index in iterate_best_candidates(
            points, coded, [errors[r.id] for r in candidates], costs
        ):
            recording = candidates[index]
            segments = [] if is_test_subject else _build_labels(task, rows[recording.id])
            yield Suggestion(recording, durations[recording.id], segments, is_test_subject)
        coded += points
        yield from (
            Suggestion(r, durations[r.id], [], is_test_subject, lacks_baseline=True)
            for r in uncoded
            if (r.group in test_groups) == is_test_subject
            and r.id in ids_without_baseline
            and r.id not in errors
        )


def write_suggestions(
    root: Path,
    task_name: str | None,
    output_directory: Path | None,
    *,
    count: int | None,
    minutes: float | None,
) -> Iterator[str]:
    """Write the best recordings' ELAN files, and yield a line about each.

    It stops after `count` files or `minutes` of recordings, whichever is given and comes first.
    A file that someone has edited is left as it is.
    """
    study = open_study(root)
    task_name = select_coded_task(study.params, task_name)
    tier = get_label_name(study.params.tasks[task_name])
    directory = output_directory or root / SUGGESTION_DIRECTORY
    exclude_names(study.root, [SUGGESTION_DIRECTORY.as_posix()])
    file_count, seconds = 0, 0.0
    for suggestion in rank_recordings(study, task_name):
        recording = suggestion.recording
        sources = list(dict.fromkeys(select_sources(study, recording).values()))
        paths = [source.path for source in sources]
        tag = f".{escape_file_name(tier)}" * (len(study.params.tasks) > 1)
        stem = reserve_stem(directory, escape_file_name(recording.id), paths, tag)
        write_file = partial(_write_document, {tier: suggestion.segments}, sources)
        try:
            (path,) = write_outputs(stem, paths, write_file)
        except InputError:
            yield f"{stem}.eaf  is left as you edited it"
            continue
        remark = "; not pre-filled, since the subject is tested on" * suggestion.is_test_subject
        if suggestion.lacks_baseline:
            remark = "; not pre-filled, since the subject has no baseline period yet"
        yield f"{path}  subject {recording.subject}, {suggestion.seconds / 60:.1f} min{remark}"
        file_count, seconds = file_count + 1, seconds + suggestion.seconds
        if file_count == count or (minutes and seconds >= 60 * minutes):
            break
    if not file_count:
        raise InputError(
            f"no recording is left to suggest for {task_name}: the uncoded ones are of test "
            "subjects, have no measurement, or are being edited"
        )
    yield f"Correct them in ELAN, then run: polycue add {directory}"


def _write_document(
    tiers: Mapping[str, Sequence[Segment]], sources: Sequence[Source], stem: Path
) -> list[Path]:
    path = stem.with_name(f"{stem.name}.eaf")
    write_elan(tiers, sources, path)
    return [path]


def _load_evidence(
    study: Study, task_name: str, ids: set[str]
) -> tuple[PredictionTable, dict[str, float], dict[str, Embedding], set[str]]:
    """Return the held-out predictions, each recording's seconds, the embeddings of the recordings
    `ids`, and the ids of the recordings without a baseline period."""
    task_plan, store = (plan := plan_study(study)).tasks[task_name], Store(study.root, study.home)
    evaluations = task_plan.add_evaluations().evaluations
    evaluation = evaluations.get(AUTO) or next(iter(evaluations.values()))
    compute_required_units(study, plan.graph, [evaluation], store, name=task_name)
    time_bases = read_time_bases(store.get_path(task_plan.time_bases))
    periods = read_header(store.get_path(task_plan.labels)).get("baseline_periods", {})
    return (
        read_evaluations(store.get_path(evaluation))[FUSED].predictions,
        {id_: max(base.end - base.start, 1e-3) for id_, base in time_bases.items()},
        _load_embeddings(task_plan, store, ids),
        {id_ for by_id in periods.values() for id_ in time_bases if id_ not in by_id},
    )


def _load_embeddings(task_plan: TaskPlan, store: Store, ids: set[str]) -> dict[str, Embedding]:
    """Embed the recordings `ids`, with the feature pipelines of the first fold."""
    tracks = {
        stream: read_tracks(store.get_path(unit))
        for stream, unit in task_plan.test_runs[0].tracks.items()
    }
    time_bases = store.get_path(task_plan.time_bases)
    pairs_by_interval: dict[tuple[str, float], tuple[Example, Clip]] = {}
    # Each fold holds out different uncoded recordings. The first fold is the last `run`.
    for units in reversed(task_plan.test_runs):
        run = TrainingRun(task_plan.task, store.get_path(units.examples), time_bases, tracks)
        pairs = zip(
            run.training_examples + run.held_out_examples,
            run.training_clips + run.held_out_clips,
            strict=True,
        )
        pairs_by_interval |= {
            (example.recording, example.start + example.end): (example, clip)
            for example, clip in pairs
            if example.recording in ids
        }
    examples, clips = zip(*(pairs_by_interval[k] for k in sorted(pairs_by_interval)), strict=True)
    return embed_recordings(run.build_training_dataset(), examples, clips)


def _build_labels(task: Task, rows: PredictionTable) -> list[Segment]:
    """Return the predictions in the form in which a coder gives this task's labels."""
    segments = build_segments(rows, task.kind, background=getattr(task, "background", None))
    segments = [segment for segment in segments if segment.label]
    if getattr(task, "target_columns", ()) and len(segments) > 1:
        ((label, _),) = Counter(segment.label for segment in segments).most_common(1)
        segments = [replace(segments[0], end=segments[-1].end, label=label, confidence=None)]
    return trim_segments(segments, task.kind)
