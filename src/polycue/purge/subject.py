"""Removes one subject from a study, and lists what only the user can remove."""

import csv
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from polycue.config.files import read_params_tree
from polycue.config.params import DEMO
from polycue.config.validate import suggest_nearest
from polycue.errors import InputError
from polycue.plan.file_hash import CONTENT_CACHE_PATH
from polycue.plan.git import query_git, remove_stale_exclusions
from polycue.plan.layout import list_drafted_tables
from polycue.plan.manifest import get_manifest_path, read_manifest
from polycue.plan.pipeline import plan_study
from polycue.plan.provenance import trace_stage_files
from polycue.plan.publish import ResultDirectory
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.plan.units import STAGES
from polycue.plan.withdrawn import (
    RECORD_FILENAME,
    compute_subject_digest,
    read_withdrawn_digests,
    record_withdrawal,
)
from polycue.purge import workspace
from polycue.purge.dvc_project import open_dvc_project
from polycue.purge.exposure import Exposure
from polycue.runner.locks import acquire_run_lock, delete_partial_files


def purge_subject(root: Path, subject: str, remote_names: Sequence[str] = ()) -> list[str]:
    """Delete what polycue made from `subject`, and keep the subject out of later runs.

    Parameters
    ----------
    root
        The study's directory. Its raw data may be absent, as in a clone.
    remote_names
        The DVC remotes to delete from as well.

    Returns
    -------
    list of str
        The lines of a report: what was deleted, and what is left to do.

    Raises
    ------
    InputError
        If the study has no such subject, or is in use. Nothing is changed then.
    """
    root = root.resolve()
    read_params_tree(root / "params.yaml")
    with acquire_run_lock(root), open_dvc_project(root, remote_names) as project:
        store, exposure = Store(root, root), Exposure(subject)
        results = ResultDirectory(root, store)
        manifests = [read_manifest(root, stage) for stage in STAGES]
        manifests += project.list_manifests() if project else []
        exposure.add_manifests(manifests)
        own_paths, other_paths = _read_recordings(root, exposure)
        finder = workspace.MentionFinder(exposure)
        if not any(manifests):
            _read_result_tables(root, exposure)
        _check_subject(root, exposure)
        record_withdrawal(root, subject, exposure.recording_ids | {path.stem for path in own_paths})
        query_git(root, "add", "--force", RECORD_FILENAME)

        clean_names = _list_planned_artifacts(root, exposure)
        clean_names.update(*map(exposure.list_clean_artifacts, manifests))
        deletions = [
            f"{workspace.delete_outputs(root, finder, own_paths)} predicted or generated files",
            *_delete_artifacts(store, results, exposure, clean_names),
        ]
        steps: list[str] = []
        if project:
            dvc_deletions, steps = project.purge(exposure, clean_names)
            deletions += dvc_deletions
        workspace.delete_logs(root)
        delete_partial_files(root)
        remove_stale_exclusions(root, finder.is_in_name)
        for name in list_drafted_tables(root):
            workspace.delete_table_rows(root / name, exposure)
        backup_paths = workspace.purge_backups(root, exposure, finder)
        for path in own_paths:
            if path.is_relative_to(root / ".polycue" / DEMO):  # a synthetic recording
                path.unlink(missing_ok=True)

    remaining_paths = {*workspace.list_remaining_files(root, finder, own_paths | other_paths)}
    remaining_paths.update(workspace.list_edited_results(results), backup_paths)
    command = f"polycue purge {shlex.quote(subject)}"
    steps = [
        *_list_files(
            f"Delete the raw files of {subject}, with their rows:", own_paths - other_paths, root
        ),
        *_list_files(
            "Other subjects' recordings still use these files:", own_paths & other_paths, root
        ),
        *_list_files(
            f"Correct or delete these files, which may hold {subject}:", remaining_paths, root
        ),
        f"Outside the study, delete the rows, annotations and predictions of {subject}, and "
        "copies of the model.",
        *steps,
        *(
            f"Delete from the remote {name}: {command} --remote {shlex.quote(name)}"
            for name in (project.other_remote_names if project else ())
        ),
        f"Train again with `snakemake` or `dvc repro`, then commit, including {RECORD_FILENAME}.",
        f"In every other clone, run `{command}` before the next `dvc push`.",
    ]
    summary = ", ".join(line for line in deletions if not line.startswith("0 ")) or "nothing"
    return [
        f"Purged {subject}, who is left out of every later run. Deleted: {summary}.",
        "Left to do:",
        *(f"- {step}" for step in steps),
    ]


def _read_recordings(root: Path, exposure: Exposure) -> tuple[set[Path], set[Path]]:
    """Add the current recordings to `exposure`; return the subject's raw files, and the others'."""
    own_paths, other_paths = set[Path](), set[Path]()
    with suppress(InputError):  # as in a clone without raw data
        for recording in open_study(root, problems=[], include_withdrawn=True).corpus.recordings:
            paths = [source.path for source in recording.sources.values()]
            if exposure.is_subject(recording.subject):
                exposure.is_listed = True
                exposure.recording_ids.add(recording.id)
                own_paths.update(paths)
            else:
                exposure.other_subjects.add(recording.subject)
                other_paths.update(paths)
    return own_paths, other_paths


def _read_result_tables(root: Path, exposure: Exposure) -> None:
    """Look for the subject in results/tables/, since the first release wrote no manifests."""
    for path in (root / "results" / "tables").glob("*.csv"):
        with suppress(csv.Error), path.open(encoding="utf-8-sig", errors="replace") as file:
            for row in csv.DictReader(file):
                if exposure.is_subject(row.get("subject") or row.get("group") or ""):
                    exposure.is_listed = True


def _check_subject(root: Path, exposure: Exposure) -> None:
    digest = compute_subject_digest(exposure.subject)
    if not exposure.subject.strip() or not (
        exposure.is_listed or digest in read_withdrawn_digests(root)
    ):
        names = sorted(exposure.other_subjects)
        hint = f"; {suggest_nearest(exposure.subject, names)}" if names else ""
        raise InputError(f"the study has no subject {exposure.subject}{hint}")


def _list_planned_artifacts(root: Path, exposure: Exposure) -> set[str]:
    """Return the file names of the artifacts that the study needs without the subject.

    Only their raw files stay in the cache of hashes, which names files.
    """
    try:
        plan = plan_study(study := open_study(root, problems=[]))
    except InputError, OSError:
        (root / CONTENT_CACHE_PATH).unlink(missing_ok=True)
        return set()
    plan.hash_cache.save(evict_now=True)
    subject_files, _ = trace_stage_files(study, plan.graph, "ingest")
    exposure.file_ids.difference_update(*subject_files.values())
    return {f"{key}.npz" for key in plan.graph.units}


def _delete_artifacts(
    store: Store, results: ResultDirectory, exposure: Exposure, clean_names: set[str]
) -> list[str]:
    """Delete from results/, data/ and the store, and return a line for each count."""
    manifests = {stage: read_manifest(store.home, stage) for stage in STAGES}
    clean_ids = {
        object_id
        for manifest in manifests.values()
        if manifest and exposure.is_clean(manifest)
        for object_id in manifest.results.values()
    }
    result_count = workspace.delete_results(results, clean_ids)
    artifact_count = store.delete_all_except(clean_names)
    for stage, manifest in manifests.items():
        if not exposure.is_clean(manifest):
            get_manifest_path(store.home, stage).unlink(missing_ok=True)
    return [f"{result_count} files in results/", f"{artifact_count} artifacts"]


def _list_files(heading: str, paths: Iterable[Path], root: Path) -> list[str]:
    names = sorted(
        str(path.relative_to(root) if path.is_relative_to(root) else path)
        for path in paths
        if os.path.lexists(path)
    )
    return ["\n    ".join([heading, *names])] if names else []
