"""Changed raw files, damaged files and unusable layouts never lead to a wrong or lost result."""

import os
import shutil
import sys

import pytest

from polycue.errors import InputError
from polycue.plan.layout import find_dvc_problems
from polycue.plan.study import open_study
from polycue.plan.units import STAGES
from polycue.runner.jobs import compute_missing_units
from polycue.runner.locks import delete_partial_files, hold_writer_lock
from polycue.runner.state import StudyState
from polycue.runner.status import get_status
from tests.pipeline.helpers import run_stages
from tests.studies import write_signal


def flip_array_byte(path):
    """Damage a file in place, keeping its size and modification time."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[content.index(b"NUMPY") + 130] ^= 0xFF
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("is_restored", [False, True])
def test_raw_file_overwritten_after_hashing_gives_no_artifact(
    new_signal_study, finished_signal_study, tmp_path, is_restored
):
    study = new_signal_study.copy(tmp_path / "study")
    state, path = StudyState(study.root), study.root / "raw/wrist/p1_fast_0.csv"
    shutil.copy2(path, tmp_path / "original")
    write_signal(path, 0.5)
    if is_restored:
        shutil.copy2(tmp_path / "original", path)

    units = state.plan.graph.get_stage_units("ingest")
    with pytest.raises(InputError, match=r"p1_fast_0\.csv changed during the run"):
        compute_missing_units(units, state.store, workers=0, name="ingest")

    assert not [unit for unit in units if path in unit.sources and state.store.has_artifact(unit)]
    shutil.copy2(tmp_path / "original", path)
    run_stages(study)
    assert study.read_metrics() == finished_signal_study.read_metrics()


def test_flipped_byte_and_empty_state_files_are_recomputed(signal_study):
    root, expected_metrics = signal_study.root, signal_study.read_metrics()
    run_stages(signal_study)
    path = next((root / "data/features").glob("*.npz"))
    content = path.read_bytes()
    for damaged_path in (path, root / ".polycue/store/features" / path.name):
        flip_array_byte(damaged_path)
    assert len(StudyState(root).list_pending_units("features")) == 1
    for pattern in ("results/timings.json", "results/.*.json", ".polycue/*.json", "data/*/*.json"):
        for state_path in root.glob(pattern):
            state_path.write_text("")

    run_stages(signal_study)

    assert path.read_bytes() == content
    assert signal_study.read_metrics() == expected_metrics
    assert "features" in (root / "results/timings.json").read_text()


def test_damage_that_leaves_the_stamp_unchanged_is_recomputed_when_read(signal_study, monkeypatch):
    """As a failing disk does."""
    monkeypatch.setattr("polycue.plan.store.get_file_stamp", lambda path: (os.stat(path).st_ino,))  # noqa: PTH116
    state = StudyState(signal_study.root)
    assert state.is_stage_current("features")
    units, store = state.plan.graph.get_stage_units("reduce"), state.store
    features = state.plan.graph.get_stage_units("features")[0]
    assert store.has_artifact(features)
    content = store.get_path(features).read_bytes()
    for path in (store.get_path(features), store.data_directory / features.name):
        flip_array_byte(path)
    store.delete_artifacts(units)

    compute_missing_units(units, store, workers=0, name="reduce")

    assert store.get_path(features).read_bytes() == content
    assert all(map(store.has_artifact, units))


def test_partial_files_are_deleted_unless_a_job_is_writing(tmp_path):
    names = (".polycue/store/align", "data/align", "results/tables")
    paths = [tmp_path / name / f".{'a' * 32}.part" for name in names]
    for path in (*paths, users_path := tmp_path / "results/.thesis.part"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    with hold_writer_lock(tmp_path):
        delete_partial_files(tmp_path)
    assert all(path.exists() for path in paths)
    delete_partial_files(tmp_path)
    assert list(tmp_path.rglob("*.part")) == [users_path]


def test_workers_do_not_import_from_the_working_directory(new_signal_study, tmp_path):
    study = new_signal_study.copy(tmp_path / "study")
    for name in ("select", "random", "socket"):
        (study.root / f"{name}.py").write_text("raise SystemExit('imported')")
    code = (
        "from polycue.runner.executors import WorkerPool\n"
        "with WorkerPool(1, 'json') as pool: print(pool.submit(abs, -7).result())"
    )
    (tmp_path / "script.py").write_text(code)

    assert study.run(sys.executable, tmp_path / "script.py") == "7\n"


@pytest.mark.parametrize("is_link", [False, True])
def test_raw_file_inside_a_dvc_output_is_refused(signal_study, is_link):
    path = signal_study.root / "raw/wrist/p1_fast_0.csv"
    target = path.rename(signal_study.root / "data/features" / path.name)
    if is_link:
        path.symlink_to(target)
    else:
        table = signal_study.root / "raw/recordings.csv"
        table.write_text(table.read_text().replace("wrist/p1_fast_0", "../data/features/p1_fast_0"))

    with pytest.raises(InputError, match="raw data is inside data/features/"):
        StudyState(signal_study.root)


def test_each_reason_why_dvc_cannot_run_is_explained(signal_study, tmp_path):
    root = signal_study.root
    assert not list(find_dvc_problems(open_study(root)))
    (root / "data").symlink_to((root / "data").rename(tmp_path / "other disk"))
    (root / ".gitignore").write_text("*.lock\n")
    (root / "files.dvc").write_text("outs: [{path: coding/labels}, {path: results/absent}]")
    text = (root / "dvc.yaml").read_text()
    (root / "dvc.yaml").write_text(text.replace("params: [streams]", "params: [experiments]"))
    (root / "params.yaml").write_text(
        "{dataset: {path: raw}, streams: {wrist: {kind: signal}}, tasks: {label: {kind: classify}}}"
    )

    problems = dict.fromkeys(find_dvc_problems(open_study(root)))
    link_problem, lock_problem, output_problem, section_problem = problems

    assert "data: is a symbolic link" in link_problem
    assert "add the line `!dvc.lock` to .gitignore" in lock_problem
    assert "lists coding/labels, which is missing" in output_problem
    assert "`experiments: {}`" in section_problem


def test_status_names_every_stage_that_snakemake_restarts(signal_study):
    shutil.rmtree(signal_study.root / "data" / "features")

    statuses = get_status(StudyState(signal_study.root))

    assert [status.stage for status in statuses if not status.is_current] == list(STAGES[2:4])
