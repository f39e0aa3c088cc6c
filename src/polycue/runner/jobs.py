"""The work of one Snakemake job: compute missing artifacts, then update data/ and results/."""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tqdm import tqdm

from polycue.archive import replace_atomically
from polycue.errors import InputError, raise_input_errors
from polycue.plan.file_hash import read_state_file
from polycue.plan.manifest import build_manifest, compute_object_id, write_manifest
from polycue.plan.pipeline import plan_experiment
from polycue.plan.publish import ResultDirectory, list_members
from polycue.plan.store import Store
from polycue.plan.study import Study, open_study
from polycue.plan.units import Unit, UnitGraph
from polycue.runner.job_log import logger
from polycue.runner.locks import hold_writer_lock
from polycue.runner.networks import NETWORK_STAGES, fetch_networks
from polycue.runner.pool import UnitResult, run_units
from polycue.runner.safeguards import update_ignored_results
from polycue.runner.state import StudyState
from polycue.runner.summary_metrics import write_summary

CHANGED_DURING_RUN = "the parameters, data or code changed during the run; run again"


@dataclass(frozen=True)
class Timing:
    """The cost of one job's computation: an entry of results/timings.json."""

    computed: int
    seconds: float
    cpu_seconds: float
    peak_megabytes: int


def run_stage(root: Path, stage: str, fingerprint: str, *, workers: int) -> None:
    """Bring `stage` up to date in the study directory `root`.

    Raises `InputError` if the stage's fingerprint is no longer `fingerprint`.
    """
    state = _load_state(root, stage, fingerprint)
    units, store = state.plan.graph.get_stage_units(stage), state.store
    store.delete_damaged(unit for unit in state.plan.published if unit.stage == stage)
    timing = compute_missing_units(units, store, workers=workers, name=stage, study=state.study)
    _record_timing(root, stage, timing)
    store.link_stage(stage, units)
    store.checksum_cache.save()
    object_ids = {
        path.relative_to(state.results.path).as_posix(): compute_object_id(path.read_bytes())
        for path in publish_stage(state, stage)
    }
    manifest = build_manifest(state.study, state.plan.graph, stage)
    write_manifest(replace(manifest, results=object_ids), root, stage)


def publish_stage(state: StudyState, stage: str) -> list[Path]:
    """Update the files that `stage` has in results/ from its artifacts, and return their paths."""
    units = [unit for unit in state.plan.published if unit.stage == stage]
    paths = _publish_units(units, state.study, state.store, state.results) if units else []
    return paths + write_summary(state.study, state.results) if stage == "evaluate" else paths


def run_shard(
    root: Path, stage: str, fingerprint: str, shard_index: int, shard_count: int, *, workers: int
) -> None:
    """Compute one shard of the units of `stage` that depend on no other unit of that stage.

    The stage's own job, `run_stage`, computes the rest.
    """
    state = _load_state(root, stage, fingerprint)
    units = [
        unit
        for unit in state.plan.graph.get_stage_units(stage)
        if int(unit.key[:8], 16) % shard_count == shard_index
        and all(dependency.stage != stage for dependency in unit.dependencies)
    ]
    compute_missing_units(units, state.store, workers=workers, name=stage, study=state.study)


def run_experiment(root: Path, name: str, *, workers: int) -> None:
    """Compute the variants of the experiment `name`, and publish results/<name>/."""
    study = open_study(root)
    plan, store = plan_experiment(study, name), Store(study.root, study.home)
    units = list(plan.graph.units.values())
    store.delete_damaged(plan.published)
    timing = compute_missing_units(units, store, workers=workers, name=name, study=study)
    _record_timing(root, name, timing)
    _publish_units(plan.published, study, store, ResultDirectory(root, store))
    logger.info("%s: see results/%s/", name, name)


def compute_required_units(
    study: Study, graph: UnitGraph, units: Sequence[Unit], store: Store, *, name: str
) -> None:
    """Compute `units` of `graph` and their dependencies on all cores, outside Snakemake."""
    required, worker_count = graph.find_required_units(units), os.process_cpu_count() or 1
    compute_missing_units(required, store, workers=worker_count, name=name, study=study)


def compute_missing_units(
    units: Sequence[Unit], store: Store, *, workers: int, name: str, study: Study | None = None
) -> Timing | None:
    """Compute the `units` that `store` lacks, showing progress under `name`.

    Missing or damaged dependencies are computed too. Returns None if nothing was missing. All
    input errors are raised together, as one `InputError`, after the other units end.
    With `study`, its networks are downloaded first, instead of by each worker that needs one.
    """
    start_time = time.perf_counter()
    pending_units = _list_missing_units(units, store)
    store.checksum_cache.save()
    _report_damage(filter(store.is_corrupt, pending_units), name)
    cached_count = len(set(units).difference(pending_units))
    logger.info("%s: %d to compute, %d cached", name, len(pending_units), cached_count)
    if not pending_units:
        return None
    if study and any(unit.stage in NETWORK_STAGES for unit in pending_units):
        fetch_networks(study)
    try:
        with hold_writer_lock(store.home):
            results = _run_with_progress(pending_units, store, workers=workers, name=name)
        raise_input_errors(sorted(filter(None, (result.error_message for result in results))))
    except Exception:
        dependencies = {dependency for unit in pending_units for dependency in unit.dependencies}
        if not (damaged_units := store.delete_damaged(dependencies.difference(pending_units))):
            raise
        _report_damage(damaged_units, name)
        return compute_missing_units(units, store, workers=workers, name=name, study=study)
    return Timing(
        computed=len(results),
        seconds=round(time.perf_counter() - start_time, 2),
        cpu_seconds=round(sum(result.cpu_seconds for result in results), 2),
        peak_megabytes=round(max(result.peak_megabytes for result in results)),
    )


def _list_missing_units(units: Sequence[Unit], store: Store) -> list[Unit]:
    """Return the `units` that `store` lacks, then the missing artifacts that those need."""
    missing_units, queue, visited = [], list(units), set(units)
    for unit in queue:
        if not store.has_artifact(unit):  # which links an artifact in data/ into the store
            missing_units.append(unit)
            queue += [dependency for dependency in unit.dependencies if dependency not in visited]
            visited.update(unit.dependencies)
    return missing_units


def _report_damage(units: Iterable[Unit], name: str) -> None:
    for unit in units:
        logger.warning("%s: %s (%s) is damaged; computing it again", name, unit.name, unit.title)


def _load_state(root: Path, stage: str, expected_fingerprint: str) -> StudyState:
    state = StudyState(root)
    if state.fingerprints[stage] != expected_fingerprint:
        raise InputError(CHANGED_DURING_RUN)
    return state


def _run_with_progress(
    units: Sequence[Unit], store: Store, *, workers: int, name: str
) -> list[UnitResult]:
    results = []
    # On a terminal the bar redraws itself; when redirected it adds a line every 30 seconds.
    interval = 0 if sys.stderr.isatty() else 30
    with tqdm(total=len(units), desc=name, delay=interval, mininterval=interval or 0.1) as progress:
        for unit, result in run_units(units, store, workers=workers):
            results.append(result)
            outcome = "failed" if result.error_message else f"{result.cpu_seconds:.2f} CPU s"
            logger.debug("%s (%s): %s", unit.name, unit.title, outcome)
            progress.set_postfix_str(unit.title, refresh=False)
            progress.update()
    return results


def _publish_units(
    units: Iterable[Unit], study: Study, store: Store, results: ResultDirectory
) -> list[Path]:
    paths = [store.get_path(unit) for unit in units]
    with hold_writer_lock(study.home):
        written_paths = [file for path in paths for file in results.publish_artifact(path)]
        update_ignored_results(study, results)
        if study.root != study.home:  # `dvc exp apply` brings a queued run's files there
            home_results = ResultDirectory(study.home, store)
            home_results.record_files(item for path in paths for item in list_members(path).items())
            home_results.write_dvcignore()
    return written_paths


def _record_timing(root: Path, name: str, timing: Timing | None) -> None:
    """Update results/timings.json, which holds each stage's last computation."""
    if timing:
        path = root / "results" / "timings.json"
        timings = read_state_file(path)
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(timings | {name: asdict(timing)}, indent=2) + "\n")
