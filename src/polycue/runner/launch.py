"""The link between Snakemake's rules and polycue's plan.

Snakemake judges outputs by modification time, which `dvc checkout` and `git checkout` make
meaningless. So the plan decides which stages are out of date: their rules are forced to run, and
the inputs of all other rules are marked `ancient`.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from polycue.archive import read_header, replace_atomically
from polycue.errors import InputError
from polycue.plan.file_hash import FileStamp, get_file_stamp
from polycue.plan.manifest import get_manifest_path
from polycue.plan.publish import ResultDirectory
from polycue.plan.store import Store
from polycue.plan.study import get_demo_directory
from polycue.plan.units import STAGES
from polycue.report.summary import format_summary
from polycue.runner.job_log import LOG_DIRECTORY, read_job_error
from polycue.runner.locks import acquire_run_lock
from polycue.runner.resources import count_stage_gpus
from polycue.runner.safeguards import prepare_run
from polycue.runner.state import StudyState
from polycue.runner.watchdog import PARENT_VARIABLE

# Every path that Snakemake sees is relative, because it would read braces as wildcards.
MANIFESTS = {stage: str(get_manifest_path(Path(), stage)) for stage in STAGES}
SHARD_MARKER = ".polycue/shards/{stage}.{fingerprint}.{index}"

SHARDED_STAGES = STAGES[: STAGES.index("evaluate")]
# -P keeps the study's directory, and so a user's statistics.py, off the import path.
RUNNER = f"{shlex.quote(sys.executable)} -P -m polycue.runner".replace("{", "{{").replace("}", "}}")
CLOSING_MESSAGE = (
    "Open results/report.html. Scores are in results/metrics.json; see results/predictions/ too."
)

type InputFunction = Callable[[Any], list[str]]


class Launch:
    """One start of Snakemake in the current directory.

    Parsing the Snakefile, a dry run, `--summary` and `--dag` write nothing to the study.

    Parameters
    ----------
    workflow
        Snakemake's `workflow` object.
    shard_count
        Into how many cluster jobs each stage up to `fusion` is split.
    """

    def __init__(self, workflow: Any, *, shard_count: int = 1) -> None:
        self.shard_count = shard_count
        self._workflow = workflow
        os.environ[PARENT_VARIABLE] = str(os.getpid())
        with _exit_on_input_error():
            self._state = StudyState(Path.cwd())
            # On a cluster node, Snakemake reads the Snakefile again to run one job.
            stages = () if workflow.remote_exec else STAGES
            self._outdated_stages = {s for s in stages if not self._state.is_stage_current(s)}
        self.fingerprints = self._state.fingerprints
        self._log_stamps: dict[Path, FileStamp] = {}
        self._previous_outputs: dict[Path, bytes] = {}

    def select_params(self, *sections: str) -> dict[str, Any]:
        """Return some top-level `sections` of params.yaml, with defaults filled in."""
        tree = self._state.study.params.to_tree()
        return {section: tree[section] for section in sections}

    def count_gpus(self, stage: str) -> int:
        """Return how many GPUs a job of `stage`, or of that experiment, needs."""
        return count_stage_gpus(self._state.study, stage)

    def declare_input(self, stage: str, path: str) -> InputFunction:
        """Return the input function of the rule `stage`, whose direct input is `path`."""

        def list_inputs(wildcards: Any) -> list[str]:
            from snakemake.io import ancient

            if stage not in self._scheduled_stages:
                return [ancient(path)]
            inputs = dict.fromkeys([path, *self.list_upstream_manifests(stage)])
            return [*inputs, *self._list_shard_markers(stage)]

        return list_inputs

    def list_upstream_manifests(self, stage: str) -> list[str]:
        """Return the manifests that a job of the scheduled `stage` must list as inputs.

        Snakemake skips a job, even a forced one, whose running ancestors reach it only through
        `ancient` inputs. So the job lists the last scheduled stage before it or, if there is none,
        every earlier stage, since Snakemake may rerun any of them after a kill.
        """
        earlier_stages = STAGES[: STAGES.index(stage)]
        scheduled_stages = [name for name in earlier_stages if name in self._scheduled_stages]
        return [MANIFESTS[name] for name in scheduled_stages[-1:] or earlier_stages]

    def start_run(self) -> None:
        """Lock the study, and delete the artifacts that the command line asks to recompute."""
        with _exit_on_input_error():
            self._lock = acquire_run_lock(Path())
            if self._workflow.non_local_exec:  # a node runs `python -m snakemake` in the study
                os.environ["PYTHONSAFEPATH"] = "1"
            self._log_stamps = {path: get_file_stamp(path) for path in LOG_DIRECTORY.glob("*.log")}
            for job in () if self._workflow.touch else self._workflow.dag.needrun_jobs():
                if (stage := job.rule.name) in STAGES:
                    paths = filter(Path.is_file, map(Path, job.output))
                    self._previous_outputs |= {path: path.read_bytes() for path in paths}
                if stage in self._forced_stages:
                    units = self._state.plan.graph.get_stage_units(stage)
                    self._state.store.delete_artifacts(units)

    def finish_run(self) -> None:
        """If every stage is now up to date, limit the store's size and print the results."""
        state, study = self._state, self._state.study
        state.store = Store(study.root, study.home)  # with the checksums that the jobs saved
        state.results = ResultDirectory(study.root, state.store)
        if self._workflow.touch or not all(map(state.is_stage_current, reversed(STAGES))):
            return
        spare_bytes = study.params.cache.spare_gb * 1e9
        state.store.evict_unused(state.plan.graph.units.values(), spare_bytes=spare_bytes)
        self._delete_obsolete_demo_files()
        metrics = json.loads(Path("results/metrics.json").read_bytes())
        header = read_header(state.store.data_directory / state.plan.published[0].name)
        notes = [*header["conclusions"], *header["notes"]]
        if study.params.dataset.recipe == "demo":
            notes.insert(0, "The demo's data is synthetic.")
        for unit in state.plan.published:
            for paths in state.results.list_kept_files(state.store.data_directory / unit.name):
                kept_path, new_path = (path.relative_to(study.root) for path in paths)
                notes.append(f"{kept_path} is your version, and is kept; this run's is {new_path}.")
        print("", format_summary(metrics), "", *notes, CLOSING_MESSAGE, sep="\n")

    def handle_failure(self) -> None:
        """Keep the previous outputs of failed jobs, and repeat their errors as the last output."""
        # On a cluster, the node's Snakemake restores a failed job's `update` outputs and removes
        # their backup. The main Snakemake then finds no backup, and deletes the outputs.
        for path, content in self._previous_outputs.items():
            if not path.exists():
                with replace_atomically(path) as temporary_path:
                    temporary_path.write_bytes(content)
        for path in sorted(LOG_DIRECTORY.glob("*.log")):
            is_new = get_file_stamp(path) != self._log_stamps.get(path)
            if is_new and (message := read_job_error(path)):
                print(f"\npolycue stopped; finished work is kept.\n{message}", file=sys.stderr)

    @cached_property
    def _forced_stages(self) -> tuple[str, ...]:
        """The first stage that `--forcerun`, `--force` or `--forceall` names, and later ones."""
        dag = self._workflow.dag
        for index, stage in enumerate(() if self._workflow.remote_exec else STAGES):
            rule = self._workflow.get_rule(stage)
            if rule in dag.forcerules or not dag.forcefiles.isdisjoint(rule.output):
                return STAGES[index:]
        return ()

    @cached_property
    def _scheduled_stages(self) -> set[str]:
        """The stages whose jobs must run.

        First evaluated while Snakemake builds its DAG: the command line's options are known only
        then, and it has not yet forced the jobs that a killed run left incomplete.
        """
        workflow = self._workflow
        stages = self._outdated_stages.union(self._forced_stages)
        workflow.dag.forcerules.update(map(workflow.get_rule, stages))
        if workflow.executor_plugin and not (workflow.dryrun or workflow.remote_exec):
            with _exit_on_input_error():
                prepare_run(self._state)
        return stages

    def _list_shard_markers(self, stage: str) -> list[str]:
        if self.shard_count < 2 or stage not in SHARDED_STAGES:
            return []
        if stage not in self._forced_stages and not self._state.list_pending_units(stage):
            return []
        return [
            SHARD_MARKER.format(stage=stage, fingerprint=self.fingerprints[stage], index=index)
            for index in range(self.shard_count)
        ]

    def _delete_obsolete_demo_files(self) -> None:
        study = self._state.study
        demo_directory = get_demo_directory(study.params, study.home)
        for path in demo_directory.parent.glob("*/*"):
            if path.parent != demo_directory and study.root == study.home:
                path.unlink()


@contextmanager
def _exit_on_input_error() -> Iterator[None]:
    """Exit with the error's message, where Snakemake would print a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        raise SystemExit(f"polycue: {error}") from None
