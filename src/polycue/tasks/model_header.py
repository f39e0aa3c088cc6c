"""The JSON header of model.npz. Field names are the stored keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

CONTENT_HASH_LENGTH = 16
"""The hexadecimal digits that are kept of a training file's SHA-256."""


@dataclass(frozen=True)
class TaskHeader:
    """Describes the arrays under `tasks/<name>/`."""

    rate: float
    """The task's frames per second."""
    models: Mapping[str, Sequence[str]]
    """By model name: the streams that have a unimodal state."""
    columns: Mapping[str, Sequence[str]]
    """By stream name: the columns that models receive; empty without training data."""
    joints: Mapping[str, Sequence[str]]
    """By stream name: the columns of a skeleton's files, in order; empty for other streams."""


@dataclass(frozen=True)
class ModelHeader:
    """Describes a saved model. `dataclasses.asdict` gives its stored form."""

    params: Mapping[str, Any]
    """The sections of params.yaml that prediction needs, with every default filled in."""
    files: Mapping[str, Mapping[str, Any]]
    """By stream name: the `suffix` of its training files, its recipe's `reader`, the streams
    that it shared a file `with`, and from format version 2 its `extraction` state. Optional:
    the `hashes` of the files and of their features, and the `function_hash` of the stream's own
    function."""
    tasks: Mapping[str, TaskHeader]
    recordings_per_subject: float
    """The median over the training subjects."""

    @classmethod
    def from_dict(cls, header: Mapping[str, Any]) -> Self:
        """Parse the stored form. Raises `KeyError` if a key is missing."""
        tasks = {
            name: TaskHeader(task["rate"], task["models"], task["columns"], task["joints"])
            for name, task in header["tasks"].items()
        }
        return cls(header["params"], header["files"], tasks, header["recordings_per_subject"])
