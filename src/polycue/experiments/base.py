"""The interface of an experiment: a parameter sweep that reuses the study's cache."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polycue.evaluation.results import TaskResults
from polycue.settings import Settings


@dataclass(frozen=True)
class Variant:
    """One point of a sweep."""

    task: str
    labels: Mapping[str, Any]
    """JSON values that identify the variant: the leading columns of the experiment's table."""
    overrides: Mapping[str, Any]
    """Parameter values by dotted key, such as `tasks.word.models`."""


type VariantResults = Sequence[tuple[Variant, TaskResults]]


class Experiment(Settings):
    """The parameters under `experiments.<name>`; `snakemake <name>` runs the experiment.

    A subclass's module is imported to validate parameters, so it defers heavy imports.
    """

    @abstractmethod
    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        """Build the variants to run from the study's `params`, with every default filled in.

        Raises `InputError` if the experiment applies to no task of the study.
        """

    @abstractmethod
    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        """Write tables and figures into an empty directory, published as results/<name>/.

        `results` pairs each variant with its task's results, in the order of `build_variants`.
        """


def list_task_names(params: Mapping[str, Any], *kinds: str) -> list[str]:
    """List the tasks in `params` whose kind is one of `kinds`."""
    return [name for name, task in params["tasks"].items() if task["kind"] in kinds]


def group_rows[Row: Mapping[str, Any]](rows: Sequence[Row], column: str) -> dict[Any, list[Row]]:
    """Group `rows` by their value in `column`, in order of first appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups
