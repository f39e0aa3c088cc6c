"""Predicts many recordings, and combines those of a table into two tables."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from polycue.errors import InputError, raise_input_errors
from polycue.evaluation.measures import MEASURE_COLUMNS
from polycue.export.receipts import reserve_stem, write_outputs
from polycue.export.table import write_table
from polycue.predictor.batches import group_batches, map_batches
from polycue.predictor.combined import (
    Row,
    build_measure_rows,
    build_recording_rows,
    list_prediction_columns,
    rename_metadata,
)
from polycue.predictor.model import Prediction, Predictor
from polycue.predictor.outputs import write_prediction
from polycue.predictor.recording_files import RecordingFiles
from polycue.predictor.recording_table import ListedFiles, list_table_files, read_recording_table
from polycue.predictor.summary import describe_prediction
from polycue.text import escape_file_name

if TYPE_CHECKING:
    import pandas as pd

TABLE_NAMES = ("predictions", "measures")


@dataclass(frozen=True)
class PredictOptions:
    """What to make of each recording."""

    model: str | None = None
    """As in `Predictor.predict_all`."""
    output_directory: Path | None = None
    """Where each recording's own files go; None to write none."""
    output_flags: Mapping[str, bool] = field(default_factory=dict)
    """The keyword arguments of `write_prediction`."""


@dataclass
class BatchResult:
    """What was made of one or more recordings."""

    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    rows: dict[str, list[Row]] = field(default_factory=lambda: {n: [] for n in TABLE_NAMES})
    """By table name, for recordings from a table."""


class PredictedTables(NamedTuple):
    """The content of predictions.csv and measures.csv."""

    predictions: pd.DataFrame
    measures: pd.DataFrame

    def __repr__(self) -> str:
        return f"<{len(self.predictions)} predictions and {len(self.measures)} measures>"


def predict_table(
    predictor: Predictor, path: str | Path, *, model: str | None = None
) -> PredictedTables:
    """Predict each recording of the table at `path`, in parallel, and write no file.

    `predictor` is a result of `polycue.load`, and `model` is as in `Predictor.predict_all`. A
    recording that cannot be read gives a warning, and rows with a `reason` and no `label`.
    """
    import pandas as pd

    from polycue.export.dataframes import NAME_COLUMNS, parse_numeric_columns

    problems: list[str] = []
    corpus = read_recording_table(Path(path), predictor.params.streams, problems)
    recordings = list_table_files(corpus.recordings, predictor.header.files)
    results = list(predict_recordings(predictor, recordings, PredictOptions(model)))
    for problem in (*problems, *(problem for result in results for problem in result.problems)):
        warnings.warn(problem, stacklevel=2)
    tables = combine_rows(predictor, recordings, results)
    metadata_names = rename_metadata(recordings[0].recording.columns).keys() - NAME_COLUMNS
    frames = (pd.DataFrame(rows, columns=names) for names, rows in tables.values())
    return PredictedTables(*(parse_numeric_columns(frame, metadata_names) for frame in frames))


def predict_recordings(
    predictor: Predictor,
    recordings: Sequence[RecordingFiles],
    options: PredictOptions,
    *,
    worker_count: int | None = None,
) -> Iterator[BatchResult]:
    """Yield the results for `recordings`. One that is unusable does not stop the others."""
    predictor.select_models(options.model)
    if directory := options.output_directory:
        # Recordings of one name get their suffixes in order, whichever worker finishes first.
        name_counts = Counter(recording.name.casefold() for recording in recordings)
        for recording in recordings:
            if name_counts[recording.name.casefold()] > 1:
                _reserve_recording_stem(directory, recording)
    batches = group_batches(predictor, recordings)
    function = partial(_predict_batch, options)
    return map_batches(function, predictor, batches, title="predict", worker_count=worker_count)


def combine_rows(
    predictor: Predictor, recordings: Sequence[ListedFiles], results: Sequence[BatchResult]
) -> dict[str, tuple[list[str], list[Row]]]:
    """Return the header and the rows of each of `TABLE_NAMES`, in the order of `recordings`."""
    metadata_names = list(rename_metadata(recordings[0].recording.columns))
    headers = (
        list_prediction_columns(predictor, metadata_names),
        [*MEASURE_COLUMNS, "task", *metadata_names],
    )
    indices = {recording.name: index for index, recording in enumerate(recordings)}
    tables = {}
    for name, header in zip(TABLE_NAMES, headers, strict=True):
        rows = [row for result in results for row in result.rows[name]]
        tables[name] = header, sorted(rows, key=lambda row: indices[row["recording"]])
    return tables


def write_combined_tables(
    tables: Mapping[str, tuple[list[str], list[Row]]], table_path: Path, directory: Path
) -> list[Path]:
    """Write the result of `combine_rows`. The tables of another `table_path` are kept."""
    paths, problems = [], []
    for name, (header, rows) in tables.items():
        stem = reserve_stem(directory, name, [table_path])
        try:
            paths += write_outputs(stem, [table_path], partial(_write_csv, header, rows))
        except InputError as error:
            problems.append(str(error))
    raise_input_errors(problems)
    return paths


def _write_csv(header: Sequence[str], rows: Sequence[Mapping[str, Any]], stem: Path) -> list[Path]:
    write_table(rows, path := stem.with_name(f"{stem.name}.csv"), header=header)
    return [path]


def _reserve_recording_stem(directory: Path, recording: RecordingFiles) -> Path:
    name = escape_file_name(recording.name)
    is_reserved = isinstance(recording, ListedFiles) and name.casefold() in TABLE_NAMES
    return reserve_stem(directory, name, recording.paths, ".recording" * is_reserved)


def _predict_batch(
    options: PredictOptions, predictor: Predictor, batch: Sequence[RecordingFiles]
) -> BatchResult:
    result, readings = BatchResult(), []
    for recording in batch:
        try:
            readings.append(predictor.read(recording))
        except InputError as error:
            _add_failure(result, predictor, [recording], error)
    try:
        predictions = predictor.predict_all(readings, model=options.model) if readings else []
    except InputError as error:
        _add_failure(result, predictor, [reading.files for reading in readings], error)
        return result
    for prediction in predictions:
        _add_prediction(result, predictor, prediction, options)
    return result


def _add_failure(
    result: BatchResult,
    predictor: Predictor,
    recordings: Sequence[RecordingFiles],
    error: InputError,
) -> None:
    """A table's recording keeps its place in predictions.csv, so that none goes missing unseen."""
    result.problems.append(str(error))
    result.rows["predictions"] += [
        {"recording": item.name, "subject": item.recording.subject, "task": task, "label": ""}
        | rename_metadata(item.recording.columns)
        | {"reason": str(error)}
        for item in recordings
        if isinstance(item, ListedFiles)
        for task in predictor.tasks
    ]


def _add_prediction(
    result: BatchResult, predictor: Predictor, prediction: Prediction, options: PredictOptions
) -> None:
    files = prediction.reading.files
    if isinstance(files, ListedFiles):
        arguments = predictor, prediction, files.recording
        result.rows["predictions"] += build_recording_rows(*arguments)
        result.rows["measures"] += build_measure_rows(*arguments, options.model)
    if options.output_directory:
        stem = _reserve_recording_stem(options.output_directory, files)
        try:
            write_prediction(predictor, prediction, stem, **options.output_flags)
        except InputError as error:
            result.problems.append(str(error))
        else:
            result.lines += describe_prediction(prediction, stem.name)
