"""`polycue init`: create a study."""

from pathlib import Path

import click


@click.command()
@click.argument("directory", metavar="DIR", type=Path)
@click.option("--recipe", help="A public data set's recipe. Without this or --data, the demo.")
@click.option("--data", "data_path", type=Path, help="The data's directory, or its recordings.csv.")
@click.option("--pattern", help="The structure of file names, such as {subject}_{label}_{take}.")
@click.option("--preset", help="The settings of a paper, such as chalearn.")
@click.option(
    "--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A parameter, as YAML."
)
def init(
    directory: Path,
    recipe: str | None,
    data_path: Path | None,
    pattern: str | None,
    preset: str | None,
    assignments: tuple[str, ...],
) -> None:
    """Create a study in DIR, ready for `snakemake` and `dvc repro`.

    If the data has no recordings.csv, one is drafted in DIR. No file is overwritten.
    """
    from polycue.config.files import parse_assignments
    from polycue.scaffold.preview import preview_study
    from polycue.scaffold.study import create_study

    create_study(
        directory,
        recipe=recipe,
        data_path=data_path,
        pattern=pattern,
        preset=preset,
        overrides=parse_assignments(assignments),
        log=click.echo,
    )
    for line in preview_study(directory):
        click.echo(line)
    click.echo(
        f"Created {directory}. In it, `polycue check` checks the data and `snakemake` runs the "
        "pipeline."
    )
