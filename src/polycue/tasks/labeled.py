"""The base of the tasks that learn labels: how a label becomes a class, or is left out."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import ClassVar

from pydantic import Field

from polycue.corpus.spelling import compute_comparison_key, is_missing_marker
from polycue.records import Recording
from polycue.tasks.base import PreparedLabels, Task
from polycue.tasks.time_base import TimeBase

WILDCARD_LABEL = "*"
IGNORE_LABEL = "ignore"


class LabeledTask(Task):
    """A task that learns labels. Its settings match a label whatever its case or spacing."""

    default_ignore: ClassVar[tuple[str, ...]] = ()
    """The labels that are left out, in exactly this spelling, if `ignore` is not set."""

    labels: dict[str, str] = Field(default_factory=dict)
    """Labels to rename or merge, as old: new. The key "*" stands for every other label."""
    ignore: list[str] | None = None
    """Labels that are neither trained on nor scored."""

    @property
    def ignored_labels(self) -> Sequence[str]:
        """`ignore`, or its default."""
        return self.default_ignore if self.ignore is None else self.ignore

    def get_reserved_classes(self) -> dict[str, str]:
        """Return the class of each label that the wildcard skips, by comparison key."""
        return {"": ""} | {compute_comparison_key(name): "" for name in self.ignored_labels}

    def resolve_class(self, label: str) -> str:
        """Return the class of `label`; empty if it is ignored."""
        renamed = {compute_comparison_key(old): new for old, new in self.labels.items()}
        reserved = self.get_reserved_classes()
        if (key := compute_comparison_key(label)) in renamed or key not in reserved:
            label = renamed.get(key, renamed.get(WILDCARD_LABEL, label))
        return reserved.get(compute_comparison_key(label), label)

    def resolve_classes(self, recording: Recording) -> dict[str, str]:
        """Return the class of each distinct label of `recording`."""
        labels = {*recording.columns.values(), *(s.label for s in recording.segments)}
        return {label: self.resolve_class(label) for label in labels}

    def has_labels(self, recording: Recording) -> bool:
        return any(self.resolve_classes(recording).values())

    def count_classes(self, recording: Recording) -> Counter[str]:
        classes = self.resolve_classes(recording)
        labels = [*recording.columns.values(), *(s.label for s in recording.segments)]
        return Counter(classes[label] for label in labels if label and classes[label])

    def list_named_labels(self) -> list[tuple[str, str]]:
        """Return (setting, label) for each label of the data that a setting refers to."""
        return [
            *(("labels", name) for name in self.labels if name != WILDCARD_LABEL),
            *(("ignore", name) for name in self.ignore or ()),
        ]

    def prepare_labels(
        self, recordings: Sequence[Recording], time_bases: Mapping[str, TimeBase]
    ) -> PreparedLabels:
        origins = _locate_labels(recordings)
        problems = [*self._find_ambiguous_labels(origins), *self._find_mistyped_labels(origins)]
        ignored = sorted(label for label in origins if not self.resolve_class(label))
        notes = [f"left out: {', '.join(ignored)}"] if ignored else []
        return PreparedLabels(recordings, problems=problems, notes=notes)

    def _find_ambiguous_labels(self, origins: Mapping[str, str]) -> Iterator[str]:
        """Yield a question for each label that may be a class or a mark for leaving it out."""
        named_keys = {compute_comparison_key(name) for _, name in self.list_named_labels()}
        for label, origin in origins.items():
            key, quoted = compute_comparison_key(label), _quote_label(label)
            if key in named_keys or label in self.default_ignore:
                continue
            ignore_line = f"ignore: [{', '.join(map(_quote_label, [*(self.ignore or ()), label]))}]"
            if key == IGNORE_LABEL and self.ignore is None:
                class_line = "ignore: []"
            elif is_missing_marker(label) and self.resolve_class(label):
                class_line = f"labels: {{{quoted}: {quoted}}}"
            else:
                continue
            yield (
                f"{origin}: is {label!r} a class, or a mark for what has no label? Add to the task "
                f"in params.yaml either `{ignore_line}` to leave it out, or `{class_line}` to "
                "learn it"
            )

    def _find_mistyped_labels(self, labels: Collection[str]) -> Iterator[str]:
        """Yield a message for each name in a setting that is no label, but nearly spells one."""
        named = self.list_named_labels()
        named_keys = {compute_comparison_key(name) for _, name in named}
        known = {compute_comparison_key(name): name for name in [*labels, *self.labels.values()]}
        for setting, name in named:
            key = compute_comparison_key(name)
            # `inactive` is no misspelling of `active`, nor -99 of -9.
            candidates = [
                other for other in known.keys() - named_keys if abs(len(other) - len(key)) <= 1
            ]
            is_word = not any(map(str.isdigit, key))
            if (
                key not in known
                and is_word
                and (near := get_close_matches(key, candidates, 1, 0.75))
            ):
                yield (
                    f"params.yaml: `{setting}` names {name!r}, but no label is called that; did "
                    f"you mean {known[near[0]]}?"
                )


def _locate_labels(recordings: Sequence[Recording]) -> dict[str, str]:
    """Return where each distinct non-empty label first occurs."""
    origins: dict[str, str] = {}
    for recording in recordings:
        for column, label in recording.columns.items():
            origins.setdefault(label, f"recording {recording.id}, column {column}")
        for segment in recording.segments:
            if segment.label not in origins:
                location = f"recording {recording.id}, tier {segment.tier}, {segment.start:g} s"
                origins[segment.label] = segment.origin or location
    origins.pop("", None)
    return origins


def _quote_label(label: str) -> str:
    """Return `label` as a YAML scalar."""
    is_plain = re.fullmatch(r"(?i)(?!(null|true|false)$)[a-z][\w/]*", label)
    return label if is_plain else json.dumps(label, ensure_ascii=False)
