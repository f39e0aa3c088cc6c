"""results/summary.json: the few scores that `dvc exp show` and `dvc metrics` display."""

import json
from pathlib import Path

from polycue.config.params import AUTO
from polycue.plan.publish import ResultDirectory
from polycue.plan.study import Study

SUMMARY_PATH = "results/summary.json"


def write_summary(study: Study, results: ResultDirectory) -> list[Path]:
    """Derive the summary from results/metrics.json, and return the paths written.

    There are none unless the study's dvc.yaml declares the summary.
    """
    if not _is_declared(study.root):
        return []
    return [results.write_file(Path(SUMMARY_PATH).name, _render_summary(study))]


def is_summary_current(study: Study) -> bool:
    """Return whether `write_summary` has nothing to change. results/metrics.json must exist."""
    path = study.root / SUMMARY_PATH
    return not _is_declared(study.root) or (
        path.is_file() and path.read_bytes() == _render_summary(study)
    )


def _is_declared(root: Path) -> bool:
    """DVC would not restore an undeclared summary, which could then describe other parameters."""
    path = root / "dvc.yaml"
    return path.is_file() and SUMMARY_PATH.encode() in path.read_bytes()


def _render_summary(study: Study) -> bytes:
    """For each task: the primary metric of its main model, then that of its other listed models.

    The main model is `auto`, or else the first listed. Its column is not named after it, so that
    experiments with different models line up.
    """
    metrics = json.loads((study.root / "results" / "metrics.json").read_bytes())
    summary = {}
    for task_name, task in study.params.tasks.items():
        metric = task.primary_metric
        scores = {
            model: {metric: metrics[task_name][model]["fused"].get(metric)} for model in task.models
        }
        summary[task_name] = scores.pop(AUTO if AUTO in scores else task.models[0]) | scores
    return f"{json.dumps(summary, indent=2)}\n".encode()
