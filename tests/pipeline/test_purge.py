"""`polycue purge` removes a subject everywhere, and is safe in an older clone."""

import io
import shutil
import zipfile
from hashlib import md5

import pytest
from dvc.repo import Repo

from polycue.assets import ASSET_DIRECTORY
from polycue.errors import InputError
from polycue.export.receipts import write_outputs
from polycue.export.table import write_table
from polycue.plan.publish import BACKUP_DIRECTORY, back_up_file
from polycue.plan.study import open_study
from polycue.purge.subject import purge_subject
from polycue.runner.jobs import run_experiment
from polycue.runner.state import StudyState
from polycue.scaffold.study import create_study
from tests.pipeline.helpers import run_stages, snapshot_files
from tests.studies import StudyDirectory, read_code_blocks, write_signal

SETTINGS = {
    "tasks.label.models": ["svm"],
    "splits": {"folds": 2, "validation_share": 0},
    "experiments.seeds.count": 2,
}


def find_mentions(directory, text):
    """Return the files whose name or content has `text`, looking inside archives and arrays."""
    needles, paths = (text.encode(), text.encode("utf-32-le")), []
    for path in directory.rglob("*"):
        if path.is_file() and not {"raw", ".git"} & set(path.relative_to(directory).parts):
            contents = [path.name.encode(), path.read_bytes()]
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(io.BytesIO(contents[1])) as archive:
                    contents += map(archive.read, archive.namelist())
            if any(needle in content for needle in needles for content in contents):
                paths.append(str(path.relative_to(directory)))
    return paths


def hash_files(directory, pattern="*"):
    return {md5(p.read_bytes()).hexdigest() for p in directory.rglob(pattern) if p.is_file()}


def write_output(stem, input_path):
    def write(temporary_stem):
        (path := temporary_stem.with_name(f"{temporary_stem.name}.csv")).write_text("label\nslow\n")
        return [path]

    return write_outputs(stem, [input_path], write)[0]


def commit_and_push(study):
    run_stages(study)
    study.run("sh", "-ec", "dvc repro; git add -A; git commit -m Run; dvc push")


def test_purge_in_two_clones_leaves_no_trace_and_keeps_newer_results(tmp_path):
    study, remote = StudyDirectory(tmp_path / "study"), tmp_path / "remote"
    raw = study.root / "raw"
    for seed, name in enumerate(f"{c}/p0{i}_a" for c in ("slow", "fast") for i in range(1, 5)):
        write_signal(raw / f"{name}.csv", 1 if "slow" in name else 4, seed=seed)
    create_study(study.root, data_path=raw, overrides=SETTINGS)
    with (study.root / ".dvc/config").open("a") as file:
        file.write(f"    remote = shared\n['remote \"shared\"']\n    url = {remote}\n")
    commit_and_push(study)
    run_experiment(study.root, "seeds", workers=0)
    study.run("git", "update-ref", "refs/exps/ab/cd/old", "HEAD")
    own_output = write_output(study.root / "out" / "take", raw / "slow/p02_a.csv")
    sample = write_output(study.root / "generated" / "slow", raw)
    other_output = write_output(study.root / "out" / "other", raw / "slow/p03_a.csv")
    (study.root / "results/tables/notes.csv").write_text("p02 moved a lot")
    state = StudyState(study.root)
    features = state.plan.streams["signal"].features
    own_hashes = {
        md5(state.store.get_path(unit).read_bytes()).hexdigest()
        for unit in state.plan.graph.units.values()
        if "p02" in unit.title or unit.stage == "unimodal" or unit in state.plan.published
    } | hash_files(study.root / "results", "model.npz")
    assert own_hashes <= hash_files(remote)

    # The drafted table reaches a clone through DVC, and no id is in git.
    study.run("git", "clone", ".", tmp_path / "clone")
    clone = StudyDirectory(tmp_path / "clone")
    with Repo(str(clone.root)) as repo:
        repo.pull()
    shutil.copytree(raw, clone.root / "raw")
    assert all(map(StudyState(clone.root).is_stage_current, ("features", "report")))
    shutil.rmtree(clone.root / "raw")

    raw_files, remote_files = snapshot_files(raw), snapshot_files(remote)
    report = study.run("bash", "-ec", read_code_blocks("docs/sharing.md", "Purge a participant"))

    assert find_mentions(study.root, "p02") == ["results/tables/notes.csv"]
    assert not own_hashes & hash_files(study.root)
    assert [path.exists() for path in (own_output, sample, other_output)] == [False, False, True]
    assert not hash_files(study.root / "results" / "seeds")
    assert not study.run("git", "for-each-ref", "refs/exps")
    assert (snapshot_files(raw), snapshot_files(remote)) == (raw_files, remote_files)
    for fragment in ("raw/slow/p02_a.csv", "results/tables/notes.csv", "--remote shared"):
        assert fragment in report
    state = StudyState(study.root)
    assert len(state.plan.streams["signal"].features) == len(features) - 2
    assert not state.list_pending_units("features")

    commit_and_push(study)
    new_hashes = hash_files(study.root / ".dvc/cache")
    purge_subject(clone.root, "P02", ["shared"])
    with Repo(str(clone.root)) as repo:
        repo.push()

    assert not find_mentions(clone.root, "p02") and not find_mentions(remote, "p02")
    assert not own_hashes & (hash_files(remote) | hash_files(clone.root))
    assert new_hashes <= hash_files(remote)
    assert "p02" not in study.run("git", "log", "--all", "--patch")
    clone.run("git", "pull", "--ff-only")
    with Repo(str(clone.root)) as repo:
        repo.pull()
    assert hash_files(clone.root / "results", "*.npz") == hash_files(
        study.root / "results", "*.npz"
    )

    purge_subject(study.root, "p02", ["shared"])
    assert all(map(StudyState(study.root).is_stage_current, ("ingest", "evaluate", "report")))
    assert new_hashes <= hash_files(remote)


def test_purge_keeps_the_users_table_and_data_in_dvc(finished_signal_study, tmp_path):
    root = finished_signal_study.copy(tmp_path / "study").root
    (root / "scores.csv").write_text("the user's only copy")
    with Repo(str(root)) as repo:
        repo.add(str(root / "scores.csv"))
    users_hashes = hash_files(root / ".dvc/cache")
    table = (root / "raw/recordings.csv").read_bytes()
    with pytest.raises(InputError, match="no subject p11; did you mean p1"):
        purge_subject(root, "p11")
    assert not (root / "withdrawn.txt").exists()

    assert "raw/recordings.csv" in "\n".join(purge_subject(root, "p1"))

    assert (root / "raw/recordings.csv").read_bytes() == table
    assert users_hashes and users_hashes == hash_files(root / ".dvc/cache")
    (root / "withdrawn.txt").unlink()  # as by checking out an earlier commit
    assert {r.subject for r in StudyState(root).study.corpus.recordings} == {"p0", "p2"}


def test_purge_keeps_the_only_copy_of_an_edit(finished_signal_study, tmp_path):
    root = finished_signal_study.copy(tmp_path / "study").root
    (table := root / "results/tables/coverage.csv").write_text("p1, first edit")
    back_up_file(table, root)
    table.write_text("p1, second edit")
    back_up_file(table, root)
    (environment := root / ".snakemake/conda/own.yaml").parent.mkdir(parents=True, exist_ok=True)
    environment.touch()

    report = "\n".join(purge_subject(root, "p1"))

    (backup,) = (root / BACKUP_DIRECTORY).rglob("*.csv")
    assert (backup.read_text(), table.read_text()) == ("p1, first edit", "p1, second edit")
    assert str(backup.relative_to(root)) in report
    assert environment.exists()


def test_study_opens_after_purge_although_shared_annotations_name_the_subject(tmp_path):
    names = ["p01_a", "p02_a", "p03_a"]
    for seed, name in enumerate(names):
        write_signal(tmp_path / "raw" / f"{name}.csv", 1, seed=seed)
    rows = [{"recording": name, "start": 0.2, "end": 0.6, "label": "tap"} for name in names]
    write_table(rows, tmp_path / "raw" / "annotations.csv")
    create_study(root := tmp_path / "study", data_path=tmp_path / "raw")

    purge_subject(root, "p02")

    assert not find_mentions(root, "p02")
    recordings = open_study(root).corpus.recordings
    assert [(r.id, len(r.segments)) for r in recordings] == [("p01_a", 1), ("p03_a", 1)]
    (root / ".polycue" / "withdrawn.txt").unlink()  # as in a new clone
    assert open_study(root).corpus.recordings == recordings


def test_purge_of_released_study_removes_its_artifacts_and_results(tmp_path):
    with zipfile.ZipFile(ASSET_DIRECTORY / "tests/released/format_1/study.zip") as archive:
        archive.extractall(tmp_path)
    for path in (tmp_path / "raw").iterdir():
        path.unlink()

    purge_subject(tmp_path, "s02")

    assert not find_mentions(tmp_path, "s02")
    assert not list(tmp_path.rglob("*.npz"))
