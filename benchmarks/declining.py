"""Print how often `predict` declines held-out data, as recorded and in other units.

`python -m benchmarks.declining DIRECTORY [CASE...]` needs POLYCUE_DATA. Each case is a study in
DIRECTORY, which caches its features. Each fold's references are fitted on its training data, and no
model is trained. An example of a `segment` task counts by its seconds.
"""

import os
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from polycue.archive import read_header
from polycue.config.files import merge_trees
from polycue.config.validate import validate_params
from polycue.corpus.recipes.registry import RECIPES
from polycue.export.table import write_table
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import Study, open_study
from polycue.plan.tasks import TaskPlan
from polycue.runner.jobs import compute_missing_units
from polycue.stages.examples import deserialize_example
from polycue.stages.references import fit_references
from polycue.stages.time_base import read_time_bases
from polycue.tasks.reference.stream_reference import NO_SAMPLE, StreamReference
from polycue.track import Track
from polycue.track_archive import read_track

CASES = (
    "utd_mhad",
    "avletters",
    "gesture_phase",
    "precog",
    "javanese_emotion",
    "hapt",
    "stress_e4",
)
E4_STREAMS = ("ACC", "EDA", "HR", "IBI", "TEMP")
FACTORS = (1, 9.81, 1 / 9.81, 57.3, 1 / 57.3, 0)
"""The features of a `signal` stream are multiplied by each; those of other kinds by 1 only."""
JAVANESE_STRIDE = 5


def open_case(directory: Path, name: str) -> Study:
    """Return the study of the data set `name`, with `directory` for its cache."""
    data = Path(os.environ["POLYCUE_DATA"]).resolve()
    directory.mkdir(parents=True, exist_ok=True)
    tree: dict[str, Any] = {"dataset": {"path": str(data / name)}}
    if name == "hapt":
        tree["streams"] = {stream: {"kind": "signal", "rate": 50} for stream in ("acc", "gyro")}
        tree["tasks"] = {"activity": {"kind": "segment"}}
    elif name == "stress_e4":
        rows = [
            {"id": path.name, "subject": path.name} | {s: path / f"{s}.csv" for s in E4_STREAMS}
            for path in sorted((data / name).glob("S*"))
        ]
        write_table(rows, directory / "recordings.csv")
        (data / name / "annotations.csv").copy_into(directory)
        tree = {"dataset": {"path": "."}, "streams": {s: {"kind": "signal"} for s in E4_STREAMS}}
        tree["tasks"] = {
            "windows": {"kind": "classify", "tier": "stress", "window": 60},
            "frames": {"kind": "segment", "tier": "stress"},
        }
    else:
        tree["face"] = {"model": str(next((data / "models").glob("*.onnx")))}
        tree["dataset"]["recipe"] = name
        tree = merge_trees(resolve_name(RECIPES[name]).PARAMS, tree)
    study = open_study(directory, validate_params(tree))
    stride = JAVANESE_STRIDE if name == "javanese_emotion" else 1
    return replace(
        study, corpus=replace(study.corpus, recordings=study.corpus.recordings[::stride])
    )


def measure_task(plan: TaskPlan, store: Store) -> dict[str, dict[float, list[float]]]:
    """Return the rejected and the total amount of held-out data, by stream and factor."""
    features = {
        stream: {key: store.get_path(unit) for key, unit in units.features.items()}
        for stream, units in plan.streams.items()
    }
    totals: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for units in plan.test_runs:
        examples, time_bases = store.get_path(units.examples), store.get_path(units.time_bases)
        references = fit_references(plan.task, examples, time_bases, features, per_subject=False)
        intervals = defaultdict(list)
        for example in map(deserialize_example, read_header(examples)["held_out"]):
            intervals[example.recording].append((example.start, example.end))
        time_base_by_id = read_time_bases(time_bases)
        for stream, reference in references.items():
            factors = FACTORS if plan.params.streams[stream].kind == "signal" else FACTORS[:1]
            for key in intervals.keys() & features[stream].keys():
                if track := read_track(features[stream][key]):
                    track = time_base_by_id[key].align_track(stream, track)
                    for factor in factors:
                        scaled = replace(track, values=track.values * factor)
                        totals[stream][factor] += count_rejected(reference, scaled, intervals[key])
    return totals


def count_rejected(
    reference: StreamReference, track: Track, intervals: list[tuple[float, float]]
) -> tuple[float, float]:
    """Return the rejected amount and the total amount of `intervals` in which there are samples."""
    amounts = {False: 0.0, True: 0.0}
    is_windowed = reference.scope == "window"
    for start, end, reason in reference.find_rejections(track, intervals):
        amounts[reason == NO_SAMPLE] += end - start if is_windowed else 1
    total = sum(end - start for start, end in intervals) if is_windowed else len(intervals)
    return amounts[False], total - amounts[True]


def main() -> None:
    """Print a Markdown table with a row for each stream of each task."""
    directory, *names = sys.argv[1:]
    print(f"| data | task | stream | amount | {' | '.join(f'× {f:.3g}' for f in FACTORS)} |")
    print("|---|---|---|" + "---:|" * (1 + len(FACTORS)))
    for name in names or CASES:
        study = open_case(Path(directory, name), name)
        plan, store = plan_study(study), Store(study.root, study.home)
        for task_name, task_plan in plan.tasks.items():
            targets = [run.examples for run in task_plan.test_runs]
            targets += [unit for s in task_plan.streams.values() for unit in s.features.values()]
            units = plan.graph.find_required_units(targets)
            compute_missing_units(units, store, workers=0, name=name)
            unit = "s" if task_plan.task.kind == "segment" else "examples"
            for stream, totals in measure_task(task_plan, store).items():
                cells = [name, task_name, stream, f"{totals[1][1]:,.0f} {unit}"]
                cells += [f"{np.divide(*totals[f]):.1%}" if f in totals else "" for f in FACTORS]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
