"""`polycue synchrony`: the windowed lagged cross-correlation of two recordings, with no study."""

from pathlib import Path
from typing import Any

import click

from polycue.cli.output_option import build_output_option
from polycue.errors import InputError


@click.command("synchrony")
@click.argument("files", metavar="[KIND=]FILE [KIND=]FILE", nargs=2)
@click.option("--columns", nargs=2, metavar="NAME NAME", help="A column of `extract` for each.")
@click.option("--people", nargs=2, metavar="ID ID", help="The person in each, among several.")
@click.option("--window", type=float, help="The seconds of each window; by default 10.")
@click.option("--max-lag", type=float, help="The seconds by which either may lead; by default 2.")
@build_output_option("synchrony")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="As for `extract`.")
def measure_file_synchrony(
    files: tuple[str, str], out: Path, assignments: tuple[str, ...], **options: Any
) -> None:
    """Cross-correlate two recordings over time, with no study.

    Writes the peak correlation in each window and its lag. A positive lag means that the first
    leads. Name one file twice for two of its columns or people.
    """
    from polycue.config.files import parse_assignments
    from polycue.export.receipts import reserve_stem, write_outputs
    from polycue.extractor.inputs import build_params, list_files
    from polycue.extractor.synchrony import measure_synchrony
    from polycue.text import escape_file_name

    settings = parse_assignments(assignments)
    table = measure_synchrony(*files, settings=settings, **options)
    if not table["peak_r"].count():
        raise InputError(f"{' and '.join(files)}: are never both measured and varying in a window")
    paths = [file.path for file in list_files(files, build_params(settings), [])]

    def write_table(stem: Path) -> list[Path]:
        table.to_csv(path := Path(f"{stem}.csv"), index=False)
        return [path]

    name = escape_file_name("_".join(dict.fromkeys(path.stem for path in paths)))
    (path,) = write_outputs(reserve_stem(out, name, paths, ".synchrony"), paths, write_table)
    click.echo(
        f"{path}: {' with '.join(table.attrs['series'])}, median peak r "
        f"{table['peak_r'].median():.2f}, median lag {table['peak_lag_s'].median():+z.2f} s "
        "(positive if the first leads)"
    )
