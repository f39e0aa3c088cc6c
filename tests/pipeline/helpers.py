"""Helpers for the tests of the two runners."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

from polycue.assets import ASSET_DIRECTORY
from polycue.plan.units import STAGES
from polycue.runner.jobs import run_stage
from polycue.runner.safeguards import prepare_run
from polycue.runner.state import StudyState
from polycue.scaffold.study import COPIED_FILES
from tests.studies import ENVIRONMENT, init_study, write_signals

REPOSITORY_ASSETS = (".dvcignore", ".dvc/config", ".dvc/.gitignore", "results/.gitignore")


def init_signal_study(root):
    write_signals(root / "raw", subjects=3, takes=1)
    settings = ["tasks.label.models=[svm]", "splits={folds: 2, validation_share: 0}"]
    # Every run of this study shows that no process imports the user's scripts.
    for name in ("select", "statistics", "numpy"):
        (root / f"{name}.py").write_text(f"raise SystemExit('{name}.py was imported')\n")
    return init_study(root, "--data", root / "raw", settings=settings)


def run_stages(study, last_stage="report"):
    """Run the jobs up to `last_stage` in this process, which is quicker than Snakemake."""
    state = StudyState(study.root)
    prepare_run(state)
    for stage in STAGES[: STAGES.index(last_stage) + 1]:
        run_stage(study.root, stage, state.fingerprints[stage], workers=0)


def snapshot_files(root):
    """Map each path in a study, except Snakemake's own directory, to its inode, time and links."""
    paths = [path for path in root.rglob("*") if ".snakemake" not in path.relative_to(root).parts]
    statuses = {path: path.stat() for path in paths}
    return {path: (s.st_ino, s.st_mtime_ns, s.st_nlink) for path, s in statuses.items()}


def parse_rule_names(snakemake_output):
    """Return the rules of the jobs that a run or a dry run lists, except `all`."""
    return set(re.findall(r"^(?:local)?rule (\w+):", snakemake_output, re.MULTILINE)) - {"all"}


def parse_pending_counts(status_output):
    """Return how many artifacts of each stage `polycue status` says that a run would compute."""
    counts = re.findall(r"^(\w+): ([1-9]\d*) to compute", status_output, re.MULTILINE)
    return {stage: int(count) for stage, count in counts}


class SourceCopy:
    """An editable copy of polycue, which a command imports when it is given `environment`."""

    def __init__(self, directory):
        for name in ("src", "workflow"):
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ASSET_DIRECTORY / name, directory / name, ignore=ignored)
        for name in (*COPIED_FILES, *REPOSITORY_ASSETS):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ASSET_DIRECTORY / name, directory / name)
        self.source_root = directory / "src"
        self.environment = {
            "PYTHONPATH": str(self.source_root),
            "XDG_CACHE_HOME": str(directory / "cache"),
        }

    def get_path(self, name):
        return self.source_root / "polycue" / name

    def append_text(self, name, text="\nEDITED = True\n"):
        with self.get_path(name).open("a", encoding="utf-8") as file:
            file.write(text)

    def override_version(self, distribution, version):
        """Shadow an installed distribution's metadata, as if another version were installed."""
        name = distribution.replace("-", "_")
        directory = self.source_root / f"{name}-{version}.dist-info"
        directory.mkdir()
        (directory / "METADATA").write_text(f"Name: {distribution}\nVersion: {version}\n")


@contextmanager
def start_command(study, *command, until):
    """Yield a process once it has printed `until`. Its process group is killed after the block."""
    process = subprocess.Popen(
        command,
        cwd=study.root,
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        next((line for line in process.stdout if until in line), None)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
