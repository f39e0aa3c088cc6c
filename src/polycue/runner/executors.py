"""Where units are computed: in worker processes, or in the calling process."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from multiprocessing import forkserver
from types import ModuleType
from typing import Any

from polycue.threads import limit_numerical_threads


class WorkerPool(ProcessPoolExecutor):
    """A forkserver pool whose workers have one numerical thread and exit with their parent.

    The server imports `preload_module` once, for all `worker_count` workers.
    """

    def __init__(self, worker_count: int, preload_module: str) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([preload_module])
        _start_server()
        super().__init__(worker_count, context, initializer=_exit_with_parent)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # A worker may start here. It would import `__main__`, and so run a user's script again.
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            return super().submit(fn, *args, **kwargs)
        finally:
            sys.modules["__main__"] = main_module


class InlineExecutor(Executor):
    """Calls each function at once, in this process, which saves starting a worker."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = Future[Any]()
        future.set_result(fn(*args, **kwargs))
        return future


def _start_server() -> None:
    """Workers inherit the server's environment. This process keeps its own."""
    environment = dict(os.environ)
    limit_numerical_threads()
    # Otherwise the server imports a `select.py` or `random.py` from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        forkserver.ensure_running()
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def _exit_with_parent() -> None:
    """Without this, the workers of a killed job would wait for work for ever."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
