"""The one validation of a task's labels and folds, which `check` and the run share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from polycue.corpus.splits import Fold, RecordingRange, SplitSettings, describe_protocol
from polycue.errors import InputError
from polycue.records import Recording
from polycue.tasks.base import PreparedLabels, Task
from polycue.tasks.folds import make_task_folds
from polycue.tasks.forecast import ForecastTask
from polycue.tasks.task_summary import list_names, summarize_labels
from polycue.tasks.time_base import TimeBase

SPLIT_ADVICE = "Label more subjects, or change splits"

type ClassCounts = Counter[str]
"""The number of examples or frames of each class. Without classes, the one key is empty."""


@dataclass(frozen=True)
class TaskCheck:
    """The result of `check_task`. Each line starts with the task's name."""

    problems: list[str]
    """What stops the run."""
    summary: list[str] = field(default_factory=list)
    """What is trained on."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the scores must know."""


def check_task(
    name: str,
    task: Task,
    recordings: Sequence[Recording],
    time_bases: Mapping[str, TimeBase],
    rate: float,
    splits: SplitSettings,
    *,
    stream_rates: Mapping[str, float] | None = None,
    folds: Sequence[Fold] | None = None,
) -> TaskCheck:
    """Find what would stop the run of the task `name`, and summarise what it trains on.

    Parameters
    ----------
    recordings
        The results of `task.select_labels`, with their annotations on `time_bases`.
    time_bases
        By recording ID. A recording that is absent has none of the task's streams.
    rate
        The task's frames per second.
    stream_rates
        For a forecast: the samples per second of each of its streams, where they are known.
    folds
        The result of `make_task_folds`, if the caller has it.
    """
    try:
        folds = make_task_folds(task, recordings, splits) if folds is None else folds
    except InputError as error:
        check = TaskCheck(str(error).splitlines())
    else:
        prepared = task.prepare_labels(recordings, time_bases)
        check = _check_folds(task, prepared, time_bases, rate, folds)
        check.summary.append(describe_protocol(splits, len(folds)))
        if isinstance(task, ForecastTask):
            shortest = min(_measure_longest_range(fold.test.train, time_bases) for fold in folds)
            check.problems.extend(task.find_length_problems(shortest, stream_rates or {}))
    sections = check.problems, check.summary, check.notes
    return TaskCheck(*([f"task {name}: {line}" for line in lines] for lines in sections))


def _measure_longest_range(
    ranges: Iterable[RecordingRange], time_bases: Mapping[str, TimeBase]
) -> float:
    durations = (
        (end - start) * (time_bases[id_].end - time_bases[id_].start)
        for id_, start, end in ranges
        if id_ in time_bases
    )
    return max(durations, default=0.0)


def _check_folds(
    task: Task,
    prepared: PreparedLabels,
    time_bases: Mapping[str, TimeBase],
    rate: float,
    folds: Sequence[Fold],
) -> TaskCheck:
    if prepared.problems:
        return TaskCheck(list(prepared.problems))
    by_id = {recording.id: recording for recording in prepared.recordings}

    @cache
    def count_range(part: RecordingRange) -> ClassCounts:
        examples = task.cut_examples(by_id[part.recording], time_bases, part, prepared.layers)
        return _add_counts(task.count_targets(example, rate) for example in examples)

    counts_by_id = {id_: count_range(RecordingRange(id_)) for id_ in by_id}
    fold_counts = [
        (
            _add_counts(map(count_range, fold.test.train)),
            _add_counts(map(count_range, fold.test.held_out)),
        )
        for fold in folds
    ]
    summary, notes = summarize_labels(task, prepared, rate, counts_by_id)
    problem = _find_fold_problem(task, _add_counts(counts_by_id.values()), fold_counts)
    notes += _describe_untrained_classes(fold_counts)
    return TaskCheck([problem] if problem else [], summary, notes)


def _add_counts(counts: Iterable[ClassCounts]) -> ClassCounts:
    total = Counter[str]()
    for item in counts:
        total.update(item)
    return total


def _find_fold_problem(
    task: Task, total: ClassCounts, folds: Sequence[tuple[ClassCounts, ClassCounts]]
) -> str:
    """Return why nothing can be learnt or scored from the (training, held-out) `folds`, if so."""
    if not total:
        return (
            "no example or frame has a label. Check the task's `ignore`, `annotator` and `window`, "
            "and that the recordings with labels have the task's streams"
        )
    if len(total) == 1 and (only_class := next(iter(total))):
        advice = ". If the unlabelled time was watched, add `coded: whole` to the task"
        is_segment = task.kind == "segment"
        return f"there is only the class {only_class}; two are needed{advice * is_segment}"
    for number, (train, _) in enumerate(folds, 1):
        if not train:
            return f"fold {number} has no labelled training data. {SPLIT_ADVICE}"
    background = {getattr(task, "background", None)}
    if not any(held_out.keys() - background for _, held_out in folds):
        return f"no held-out example has a label to score. {SPLIT_ADVICE}"
    if "" not in total and not any(
        len(train) > 1 and train.keys() & held_out.keys() - background for train, held_out in folds
    ):
        return (
            f"the classes {list_names(sorted(total))} are never both trained and tested on, since "
            "too few subjects have each. Label more subjects, or set splits.subject_dependent: "
            "true to test on the same people"
        )
    return ""


def _describe_untrained_classes(folds: Sequence[tuple[ClassCounts, ClassCounts]]) -> Iterator[str]:
    names = sorted({name for train, held_out in folds for name in held_out.keys() - train.keys()})
    if names:
        yield (
            f"training lacks the class{'es' * (len(names) > 1)} {list_names(names)} where it is "
            "held out, so it is never predicted there and counts as an error"
        )
