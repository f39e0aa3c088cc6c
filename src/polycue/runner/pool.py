"""Computes units, each as soon as its dependencies are finished."""

import errno
import heapq
import resource
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from polycue.archive import replace_atomically, write_artifact
from polycue.errors import InputError
from polycue.plan.file_hash import FileStamp, get_source_stamp
from polycue.plan.units import Unit
from polycue.records import Recording, Source
from polycue.runner.executors import InlineExecutor, WorkerPool


class ArtifactStore(Protocol):
    """Where the artifacts of units are read and written."""

    def get_path(self, unit: Unit) -> Path: ...

    def has_artifact(self, unit: Unit) -> bool: ...


@dataclass(frozen=True)
class UnitResult:
    """How the computation of a unit ended. `error_message` is empty on success."""

    error_message: str = ""
    cpu_seconds: float = 0.0
    peak_megabytes: float = 0.0


def run_units(
    units: Sequence[Unit], store: ArtifactStore, *, workers: int
) -> Iterator[tuple[Unit, UnitResult]]:
    """Compute `units` into `store`, costly ones first, and yield each with its result.

    A dependency that is not among `units` must be in `store` already. A unit that depends on a
    failed one is skipped. With `workers=0`, everything runs in the calling process.
    """
    indices = {unit: index for index, unit in enumerate(units)}
    pending_counts = {unit: sum(d in indices for d in unit.dependencies) for unit in units}
    dependents = defaultdict(list)
    for unit in units:
        for dependency in unit.dependencies:
            dependents[dependency].append(unit)
    ready = [(-unit.cost, indices[unit]) for unit in units if not pending_counts[unit]]
    heapq.heapify(ready)
    running: dict[Future[UnitResult], Unit] = {}
    computed_early: set[Unit] = set()
    with WorkerPool(min(workers, len(units)), __name__) if workers else InlineExecutor() as pool:
        while ready or running:
            while ready and len(running) < max(2 * workers, 1):
                unit = units[heapq.heappop(ready)[1]]
                if unit in computed_early:
                    running[InlineExecutor().submit(UnitResult)] = unit
                    continue
                call, arguments, outputs = _select_call(unit, store)
                computed_early.update(outputs[:-1])
                future = pool.submit(
                    _compute_artifacts,
                    call,
                    _replace_units(arguments, store.get_path),
                    [store.get_path(output) for output in outputs],
                    unit.sources,
                    unit.title,
                )
                running[future] = unit
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                unit = running.pop(future)
                try:
                    result = future.result()
                except BrokenProcessPool:
                    raise InputError(
                        f"a worker was killed near {unit.title}, most likely for lack of memory. "
                        "Run again with fewer cores"
                    ) from None
                yield unit, result
                for dependent in () if result.error_message else dependents[unit]:
                    pending_counts[dependent] -= 1
                    if not pending_counts[dependent]:
                        heapq.heappush(ready, (-dependent.cost, indices[dependent]))


def _select_call(unit: Unit, store: ArtifactStore) -> tuple[str, Mapping[str, Any], list[Unit]]:
    """Return a function, its arguments and the units that it computes, ending with `unit`.

    A missing later unit that decodes the same file shares this unit's decoding.
    """
    for later_unit, (call, extra_arguments) in unit.shortcuts.items():
        if not store.has_artifact(later_unit):
            return call, {**unit.arguments, **extra_arguments}, [later_unit, unit]
    return unit.call, unit.arguments, [unit]


def _replace_units(value: Any, get_path: Callable[[Unit], Path]) -> Any:
    if isinstance(value, Unit):
        return get_path(value)
    if isinstance(value, Mapping):
        return {key: _replace_units(item, get_path) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_replace_units(item, get_path) for item in value)
    if is_dataclass(value) and not isinstance(value, type | Recording | Source):
        return replace(value, **_replace_units(vars(value), get_path))
    return value


def _compute_artifacts(
    call: str,
    arguments: Mapping[str, Any],
    output_paths: Sequence[Path],
    source_stamps: Mapping[Path, FileStamp],
    title: str,
) -> UnitResult:
    try:
        function = resolve_name(call)
        start = time.process_time()
        _verify_sources(source_stamps)
        output = function(**arguments)
        artifacts = output if len(output_paths) > 1 else [output]
        for artifact, output_path in zip(artifacts, output_paths, strict=True):
            with replace_atomically(output_path) as temporary_path:
                write_artifact(artifact, temporary_path)
                _verify_sources(source_stamps)
    except InputError as error:
        return UnitResult(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return UnitResult("the disk is full. Free some space and run again")
        return UnitResult(f"{title}: {error}")
    except Exception as error:
        error.add_note(f"while computing {title}")
        raise
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return UnitResult("", time.process_time() - start, peak_megabytes)


def _verify_sources(source_stamps: Mapping[Path, FileStamp]) -> None:
    """Raise `InputError` if a raw file was written since it was hashed, even if restored since."""
    for path, stamp in source_stamps.items():
        if stamp and get_source_stamp(path) != stamp:
            raise InputError(f"{path} changed during the run; run again")
