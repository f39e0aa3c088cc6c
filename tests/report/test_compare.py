import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace

import pytest
from click.testing import CliRunner
from dvc.repo import Repo

from polycue.cli.compare import compare
from polycue.errors import InputError
from polycue.evaluation.comparison import compare_models
from polycue.evaluation.held_out import compute_test_set_hash
from polycue.report.comparison import format_comparison
from polycue.report.revisions import read_run
from tests.report.synthetic_results import make_class_predictions

DVC_YAML = f"""
stages:
  publish:
    cmd: '"{sys.executable}" publish.py'
    params: [skill, subject_count]
    outs:
      - results/groups.npz
      - results/params.json: {{cache: false}}
      - results/validation.json: {{cache: false}}
    metrics:
      - results/metrics.json: {{cache: false}}
"""
PUBLISH_SCRIPT = """
import pathlib, yaml
from polycue.report.result_files import write_results
from tests.report.synthetic_results import make_study_results
params = yaml.safe_load(pathlib.Path("params.yaml").read_text())
write_results(make_study_results(recordings_per_subject=4, **params), pathlib.Path("results"))
"""


def run_git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


@pytest.fixture(scope="module")
def dvc_study(tmp_path_factory, pytestconfig):
    """A commit without results, one with, and two experiments: `better` and `smaller`.

    It publishes only the files that every released version publishes.
    """
    directory = tmp_path_factory.mktemp("my study")
    with chdir(directory), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
        patch.setenv("DVC_NO_ANALYTICS", "1")
        run_git("init")
        run_git("config", "user.name", "Test")
        run_git("config", "user.email", "test@example.org")
        (directory / "dvc.yaml").write_text(DVC_YAML)
        (directory / "publish.py").write_text(PUBLISH_SCRIPT)
        (directory / "params.yaml").write_text("skill: 0.5\nsubject_count: 8\n")
        with Repo.init(".") as repo:
            run_git("add", ".")
            run_git("commit", "-m", "Start")
            repo.reproduce()
            run_git("add", ".")
            run_git("commit", "-m", "Run")
            repo.experiments.run(name="smaller", params=["skill=0.4", "subject_count=4"])
            repo.experiments.run(name="better", params=["skill=0.95", "subject_count=8"])
    return directory


def run_compare(directory, *arguments):
    with chdir(directory):
        return CliRunner().invoke(compare, arguments, catch_exceptions=False).output


def test_comparison_shows_paired_interval_and_p_value(dvc_study):
    text = run_compare(dvc_study, "HEAD", "better")
    assert re.search(r"skill +0.5 +0.95", text)
    line = re.search(r"auto +fused +accuracy(.*)", text[text.index("\nphase") :])[1]
    old, new, difference, low, high, p = map(float, line.replace("to", "").split())
    assert difference == pytest.approx(new - old, abs=0.0011)
    assert 0 < low < difference < high
    assert p == round(2 / 2**8, 4)
    assert re.search(r"\n +boundary_error .* to .* 0\.\d{4}\n", text)
    assert "not comparable" not in text


def test_workspace_uses_published_params_instead_of_params_yaml(dvc_study):
    (dvc_study / "params.yaml").write_text("skill: 0.1\nsubject_count: 8\n")
    text = run_compare(dvc_study / "results", "better")
    assert "No parameter differs" in text
    assert "all unchanged" in text


def test_runs_with_different_groups_are_not_comparable(dvc_study):
    text = run_compare(dvc_study, "HEAD", "smaller")
    assert "emotion: not comparable: the runs hold out different groups" in text
    assert " to " not in text


def test_few_groups_show_each_difference_instead_of_interval(dvc_study):
    text = run_compare(dvc_study, "smaller", "smaller")
    assert re.search(r"in each group +p\n +auto +fused +accuracy .*( \+0.000){4} +1.0000", text)
    assert "4 held-out groups, too few for an interval; p cannot fall below 0.125" in text


def test_ranking_orders_runs_by_validation_score(dvc_study):
    emotion, _, valence = run_compare(dvc_study).split("\n\n")
    assert re.findall(r"^  \d (\w+)", emotion, re.M) == ["workspace", "better", "HEAD", "smaller"]
    assert re.search(r"better +auto +balanced_accuracy 0.950 +skill=0.95", emotion)
    assert "smaller against workspace: not comparable" in emotion
    assert re.search(r"1 smaller +svm +mae 0.300", valence)


def test_clone_without_dvc_cache_shows_differences_without_tests(dvc_study, tmp_path):
    shutil.copytree(dvc_study, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))
    text = run_compare(tmp_path / "copy", "HEAD", "better")
    assert re.search(r"auto +fused +accuracy( +\S+){3} +- +-\n", text)
    assert "dvc pull" in text


@pytest.mark.parametrize(
    ("revision", "message"),
    [("typo", "typo: no such experiment"), ("HEAD~1", "HEAD~1: no results")],
)
def test_revision_without_results_raises_input_error(dvc_study, revision, message):
    with pytest.raises(InputError, match=message):
        run_compare(dvc_study, revision, "HEAD")


def test_directory_outside_study_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="not in a study"):
        run_compare(tmp_path)


def test_comparison_reports_different_tasks_models_and_scoring(dvc_study):
    run = read_run(dvc_study, "HEAD")
    phase = run.metrics["phase"]
    first = replace(run, name="a", metrics={**run.metrics, "phase": {"svm": phase["svm"]}})
    second = replace(run, name="b", metrics={"phase": {"auto": phase["auto"]}})
    assert "svm > auto" in format_comparison(first, second)
    assert "emotion: not comparable: only a has this task" in format_comparison(first, second)
    assert "phase: only in HEAD: auto" in format_comparison(first, run)
    changed = replace(run, params={"tasks": {"phase": {"kind": "segment", "background": "apex"}}})
    assert all(
        "background" in comparison.unpaired_reason
        for comparison in compare_models(run, changed, "phase")
    )


def test_test_set_hash_depends_on_labels_and_groups_only():
    predictions, groups = make_class_predictions("ab", "ab", recording="xy"), {"x": "1", "y": "2"}
    assert compute_test_set_hash(predictions, groups) == compute_test_set_hash(
        make_class_predictions("ba", "aa", recording="yx"), groups
    )
    assert compute_test_set_hash(predictions, groups) != compute_test_set_hash(
        make_class_predictions("aa", "ab", recording="xy"), groups
    )
    assert compute_test_set_hash(predictions, groups) != compute_test_set_hash(
        predictions, {"x": "2", "y": "1"}
    )
