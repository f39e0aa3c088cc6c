"""`polycue status` says what the next run computes, and why."""

import shutil
import zipfile

from polycue.assets import ASSET_DIRECTORY
from polycue.export.table import write_table
from polycue.plan.units import STAGES
from tests.pipeline.helpers import SourceCopy, parse_pending_counts, run_stages, snapshot_files
from tests.studies import StudyDirectory, read_csv_rows, write_signal


def read_status(study, **options):
    """Return the output of `polycue status`, and the reasons that it gives under each stage."""
    files = snapshot_files(study.root)
    output = study.run("polycue", "status", **options)
    assert snapshot_files(study.root) == files
    reasons = {}
    for line in output.partition("\n\n")[0].splitlines():
        if line.startswith(" "):
            reasons[next(reversed(reasons))].append(line.strip())
        else:
            reasons[line.partition(":")[0]] = []
    return output, reasons


def test_status_of_new_study_counts_every_artifact(new_signal_study, finished_signal_study):
    output, reasons = read_status(new_signal_study)

    stages = [stage for stage, _, _ in finished_signal_study.list_artifacts()]
    assert parse_pending_counts(output) == {stage: stages.count(stage) for stage in stages}
    assert reasons == {stage: ["no finished run on record"] for stage in STAGES}


def test_status_of_finished_study_is_up_to_date(signal_study):
    output, _ = read_status(signal_study)

    assert output.count("up to date") == len(STAGES)
    assert output.endswith("Nothing to compute.\n")


def test_status_lists_each_change_under_its_first_stage(signal_study):
    study, raw_directory = signal_study, signal_study.root / "raw"
    study.set_params({"models.svm.c": 0.5, "reduce.components": 2})
    write_signal(raw_directory / "wrist" / "p1_fast_0.csv", 5)
    table = (raw_directory / "recordings.csv").read_text().replace(",slow,", ",fast,", 1)
    (raw_directory / "ankle" / "p2_fast_0.csv").rename(raw_directory / "renamed.csv")
    (raw_directory / "recordings.csv").write_text(table.replace("ankle/p2_fast_0", "renamed"))

    output, reasons = read_status(study)

    assert reasons["ingest"] == [
        "file raw/wrist/p1_fast_0.csv changed",
        "label recording p0_slow_0, label: slow -> fast",
    ]
    assert reasons["features"] == ["input from ingest changed"]
    assert reasons["reduce"][0] == "parameter reduce.components: 64 -> 2"
    assert reasons["unimodal"][0] == "parameter models.svm.c: 10.0 -> 0.5"
    assert output.count("parameter ") == 2
    assert parse_pending_counts(output) == study.count_computed("snakemake")


def test_status_omits_a_parameter_that_changed_before_the_last_run(signal_study):
    # The first change leaves `features` as it is, so its manifest keeps the earlier value.
    signal_study.set_params({"face.size": 120})
    run_stages(signal_study)
    write_signal(signal_study.root / "raw" / "wrist" / "p1_fast_0.csv", 5)

    output, _ = read_status(signal_study)

    assert "p1_fast_0.csv changed" in output
    assert "face.size" not in output


def test_status_names_edited_module_and_upgraded_library(signal_study, tmp_path):
    source = SourceCopy(tmp_path / "polycue")
    source.append_text("stages/fusion.py")
    source.override_version("jinja2", "99.0")

    output, reasons = read_status(signal_study, env=source.environment)

    assert parse_pending_counts(output).keys() == {"fusion", "evaluate", "report"}
    assert reasons["fusion"] == ["module polycue.stages.fusion changed"]
    (library_line,) = [line for line in output.splitlines() if "library" in line]
    assert "jinja2: " in library_line and library_line.endswith(" -> 99.0")


def test_status_distinguishes_recomputing_from_restoring(signal_study):
    shutil.rmtree(signal_study.root / ".polycue")
    next((signal_study.root / "data" / "features").glob("*.npz")).write_bytes(b"damaged")
    (signal_study.root / "results" / "report.html").unlink()

    output, reasons = read_status(signal_study)

    assert parse_pending_counts(output) == {"features": 1}
    assert reasons["features"][0].startswith("missing or damaged: ")
    assert reasons["report"] == ["files in data/ or results/ are missing or out of date"]
    assert "features: 1 to compute" in signal_study.run("snakemake")


def test_status_counts_features_computed_during_align(study):
    study.set_params({"face.size": 120})

    output, reasons = read_status(study)

    assert reasons["align"] == ["parameter face.size: 200 -> 120"]
    assert "features: 12 to compute, 12 cached (12 computed during align)" in output
    assert study.count_computed("snakemake", "align") == {"align": 12, "features": 12}
    assert "features: 0 to compute, 24 cached" in read_status(study)[0]


def test_status_of_released_study_compares_with_its_results(tmp_path):
    with zipfile.ZipFile(ASSET_DIRECTORY / "tests/released/format_1/study.zip") as archive:
        archive.extractall(tmp_path)
    study = StudyDirectory(tmp_path)
    study.set_params({"seed": 3})

    output, reasons = read_status(study)

    assert parse_pending_counts(output).keys() == set(STAGES)
    assert reasons["unimodal"] == [
        "last run by an earlier version of polycue",
        "parameter seed: 0 -> 3",
    ]
    assert "parameter tasks.label.balanced: false -> true" in reasons["ingest"]  # a new default
    assert not any(f"parameter {section}." in output for section in ("models", "streams", "splits"))


def test_status_explains_a_new_metadata_column(signal_study):
    manifest_path = signal_study.root / "raw" / "recordings.csv"
    write_table([row | {"site": "a"} for row in read_csv_rows(manifest_path)], manifest_path)

    output, reasons = read_status(signal_study)

    assert "fusion: up to date" in output
    assert "the table of recordings changed" in reasons["evaluate"][0]
