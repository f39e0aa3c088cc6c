"""After a fault, a rerun keeps finished work and ends with the cold run's results."""

import os
import random
import resource
import signal
import time

from polycue.plan.units import STAGES
from tests.pipeline.helpers import start_command


def test_kill_in_every_stage_keeps_finished_work(new_study, finished_study, tmp_path):
    study, rng = new_study.copy(tmp_path / "study"), random.Random(0)
    artifacts = set()
    for stage in STAGES:
        runner = ["dvc", "repro"] if stage == "align" else ["snakemake"]
        with start_command(study, *runner, until=f"{stage}: "):
            time.sleep(rng.uniform(0, 0.6))
        assert study.list_artifacts() >= artifacts
        artifacts = study.list_artifacts()
    study.run("dvc", "repro")
    assert study.list_artifacts() >= artifacts
    assert study.read_metrics() == finished_study.read_metrics()


def test_concurrent_run_is_refused_and_job_ends_with_snakemake(signal_study):
    study, expected_metrics = signal_study, signal_study.read_metrics()
    with start_command(study, "snakemake", "--forcerun", "fusion", until="fusion: ") as first_run:
        os.killpg(first_run.pid, signal.SIGSTOP)
        partial_path = study.root / ".polycue" / "store" / "fusion" / f".{'0' * 32}.part"
        partial_path.touch()
        assert "another run is using this study" in study.run("snakemake", fails=True)
        first_run.kill()
        first_run.wait()
        os.killpg(first_run.pid, signal.SIGCONT)
        first_run.stdout.read()  # returns when the job and its workers have ended
        assert not list((study.root / ".polycue" / "store" / "fusion").glob("*.npz"))
    study.run("snakemake")
    assert study.read_metrics() == expected_metrics
    assert not partial_path.exists()


def test_corrupt_artifact_is_reported_and_recomputed(study):
    expected_metrics = study.read_metrics()
    linked_path = next((study.root / "data" / "align").glob("*.npz"))
    for path in (linked_path, study.root / ".polycue" / "store" / "align" / linked_path.name):
        content = bytearray(path.read_bytes())
        content[content.index(b"NUMPY") + 130] ^= 0xFF  # within the first array's values
        path.write_bytes(content)
    assert study.count_computed("snakemake") == {"align": 1}
    assert f"{linked_path.name} (face of" in study.output and "damaged" in study.output
    assert study.read_metrics() == expected_metrics


def test_full_disk_is_reported_and_leaves_no_partial_file(study):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    expected_metrics = study.read_metrics()
    study.run("snakemake")
    for directory in ("data", ".polycue/store"):
        max((study.root / directory / "features").glob("*.npz"), key=os.path.getsize).unlink()
    assert "the disk is full" in study.run("snakemake", fails=True, preexec_fn=limit_file_size)
    assert not list(study.root.rglob("*.part"))
    assert study.count_computed("snakemake") == {"features": 1}
    assert study.read_metrics() == expected_metrics


def test_invalid_files_and_parameters_are_reported_together(study):
    raw_directory, artifacts = study.root / "raw", study.list_artifacts()
    (raw_directory / "s01_sad_1.face.mp4").write_bytes(b"")
    (raw_directory / "s02_sad_1.face.mp4").write_text("<!DOCTYPE html><html>Sign in</html>")
    output = study.run("snakemake", fails=True).rpartition("finished work is kept")[2]
    assert "s01_sad_1.face.mp4" in output and "s02_sad_1.face.mp4" in output
    assert study.list_artifacts() >= artifacts

    study.set_params({"face.sizee": 100, "reduce.components": -1})
    output = study.run("snakemake", fails=True)
    assert "face.sizee: unknown key; did you mean size?" in output
    assert "reduce.components: should be greater than or equal to 1, not -1" in output

    with (raw_directory / "recordings.csv").open("a") as table:
        table.write("lost,s02,train,sad,lost.mp4\n")
    output = study.run("polycue", "check", fails=True)
    for fragment in ("sizee", "components", "s01_sad_1", "s02_sad_1", "lost.mp4"):
        assert fragment in output
