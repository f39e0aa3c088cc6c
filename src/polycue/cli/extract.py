"""`polycue extract`: measure files without a study."""

import sys
from pathlib import Path

import click

from polycue.cli.output_option import build_output_option
from polycue.errors import raise_input_errors


@click.command()
@click.argument("paths", metavar="[KIND=]PATH...", nargs=-1, required=True)
@build_output_option("extracted")
@click.option(
    "--set",
    "assignments",
    metavar="KEY=VALUE",
    multiple=True,
    help="A parameter, as YAML. A stream is named after its kind: streams.signal.rate=30.",
)
@click.option("--video", is_flag=True, help="Also write each video with its people drawn on it.")
def extract(paths: tuple[str, ...], out: Path, assignments: tuple[str, ...], video: bool) -> None:
    """Measure recordings as tables, with no study, labels or model.

    Each PATH is a file or a directory. KIND is face, body, audio, signal or skeleton; by default it
    is inferred. Writes <file stem>.<kind>.csv, whose first column is the time in seconds.
    """
    from tqdm import tqdm

    from polycue.config.files import parse_assignments
    from polycue.extractor.batch import process_arguments

    # `tqdm.write` redraws the progress bar, which only a terminal shows.
    problems, echo = [], tqdm.write if sys.stderr.isatty() else click.echo
    for result in process_arguments(paths, parse_assignments(assignments), out, video=video):
        problems += result.problems
        for message in result.messages:
            echo(message)
    raise_input_errors(sorted(problems))
