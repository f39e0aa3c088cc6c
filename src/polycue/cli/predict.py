"""`polycue predict` and `polycue evaluate`: apply a study's final model to other recordings."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polycue.cli.output_option import build_output_option
from polycue.errors import InputError, raise_input_errors

if TYPE_CHECKING:
    from polycue.predictor.model import Predictor

MAX_PRINTED_RECORDINGS = 50
"""The predictions for a longer table are not printed."""


def _add_model_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--study", type=Path, default=Path(), help="A study's directory, or a model.npz."
        ),
        click.option(
            "--set",
            "assignments",
            metavar="KEY=VALUE",
            multiple=True,
            help="How a stream's files are read, such as streams.wrist.rate=50.",
        ),
        click.option(
            "--allow-code",
            metavar="FILE",
            multiple=True,
            help="A Python file or package of the study's own that the model may run.",
        ),
        click.option("--cores", type=click.IntRange(1), help="Processes to use; by default all."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _load_predictor(
    study: Path, assignments: tuple[str, ...], allow_code: tuple[str, ...]
) -> Predictor:
    from polycue.config.files import parse_assignments
    from polycue.predictor.model import Predictor

    return Predictor(study, settings=parse_assignments(assignments), allow_code=allow_code)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@build_output_option("predictions")
@click.option("--model", help="One of the trained models, instead of auto.")
@_add_model_options
@click.option("--video", is_flag=True, help="Also write the video with its people and labels.")
@click.option("--faces", is_flag=True, help="Also write the aligned faces as video.")
@click.option("--features", is_flag=True, help="Also write each stream's features as a table.")
def predict(
    files: tuple[str, ...], out: Path, model: str | None, cores: int | None, **options: Any
) -> None:
    """Label new recordings with a study's trained model.

    Each FILE is a recording or a directory of them; STREAM=FILE names a stream. Writes CSV, JSON,
    ELAN and TextGrid files. For a table such as recordings.csv, also writes one predictions.csv and
    one measures.csv. Input that is unlike the training data gets a reason and no label.
    """
    from polycue.predictor import recording_table, table_prediction

    flags = {name: options.pop(name) for name in ("video", "faces", "features")}
    predictor, problems, listed = _load_predictor(**options), list[str](), []
    table_path, streams = Path(files[0]), predictor.params.streams
    if len(files) == 1 and recording_table.is_recording_table(table_path, streams):
        corpus = recording_table.read_recording_table(table_path, streams, problems)
        listed = recording_table.list_table_files(corpus.recordings, predictor.header.files)
    if not (recordings := listed or predictor.takes(files)):
        raise InputError("the files hold no recording; name the recordings, or their directory")
    if predictor.pools_recordings and not listed:
        click.echo(f"The {len(recordings)} recordings are standardised together, as one person's.")
    predict_options, results = table_prediction.PredictOptions(model, out, flags), []
    for result in table_prediction.predict_recordings(
        predictor, recordings, predict_options, worker_count=cores
    ):
        results.append(result)
        problems += result.problems
        for line in result.lines if len(listed) <= MAX_PRINTED_RECORDINGS else ():
            click.echo(line)
    if listed:
        tables = table_prediction.combine_rows(predictor, listed, results)
        for path in table_prediction.write_combined_tables(tables, table_path, out):
            click.echo(path)
    raise_input_errors(problems)
    click.echo(f"Written to {out}/")


@click.command()
@click.argument("table", metavar="RECORDINGS.CSV", type=Path)
@build_output_option("evaluation")
@_add_model_options
def evaluate(table: Path, out: Path, cores: int | None, **options: Any) -> None:
    """Score a study's trained model on other labelled recordings.

    Writes metrics.json, a report and tables, as a study does. Recordings that the model was
    trained on are refused.
    """
    from polycue.predictor.evaluation import evaluate_table

    for line in evaluate_table(_load_predictor(**options), table, out, worker_count=cores):
        click.echo(line)
