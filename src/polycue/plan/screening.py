"""Which of `auto`'s members get a short trial, and the arguments that this adds to their units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polycue.config.params import AUTO
from polycue.models.base import Model
from polycue.plan.units import Unit
from polycue.tasks.base import Task
from polycue.tasks.run_artifacts import TRIAL_EFFORT, RunArtifacts, Trial

REFERENCE_MEMBER = "logistic"
"""What the other members are tried against. It has no parameters, so changing one member's
retrains no other."""


@dataclass(frozen=True)
class Screening:
    """The screening of one task's `members`; see `stages.screening`."""

    members: frozenset[str]

    @classmethod
    def from_task(cls, task: Task, models: Mapping[str, Model]) -> Screening:
        """Select among the task's `models`, by name. A model that `task` lists is not screened."""
        is_screened = task.models == [AUTO] and REFERENCE_MEMBER in models
        return cls(frozenset(n for n, model in models.items() if is_screened and model.uses_effort))

    def build_arguments(
        self, name: str, stream: str | None, trial_runs: Sequence[RunArtifacts[Unit]] | None
    ) -> dict[str, Any]:
        """Return the arguments for the model `name` on `stream`, or for its fusion if that is None.

        `trial_runs` are the validation runs that decide its effort; None in a validation run.
        """
        if name not in self.members:
            return {}
        if trial_runs is None:
            return {"effort": TRIAL_EFFORT}
        trials = []
        for run in trial_runs:
            member, reference = (
                run.unimodal[model][stream] if stream else run.fusion[model]
                for model in (name, REFERENCE_MEMBER)
            )
            trials.append(Trial(run.examples, run.time_bases, member, reference))
        return {"trials": trials}
