"""Simulate the coding loop, and print the score against the minutes coded.

`python -m benchmarks.coding_loop DIRECTORY [CASE [MODEL [SEEDS]]]` needs POLYCUE_DATA. Each seed
starts from two random training recordings. Every round reveals the published labels of two more,
chosen by `suggest` or at random. The test subjects never change.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.declining import open_case
from polycue.archive import read_header
from polycue.coding.suggest import rank_recordings
from polycue.config.validate import validate_params
from polycue.evaluation.results import FUSED
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import Study
from polycue.runner.jobs import compute_missing_units
from polycue.stages.time_base import read_time_bases
from polycue.threads import limit_numerical_threads

RECORDINGS_PER_ROUND = 2
ROUND_COUNT = 5


def hide_labels(study: Study, coded_ids: list[str]) -> Study:
    """Return `study` with the labels of only its test recordings and of `coded_ids`."""
    recordings = [
        r if r.split == "test" or r.id in coded_ids else replace(r, segments=())
        for r in study.corpus.recordings
    ]
    return replace(study, corpus=replace(study.corpus, recordings=tuple(recordings)))


def score_study(study: Study, coded_ids: list[str]) -> tuple[float, float]:
    """Return the minutes of `coded_ids`, and the test subjects' Jaccard index."""
    plan, store = plan_study(study), Store(study.root, study.home)
    (task_plan,) = plan.tasks.values()
    (unit,) = task_plan.add_evaluations().evaluations.values()
    compute_missing_units(plan.graph.find_required_units([unit]), store, workers=0, name="round")
    time_bases = read_time_bases(store.get_path(task_plan.time_bases))
    minutes = sum(time_bases[id_].end - time_bases[id_].start for id_ in coded_ids) / 60
    return minutes, read_header(store.get_path(unit))["inputs"][FUSED]["metrics"]["jaccard"]


def simulate_loop(study: Study, seed: int, *, uses_suggest: bool) -> list[tuple[float, float]]:
    """Return `score_study` before the first round and after each."""
    pool = [r.id for r in study.corpus.recordings if r.split != "test"]
    random_order = np.random.default_rng(seed).permutation(pool).tolist()
    coded_ids, curve = random_order[:RECORDINGS_PER_ROUND], []
    for _ in range(ROUND_COUNT + 1):
        partial_study = hide_labels(study, coded_ids)
        curve.append(score_study(partial_study, coded_ids))
        order = [id_ for id_ in random_order if id_ not in coded_ids]
        if uses_suggest:
            ranking = rank_recordings(partial_study, *study.params.tasks)
            order = [suggestion.recording.id for suggestion in ranking]
        coded_ids = coded_ids + order[:RECORDINGS_PER_ROUND]
    return curve


def main(
    directory: str, case: str = "precog", model: str = "extra_trees", seeds: str = "5"
) -> None:
    """Print a Markdown table of means over the seeds, and each seed's mean difference."""
    limit_numerical_threads()
    study = open_case(Path(directory, case), case)
    tree = study.params.to_tree()
    ((name, task),) = tree["tasks"].items()
    tree["tasks"] = {name: task | {"models": [model]}}
    tree["splits"] |= {"protocol": "column", "validation_share": 0}
    study = replace(study, params=validate_params(tree))
    suggested, random = (
        np.array([simulate_loop(study, seed, uses_suggest=flag) for seed in range(int(seeds))])
        for flag in (True, False)
    )
    print("| round | suggest: minutes | Jaccard | random: minutes | Jaccard |\n|---|" + "---:|" * 4)
    for index, row in enumerate(np.c_[suggested.mean(axis=0), random.mean(axis=0)]):
        print(f"| {index} | {row[0]:.1f} | {row[1]:.3f} | {row[2]:.1f} | {row[3]:.3f} |")
    differences = [
        np.mean(ours[1:, 1] - np.interp(ours[1:, 0], *theirs.T))
        for ours, theirs in zip(suggested, random, strict=True)
    ]
    print("At equal minutes, suggest minus random:", *(f"{x:+.3f}" for x in differences))
    (minutes, scores), (random_minutes, random_scores) = suggested.mean(0).T, random.mean(0).T
    best = random_scores.argmax()
    needed = np.interp(random_scores[best], np.maximum.accumulate(scores), minutes, right=np.nan)
    print(f"Fraction of the coding for random's best score: {needed / random_minutes[best]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
