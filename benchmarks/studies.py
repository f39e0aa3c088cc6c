"""Create and time studies through the command line."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class CommandTime:
    """The time that a command took, its child processes included."""

    wall_seconds: float
    cpu_seconds: float


def time_command(*command: str | Path, cwd: Path) -> CommandTime:
    """Run `command` in `cwd`. If it fails, exit with its output.

    Except on Linux, `cpu_seconds` omits the pipeline's workers; see `_adopt_orphans`.
    """
    _adopt_orphans()
    cpu_start, wall_start = _get_child_cpu_seconds(), time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=os.environ | {"PATH": PATH},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as process:
        try:
            output, _ = process.communicate()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGINT)
            raise
    wall_seconds = time.perf_counter() - wall_start
    if process.returncode:
        raise SystemExit(output)
    # Wait for the orphans in the command's process group, which adds their CPU time to ours.
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-process.pid, 0)
    return CommandTime(wall_seconds, _get_child_cpu_seconds() - cpu_start)


def create_study(directory: Path, *arguments: str | Path, overrides: tuple[str, ...] = ()) -> Path:
    """Run `polycue init` with `arguments` and a `--set` for each override. Return `directory`."""
    set_options = [argument for override in overrides for argument in ("--set", override)]
    time_command("polycue", "init", directory, *arguments, *set_options, cwd=directory.parent)
    return directory


def get_yunet_override() -> str:
    """Return the override that loads YuNet from the `models` directory of POLYCUE_DATA."""
    model_path = next(Path(os.environ["POLYCUE_DATA"], "models").glob("*.onnx"))
    return f"face.model={model_path.resolve()}"


def create_recipe_study(directory: Path, recipe: str, *overrides: str) -> Path:
    """Create a study in `directory` of the data set `recipe` in POLYCUE_DATA."""
    data_directory = Path(os.environ["POLYCUE_DATA"]).resolve() / recipe
    arguments = "--recipe", recipe, "--data", data_directory
    return create_study(directory, *arguments, overrides=(get_yunet_override(), *overrides))


def measure_directory_megabytes(directory: Path) -> float:
    """Return the total size of everything under `directory`."""
    return sum(path.stat().st_size for path in directory.rglob("*")) / 1e6


def _adopt_orphans() -> None:
    """On Linux, become the parent of any descendant that outlives its own parent.

    The workers' forkserver does, and `RUSAGE_CHILDREN` counts only processes that were waited for.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), "prctl(PR_SET_CHILD_SUBREAPER) failed")


def _get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
