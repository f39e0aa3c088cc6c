"""`init` joins an existing repository without hiding, changing or committing the user's files."""

import os
import subprocess

import pytest

from polycue.assets import ASSET_DIRECTORY
from polycue.config.files import read_params_tree
from polycue.errors import InputError
from polycue.scaffold.study import create_study
from tests.studies import write_signals


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    """The path of git's global settings, which start empty."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    return tmp_path / "gitconfig"


def run_git(directory, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    return subprocess.check_output(["git", *identity, *arguments], cwd=directory, text=True)


def write_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("# mine\n")


@pytest.fixture
def repository(tmp_path):
    write_files(root := tmp_path / "lab", "analysis.R")
    run_git(root, "init")
    run_git(root, "add", ".")
    run_git(root, "commit", "-m", "Analyse")
    return root


@pytest.mark.parametrize("name", [".", "studies/first"])
@pytest.mark.parametrize("existing_names", [(), (".gitignore", ".dvcignore", ".dvc/config")])
def test_study_joins_repository_and_hides_only_recordings(repository, name, existing_names):
    directory = repository / name
    write_files(directory, "staged.R", "results/figures/figure2.svg", *existing_names)
    run_git(directory, "add", "staged.R")
    write_signals(directory / "raw", subjects=2, takes=1)

    create_study(directory, data_path=directory / "raw")

    later_names = ("notes.txt", "data/scores.csv", "results/anova.csv", "raw/wrist/README.csv")
    write_files(directory, *later_names, "data/features/a.npz", "results/predictions/a.csv")
    assert run_git(directory, "rev-parse", "--show-toplevel").strip() == str(repository)
    assert set(run_git(directory, "ls-files", "--others", "--exclude-standard").split()) == {
        *later_names,
        *existing_names,
        "results/figures/figure2.svg",
        "raw/recordings.csv",
    }
    assert run_git(directory, "diff", "--cached", "--name-only", "--relative") == "staged.R\n"
    assert "params.yaml" in run_git(directory, "show", "--name-only")
    assert all((directory / name).read_text() == "# mine\n" for name in existing_names)
    assert "results/figures" not in (directory / "files.dvc").read_text()
    assert "polycue" not in (repository / ".git/config").read_text()


def test_ignored_directory_becomes_its_own_repository(repository):
    (repository / ".gitignore").write_text("scratch/\n")

    create_study(repository / "scratch" / "study")

    assert (repository / "scratch/study/.git").is_dir()


@pytest.mark.parametrize("obstacle", ["signing", "hook"])
def test_failing_commit_leaves_a_usable_study(repository, tmp_path, git_config, obstacle):
    (tmp_path / "pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "pre-commit").chmod(0o755)
    signing = "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n"
    git_config.write_text(signing if obstacle == "signing" else f"[core]\nhooksPath = {tmp_path}\n")

    create_study(tmp_path / "alone")
    create_study(repository, log=(messages := []).append)

    assert "params.yaml" in run_git(tmp_path / "alone", "show", "--name-only")
    assert "params.yaml" in run_git(repository, "diff", "--cached", "--name-only")
    assert any("staged, but not committed" in message for message in messages)


def test_failure_of_git_leaves_nothing(repository):
    (repository / ".git/index.lock").touch()
    paths = set(repository.iterdir())

    for directory in (repository, repository / "new" / "study"):
        with pytest.raises(InputError, match=r"index\.lock"):
            create_study(directory)

    assert set(repository.iterdir()) == paths


def test_raw_data_inside_an_output_is_refused(tmp_path):
    write_signals(tmp_path / "data" / "features", subjects=2, takes=1)

    with pytest.raises(InputError, match="raw data is inside data/features/"):
        create_study(tmp_path, data_path=tmp_path / "data" / "features")


def test_invalid_setting_is_refused_before_the_download(tmp_path, monkeypatch):
    monkeypatch.setattr("polycue.corpus.recipes.download.download_dataset", pytest.fail)

    with pytest.raises(InputError, match="did you mean seed"):
        create_study(tmp_path / "study", recipe="utd_mhad", overrides={"sed": 1})

    assert not (tmp_path / "study").exists()


def test_checkout_lists_the_same_dvc_files_as_a_new_study(tmp_path):
    create_study(tmp_path)

    expected, actual = (
        [output["path"] for output in read_params_tree(directory / "files.dvc")["outs"]]
        for directory in (tmp_path, ASSET_DIRECTORY)
    )
    assert actual == expected
