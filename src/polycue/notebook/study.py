"""A study's features, predictions and measures, with their ids, times and folds."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

from polycue.archive import read_header
from polycue.config.validate import suggest_nearest
from polycue.errors import InputError
from polycue.evaluation.results import FUSED
from polycue.export.dataframes import NAME_COLUMNS, parse_numeric_columns, read_result_table
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.plan.tasks import add_time_bases
from polycue.plan.units import Unit
from polycue.runner.jobs import compute_required_units
from polycue.stages.evaluate import read_evaluations
from polycue.stages.examples import deserialize_example
from polycue.stages.time_base import read_time_bases
from polycue.text import escape_file_name
from polycue.track_archive import read_track
from polycue.track_table import tabulate_track


class Study:
    """The study in the directory `path`, as its params.yaml and recordings are now.

    Each method computes what the study's cache lacks, so no result is of earlier parameters. A
    `task` or `stream` may be omitted if the study has only one.
    """

    def __init__(self, path: str | Path = ".") -> None:
        self._study = open_study(Path(path).expanduser())
        self._plan = plan_study(self._study)
        self._store = Store(self._study.root, self._study.home)

    def __repr__(self) -> str:
        params, count = self._study.params, len(self._study.corpus.recordings)
        return (
            f"<Study {self._study.root.name}: {count} recordings; streams "
            f"{', '.join(params.streams)}; tasks {', '.join(params.tasks)}>"
        )

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """A row for each recording: `recording`, `subject`, `group` and its further columns."""
        table = pd.DataFrame(
            {"recording": r.id, "subject": r.subject, "group": r.group}
            | {name: cell for name, cell in r.columns.items() if name != "recording"}
            for r in self._study.corpus.recordings
        )
        return parse_numeric_columns(table, set(table.columns) - set(NAME_COLUMNS))

    def load_features(
        self,
        stream: str | None = None,
        *,
        recordings: Iterable[str] | None = None,
        task: str | None = None,
    ) -> pd.DataFrame:
        """Return a row for each frame of `stream`, as extracted, with NaN for what is unmeasured.

        The first columns are `recording`, `subject`, `fold` and `time` (seconds). `fold` is that in
        which `task`, by default the first, tests the frame. `recordings` selects some by id.
        """
        streams = self._plan.streams
        stream = _select_name("stream", stream, streams)
        units = streams[stream].features
        ids = [recordings] if isinstance(recordings, str) else list(recordings or units)
        ids = [_select_name("recording", id_, units) for id_ in ids]
        time_base_unit = add_time_bases(self._plan.graph, self._study, streams, list(streams))
        time_base_path, *paths = self._compute_units([time_base_unit, *map(units.__getitem__, ids)])
        time_bases = read_time_bases(time_base_path)
        tables = [
            tabulate_track(time_bases[id_].align_track(stream, track)).assign(_recording=id_)
            for id_, path in zip(ids, paths, strict=True)
            if (track := read_track(path))
        ]
        if not tables:
            raise InputError(f"the stream {stream} has no measurement in these recordings")
        table = pd.concat(tables, ignore_index=True)
        task = task or next(iter(self._plan.tasks))
        return self._prepend_ids(table, table.pop("_recording"), table["time"], task)

    def load_predictions(self, task: str | None = None, model: str | None = None) -> pd.DataFrame:
        """Return the held-out predictions of `model`, by default `auto` or the task's first.

        A row is an example or a frame: `recording`, `subject`, `fold`, `start`, `end`, `truth`,
        `predicted` and `confidence`. What has no label or was not measured is NaN.
        """
        task = _select_name("task", task, self._plan.tasks)
        evaluations = self._plan.tasks[task].add_evaluations().evaluations
        model = _select_name("model", model or next(iter(evaluations)), evaluations)
        (path,) = self._compute_units([evaluations[model]])
        columns = vars(read_evaluations(path)[FUSED].predictions)
        table = pd.DataFrame(columns).drop(columns="error")
        is_numeric = self._study.params.tasks[task].kind == "regress"
        for name in ("truth", "predicted"):
            table[name] = table[name].mask(table[name] == "").astype(float if is_numeric else str)
        return self._prepend_ids(table, table.pop("recording"), table["start"], task)

    def load_measures(self, task: str | None = None) -> pd.DataFrame:
        """Return the task's table of behavioural measures, with each recording's test `fold`."""
        table = self.load_table("measures", task)
        ids = table.pop("recording")
        return self._prepend_ids(table.drop(columns="subject"), ids, None, task)

    def load_table(self, name: str, task: str | None = None) -> pd.DataFrame:
        """Return results/tables/`task`.`name`.csv, such as `importance` or `guessing`."""
        prefix = f"tables/{escape_file_name(_select_name('task', task, self._plan.tasks))}."
        units = [unit for unit in self._plan.published if unit.call.endswith("build_result_files")]
        with ZipFile(self._compute_units(units)[0]) as archive:
            members = {
                member.removeprefix(prefix).removesuffix(".csv"): member
                for member in archive.namelist()
                if member.startswith(prefix)
            }
            content = BytesIO(archive.read(members[_select_name("table", name, members)]))
        return read_result_table(content)

    def _compute_units(self, units: Sequence[Unit]) -> list[Path]:
        compute_required_units(self._study, self._plan.graph, units, self._store, name="study")
        return [self._store.get_path(unit) for unit in units]

    def _prepend_ids(
        self, table: pd.DataFrame, ids: pd.Series, times: pd.Series | None, task: str | None
    ) -> pd.DataFrame:
        """Put `recording`, `subject` and `fold` first. Data that is never tested has no fold."""
        task_plan = self._plan.tasks[_select_name("task", task, self._plan.tasks)]
        examples = self._compute_units([run.examples for run in task_plan.test_runs])
        folds, starts = dict[str, int](), dict[str, float]()
        for index, path in enumerate(examples):
            for example in map(deserialize_example, read_header(path)["held_out"]):
                folds[example.recording] = index
                starts[example.recording] = min(
                    example.start, starts.get(example.recording, np.inf)
                )
        fold = ids.map(folds).astype("Int64")
        if times is not None and self._study.params.splits.protocol == "time":
            fold = fold.mask(times < ids.map(starts) - 1e-9)
        subjects = {r.id: r.subject for r in self._study.corpus.recordings}
        first = pd.DataFrame({"recording": ids, "subject": ids.map(subjects), "fold": fold})
        table = table.rename(columns={name: f"recording_{name}" for name in first})
        return pd.concat([first, table], axis=1)


def _select_name(noun: str, name: str | None, names: Collection[str]) -> str:
    if name is None and len(names) > 1:
        raise InputError(f"the study has several {noun}s; name one of {', '.join(names)}")
    if name is not None and name not in names:
        raise InputError(f"there is no {noun} {name}; {suggest_nearest(name, names)}")
    return name or next(iter(names))
