"""Lets the stages of one `dvc repro` skip Snakemake's start-up when they are up to date.

DVC's first stage, `polycue fingerprint`, plans the study and records which stages are up to date.
The record is valid only for the DVC process that ran it, so `dvc repro --single-item`, which omits
that stage, never trusts an old one. This module must stay quick to import.
"""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

RECORD_PATH = Path(".polycue", "dvc_run.json")
STAGE_VARIABLE = "DVC_STAGE"
"""DVC sets this environment variable for a stage's command."""


def record_current_stages(stages: Iterable[str]) -> None:
    """Record that `stages` are up to date, if this process is the command of a DVC stage."""
    if run_id := _identify_run():
        RECORD_PATH.parent.mkdir(exist_ok=True)
        RECORD_PATH.write_text(json.dumps({"run": run_id, "current_stages": list(stages)}))


def is_recorded_current(stage: str) -> bool:
    """Return whether the enclosing DVC process has found `stage` to be up to date."""
    try:
        record = json.loads(RECORD_PATH.read_bytes())
        return stage in record["current_stages"] and record["run"] == _identify_run()
    except OSError, ValueError, KeyError, TypeError:
        return False


def exit_if_recorded_current() -> None:
    """End `snakemake STAGE` before planning, if DVC runs exactly that for an up-to-date stage.

    This serves a dvc.yaml whose commands do not start with `polycue up-to-date`.
    """
    stage = os.environ.get(STAGE_VARIABLE, "")
    if sys.argv[1:] == [stage] and is_recorded_current(stage):
        print(f"{stage}: up to date", file=sys.stderr)
        sys.exit(0)


def _identify_run() -> str | None:
    """Identify the DVC process that started this one, and the params.yaml that it is using."""
    if not (stage := os.environ.get(STAGE_VARIABLE)):
        return None
    import psutil

    try:
        # Shells between DVC and this process have the variable; DVC itself does not.
        process = psutil.Process().parent()
        while process and process.environ().get(STAGE_VARIABLE) == stage:
            process = process.parent()
        params_time = Path("params.yaml").stat().st_ctime_ns
        return f"{process.pid} {process.create_time()} {params_time}" if process else None
    except psutil.Error, OSError:
        return None
