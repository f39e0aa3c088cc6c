"""Print the accuracy tables: `python -m benchmarks.accuracy DIRECTORY [CASE...]`.

Needs POLYCUE_DATA. Each case is a study in DIRECTORY, which Snakemake runs once per seed. Finished
seeds are cached there, so the command can be interrupted and resumed.
"""

import json
import os
import shutil
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from ruamel.yaml import YAML

from benchmarks.accuracy_peers import AEON_PEERS, TREE_PEER, run_peer
from benchmarks.studies import create_recipe_study, create_study, time_command
from polycue.config.files import apply_overrides, read_params_tree
from polycue.config.validate import validate_params
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.runner.data import load_fold
from polycue.stages.training_run import read_scores

SEED_COUNT = 3


@dataclass(frozen=True)
class Case:
    """One study, and the metric to report from it."""

    data_set: str
    """A directory of POLYCUE_DATA."""
    task: str
    metric: str
    overrides: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    has_recipe: bool = True
    """If not, `init` sets the study up from the data set's own tables."""
    seed_count: int = SEED_COUNT
    base_case: str = ""
    """A case whose artifact store this one starts from, if that case has been run."""


NO_FINAL_MODEL = "evaluate.final_model=false"
AUTO_ONLY = ("tasks.emotion.models=[auto]", NO_FINAL_MODEL)
TEST_RUNS_ONLY = ("splits.validation_share=0", NO_FINAL_MODEL)
PAPER_OBJECTIVE = (*TEST_RUNS_ONLY, "models.mmdcrbm.objective=paper")
HAPT_RATES = ("streams.acc.rate=50", "streams.gyro.rate=50")


def build_auto_case(data_set: str, task: str, metric: str, peers: tuple[str, ...]) -> Case:
    """Build the case that trains `auto` alone, as a user's study does."""
    return Case(data_set, task, metric, (f"tasks.{task}.models=[auto]", NO_FINAL_MODEL), peers)


def build_other_case(data_set: str, task: str, metric: str, baseline: str) -> Case:
    """Build the case that trains `mmdcrbm` and the model `baseline`, with one seed."""
    overrides = (f"tasks.{task}.models=[mmdcrbm, {baseline}]", *TEST_RUNS_ONLY)
    return Case(data_set, task, metric, overrides, seed_count=1, base_case=data_set)


CASES = {
    "hapt": Case(
        "hapt", "activity", "jaccard", (*HAPT_RATES, NO_FINAL_MODEL), (TREE_PEER,), has_recipe=False
    ),
    "javanese_emotion": build_auto_case("javanese_emotion", "emotion", "accuracy", AEON_PEERS),
    "gesture_phase": build_auto_case("gesture_phase", "phase", "accuracy", (TREE_PEER,)),
    "precog": build_auto_case("precog", "action", "jaccard", (TREE_PEER,)),
    "avletters": build_auto_case("avletters", "letter", "accuracy", AEON_PEERS),
    "utd_mhad": build_auto_case("utd_mhad", "action", "accuracy", AEON_PEERS),
    "utd_mhad, other models": build_other_case("utd_mhad", "action", "accuracy", "svm"),
    "avletters, other models": build_other_case("avletters", "letter", "accuracy", "svm"),
    "javanese_emotion, other models": build_other_case(
        "javanese_emotion", "emotion", "accuracy", "svm"
    ),
    "precog, other models": build_other_case("precog", "action", "jaccard", "random_forest"),
    "javanese_emotion, per subject": Case(
        "javanese_emotion",
        "emotion",
        "accuracy",
        (*AUTO_ONLY, "reduce.per_subject=true"),
        seed_count=1,
        base_case="javanese_emotion",
    ),
    "utd_mhad, paper's objective": Case(
        "utd_mhad",
        "action",
        "accuracy",
        (*PAPER_OBJECTIVE, "tasks.action.models=[mmdcrbm]"),
        seed_count=1,
        base_case="utd_mhad",
    ),
    "avletters, paper's objective": Case(
        "avletters",
        "letter",
        "accuracy",
        (*PAPER_OBJECTIVE, "tasks.letter.models=[mmdcrbm]"),
        seed_count=1,
        base_case="avletters",
    ),
}


def run_seed(study: Path, case: Case, seed: int) -> dict:
    """Return the run's `cpu_seconds`, `calibration_error`, and `scores` by model and input.

    The time is that of the stages after `reduce`. Only seed 0 trains a final model.
    """
    cache_path, params_path = study / f"seed{seed}.json", study / "params.yaml"
    if not cache_path.exists():
        overrides = {"seed": seed} | ({"evaluate.final_model": False} if seed else {})
        YAML().dump(apply_overrides(read_params_tree(params_path), overrides), params_path)
        time_command("snakemake", "reduce", "--cores", "1", cwd=study)
        cpu_seconds = time_command("snakemake", "--cores", "1", cwd=study).cpu_seconds
        task_metrics = json.loads((study / "results" / "metrics.json").read_text())[case.task]
        scores = {
            model: {name: metrics[case.metric] for name, metrics in metrics_by_input.items()}
            for model, metrics_by_input in task_metrics.items()
        }
        error = task_metrics.get("auto", {}).get("fused", {}).get("calibration_error")
        run = {"cpu_seconds": cpu_seconds, "calibration_error": error, "scores": scores}
        cache_path.write_text(json.dumps(run))
    return json.loads(cache_path.read_text())


def score_summed_posteriors(study: Path, case: Case, seed: int) -> float:
    """Return the accuracy of `mmdcrbm`'s summed unimodal log-posteriors, with no fusion layer."""
    tree = apply_overrides(read_params_tree(study / "params.yaml"), {"seed": seed})
    (run,) = plan_study(open_study(study, validate_params(tree))).tasks[case.task].test_runs
    paths = map(Store(study, study).get_path, run.unimodal["mmdcrbm"].values())
    stream_scores: list[list] = [scores for path in paths for scores in read_scores(path).values()]
    summed_scores = np.sum([np.concatenate(scores) for scores in stream_scores], axis=0)
    _, test = load_fold(study, case.task)
    return float(np.mean(summed_scores.argmax(1) == np.concatenate(test.targets)))


def run_cached_peer(study: Path, case: Case, peer: str) -> list[float]:
    """Return the metric and the CPU seconds of `peer`, with seed 0."""
    cache_path = study / f"{peer}.json"
    if not cache_path.exists():
        cache_path.write_text(json.dumps(run_peer(peer, study, case.task, case.metric, 0)))
    return json.loads(cache_path.read_text())


def format_mean_and_range(values: list[float]) -> str:
    value_range = f" ({min(values):.3f}–{max(values):.3f})" if len(values) > 1 else ""
    return f"{fmean(values):.3f}{value_range}"


def prepare_study(output_directory: Path, case_name: str) -> Path:
    """Return the directory of the case `case_name`, creating its study on first use."""
    case, study = CASES[case_name], output_directory / case_name
    if not study.exists():
        if case.has_recipe:
            create_recipe_study(study, case.data_set, *case.overrides)
        else:
            data_directory = Path(os.environ["POLYCUE_DATA"]).resolve() / case.data_set
            create_study(study, "--data", data_directory, overrides=case.overrides)
        if case.base_case and (store := output_directory / case.base_case / ".polycue").exists():
            shutil.copytree(store, study / ".polycue", dirs_exist_ok=True)
    return study


def print_case_table(output_directory: Path, case_name: str, max_seed_count: int) -> None:
    """Run the case `case_name` with each seed, and print its table in Markdown."""
    case, study = CASES[case_name], prepare_study(output_directory, case_name)
    seeds = range(min(case.seed_count, max_seed_count))
    runs = [run_seed(study, case, seed) for seed in seeds]
    inputs = list(dict.fromkeys(name for scores in runs[0]["scores"].values() for name in scores))
    inputs = [name for name in inputs if name != "fused"] if len(inputs) > 2 else []

    summary = (
        f"`{case.metric}`, {len(seeds)} seeds; {fmean(r['cpu_seconds'] for r in runs):.0f} CPU s"
    )
    if runs[0]["calibration_error"] is not None:
        summary += f"; calibration error {fmean(run['calibration_error'] for run in runs):.3f}"
    print(f"\n### {case_name}\n\n{summary}.\n")
    print("| " + " | ".join(["model", "all streams", *inputs]) + " |")
    print("|---" * (2 + len(inputs)) + "|")
    for model in runs[0]["scores"]:
        seed_scores = [run["scores"][model] for run in runs]
        fused_cell = format_mean_and_range([scores["fused"] for scores in seed_scores])
        input_cells = [f"{fmean(scores[name] for scores in seed_scores):.3f}" for name in inputs]
        print("| " + " | ".join([f"`{model}`", fused_cell, *input_cells]) + " |", flush=True)
    empty_cells = " |" * len(inputs)
    if case_name in ("utd_mhad, other models", "avletters, other models"):
        accuracies = [score_summed_posteriors(study, case, seed) for seed in seeds]
        print(f"| `mmdcrbm`'s streams, summed | {format_mean_and_range(accuracies)} |{empty_cells}")
    for peer in case.peers:
        value, cpu_seconds = run_cached_peer(study, case, peer)
        print(f"| {peer}, in {cpu_seconds:.0f} CPU s | {value:.3f} |{empty_cells}", flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("cases", nargs="*", choices=list(CASES))
    parser.add_argument("--seeds", type=int, default=SEED_COUNT, help="the most seeds to run")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    for case_name in arguments.cases or CASES:
        print_case_table(arguments.directory.resolve(), case_name, arguments.seeds)


if __name__ == "__main__":
    main()
