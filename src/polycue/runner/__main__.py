"""The command that Snakemake's rules run: `python -P -m polycue.runner TARGET --threads N ...`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from polycue.errors import InputError
from polycue.runner.job_log import ERROR_PREFIX, logger, start_job_log
from polycue.runner.watchdog import start_watchdog
from polycue.threads import limit_numerical_threads


def main() -> None:
    """Run one job. Invalid input ends it with a message, and any other error with a traceback."""
    arguments = _parse_arguments()
    limit_numerical_threads()
    start_watchdog()
    start_job_log(arguments.log)
    try:
        _run_job(arguments)
    except (InputError, OSError) as error:
        logger.error("%s%s", ERROR_PREFIX, error)
        sys.exit(1)
    except Exception:
        logger.exception("%s: internal error", arguments.target)
        sys.exit(1)


def _parse_arguments() -> Namespace:
    parser = ArgumentParser()
    parser.add_argument("target", help="the name of a stage or an experiment")
    parser.add_argument("--threads", type=int, required=True, help="number of worker processes")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--fingerprint", help="the stage's fingerprint when Snakemake started")
    parser.add_argument("--shard", type=int, nargs=2, metavar=("INDEX", "COUNT"))
    return parser.parse_args()


def _run_job(arguments: Namespace) -> None:
    # Imported after the thread limit is set, because numpy reads it on import.
    from polycue.runner.jobs import run_experiment, run_shard, run_stage

    root, target, workers = Path.cwd(), arguments.target, arguments.threads
    if arguments.shard:
        run_shard(root, target, arguments.fingerprint, *arguments.shard, workers=workers)
    elif arguments.fingerprint:
        run_stage(root, target, arguments.fingerprint, workers=workers)
    else:
        run_experiment(root, target, workers=workers)


if __name__ == "__main__":
    main()
