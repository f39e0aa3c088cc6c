"""Ends a job when the Snakemake that started it is killed, since that held the study's lock."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from polycue.runner.locks import PARTIAL_FILE_PATTERN

PARENT_VARIABLE = "POLYCUE_SNAKEMAKE_PID"
POLL_SECONDS = 0.2


def start_watchdog() -> None:
    """Exit, with all workers, once the process that `PARENT_VARIABLE` names has ended."""
    parent_id = os.environ.get(PARENT_VARIABLE)
    if parent_id:
        threading.Thread(target=_watch_parent, args=(int(parent_id),), daemon=True).start()


def _watch_parent(parent_id: int) -> None:
    job = psutil.Process()
    # A process that ends stops being an ancestor at once, even if its id stays in use.
    with suppress(psutil.NoSuchProcess):
        while any(ancestor.pid == parent_id for ancestor in job.parents()):
            time.sleep(POLL_SECONDS)
    open_paths = []
    for process in (*job.children(recursive=True), job):
        with suppress(psutil.Error):
            if process != job:
                process.suspend()
            open_paths += [Path(file.path) for file in process.open_files()]
            if process != job:
                process.kill()
    for path in open_paths:
        if path.match(PARTIAL_FILE_PATTERN):
            path.unlink(missing_ok=True)
    os._exit(1)
