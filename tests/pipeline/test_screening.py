"""`auto` trains a member only briefly once it has clearly lost on validation subjects."""

import numpy as np
import pytest

from polycue import archive
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.runner.pool import run_units
from polycue.stages.screening import choose_effort
from polycue.stages.training_run import build_model_artifact, read_scores, read_state
from polycue.tasks.run_artifacts import TRIAL_EFFORT, Trial
from tests.random_studies import write_noise

PARAMS = """
dataset: {{path: raw}}
streams: {{sensor: {{kind: signal}}}}
splits: {{protocol: kfold, folds: 2, validation_share: 0.5}}
tasks: {{level: {{kind: classify, models: {models}}}}}
models: {{rocket: {{kernels: {kernels}}}}}
"""


def plan_task(root, models="[auto]", kernels=10):
    (root / "params.yaml").write_text(PARAMS.format(models=models, kernels=kernels))
    study = open_study(root)
    plan = plan_study(study)
    return plan.tasks["level"], plan.graph, Store(study.root, study.home)


def compute_unit(graph, store, unit):
    missing = [u for u in graph.find_required_units([unit]) if not store.get_path(u).exists()]
    assert not any(result.error_message for _, result in run_units(missing, store, workers=0))
    return store.get_path(unit)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    (root / "raw").mkdir()
    rows = ["id,subject,sensor,level"]
    for index in range(96):
        write_noise(root / f"raw/{index}.csv", rng, seconds=1, rate=20, width=2, level=index % 2)
        rows.append(f"r{index},s{index // 12},{index}.csv,{'ab'[index % 2]}")
    (root / "raw/recordings.csv").write_text("\n".join(rows))
    return root


def test_only_a_member_that_is_wrong_on_validation_subjects_loses_its_effort(root, tmp_path):
    task, graph, store = plan_task(root)
    run = task.validation_runs[0]
    reference = compute_unit(graph, store, run.unimodal["logistic"]["sensor"])
    ((streams, scores),) = read_scores(reference).items()
    wrong = build_model_artifact(None, {streams: [each[:, ::-1] for each in scores]})
    archive.write_artifact(wrong, tmp_path / "wrong.npz")
    lost, tied = (
        Trial(store.get_path(run.examples), store.get_path(run.time_bases), member, reference)
        for member in (tmp_path / "wrong.npz", reference)
    )
    efforts = [
        choose_effort(task.training_task, trials, 1.0)
        for trials in ([lost], [tied], [lost, tied], [lost, lost, tied], [])
    ]
    assert efforts == [TRIAL_EFFORT, 1, 1, TRIAL_EFFORT, 1]


@pytest.mark.parametrize(
    ("models", "expected"), [("[auto]", [3, 10]), ("[auto, rocket]", [10, 10])]
)
def test_only_a_member_that_is_not_listed_gets_a_short_trial(root, models, expected):
    task, graph, store = plan_task(root, models)
    kernel_counts = [
        read_state(compute_unit(graph, store, run.unimodal["rocket"]["sensor"]))[
            "features/filters"
        ].shape[-1]
        for run in (task.validation_runs[0], task.test_runs[0])
    ]
    assert kernel_counts == expected


def test_changing_one_member_retrains_no_other(root):
    before, after = (plan_task(root, kernels=count)[0].test_runs[0].fusion for count in (10, 11))
    assert [name for name in before if before[name].key != after[name].key] == ["rocket"]
