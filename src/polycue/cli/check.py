"""`polycue check`: validate a study before running it."""

from pathlib import Path

import click


@click.command()
@click.argument("study", type=Path, default=Path())
def check(study: Path) -> None:
    """List every problem in the parameters and data, or summarise the study."""
    from polycue.plan.check import check_study

    click.echo("\n".join([*check_study(study), "No problems found."]))
