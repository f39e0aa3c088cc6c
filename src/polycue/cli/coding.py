"""`polycue suggest` and `polycue add`: the coding loop."""

from pathlib import Path

import click

from polycue.cli.output_option import build_output_option

DEFAULT_COUNT = 5
_study_option = click.option("--study", type=Path, default=Path(), help="The study's directory.")


@click.command("suggest")
@click.option("--count", type=click.IntRange(1), help=f"Recordings; by default {DEFAULT_COUNT}.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Their total duration.")
@click.option("--task", help="The task to code, if the study has several.")
@build_output_option(None, "The directory to write to; by default coding/suggestions.")
@_study_option
def suggest_recordings(
    count: int | None, minutes: float | None, task: str | None, out: Path | None, study: Path
) -> None:
    """Write pre-filled ELAN files for the recordings most worth coding next.

    They are chosen among the study's recordings that have no labels yet.
    """
    from polycue.coding.suggest import write_suggestions

    count = count or (None if minutes else DEFAULT_COUNT)
    for line in write_suggestions(study, task, out, count=count, minutes=minutes):
        click.echo(line)


@click.command("add")
@click.argument("files", metavar="FILE...", type=Path, nargs=-1, required=True)
@click.option("--confirmed", is_flag=True, help="The files were checked, even where unchanged.")
@_study_option
def add_annotations(files: tuple[Path, ...], confirmed: bool, study: Path) -> None:
    """Add corrected annotations to the study's training data.

    Each FILE is an annotation file, or a directory of ELAN files. The test data stays as it is.
    """
    from polycue.coding.add import add_files

    for line in add_files(study, files, is_confirmed=confirmed):
        click.echo(line)
