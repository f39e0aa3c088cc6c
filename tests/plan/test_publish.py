"""Publishing replaces and deletes only what polycue wrote, and only if nobody edited it."""

import shutil
import subprocess
from hashlib import md5
from pathlib import Path

import pytest

from polycue.archive import Artifact, write_artifact
from polycue.plan.publish import RECEIPT_FILENAME, ResultDirectory
from polycue.plan.store import Store


def publish(root, files):
    """Store and publish an artifact of text `files`, and return the text files in results/."""
    path = root / ".polycue/store/evaluate" / f"{md5(repr(files).encode()).hexdigest()}.npz"
    members = [(name, text.encode()) for name, text in files.items()]
    write_artifact(Artifact({"folders": ["tables"]}, members), path)
    ResultDirectory(root, Store(root, root)).publish_artifact(path)
    assert ResultDirectory(root, Store(root, root)).is_published(path)
    results = root / "results"
    paths = filter(Path.is_file, results.rglob("[!.]*"))
    return {str(path.relative_to(results)): path.read_text() for path in paths}


def test_edited_table_stays_and_new_version_is_written_beside_it(tmp_path):
    publish(tmp_path, {"tables/a.csv": "1"})
    (tmp_path / "results/tables/a.csv").write_text("mine")

    for text in ("2", "3"):
        files = publish(tmp_path, {"tables/a.csv": text})
        assert files == {"tables/a.csv": "mine", "tables/a.polycue.csv": text}
    (tmp_path / "results/tables/a.csv").unlink()
    assert publish(tmp_path, {"tables/a.csv": "3"}) == {"tables/a.csv": "3"}


def test_edited_file_that_programs_read_is_renamed(tmp_path):
    for text in ("first", "second"):
        publish(tmp_path, {"metrics.json": "1"})
        (tmp_path / "results/metrics.json").write_text(text)

    assert publish(tmp_path, {"metrics.json": "2"}) == {
        "metrics.json": "2",
        "metrics.edited.json": "first",
        "metrics.edited.edited.json": "second",
    }


def test_committed_metrics_of_a_clone_are_replaced(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/metrics.json").write_text("a colleague's")
    subprocess.run("git init -q && git add results", shell=True, cwd=tmp_path, check=True)

    assert publish(tmp_path, {"metrics.json": "1"}) == {"metrics.json": "1"}


@pytest.mark.parametrize("lost_record", ["store", "receipt"])
def test_obsolete_file_is_deleted_unless_edited(tmp_path, lost_record):
    publish(tmp_path, {"tables/a.csv": "1", "tables/b.csv": "1", "tables/c.csv": "1"})
    (tmp_path / "results/tables/b.csv").write_text("mine")
    if lost_record == "store":
        shutil.rmtree(tmp_path / ".polycue")
    else:
        (tmp_path / "results" / RECEIPT_FILENAME).write_text("")

    assert publish(tmp_path, {"tables/c.csv": "2"}) == {"tables/b.csv": "mine", "tables/c.csv": "2"}


def test_users_file_is_not_read(tmp_path, monkeypatch):
    publish(tmp_path, {"tables/a.csv": "1"})
    (tmp_path / "results/tables/anova.csv").write_text("mine")
    read_names, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda p: read_names.append(p.name) or read_bytes(p))

    assert publish(tmp_path, {"tables/a.csv": "2"})["tables/anova.csv"] == "mine"
    assert "a.csv" in read_names and "anova.csv" not in read_names


def test_member_outside_results_is_not_written(tmp_path):
    assert publish(tmp_path, {"../a.csv": "1", str(tmp_path / "b.csv"): "1"}) == {}
    assert not list(tmp_path.glob("*.csv"))
