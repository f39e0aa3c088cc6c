"""A study's plan, compared with what is on disk."""

from pathlib import Path

from polycue.plan.manifest import get_manifest_path, read_fingerprint
from polycue.plan.pipeline import plan_study
from polycue.plan.publish import ResultDirectory
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.plan.units import STAGES, Unit
from polycue.runner.summary_metrics import is_summary_current


class StudyState:
    """Plans the study in the directory `root`. Only `save_caches` writes to it."""

    def __init__(self, root: Path) -> None:
        self.study = open_study(root)
        self.plan = plan_study(self.study)
        self.store = Store(self.study.root, self.study.home)
        self.results = ResultDirectory(self.study.root, self.store)
        self.fingerprints = {stage: self.plan.graph.compute_fingerprint(stage) for stage in STAGES}

    def list_pending_units(self, stage: str) -> list[Unit]:
        """Return the units of `stage` that a run would compute."""
        units = self.plan.graph.get_stage_units(stage)
        return [unit for unit in units if not self.store.find_artifact(unit)]

    def is_manifest_current(self, stage: str) -> bool:
        """Return whether `stage` last finished with the current parameters, data and code."""
        return read_fingerprint(self.study.root, stage) == self.fingerprints[stage]

    def is_stage_current(self, stage: str) -> bool:
        """Return whether the job of `stage` would change nothing in data/ and results/."""
        return (
            self.is_manifest_current(stage)
            and self.store.is_stage_linked(stage, self.plan.graph.get_stage_units(stage))
            and not self.list_pending_units(stage)
            and all(
                self.results.is_published(self.store.data_directory / unit.name)
                for unit in self.plan.published
                if unit.stage == stage
            )
            and (stage != "evaluate" or is_summary_current(self.study))
        )

    def is_stage_restarted(self, stage: str) -> bool:
        """Return whether Snakemake starts the job of `stage` only because its input is missing."""
        earlier_stages = STAGES[: STAGES.index(stage)]
        paths = [get_manifest_path(self.study.root, name) for name in earlier_stages[-1:]]
        return not all(path.exists() for path in paths)

    def save_caches(self) -> None:
        """Save the hashes of raw files and the checksum results, so that no file is read again."""
        self.plan.hash_cache.save()
        self.store.checksum_cache.save()
