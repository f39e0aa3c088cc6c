"""Separate environments for peers, whose requirements conflict with polycue's."""

import subprocess
import sys
from pathlib import Path


def prepare_peer_environment(
    name: str, requirements: list[str], python_version: str = "3.11"
) -> Path:
    """Return the interpreter of the peer `name`, installing `requirements` on first use.

    The default `python_version` is the one that MediaPipe 0.10.21 and aeon 1.6 were measured on.
    """
    directory = Path(__file__).parent / ".peers" / name
    python, installed_path = directory / "bin" / "python", directory / "requirements.txt"
    expected = "\n".join(requirements)
    if not installed_path.exists() or installed_path.read_text() != expected:
        uv = [sys.executable, "-m", "uv", "--quiet"]
        options = ["--clear", "--no-project", "--python", python_version]
        subprocess.run([*uv, "venv", *options, directory], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
        installed_path.write_text(expected)
    return python
