"""A study's locks. They are released however a process ends, so a killed run needs no unlocking."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from polycue.errors import InputError

PARTIAL_FILE_PATTERN = f".{'[0-9a-f]' * 32}.part"
"""The temporary files of `replace_atomically`."""


def acquire_run_lock(root: Path) -> FileLock:
    """Lock the study in the directory `root`, or raise `InputError` if a run is using it."""
    (root / ".polycue").mkdir(exist_ok=True)
    lock = FileLock(root / ".polycue" / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError("another run is using this study; wait for it to end") from None
    return lock


@contextmanager
def hold_writer_lock(home: Path, operation: int = fcntl.LOCK_SH) -> Iterator[bool]:
    """Mark this process as writing to the study at `home`, and yield whether the lock is held.

    Cluster jobs and queued experiments share it. `operation` is that of `flock`.
    """
    (home / ".polycue").mkdir(exist_ok=True)
    with (home / ".polycue" / "writers.lock").open("a+") as file:
        is_held = False
        with suppress(OSError):  # held by others, or a file system without locks
            fcntl.flock(file, operation)
            is_held = True
        yield is_held


def delete_partial_files(home: Path) -> None:
    """Delete the temporary files of killed jobs, unless some process is still writing."""
    with hold_writer_lock(home, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_held:
        for directory in (".polycue/**", "data", "data/*", "results/**") if is_held else ():
            for path in home.glob(f"{directory}/{PARTIAL_FILE_PATTERN}"):
                path.unlink(missing_ok=True)
