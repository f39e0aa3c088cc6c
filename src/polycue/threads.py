"""One numerical thread a process, so that results do not depend on the number of cores."""

import os

THREAD_POOL_PREFIXES = ("OMP", "MKL", "OPENBLAS", "NUMBA")


def limit_numerical_threads() -> None:
    """Set every library to one thread. Call it before importing numpy, torch or OpenCV."""
    os.environ.update({f"{prefix}_NUM_THREADS": "1" for prefix in THREAD_POOL_PREFIXES})
    os.environ.update(VECLIB_MAXIMUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
