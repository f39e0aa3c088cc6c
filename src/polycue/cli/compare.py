"""`polycue compare`."""

from pathlib import Path

import click

from polycue.errors import InputError


@click.command()
@click.argument("first", metavar="[A]", required=False)
@click.argument("second", metavar="[B]", default="workspace")
def compare(first: str | None, second: str) -> None:
    """Compare two experiments, with paired statistics.

    A and B are DVC experiments, git revisions or `workspace`, which B is by default. With no
    arguments, all experiments are ranked by their validation score.
    """
    from polycue.report.comparison import format_comparison, format_ranking
    from polycue.report.revisions import WORKSPACE, list_experiments, read_run

    study_directory = Path.cwd()
    names = [first, second] if first else ["HEAD", WORKSPACE, *list_experiments(study_directory)]
    runs_by_name = {name: read_run(study_directory, name) for name in names}
    runs = [run for name in names if (run := runs_by_name[name])]
    if len(runs) < (2 if first else 1):
        missing_names = ", ".join(name for name, run in runs_by_name.items() if not run)
        raise InputError(
            f"{missing_names}: no results to compare. Run `dvc exp run`, or `dvc repro` and commit"
        )
    click.echo(format_comparison(*runs) if first else format_ranking(runs))
