"""Keeps the output of commands out of git where its directory has no .gitignore of polycue's."""

from pathlib import Path

from polycue.export.receipts import RECEIPT_DIRECTORY, RELEASED_RECEIPT, list_output_names
from polycue.plan.git import exclude_files

DEFAULT_OUTPUT_DIRECTORIES = ("evaluation", "extracted", "generated", "predictions", "synchrony")
"""The defaults of `--out`."""


def exclude_outputs(directory: Path) -> None:
    """Make git ignore the files that polycue wrote in `directory`, and none of the user's."""
    if paths := _list_written_paths(directory):
        exclude_files(directory.resolve(), paths)


def _list_written_paths(directory: Path) -> list[Path]:
    """Return the outputs and receipts in `directory`, and in its subdirectories of outputs."""
    names = {*list_output_names(directory), RECEIPT_DIRECTORY, RELEASED_RECEIPT}
    paths = [path for name in names if (path := directory / name).exists()]
    for receipts in directory.glob(f"*/{RECEIPT_DIRECTORY}"):
        if not receipts.parent.is_symlink():
            paths += _list_written_paths(receipts.parent)
    return paths
