"""The option `--out` of the commands that write participants' data."""

from collections.abc import Callable
from pathlib import Path

import click


def build_output_option(
    default: str | None, description: str = "The directory to write to."
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return the option's decorator. When the command ends, git ignores what it wrote there."""
    return click.option(
        "--out", type=Path, default=default, callback=_register_exclusion, help=description
    )


def _register_exclusion(context: click.Context, _: object, directory: Path | None) -> Path | None:
    @context.call_on_close
    def exclude_written_files() -> None:
        if directory and directory.is_dir():
            from polycue.runner.output_exclusion import exclude_outputs

            exclude_outputs(directory)

    return directory
