"""`polycue generate`: sample a class's motion, or impute what a recording lacks."""

from pathlib import Path

import click

from polycue.cli.output_option import build_output_option
from polycue.errors import InputError


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--label", help="The class to sample or to fill in; by default each, or unknown.")
@click.option("--stream", "streams", multiple=True, help="A stream to generate; by default all.")
@click.option("--frames", type=click.IntRange(1, 100_000), help="Frames to sample or to score.")
@click.option("--errors", is_flag=True, help="Measure the generation error on held-out clips.")
@click.option("--task", help="The task that defines the classes; by default the first.")
@click.option("--updates", type=click.IntRange(1), default=1000, help="Training steps per model.")
@click.option("--study", type=Path, default=Path(), help="A study's directory.")
@build_output_option("generated")
def generate(
    files: tuple[str, ...],
    label: str | None,
    streams: tuple[str, ...],
    frames: int | None,
    errors: bool,
    task: str | None,
    updates: int,
    study: Path,
    out: Path,
) -> None:
    """Sample a class's motion, or fill in a missing modality.

    Without FILE it samples. With recordings, named as for `predict`, it fills their gaps and
    generates the streams that they lack. Writes each result as CSV and as an animation or a plot.
    """
    if errors and (files or label):
        raise InputError("--errors scores the study's held-out clips; it takes no FILE or --label")
    from polycue.generation.study_generator import StudyGenerator

    generator = StudyGenerator(study, task, streams, update_count=updates)
    if errors:
        paths = generator.write_errors(out, frame_count=frames)
    elif files:
        paths = generator.write_imputations(files, label, out)
    else:
        paths = generator.write_samples(label, out, frame_count=frames)
    file_count = 0
    for path in paths:
        click.echo(path)
        file_count += 1
    click.echo(f"Wrote {file_count} files." if file_count else "There was nothing to generate.")
