"""What the next run of a study would compute, and why."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polycue.plan.changes import compare_trees, list_changes
from polycue.plan.manifest import Manifest, build_manifest, read_manifest, select_stage_parameters
from polycue.plan.units import STAGES, Unit
from polycue.runner.state import StudyState

MAX_LINES_PER_CATEGORY = 8


@dataclass(frozen=True)
class StageStatus:
    """What a run would do in one stage."""

    stage: str
    is_current: bool
    artifact_count: int
    pending_count: int
    """How many of the stage's artifacts a run would compute."""
    early_count: int
    """How many of those are computed during `align`, which decodes the same video."""
    reasons: tuple[str, ...]


def get_status(state: StudyState) -> list[StageStatus]:
    """Return the status of every stage. A change is listed under the first stage it affects."""
    manifests = {stage: read_manifest(state.study.root, stage) for stage in STAGES}
    pending_units = {stage: state.list_pending_units(stage) for stage in STAGES}
    early_units = {later for unit in pending_units["align"] for later in unit.shortcuts}
    statuses, reported_changes = [], set[tuple[str, str]]()
    for stage, units in pending_units.items():
        is_current, reasons = state.is_stage_current(stage), []
        if state.is_manifest_current(stage):
            reasons = [] if is_current else [_describe_damage(units)]
            if is_current and state.is_stage_restarted(stage):
                is_current, reasons = False, ["restarted, since the previous manifest is missing"]
        else:
            changes = _list_stage_changes(state, manifests, stage)
            reasons += _format_new_changes(changes, reported_changes)
            reported_changes |= {(kind, line) for kind, lines in changes.items() for line in lines}
            if not (manifest := manifests[stage]):
                reasons.insert(0, _describe_missing_manifest(state, stage))
            elif changed_inputs := _list_changed_inputs(state, manifest, units):
                reasons.append(f"input from {', '.join(changed_inputs)} changed")
            elif not reasons and any(changes.values()):
                reasons.append("a change listed above also affects this stage")
            elif not reasons:  # the manifest records every other input
                reasons.append("the table of recordings changed, in a column other than a label")
        artifact_count = len(state.plan.graph.get_stage_units(stage))
        early_count = len(early_units.intersection(units)) if stage != "align" else 0
        statuses.append(
            StageStatus(stage, is_current, artifact_count, len(units), early_count, tuple(reasons))
        )
    return statuses


def format_status(statuses: list[StageStatus]) -> str:
    """Return the text of `polycue status`: a line for each stage, with its reasons indented."""
    lines = []
    for status in statuses:
        counts = (
            f"{status.pending_count} to compute, "
            f"{status.artifact_count - status.pending_count} cached"
        )
        if status.early_count:
            counts += f" ({status.early_count} computed during align)"
        lines.append(f"{status.stage}: {'up to date' if status.is_current else counts}")
        lines += [f"  {reason}" for reason in status.reasons]
    if pending_count := sum(status.pending_count for status in statuses):
        noun = "artifact" if pending_count == 1 else "artifacts"
        lines.append(f"\nA run would compute {pending_count} {noun}.")
    elif all(status.is_current for status in statuses):
        lines.append("\nNothing to compute.")
    else:
        lines.append("\nNothing to compute. A run would restore files from the cache.")
    return "\n".join(lines)


def _list_stage_changes(
    state: StudyState, manifests: Mapping[str, Manifest | None], stage: str
) -> dict[str, list[str]]:
    current = build_manifest(state.study, state.plan.graph, stage)
    if not (previous := manifests[stage]):
        return {"parameter": list(_compare_with_results(state, current, stage))}
    # A parameter can change without affecting this stage. The manifest of a later stage that was
    # computed from the same artifacts then has its more recent value.
    for later in filter(None, manifests.values()):
        if later.fingerprints.get(stage) == previous.fingerprints.get(stage):
            previous = replace(
                previous, parameters=select_stage_parameters(later.parameters, stage)
            )
    return list_changes(previous, current)


def _compare_with_results(state: StudyState, current: Manifest, stage: str) -> Iterator[str]:
    """Without a manifest, results/params.json is the only record of the last run."""
    try:
        tree = json.loads((state.study.root / "results" / "params.json").read_bytes())
    except OSError, ValueError:
        return iter(())
    return compare_trees(select_stage_parameters(tree, stage), current.parameters)


def _format_new_changes(
    changes: Mapping[str, list[str]], reported_changes: set[tuple[str, str]]
) -> Iterator[str]:
    for category, lines in changes.items():
        new_lines = [line for line in lines if (category, line) not in reported_changes]
        yield from (f"{category} {line}" for line in new_lines[:MAX_LINES_PER_CATEGORY])
        if (omitted_count := len(new_lines) - MAX_LINES_PER_CATEGORY) > 0:
            yield f"and {omitted_count} more {category} changes"


def _list_changed_inputs(state: StudyState, previous: Manifest, units: list[Unit]) -> list[str]:
    """Return the earlier stages that `units` read and that differ from the last run's."""
    input_stages = {d.stage for unit in units for d in unit.dependencies if d.stage != unit.stage}
    return [
        stage
        for stage in STAGES
        if stage in input_stages and previous.fingerprints.get(stage) != state.fingerprints[stage]
    ]


def _describe_damage(pending_units: list[Unit]) -> str:
    if not pending_units:
        return "files in data/ or results/ are missing or out of date"
    more = f" and {len(pending_units) - 1} more" if len(pending_units) > 1 else ""
    return f"missing or damaged: {pending_units[0].title}{more}"


def _describe_missing_manifest(state: StudyState, stage: str) -> str:
    units, directory = state.plan.graph.get_stage_units(stage), state.store.data_directory / stage
    stored_keys = {path.stem for path in directory.glob("*.npz")}
    if stored_keys and stored_keys.isdisjoint(unit.key for unit in units):
        return "last run by an earlier version of polycue"
    return "no finished run on record"
