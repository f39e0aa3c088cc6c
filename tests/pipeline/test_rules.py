"""Snakemake's own views of the rules agree with what a run does."""

import json
import re
import shutil
import time

import pytest

from polycue.plan.units import STAGES
from tests.pipeline.helpers import parse_rule_names, run_stages, snapshot_files, start_command

RESULT_FILES = ("metrics.json", "model.npz", "report.html")


def list_stages_from(stage):
    return set(STAGES[STAGES.index(stage) :])


def change_model_parameter(study):
    study.set_params({"models.svm.c": 0.5})


def correct_label(study):
    path = study.root / "raw" / "recordings.csv"
    path.write_text(path.read_text().replace(",slow,", ",fast,", 1))


def delete_features_artifact(study):
    path = next((study.root / "data" / "features").glob("*.npz"))
    (study.root / ".polycue" / "store" / "features" / path.name).unlink()
    path.unlink()


def delete_artifact_and_report(study):
    """The stages between the two that must run are up to date."""
    delete_features_artifact(study)
    (study.root / "results" / "report.html").unlink()


def block_store_directory(study, stage):
    """Make the job of `stage` fail."""
    shutil.rmtree(study.root / ".polycue" / "store" / stage)
    (study.root / ".polycue" / "store" / stage).write_text("not a directory")


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def read_result_files(study):
    return [(study.root / "results" / name).read_bytes() for name in RESULT_FILES]


@pytest.mark.parametrize(
    ("change", "options", "expected_rules"),
    [
        (change_model_parameter, [], list_stages_from("unimodal")),
        (correct_label, [], {"ingest", *list_stages_from("reduce")}),
        (delete_artifact_and_report, [], {"features", "report"}),
        (delete_features_artifact, ["--forcerun", "fusion"], {"features", *STAGES[-3:]}),
    ],
)
def test_dry_run_summary_and_dag_predict_the_jobs(signal_study, change, options, expected_rules):
    study = signal_study
    change(study)
    files = snapshot_files(study.root)

    dry_run = study.run("snakemake", "--dry-run", *options)
    summary = study.run("snakemake", "--summary", *options)
    dag = study.run("snakemake", "--dag", "dot", *options)

    assert snapshot_files(study.root) == files
    assert parse_rule_names(dry_run) == expected_rules
    rows = [line.split("\t") for line in summary.splitlines() if "\t" in line]
    assert {row[2] for row in rows if row[-1] == "update pending"} == expected_rules
    assert {f"results/{name}" for name in RESULT_FILES} <= {row[0] for row in rows}
    assert set(re.findall(r'label = "(\w+)".*style="rounded"', dag)) == {"all", *expected_rules}
    assert parse_rule_names(study.run("snakemake", *options)) == expected_rules
    assert "Nothing to be done" in study.run("snakemake", "--dry-run")


def test_dry_run_of_new_study_writes_nothing(new_signal_study, tmp_path):
    study = new_signal_study.copy(tmp_path / "study")
    files = snapshot_files(study.root)

    assert parse_rule_names(study.run("snakemake", "--dry-run")) == set(STAGES)
    assert parse_rule_names(study.run("snakemake", "--dry-run", "features")) == set(STAGES[:3])
    assert snapshot_files(study.root) == files


def test_forcerun_recomputes_the_stage_and_later_ones(signal_study):
    results = read_result_files(signal_study)
    artifact_stages = [stage for stage, _, _ in signal_study.list_artifacts()]

    computed = signal_study.count_computed("snakemake", "--forcerun", "fusion")

    assert computed == {stage: artifact_stages.count(stage) for stage in list_stages_from("fusion")}
    assert read_result_files(signal_study) == results


def test_touch_neither_deletes_artifacts_nor_hides_a_change(signal_study):
    artifacts = signal_study.list_artifacts()
    change_model_parameter(signal_study)

    signal_study.run("snakemake", "--touch", "--forceall")

    assert signal_study.list_artifacts() == artifacts
    assert parse_rule_names(signal_study.run("snakemake", "-n")) == list_stages_from("unimodal")


def test_manifest_and_log_list_the_artifacts_of_each_stage(finished_signal_study):
    root = finished_signal_study.root
    for stage in STAGES:
        names = {path.name for path in (root / "data" / stage).glob("*.npz")}
        manifest = json.loads((root / "data" / stage / "manifest.json").read_bytes())
        log = (root / ".polycue" / "logs" / f"{stage}.log").read_text()
        assert manifest["artifacts"].keys() == names
        assert log.startswith(f"{stage}: {len(names)} to compute, 0 cached")
        assert all(name in log for name in names)


def test_failed_job_keeps_previous_results_and_logs_its_error(signal_study):
    results = read_result_files(signal_study)
    change_model_parameter(signal_study)
    run_stages(signal_study, "fusion")
    block_store_directory(signal_study, "evaluate")

    output = signal_study.run("snakemake", fails=True)

    assert read_result_files(signal_study) == results
    assert "store/evaluate" in output.partition("finished work is kept")[2]
    assert "store/evaluate" in (signal_study.root / ".polycue/logs/evaluate.log").read_text()


def test_failed_job_keeps_previous_results_when_the_backup_is_gone(signal_study):
    """On a cluster, the node's Snakemake removes the backup before the main one looks for it."""
    results = read_result_files(signal_study)
    change_model_parameter(signal_study)
    run_stages(signal_study, "fusion")
    (signal_study.root / ".polycue" / "logs" / "evaluate.log").unlink()
    block_store_directory(signal_study, "evaluate")

    with start_command(signal_study, "snakemake", until="rule evaluate") as process:
        wait_until((signal_study.root / ".polycue" / "logs" / "evaluate.log").exists)
        shutil.rmtree(signal_study.root / ".snakemake" / "backups")
        output = process.stdout.read()

    assert "Removing output files of failed job" in output
    assert read_result_files(signal_study) == results


def test_killed_job_keeps_previous_results(signal_study):
    results = read_result_files(signal_study)
    change_model_parameter(signal_study)

    with start_command(signal_study, "snakemake", until="evaluate: "):
        pass

    assert read_result_files(signal_study) == results
    assert signal_study.count_computed("snakemake").keys() == {"evaluate", "report"}


def test_shards_compute_the_same_results(new_signal_study, finished_signal_study, tmp_path):
    study = new_signal_study.copy(tmp_path / "{study}")

    output = study.run("snakemake", "--config", "shards=2", "threads=1")

    assert parse_rule_names(output) == {
        *STAGES,
        *(f"{s}_shard" for s in STAGES[:6] if s != "align"),
    }
    assert (study.root / ".polycue/logs/fusion.log").read_text().startswith("fusion: 0 to compute")
    assert study.read_metrics() == finished_signal_study.read_metrics()
    assert "Nothing to be done" in study.run("snakemake", "--config", "shards=2")


def test_experiment_runs_when_only_ingest_is_out_of_date(signal_study):
    correct_label(signal_study)

    output = signal_study.run("snakemake", "--dry-run", "seeds")

    assert parse_rule_names(output) == {"ingest", "seeds"}
