"""A job's messages, which go both to the terminal and to the log file of its rule."""

import logging
from pathlib import Path

LOG_DIRECTORY = Path(".polycue", "logs")
ERROR_PREFIX = "polycue: "

logger = logging.getLogger("polycue")


def start_job_log(log_path: Path) -> None:
    """Write all of `logger`'s messages to `log_path`, and those from INFO up to stderr."""
    terminal_handler = logging.StreamHandler()
    terminal_handler.setLevel(logging.INFO)
    logger.addHandler(terminal_handler)
    logger.addHandler(logging.FileHandler(log_path, "w", "utf-8", errors="backslashreplace"))
    logger.setLevel(logging.DEBUG)
    logger.propagate = False


def read_job_error(log_path: Path) -> str:
    """Return the error message that ends a job's log, or "" if the job logged none."""
    text = f"\n{log_path.read_text(encoding='utf-8')}"
    return text.partition(f"\n{ERROR_PREFIX}")[2]
