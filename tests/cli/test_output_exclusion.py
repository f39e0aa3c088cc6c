"""What a command writes about participants never enters an enclosing git repository."""

import pytest
from click.testing import CliRunner

from polycue.cli.main import polycue
from polycue.export.receipts import copy_outputs
from polycue.plan.git import run_git
from polycue.runner.output_exclusion import DEFAULT_OUTPUT_DIRECTORIES, exclude_outputs
from tests.studies import write_signal


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (root := tmp_path / "lab").mkdir()
    run_git(root, "init")
    monkeypatch.chdir(root)
    return root


def list_unignored_names(root):
    return run_git(root, "ls-files", "--others", "--exclude-standard").split()


@pytest.mark.parametrize("user_names", [[], ["extracted/notes.csv"]])
def test_git_ignores_output_and_no_file_of_user(repository, tmp_path, user_names):
    write_signal(path := tmp_path / "p01.csv", 1)
    for name in user_names:
        (repository / name).parent.mkdir()
        (repository / name).touch()

    CliRunner().invoke(polycue, ["extract", f"signal={path}"], catch_exceptions=False)

    assert (repository / "extracted/p01.signal.csv").exists()
    assert list_unignored_names(repository) == user_names


def test_nested_output_is_ignored_with_and_without_its_gitignore(repository, tmp_path):
    (tmp_path / "source/tables").mkdir(parents=True)
    for name in ("tables/subjects.csv", "report.html"):
        (tmp_path / "source" / name).write_text("p01")

    copy_outputs(tmp_path / "source", directory := repository / "evaluation", [])
    assert list_unignored_names(repository) == []

    for path in directory.rglob(".gitignore"):  # as an earlier release left the directory
        path.unlink()
    assert "evaluation/tables/subjects.csv" in list_unignored_names(repository)
    exclude_outputs(directory)
    assert list_unignored_names(repository) == []


def test_every_default_of_out_is_listed():
    options = [p for c in polycue.commands.values() for p in c.params if p.name == "out"]
    assert all(option.callback for option in options)
    assert {option.default for option in options} - {None} == set(DEFAULT_OUTPUT_DIRECTORIES)
