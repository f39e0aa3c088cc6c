"""`--set` for the commands that read files without a params.yaml that the user can edit."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from polycue.config.files import apply_overrides
from polycue.config.validate import suggest_nearest
from polycue.errors import InputError
from polycue.streams.base import READER_OPTIONS

_SETTING_REQUEST = re.compile(r"add ((?:`[^`]+`(?: or )?)+) to this stream in params\.yaml")


def apply_reader_settings(tree: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's parameters `tree` with dotted `settings` that say how files are read."""
    options = sorted(READER_OPTIONS - {"kind"})
    keys = [f"streams.{name}.{option}" for name in tree["streams"] for option in options]
    for key in settings:
        if key not in keys:
            raise InputError(
                f"--set {key}: a trained model takes only the options that say how a stream's "
                f"files are read; {suggest_nearest(key, keys)}"
            )
    return apply_overrides(tree, settings)


def rewrite_setting_request(message: str, stream: str) -> str:
    """Turn a reader's request for a line of params.yaml into one for a `--set` option."""

    def rewrite(match: re.Match[str]) -> str:
        options = re.sub(
            r"`(\w+): ([^`]+)`", lambda m: _format_option(stream, m[1], m[2]), match[1]
        )
        return f"add {options}"

    return _SETTING_REQUEST.sub(rewrite, message)


def _format_option(stream: str, option: str, value: str) -> str:
    return f"`--set {shlex.quote(f'streams.{stream}.{option}={value}')}`"
