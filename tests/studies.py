"""Tiny synthetic studies, driven through the real commands."""

import csv
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from polycue.assets import ASSET_DIRECTORY
from polycue.config.files import apply_overrides, read_params_tree
from polycue.corpus.demo import script
from polycue.corpus.demo.render import render
from polycue.export.table import write_table

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": os.pathsep.join(
        [str(Path(__file__).parent / "startup"), *filter(None, [os.environ.get("PYTHONPATH")])]
    ),
    "OMP_NUM_THREADS": "1",
}


def run_command(*command, cwd, fails=False, env=None, **options):
    """Return the command's stdout and stderr together. It must succeed, or with `fails` fail."""
    process = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=ENVIRONMENT | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert bool(process.returncode) == fails, process.stdout
    assert "Traceback" not in process.stdout, process.stdout
    return process.stdout


@dataclass
class StudyDirectory:
    root: Path

    def run(self, *command, **options):
        return run_command(*command, cwd=self.root, **options)

    def list_artifacts(self):
        """Return (stage, name, modification time) of each artifact in the store."""
        files = (self.root / ".polycue" / "store").glob("*/*.npz")
        return {(path.parent.name, path.name, path.stat().st_mtime_ns) for path in files}

    def count_computed(self, *command, **options):
        """Run a command, and return the number of artifacts that it computed in each stage."""
        before = self.list_artifacts()
        self.output = self.run(*command, **options)
        stages = [stage for stage, _, _ in self.list_artifacts() - before]
        return {stage: stages.count(stage) for stage in stages}

    def read_metrics(self):
        return (self.root / "results" / "metrics.json").read_bytes()

    def set_params(self, overrides):
        path = self.root / "params.yaml"
        YAML().dump(apply_overrides(read_params_tree(path), overrides), path)

    def copy(self, target):
        shutil.copytree(self.root, target)
        return StudyDirectory(target)


def init_study(root, *arguments, settings=()):
    flags = [word for setting in settings for word in ("--set", setting)]
    run_command("polycue", "init", root, *arguments, *flags, cwd=root.parent)
    return StudyDirectory(root)


def write_videos(raw):
    """Twelve one-second videos with audio, of three drawn people, and their recordings.csv."""
    settings = script.DemoSettings(subjects=3, takes=1, seconds=1.0)
    raw.mkdir(parents=True)
    rows = []
    for recording in script.read(raw, settings).recordings:
        render(recording.id, raw, settings)
        rows.append(
            {"id": recording.id, "subject": recording.subject, "split": recording.split}
            | {"label": recording.columns["label"], "face": recording.sources["face"].path.name}
        )
    for path in raw.iterdir():
        if not path.name.endswith("face.mp4"):
            path.unlink()
    write_table(rows, raw / "recordings.csv")


def write_signal(path, frequency, *, seconds=2.0, rate=25, seed=0):
    """A noisy two-channel oscillation. `frequency` is a number, or a function of time."""
    rng = np.random.default_rng(seed)
    times = np.arange(round(seconds * rate)) / rate
    phase = (
        2
        * np.pi
        * np.cumsum(frequency(times) if callable(frequency) else frequency + 0 * times)
        / rate
    )
    phase += rng.uniform(0, 6)
    values = np.c_[np.sin(phase), np.cos(phase)] + 0.05 * rng.normal(size=(len(times), 2))
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(
        path, np.c_[times, values], delimiter=",", header="time,x,y", comments="", fmt="%.5f"
    )


def write_signals(raw, *, subjects=4, takes=3):
    """Two sensors that oscillate slowly or fast; returns the rows of recordings.csv."""
    rows = []
    for subject in range(subjects):
        for repetition in range(takes):
            for label, frequency in (("slow", 1), ("fast", 4)):
                name = f"p{subject}_{label}_{repetition}"
                row = {"id": name, "subject": f"p{subject}", "label": label}
                for stream, rate in (("wrist", 25), ("ankle", 40)):
                    row[stream] = f"{stream}/{name}.csv"
                    write_signal(
                        raw / row[stream], frequency, rate=rate, seed=len(rows) * 100 + rate
                    )
                rows.append(row)
    write_table(rows, raw / "recordings.csv")
    return rows


def read_csv_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_code_blocks(page, heading, language="sh"):
    """Return the code blocks under `heading` in a page of the manual, concatenated."""
    text = (ASSET_DIRECTORY / page).read_text(encoding="utf-8")
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)[1]
    blocks = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    assert blocks
    return "".join(blocks)
