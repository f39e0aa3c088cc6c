# One rule for each stage. A stage can consist of thousands of small artifacts, so its job computes
# the missing ones in a pool of workers, and its output is a manifest that lists them all.
# isort: off
import sys

# Snakemake puts the study's directory first on the import path, where a user's statistics.py
# would replace Python's own.
study_directory = str(workflow.included_stack[0].get_basedir())
sys.path[:] = [entry for entry in sys.path if entry != study_directory]

from polycue.runner.dvc_run import exit_if_recorded_current

exit_if_recorded_current()

from polycue.experiments.registry import EXPERIMENTS
from polycue.runner.launch import (
    MANIFESTS,
    RUNNER,
    SHARD_MARKER,
    SHARDED_STAGES,
    Launch,
)
from polycue.runner.resources import copy_resources, request_gpus, select_thread_count

study = Launch(workflow, shard_count=int(config.get("shards", 1)))

# A job runs this many worker processes, with one numerical thread each.
THREADS = select_thread_count(workflow)


include: "rules/stages.smk"
include: "rules/experiments.smk"


request_gpus(workflow, [*MANIFESTS, *EXPERIMENTS], study.count_gpus)


include: "rules/shard.smk"


# The inputs of the rule `all` in a study's Snakefile.
RESULTS = [
    *MANIFESTS.values(),
    "results/metrics.json",
    "results/model.npz",
    "results/report.html",
]


onstart:
    study.start_run()


onsuccess:
    study.finish_run()


onerror:
    study.handle_failure()
