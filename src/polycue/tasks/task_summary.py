"""Describe what a task trains on, for `check` and the report."""

from collections import Counter
from collections.abc import Mapping, Sequence

from polycue.corpus.splits import describe_sample
from polycue.tasks.base import PreparedLabels, Task

MAX_LISTED_NAMES = 12


def list_names(names: Sequence[str]) -> str:
    """Join the first `MAX_LISTED_NAMES` of `names`."""
    return ", ".join([*names[:MAX_LISTED_NAMES], *["..."] * (len(names) > MAX_LISTED_NAMES)])


def summarize_labels(
    task: Task,
    labels: PreparedLabels,
    rate: float,
    counts_by_id: Mapping[str, Counter[str]],
) -> tuple[list[str], list[str]]:
    """Return the lines of a summary of `labels`, and notes on what is left out.

    `counts_by_id` has the sum of `task.count_targets` over each recording's examples.
    """
    used = [recording for recording in labels.recordings if counts_by_id[recording.id]]
    total = Counter[str]()
    for counts in counts_by_id.values():
        total.update(counts)
    sample = describe_sample([recording.subject for recording in used])
    notes = list(labels.notes)
    if unused := [id_ for id_, counts in counts_by_id.items() if not counts]:
        notes.append(
            f"{len(unused)} of {len(counts_by_id)} recordings have no label or no stream, and are "
            f"neither trained on nor scored ({list_names(unused)})"
        )
    if task.kind == "forecast":
        return [f"forecast of {sample}"], notes
    if task.kind == "segment":
        amounts = {name: f"{count / rate:.1f} s" for name, count in total.items()}
        points = {name for layer in labels.layers if layer.point_radius for name in layer.classes}
        events = sum(map(task.count_classes, used), Counter[str]()) if points else {}
        amounts |= {name: f"{count} events" for name, count in events.items() if name in points}
        lines = [f"segment at {rate:.4g} Hz, in {sample}", _list_classes(amounts)]
        return [*lines, *labels.summary], notes
    window = getattr(task, "window", None)
    unit = f"windows of {window:g} s" if window else "examples"
    summary = [f"{task.kind} {total.total()} {unit}, in {sample}"]
    if task.kind == "classify":
        summary.append(_list_classes({name: str(count) for name, count in total.items()}))
    return summary, notes


def _list_classes(amounts: Mapping[str, str]) -> str:
    entries = [f"{name} {amount}" for name, amount in sorted(amounts.items())]
    return f"{len(entries)} classes ({list_names(entries)})"
