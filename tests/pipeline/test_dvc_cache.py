"""DVC and Snakemake share one cache, and never give results for the wrong parameters."""

import json
import shutil

from tests.studies import StudyDirectory

WIDE_FUSION = "models.mmdcrbm.fusion_hidden=100"


def test_neither_runner_recomputes_the_work_of_the_other(study):
    assert study.count_computed("dvc", "repro") == {}
    assert study.output.count("didn't change, skipping") == 10
    study.set_params({"models.mmdcrbm.fusion_hidden": 9})
    assert study.count_computed("snakemake")
    metrics = study.read_metrics()
    assert study.count_computed("dvc", "exp", "run") == {}
    assert study.read_metrics() == metrics


def test_experiment_can_be_run_undone_and_applied_without_recordings_entering_git(
    study, wide_fusion_metrics
):
    committed_metrics = study.read_metrics()
    computed = study.count_computed("dvc", "exp", "run", "--name", "wide", "-S", WIDE_FUSION)
    assert computed.keys() == {"fusion", "evaluate", "report"}
    assert study.read_metrics() == wide_fusion_metrics
    difference = study.run("dvc", "exp", "diff")
    assert "models.mmdcrbm.fusion_hidden" in difference
    assert "label.balanced_accuracy" in study.run("dvc", "exp", "diff", "--all")
    assert "fusion_hidden" in study.run("polycue", "compare", "HEAD", "wide")
    assert "results/confusion/label/mmdcrbm.csv" in study.run("dvc", "plots", "diff", "--json")

    study.run("git", "checkout", ".")
    study.run("dvc", "checkout")
    assert study.count_computed("snakemake") == {}
    assert study.read_metrics() == committed_metrics

    for runner in (["snakemake"], ["dvc", "repro"]):
        study.run("dvc", "exp", "apply", "wide")
        assert study.read_metrics() == wide_fusion_metrics
        study.run("git", "checkout", "HEAD", "--", "params.yaml")
        assert study.count_computed(*runner) == {}
        assert study.read_metrics() == committed_metrics

    (study.root / "dropped here.mov").write_bytes(b"a recording")
    study.run("git", "add", "-A")
    git_paths = study.run("git", "rev-list", "--all", "--objects") + study.run("git", "ls-files")
    assert "metrics.json" in git_paths and "summary.json" in git_paths
    assert not [
        suffix for suffix in (".mp4", ".mov", ".npz", ".csv", ".html") if suffix in git_paths
    ]


def test_clone_predicts_and_recomputes_only_what_changed(study, wide_fusion_metrics, tmp_path):
    study.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    study.run("git", "commit", "-am", "Add a remote")
    study.run("dvc", "push")
    study.run("git", "clone", ".", tmp_path / "clone")
    clone = StudyDirectory(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert "label:" in clone.run("polycue", "predict", study.root / "raw" / "s03_sad_1.face.mp4")

    shutil.copytree(study.root / "raw", clone.root / "raw")
    second_clone = clone.copy(tmp_path / "other")
    assert "Nothing to be done" in clone.run("snakemake")
    for checkout, runner in ((clone, ["snakemake"]), (second_clone, ["dvc", "repro"])):
        checkout.set_params({"models.mmdcrbm.fusion_hidden": 100})
        output = checkout.run(*runner)
        assert "fusion: 2 to compute" in output and "unimodal: " not in output
        assert checkout.read_metrics() == wide_fusion_metrics


def test_queued_experiments_match_cold_runs(finished_study, wide_fusion_metrics, tmp_path):
    study = finished_study.copy(tmp_path / "study")
    study.run("dvc", "exp", "run", "--queue", "--name", "wide", "-S", WIDE_FUSION)
    study.run("dvc", "exp", "run", "--queue", "--name", "same", "-S", "+cache.spare_gb=1")
    assert study.count_computed("dvc", "exp", "run", "--run-all").keys() == {
        "fusion",
        "evaluate",
        "report",
    }
    for name, expected in (("wide", wide_fusion_metrics), ("same", finished_study.read_metrics())):
        revision = study.run(
            "git", "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}"
        )
        metrics = study.run("git", "show", f"{revision.strip()}:results/metrics.json")
        assert json.loads(metrics) == json.loads(expected)
