"""Escape users' text for XML and for file names, and write JSON reproducibly."""

import json
import re
from pathlib import Path
from typing import Any

_INVALID_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_UNSAFE_IN_FILE_NAME = re.compile(r'^\.|[/\\:*?"<>|%\x00-\x1f]')


def replace_control_characters(text: str) -> str:
    """Replace each control character that is invalid in XML with a space."""
    return _INVALID_IN_XML.sub(" ", text)


def escape_file_name(text: str) -> str:
    """Percent-encode only the characters that a file system would reject or interpret."""
    return _UNSAFE_IN_FILE_NAME.sub(lambda match: f"%{ord(match[0]):02X}", text)


def write_json(data: Any, path: Path) -> None:
    """Write UTF-8 JSON with sorted keys, so that equal `data` gives equal bytes.

    NaN and infinity raise a `ValueError`, because JSON cannot represent them.
    """
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False, allow_nan=False)
    path.write_text(f"{text}\n", encoding="utf-8", newline="\n")
