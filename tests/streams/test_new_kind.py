"""A new stream kind takes one new module and one line in the registry."""

import json

import numpy as np

from polycue.export.table import write_table
from tests.pipeline.helpers import SourceCopy
from tests.studies import StudyDirectory, read_code_blocks, read_csv_rows, run_command

REGISTRY_LINE = '    "pressure": "polycue.streams.pressure:PressureKind",\n'


def write_pressure_file(path, label, seed):
    """Write two seconds of synthetic pressure at 20 Hz, which rises or falls."""
    slope = 1 if label == "press" else -1
    samples = slope * np.linspace(-1, 1, 40) + 0.05 * np.random.default_rng(seed).normal(size=40)
    path.write_text(json.dumps({"rate": 20, "samples": samples.tolist()}))


def test_kind_from_the_manual_runs_from_init_to_predict(tmp_path):
    source = SourceCopy(tmp_path / "checkout")
    package, env = source.get_path("streams"), source.environment
    module_source = read_code_blocks("docs/extending.md", "Adding a stream kind", "python")
    (package / "pressure.py").write_text(module_source)
    registry = (package / "registry.py").read_text()
    (package / "registry.py").write_text(registry.replace("{\n", "{\n" + REGISTRY_LINE))

    (raw := tmp_path / "raw").mkdir()
    rows = [
        {"subject": f"p{subject}", "label": label, "pressure": f"p{subject}_{label}{take}.json"}
        for subject in range(3)
        for label in ("press", "release")
        for take in range(3)
    ]
    for seed, row in enumerate(rows):
        write_pressure_file(raw / row["pressure"], row["label"], seed)
    write_table(rows, raw / "recordings.csv")
    write_pressure_file(tmp_path / "new.json", "release", seed=99)

    arguments = ["study", "--data", raw, "--set", "tasks.label.models=[svm]"]
    run_command("polycue", "init", *arguments, cwd=tmp_path, env=env)
    study = StudyDirectory(tmp_path / "study")
    check_output = study.run("polycue", "check", env=env)
    assert "stream pressure (pressure): 18 recordings, at 20 Hz" in check_output
    assert "`smoothing`" in study.run("polycue", "params", "features.pressure", env=env)

    assert study.count_computed("snakemake", env=env)["features"] == 18
    assert json.loads(study.read_metrics())["label"]["svm"]["pressure"]["accuracy"] > 0.9
    study.run("polycue", "predict", tmp_path / "new.json", env=env)
    assert [r["label"] for r in read_csv_rows(study.root / "predictions" / "new.csv")] == [
        "release"
    ]

    study.set_params({"features.pressure.smoothing": 5})
    computed = study.count_computed("snakemake", "features", env=env)
    assert computed == {"features": 18}
