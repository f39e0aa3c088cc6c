"""The report stage of an experiment: its tables and figures."""

from collections.abc import Sequence
from pathlib import Path

from polycue.archive import Artifact
from polycue.evaluation.results import TaskArtifacts
from polycue.experiments.base import Experiment, Variant
from polycue.stages.directory_artifact import build_directory_artifact
from polycue.stages.load_results import load_task_results


def build_experiment_summary(
    name: str, experiment: Experiment, results: Sequence[tuple[Variant, TaskArtifacts[Path]]]
) -> Artifact:
    """Summarise the `results` of each variant of `experiment`, to publish as results/<name>/."""

    def write_files(directory: Path) -> None:
        (directory / name).mkdir()
        variant_results = [(variant, load_task_results(task)) for variant, task in results]
        experiment.write_summary(variant_results, directory / name)

    return build_directory_artifact(write_files)
