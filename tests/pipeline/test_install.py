"""Installed outside the checkout, polycue creates a study that runs."""

import sys

import pytest

from polycue.assets import ASSET_DIRECTORY
from tests.studies import run_command

PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--quiet", "--no-deps", "--no-build-isolation")


@pytest.mark.parametrize(
    ("source", "runner"), [("wheel", ["snakemake"]), ("git", ["dvc", "repro"])]
)
def test_installed_package_creates_and_runs_a_study(source, runner, tmp_path):
    if source == "wheel":
        run_command(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ASSET_DIRECTORY, cwd=tmp_path)
        package = next(tmp_path.glob("*.whl"))
    elif (ASSET_DIRECTORY / ".git").exists():
        package = f"git+{ASSET_DIRECTORY.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    run_command(*PIP, "install", *OFFLINE, "--target", tmp_path / "site", package, cwd=tmp_path)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    code = "from polycue.assets import RULES; print(RULES)"
    assert str(tmp_path) in run_command(sys.executable, "-c", code, cwd=tmp_path, env=env)

    settings = [
        "dataset.demo={subjects: 3, takes: 1, seconds: 1}",
        "streams={wrist: {kind: tracker}}",
        "tasks={label: {kind: classify, models: [svm]}}",
    ]
    flags = [word for setting in settings for word in ("--set", setting)]
    run_command("polycue", "init", "study", *flags, cwd=tmp_path, env=env)
    assert "synthetic" in run_command(*runner, cwd=tmp_path / "study", env=env)
    assert (tmp_path / "study" / "results" / "report.html").exists()
