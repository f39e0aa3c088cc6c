"""What every run does first, so that git and DVC neither take nor replace the wrong files."""

from pathlib import Path

from polycue.errors import raise_input_errors
from polycue.plan.git import exclude_files, exclude_names
from polycue.plan.layout import (
    COMMITTED_RESULTS,
    DATA_DIRECTORIES,
    STATE_PATHS,
    find_missing_inputs,
    list_drafted_tables,
    list_raw_paths,
)
from polycue.plan.publish import (
    RECEIPT_FILENAME,
    ResultDirectory,
    back_up_file,
    list_members,
    write_dvcignore,
)
from polycue.plan.store import ARTIFACT_PATTERN
from polycue.plan.study import Study
from polycue.plan.units import STAGES
from polycue.runner.locks import delete_partial_files, hold_writer_lock
from polycue.runner.output_exclusion import DEFAULT_OUTPUT_DIRECTORIES, exclude_outputs
from polycue.runner.state import StudyState


def prepare_run(state: StudyState) -> None:
    """Save the caches of `state`, delete partial files, and update what git and DVC ignore.

    Raises `InputError` in a clone that has not pulled its labels, which would train without them.
    """
    study, results = state.study, state.results
    raise_input_errors(find_missing_inputs(study.home))
    delete_partial_files(study.home)
    with hold_writer_lock(study.home):
        state.save_caches()
        patterns = [f"/{stage}/*" for stage in STAGES]
        patterns += ["!/*/manifest.json", f"!/*/{ARTIFACT_PATTERN}"]
        write_dvcignore(study.root / "data", patterns)
        for path in filter(None, map(state.store.find_artifact, state.plan.published)):
            results.record_files(list_members(path).items())
        paths = [study.root / name for name in list_drafted_tables(study.root)]
        paths += [
            results.path / name
            for name in results.list_recorded_names()
            if name not in COMMITTED_RESULTS and not results.is_unedited(name)
        ]
        for path in filter(Path.is_file, paths):
            back_up_file(path, study.root)
        update_ignored_results(study, results)
    if study.root == study.home:
        exclude_names(study.root, [*STATE_PATHS, *DATA_DIRECTORIES])
        exclude_files(study.root, list_raw_paths(study))
        for name in DEFAULT_OUTPUT_DIRECTORIES:  # Earlier releases wrote no .gitignore there.
            exclude_outputs(study.root / name)


def update_ignored_results(study: Study, results: ResultDirectory) -> None:
    """Hide the user's files in results/ from DVC, and polycue's personal data there from git."""
    if names := results.list_recorded_names():
        results.write_dvcignore()
        names += [RECEIPT_FILENAME, "timings.json"]
        exclude_files(study.root, [results.path / n for n in names if n not in COMMITTED_RESULTS])
