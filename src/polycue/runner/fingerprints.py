"""The first stage of every DVC run, which tells DVC what is out of date."""

from pathlib import Path

from polycue.archive import replace_atomically
from polycue.errors import raise_input_errors
from polycue.plan.layout import find_dvc_problems
from polycue.plan.units import STAGES
from polycue.runner.dvc_run import record_current_stages
from polycue.runner.jobs import publish_stage
from polycue.runner.locks import acquire_run_lock
from polycue.runner.safeguards import prepare_run
from polycue.runner.state import StudyState


def start_dvc_run(root: Path) -> None:
    """Write data/fingerprints/<stage> in the study `root`, and repair what DVC would not notice."""
    state = StudyState(root)
    raise_input_errors(find_dvc_problems(state.study))
    with acquire_run_lock(root):
        for stage, fingerprint in state.fingerprints.items():
            with replace_atomically(root / "data" / "fingerprints" / stage) as temporary_path:
                temporary_path.write_text(f"{fingerprint}\n")
        current_stages = [stage for stage in STAGES if _repair_stage(state, stage)]
        prepare_run(state)
        record_current_stages(current_stages)


def _repair_stage(state: StudyState, stage: str) -> bool:
    """Return whether `stage` is up to date, after repairing what needs no computation."""
    if state.is_stage_current(stage):
        return True
    if state.is_manifest_current(stage):
        units = state.plan.graph.get_stage_units(stage)
        # DVC trusts a file whose size and modification time are unchanged, but sees a deleted one.
        state.store.delete_damaged(units)
        # It does not rerun a stage for results that are not among the stage's own outputs.
        if all(map(state.store.has_artifact, units)):
            publish_stage(state, stage)
    return state.is_stage_current(stage)
