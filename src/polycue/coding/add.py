"""Adds a coder's corrected files to a study's training labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from polycue.annotations.annotation_file import AnnotationFile
from polycue.annotations.reader import read_annotation_file
from polycue.annotations.review import select_confirmed_segments
from polycue.annotations.validation import find_segment_problems
from polycue.coding.tasks import get_label_name, list_coded_tasks
from polycue.coding.versioning import add_dvc_output
from polycue.corpus.added_labels import LABEL_DIRECTORY, AddedLabels, read_label_files
from polycue.corpus.manifest_labels import synchronize_streams
from polycue.corpus.manifest_rows import ManifestRow, RowIndex
from polycue.corpus.spelling import compute_comparison_key
from polycue.errors import InputError, raise_input_errors
from polycue.export.receipts import reserve_stem, write_outputs
from polycue.plan.git import exclude_names
from polycue.plan.study import open_study, select_sources
from polycue.records import Recording, Segment
from polycue.tasks.base import Task
from polycue.text import escape_file_name

END_OF_RECORDING = 1e7
"""Seconds. The coded time is cut to the recording's end when it is used."""


def add_files(root: Path, paths: Sequence[Path], *, is_confirmed: bool) -> Iterator[str]:
    """Store the checked labels of the files `paths`, and yield a line about each.

    A directory stands for its ELAN files. If `is_confirmed`, predictions count as checked even if
    they are unchanged. The problems of all files are raised together, after the others are stored.
    """
    importer, problems = _LabelImporter(root), []
    files = [f for path in paths for f in (sorted(path.glob("*.eaf")) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"{paths[0]}: holds no ELAN file")
    for path in files:
        try:
            yield from (f"{path}  {line}" for line in importer.add_file(path, is_confirmed))
        except InputError as error:
            message = str(error)
            problems.append(message if str(path) in message else f"{path}: {message}")
    if importer.label_files:
        add_dvc_output(importer.study.home, LABEL_DIRECTORY.as_posix())
    if importer.stored_count:
        yield "Run `snakemake` or `dvc repro` to train on them."
    raise_input_errors(problems)


class _LabelImporter:
    """Matches annotation files to the recordings and tasks of the study in `root`."""

    def __init__(self, root: Path) -> None:
        self.study, self.stored_count = open_study(root), 0
        params, recordings = self.study.params, self.study.corpus.recordings
        tasks = [params.tasks[name] for name in list_coded_tasks(params)]
        self.tasks = {get_label_name(task): task for task in tasks}
        self.recordings = {recording.id: recording for recording in recordings}
        self.ids_by_stem = {escape_file_name(id_): id_ for id_ in self.recordings}
        self.index = RowIndex([self._build_row(recording) for recording in recordings])
        self.spellings: dict[str, dict[str, str]] = defaultdict(dict)
        for name, task in self.tasks.items():
            labels = {label for recording in recordings for label in _list_labels(recording, name)}
            labels |= {*getattr(task, "labels", {}).values(), getattr(task, "background", "")}
            if task.kind != "regress":
                self.spellings[name] = {compute_comparison_key(x): x for x in sorted(labels) if x}
        self.label_files = {
            (added.recording, added.name): (path, added)
            for path, added in reversed(read_label_files(self.study.home).items())
        }

    def add_file(self, path: Path, is_confirmed: bool) -> Iterator[str]:
        """Store each tier of `path` that a task learns from."""
        if not path.is_file():
            raise InputError("no such file")
        file = read_annotation_file(path)
        raise_input_errors([*file.problems, *find_segment_problems(file.segments)])
        for key, group in file.groups.items():
            recording = self._find_recording([*filter(None, key[:2])] or [path.name], file)
            row = self._build_row(recording)
            shift = synchronize_streams(row, file.time_origins, None)
            for name, segments in self._select_tiers(group).items():
                lines = self._add_tier(recording, name, segments, file, shift, is_confirmed)
                yield from (f"{name}: {line}" for line in lines)

    def _add_tier(
        self,
        recording: Recording,
        name: str,
        segments: Sequence[Segment],
        file: AnnotationFile,
        shift: float,
        is_confirmed: bool,
    ) -> Iterator[str]:
        """Store the checked part of the tier `segments` of `file`, `shift` seconds later."""
        path, stored = self.label_files.get((recording.id, name), (None, None))
        # The directory of a later round still has the files that were confirmed in an earlier one.
        if stored and stored == self._build_labels(recording, name, segments, shift):
            yield "already added"
            return
        review = select_confirmed_segments(
            segments, file.checksums, is_confirmed=is_confirmed or None
        )
        if review.unconfirmed_tiers or review.undecidable_tiers:
            yield "not added, being unchanged. If it is checked, add this file with --confirmed"
            return
        self._check_recording(recording, name)
        if not (added := self._build_labels(recording, name, review.segments, shift)):
            yield "not added, having no label"
            return
        self._store_labels(recording, added, path)
        labels = [added.label] if added.label else [s.label for s in added.segments if s.label]
        count = f"{len(labels)} label{'s' * (len(labels) != 1)}"
        yield f"{added.label or count} for recording {recording.id}"
        spellings = self.spellings[name].values()
        if spellings and (new_labels := sorted(set(labels) - set(spellings))):
            yield f"new to the study: {', '.join(new_labels)}"
        if review.partial_tiers:
            end = max(segment.end for segment in review.segments)
            yield (
                f"only up to its last correction, at {end:.0f} s. If the rest is checked, add this "
                "file with --confirmed"
            )

    def _build_row(self, recording: Recording) -> ManifestRow:
        sources = select_sources(self.study, recording)
        file_names = [str(source.path) for source in sources.values()]
        return ManifestRow(recording.id, recording.subject, file_names=file_names, sources=sources)

    def _find_recording(self, names: Sequence[str], file: AnnotationFile) -> Recording:
        """Match the media that the file links, and then its name."""
        stem = Path(names[0]).stem
        for name in self.tasks:
            stem = stem.removesuffix(f".{escape_file_name(name)}")
        # `reserve_stem` appends ~2 and so on to a name that is taken.
        named_id = self.ids_by_stem.get(stem) or self.ids_by_stem.get(re.sub(r"~\d+$", "", stem))
        for name in (*file.time_origins, named_id or "", *names):
            ids = [row.id for rows in self.index.find_rows(name, "recording") for row in rows]
            if named_id in ids or len(ids) == 1:
                return self.recordings[named_id if named_id in ids else ids[0]]
        raise InputError(
            f"names no single recording of the study. Name it after the recording's id, such as "
            f"{next(iter(self.ids_by_stem))}.eaf; a new recording needs a row in recordings.csv"
        )

    def _select_tiers(self, segments: Sequence[Segment]) -> dict[str, list[Segment]]:
        names = {name.casefold(): name for name in self.tasks}
        tiers = {segment.tier for segment in segments}
        if len(names) == 1 and len(tiers) <= 1:
            return {next(iter(self.tasks)): list(segments)}
        selected = defaultdict(list)
        for segment in segments:
            if name := names.get(segment.tier.casefold()):
                selected[name].append(segment)
        if not selected:
            raise InputError(f"has no tier named {' or '.join(self.tasks)}")
        return selected

    def _check_recording(self, recording: Recording, name: str) -> None:
        if _list_labels(recording, name) and name not in recording.added_names:
            raise InputError(
                f"recording {recording.id} has labels for {name} in the study's own data, and may "
                "be tested on. Correct those where they are"
            )
        if recording.split == "test" and self.study.params.splits.protocol == "column":
            raise InputError(
                f"recording {recording.id} is test data, whose labels must not start from a "
                "model's. Code it from scratch, and list that file in recordings.csv"
            )

    def _build_labels(
        self, recording: Recording, name: str, segments: Sequence[Segment], shift: float
    ) -> AddedLabels | None:
        """Return None if the task needs a label, and `segments` have none."""
        task, spellings = self.tasks[name], self.spellings[name]
        if task.kind != "segment" and not any(segment.label for segment in segments):
            return None
        segments = [
            Segment(
                s.start + shift,
                s.end + shift,
                _match_spelling(s.label, spellings),
                is_wall_clock=s.is_wall_clock,
            )
            for s in segments
        ]
        return _build_added_labels(recording.id, name, task, segments)

    def _store_labels(self, recording: Recording, added: AddedLabels, path: Path | None) -> None:
        """Write `added` to `path`, the recording's earlier file, or else to a new file."""
        inputs = [source.path for source in select_sources(self.study, recording).values()]
        directory, tag = self.study.home / LABEL_DIRECTORY, f".{escape_file_name(added.name)}"

        def write_file(stem: Path) -> list[Path]:
            added.write_file(path := stem.with_name(f"{stem.name}.json"))
            return [path]

        exclude_names(self.study.home, [LABEL_DIRECTORY.as_posix()])
        if path:  # `reserve_stem` would choose another name if the raw files have moved
            stem = path.with_suffix("")
        else:
            stem = reserve_stem(directory, escape_file_name(recording.id), inputs, tag)
        (path,) = write_outputs(stem, inputs, write_file)
        self.label_files[recording.id, added.name] = path, added
        self.stored_count += 1


def _list_labels(recording: Recording, name: str) -> list[str]:
    labels = [segment.label for segment in recording.segments if segment.tier == name]
    return list(filter(None, [recording.columns.get(name), *labels]))


def _match_spelling(label: str, spellings: Mapping[str, str]) -> str:
    """Return the study's spelling of `label`. A near miss is an error, and not a new class."""
    key = compute_comparison_key(label)
    if key not in spellings and not any(map(str.isdigit, key)):
        candidates = [other for other in spellings if abs(len(other) - len(key)) <= 1]
        for near in get_close_matches(key, candidates, 1, 0.8):
            raise InputError(f"the study has no label {label!r}; did you mean {spellings[near]}?")
    return spellings.get(key, label.strip())


def _build_added_labels(
    recording_id: str, name: str, task: Task, segments: Sequence[Segment]
) -> AddedLabels:
    if getattr(task, "target_columns", ()):
        labels = sorted({segment.label for segment in segments if segment.label})
        if len(labels) > 1:
            raise InputError(f"{name} takes one label for a recording, not {', '.join(labels)}")
        return AddedLabels(recording_id, name, labels[0])
    segments = [segment for segment in segments if segment.label or segment.end > segment.start]
    if task.kind == "segment" and all(segment.label for segment in segments):
        segments = [Segment(0, END_OF_RECORDING, ""), *segments]
    annotator = getattr(task, "annotator", None) or ""
    segments = [replace(segment, tier=name, annotator=annotator) for segment in segments]
    return AddedLabels(recording_id, name, "", segments)
