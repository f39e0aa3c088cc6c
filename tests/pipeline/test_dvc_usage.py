"""What DVC displays, and how it avoids starting Snakemake for finished stages."""

import csv
import json
import re

import pytest
from ruamel.yaml import YAML

from polycue.config.files import read_params_tree
from polycue.plan.units import STAGES
from tests.pipeline.helpers import init_signal_study, run_stages

SNAKEMAKE_STARTED = "profiles/default"


@pytest.fixture
def dvc_study(finished_signal_study, tmp_path):
    return finished_signal_study.copy(tmp_path / "my study $HOME")


def test_experiment_table_starts_with_the_primary_metric(dvc_study):
    dvc_study.set_params({"tasks.label.models": ["random_forest", "svm"]})
    run_stages(dvc_study)
    dvc_study.run("dvc", "repro")
    dvc_study.run("git", "add", "-A")
    dvc_study.run("git", "commit", "-m", "Run")

    workspace, *_ = csv.DictReader(dvc_study.run("dvc", "exp", "show", "--csv").splitlines())

    columns = list(workspace)[list(workspace).index("parent") + 1 :]
    assert columns[:3] == ["label.balanced_accuracy", "label.svm.balanced_accuracy", "seed"]
    metrics = json.loads(dvc_study.run("git", "show", "HEAD:results/metrics.json"))
    expected_accuracy = metrics["label"]["random_forest"]["fused"]["balanced_accuracy"]
    assert float(workspace["label.balanced_accuracy"]) == expected_accuracy


def test_repro_after_snakemake_does_not_start_snakemake(dvc_study):
    assert dvc_study.count_computed("dvc", "repro") == {}
    assert dvc_study.output.count(": up to date") == len(STAGES)
    assert SNAKEMAKE_STARTED not in dvc_study.output

    (dvc_study.root / "results" / "report.html").unlink()
    assert dvc_study.count_computed("dvc", "repro") == {}
    assert SNAKEMAKE_STARTED not in dvc_study.output
    assert (dvc_study.root / "results" / "report.html").exists()


def test_experiment_and_checkout_keep_the_users_files(dvc_study):
    root = dvc_study.root
    tree = read_params_tree(root / "params.yaml")
    YAML().dump(
        {key: tree[key] for key in ("dataset", "streams", "splits", "tasks")}, root / "params.yaml"
    )
    dvc_study.run("sh", "-ec", "dvc repro; git add -A; git commit -m Run")
    edited_names = ["results/predictions/label/svm.csv", "results/report.html"]
    own_names = ["results/figures/figure2.svg", "results/tables/anova.csv", "data/reduce/notes.txt"]
    for name in (*edited_names, *own_names):
        (root / name).write_text(f"my {name}")

    output = dvc_study.run("dvc", "exp", "run", "-S", "+report.faces=true")
    dvc_study.run("dvc", "checkout")

    assert all((root / name).read_text() == f"my {name}" for name in (*edited_names, *own_names))
    assert "this run's is results/predictions/label/svm.polycue.csv" in output
    cached = {path.read_bytes() for path in (root / ".dvc/cache").rglob("*") if path.is_file()}
    assert not cached & {f"my {name}".encode() for name in own_names}

    dvc_study.run("sh", "-ec", "git checkout .; dvc checkout")

    assert all((root / name).read_text() == f"my {name}" for name in own_names)
    copies = {path.read_text() for path in (root / ".polycue/edited").rglob("*.*")}
    assert copies == {f"my {name}" for name in edited_names}


def test_single_stage_does_not_trust_an_earlier_dvc_run(dvc_study):
    dvc_study.run("dvc", "repro")
    table_path = dvc_study.root / "raw" / "recordings.csv"
    table_path.write_text(table_path.read_text().replace(",slow,", ",fast,", 1))

    assert dvc_study.count_computed("dvc", "repro", "--single-item", "--force", "ingest")


def test_released_dvc_yaml_skips_planning_and_gets_no_summary(dvc_study):
    path = dvc_study.root / "dvc.yaml"
    text = re.sub(r"polycue up-to-date \w+ \|\| ", "", path.read_text())
    path.write_text(re.sub(r" +metrics:\n.*summary.json.*\n", "", text))
    (dvc_study.root / "results" / "summary.json").unlink()

    assert dvc_study.count_computed("dvc", "repro") == {}
    assert dvc_study.output.count(": up to date") == len(STAGES)
    assert "Building DAG" not in dvc_study.output
    assert not (dvc_study.root / "results" / "summary.json").exists()


def test_repro_works_in_a_path_with_braces(finished_signal_study, tmp_path):
    study = init_signal_study(tmp_path / "{study} $HOME")
    study.run("dvc", "cache", "dir", "--local", tmp_path / "cache")

    study.run("dvc", "repro")

    assert study.read_metrics() == finished_signal_study.read_metrics()
