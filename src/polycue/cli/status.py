"""`polycue status`."""

from pathlib import Path

import click


@click.command("status")
def show_status() -> None:
    """Show what a run would compute, and why.

    For each stage, lists the parameters, raw files, labels, modules and libraries that changed
    since its last run. Changes nothing in the study.
    """
    from polycue.runner.state import StudyState
    from polycue.runner.status import format_status, get_status

    click.echo(format_status(get_status(StudyState(Path.cwd()))))
