"""The hidden commands that dvc.yaml runs: `polycue fingerprint` and `polycue up-to-date`."""

import sys
from pathlib import Path

import click

from polycue.runner.dvc_run import is_recorded_current


@click.command("fingerprint", hidden=True)
def write_fingerprints() -> None:
    """Write data/fingerprints/<stage>, which changes exactly when that stage's artifacts do."""
    from polycue.runner.fingerprints import start_dvc_run

    start_dvc_run(Path.cwd())


@click.command("up-to-date", hidden=True)
@click.argument("stage")
def check_up_to_date(stage: str) -> None:
    """Exit with status 0 if this DVC run's `fingerprint` stage found STAGE up to date, else 1."""
    if not is_recorded_current(stage):
        sys.exit(1)
    click.echo(f"{stage}: up to date", err=True)
