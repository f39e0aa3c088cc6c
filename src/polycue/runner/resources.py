"""The cores and other resources of Snakemake's jobs, given a site's profile and the study's."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr
from io import StringIO
from typing import Any

from polycue.experiments.registry import EXPERIMENTS
from polycue.plan.recordings import list_model_names
from polycue.plan.study import Study
from polycue.runner.networks import NETWORK_STAGES

CLUSTER_THREAD_COUNT = 4
"""The most threads of a cluster job if neither `--config threads` nor `--cores` is given."""


def select_thread_count(workflow: Any) -> int:
    """Return how many worker processes a job runs, and limit `workflow` to the site's cores."""
    cores = workflow.resource_settings.cores
    if workflow.remote_exec:
        cores = os.environ.get("SLURM_CPUS_PER_TASK") or cores
    elif site_arguments := _parse_site_arguments(workflow):
        if site_arguments.cores:
            cores = site_arguments.cores
            workflow.resource_settings.cores = workflow.global_resources["_cores"] = cores
        elif site_arguments.executor not in (None, "local"):
            cores = None
    default_count = min(CLUSTER_THREAD_COUNT, os.process_cpu_count() or 1)
    return int(workflow.config.get("threads") or cores or default_count)


def count_stage_gpus(study: Study, stage: str) -> int:
    """Return how many GPUs a job of `stage`, or of that experiment, needs."""
    if study.params.general.device != "cuda":
        return 0
    if stage in NETWORK_STAGES:  # Pretrained encoders run on the GPU; trackers do not.
        return int(any(any(list_model_names(study, name)) for name in study.params.streams))
    return int(stage in ("unimodal", "fusion", *EXPERIMENTS))


def request_gpus(
    workflow: Any, rule_names: Iterable[str], count_gpus: Callable[[str], int]
) -> None:
    """Give each rule the GPUs that `count_gpus` returns for it, unless `--set-resources` does."""
    for name in rule_names:
        resources = workflow.get_rule(name).resources
        if "gpu" not in workflow.resource_settings.overwrite_resources.get(name, {}):
            resources["gpu"] = count_gpus(name)
        if not resources["gpu"].is_evaluable() and not resources["gpu"].value:
            # With a model, the Slurm plugin would pass `--gpus=<model>:0`.
            resources["gpu_model"] = None


def copy_resources(workflow: Any, source_name: str, target_name: str) -> None:
    """Give the rule `target_name` the threads and resources of `source_name`, overrides too."""
    workflow.get_rule(target_name).resources = workflow.get_rule(source_name).resources.copy()


def _parse_site_arguments(workflow: Any) -> Namespace | None:
    """Return Snakemake's options without the study's profile, if its `cores: all` hides a site's.

    Snakemake ranks the study's profile above the site's, and a local run needs some `cores`.
    """
    from snakemake.cli import parse_args, parse_cores

    has_site_options = "SNAKEMAKE_PROFILE" in os.environ or any(
        argument.startswith(("--profile", "--executor")) for argument in sys.argv
    )
    if not has_site_options or workflow.resource_settings.cores != parse_cores("all"):
        return None
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    with redirect_stderr(StringIO()):
        arguments: Namespace = parse_args([*sys.argv[1:end], "--workflow-profile", "none"])[1]
    return arguments
