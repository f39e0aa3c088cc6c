"""Converts the header of a model.npz of an earlier format version to the current one."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from polycue.arrays import State


def migrate_header(header: Mapping[str, Any], version: int, arrays: State) -> dict[str, Any]:
    """Return a copy of `header` in the current format, such that the model predicts as it did.

    Parameters
    ----------
    header, version
        As `archive.read_versioned_header` returns them.
    arrays
        The arrays of the same file.
    """
    migrated = deepcopy(dict(header))
    if version == 1:
        _migrate_version_1(migrated, arrays)
    return migrated


def _migrate_version_1(header: dict[str, Any], arrays: State) -> None:
    header["params"]["dataset"]["wall_clock"] = False
    for kind, option in (("skeleton", "legacy_joints"), ("tracker", "legacy_rows")):
        if kind in header["params"]["features"]:
            header["params"]["features"][kind][option] = True
    for task in header["tasks"].values():
        task.setdefault("joints", {})
    for name, stream in header["params"]["streams"].items():
        if stream["kind"] != "signal":
            continue
        # Version 1 took counters and some timestamps for channels, so the model needs them.
        stream["columns"] = stream["columns"] or _find_table_columns(header["tasks"], name, arrays)
        # It took time steps of about 1 for seconds. Only a rate now tells them from milliseconds.
        for task in header["tasks"].values():
            if list(task["columns"]) == [name] and 0.6 <= task["rate"] <= 2.5:
                stream["rate"] = stream["rate"] or task["rate"]


def _find_table_columns(tasks: Mapping[str, Any], stream: str, arrays: State) -> list[str] | None:
    """Return the columns that `stream` was trained on; None unless their names identify them."""
    for task_name, task in tasks.items():
        projected = arrays.get(f"tasks/{task_name}/reduce/{stream}/projection/columns")
        names: Sequence[str] = (
            task["columns"].get(stream, ()) if projected is None else projected.tolist()
        )
        if names and len(set(names)) == len(names):
            return [name.removeprefix("signal/") for name in names]
    return None
