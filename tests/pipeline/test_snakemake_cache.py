"""A change reruns what is downstream of it, and nothing else."""

import os
import shutil

from polycue.corpus.demo import script
from polycue.corpus.demo.render import render
from tests.pipeline.helpers import SourceCopy

SNAKEMAKE = ("snakemake", "--cores", "2")
STAGES_FROM_FUSION = {"fusion", "evaluate", "report"}


def test_rerun_and_touched_raw_files_compute_nothing(study):
    assert study.count_computed(*SNAKEMAKE) == {}
    assert "Nothing to be done" in study.output
    for path in (study.root / "raw").iterdir():
        os.utime(path)
    assert study.count_computed(*SNAKEMAKE) == {}
    assert "Nothing to be done" in study.output


def test_fusion_size_change_trains_no_unimodal_model(study, wide_fusion_metrics):
    original_metrics = study.read_metrics()
    study.set_params({"models.mmdcrbm.fusion_hidden": 100})
    assert study.count_computed(*SNAKEMAKE).keys() == STAGES_FROM_FUSION
    assert study.read_metrics() == wide_fusion_metrics != original_metrics
    assert "mmdcrbm" in study.output and "results/report.html" in study.output
    study.set_params({"models.mmdcrbm.fusion_hidden": 8})
    assert study.count_computed(*SNAKEMAKE) == {}
    assert study.read_metrics() == original_metrics


def test_audio_or_face_setting_recomputes_only_its_stream(study):
    # Twelve recordings; one run to test and one on all the data.
    one_stream_counts = {"features": 12, "reduce": 2, "unimodal": 2}
    study.set_params({"features.audio.n_mfcc": 7})
    assert study.count_computed(*SNAKEMAKE, "unimodal") == one_stream_counts
    study.set_params({"face.size": 120})
    assert study.count_computed(*SNAKEMAKE, "unimodal") == {"align": 12, **one_stream_counts}


def test_shared_decoding_gives_the_same_bytes_as_separate_stages(study):
    study.set_params({"face.size": 120})
    original_artifacts = study.list_artifacts()
    assert study.count_computed(*SNAKEMAKE, "align") == {"align": 12, "features": 12}
    store = study.root / ".polycue" / "store"
    new_paths = {
        store / stage / name for stage, name, _ in study.list_artifacts() - original_artifacts
    }
    one_pass_contents = {path: path.read_bytes() for path in new_paths}
    for stage in ("features", "align"):
        shutil.rmtree(study.root / "data" / stage)
        for path in new_paths & set((store / stage).iterdir()):
            path.unlink()
        assert study.count_computed(*SNAKEMAKE, stage) == {stage: 12}
    assert {path: path.read_bytes() for path in new_paths} == one_pass_contents


def test_only_new_or_replaced_recording_is_decoded(study, tmp_path):
    settings = script.DemoSettings(subjects=3, takes=1, seconds=1.0, seed=5)
    for name, target in (("s01_happy_1", "s01_happy_1.face.mp4"), ("s02_sad_1", "new.mp4")):
        render(name, tmp_path, settings)
        shutil.copy(tmp_path / f"{name}.face.mp4", study.root / "raw" / target)
        if target == "new.mp4":
            with (study.root / "raw" / "recordings.csv").open("a") as table:
                table.write("new,s02,train,sad,new.mp4\n")
        computed = study.count_computed(*SNAKEMAKE, "features")
        assert (computed["align"], computed["features"]) == (1, 2)


def test_label_correction_decodes_nothing_and_fits_no_projection(study):
    table_path, original_metrics = study.root / "raw" / "recordings.csv", study.read_metrics()
    table_path.write_text(table_path.read_text().replace("train,happy", "train,sad", 1))
    computed = study.count_computed(*SNAKEMAKE)
    assert not computed.keys() & {"align", "features"}
    # The labels; their validation, and each run's examples.
    assert (computed["ingest"], computed["reduce"]) == (1, 3)
    assert study.read_metrics() != original_metrics


def test_editing_a_stage_recomputes_it_and_later_stages(study, tmp_path):
    source = SourceCopy(tmp_path / "polycue")
    env = source.environment

    source.append_text("stages/fusion.py", '\n"""Only a docstring."""\n')
    assert "Nothing to be done" in study.run(*SNAKEMAKE, env=env)
    source.append_text("stages/fusion.py")
    assert study.count_computed(*SNAKEMAKE, env=env).keys() == STAGES_FROM_FUSION
    source.append_text("evaluation/classification.py")
    assert study.count_computed("dvc", "repro", env=env).keys() == {"evaluate", "report"}
    assert "'unimodal' didn't change" in study.output


def test_deleted_or_edited_results_are_restored_without_computation(study):
    original_metrics, results = study.read_metrics(), study.root / "results"
    (results / "metrics.json").write_text("{}")
    (results / "report.html").unlink()
    (results / "my notes.csv").write_text("mine")
    assert study.count_computed(*SNAKEMAKE) == {}
    assert study.read_metrics() == original_metrics and (results / "report.html").exists()
    assert (results / "my notes.csv").read_text() == "mine"
    assert (results / "metrics.edited.json").read_text() == "{}"


def test_store_evicts_unused_artifacts_above_spare_gb(study):
    original_artifacts = study.list_artifacts()
    study.set_params({"report.faces": True, "cache.spare_gb": 0})
    study.run(*SNAKEMAKE)
    assert (
        len(study.list_artifacts()) == len(original_artifacts)
        and study.list_artifacts() != original_artifacts
    )
    assert "data:image/png" in (study.root / "results" / "report.html").read_text()
