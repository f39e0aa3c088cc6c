"""The artifacts of a training run, as the planner passes them to stages.

A training run fits every model of a task on one partition of the data. The type parameter is
`Unit` in the planner, and `Path` in a stage, which receives each unit as its artifact's path.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from polycue.tasks.base import Task

TRIAL_EFFORT = 0.3
"""The `Dataset.effort` of the member in a `Trial`."""


@dataclass(frozen=True)
class RunArtifacts[T]:
    """The artifacts of one training run."""

    examples: T
    time_bases: T
    tracks: Mapping[str, T]
    """The output of each stream's feature pipeline."""
    unimodal: Mapping[str, Mapping[str, T]]
    """By model name, then by stream name."""
    fusion: Mapping[str, T]
    """By model name."""

    def select_models(self, model_names: Sequence[str]) -> Self:
        """Return a copy with only `model_names`, so that a cache key depends on no other model."""
        return replace(
            self,
            unimodal={name: self.unimodal[name] for name in model_names},
            fusion={name: self.fusion[name] for name in model_names},
        )


@dataclass(frozen=True)
class Supervision[T]:
    """The source of the labels that a supervised feature transform is trained on."""

    task: Task
    examples: T
    time_bases: T


@dataclass(frozen=True)
class Trial[T]:
    """A member of `auto` and a quick reference model, both trained in one validation run."""

    examples: T
    time_bases: T
    member: T
    reference: T
