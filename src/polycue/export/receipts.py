"""Writes a set of output files together, and records them so that no other file is overwritten.

The files `<stem>.*` share one receipt. It holds a hash of each file's content, and of the path of
each input that they were computed from.
"""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import file_digest, sha256
from itertools import count
from pathlib import Path
from typing import TypedDict

from polycue.archive import replace_atomically
from polycue.errors import raise_input_errors

RECEIPT_DIRECTORY = ".polycue-written"
RELEASED_RECEIPT = ".polycue-written.json"
"""Version 1 kept one list of sizes and modification times for a directory, without the inputs."""


class _Receipt(TypedDict):
    inputs: list[str]
    files: dict[str, list[str]]
    """By file name: the hashes of the contents that polycue may have left there."""


def create_output_directory(directory: Path) -> None:
    """Create `directory` with a .gitignore for all of its content, unless it exists."""
    with suppress(FileExistsError):
        directory.mkdir(parents=True)
        (directory / ".gitignore").write_text("# Personal data, written by polycue.\n*\n")


def reserve_stem(directory: Path, name: str, inputs: Iterable[Path], tag: str = "") -> Path:
    """Return the stem in `directory` for the outputs of the files `inputs`, and reserve it.

    It is `<name><tag>`, unless that holds the outputs of other files; then `<name>~2<tag>`, and so
    on. Names that differ only in case count as equal, as they do on some file systems.
    """
    input_ids = _identify_inputs(inputs, directory)
    create_output_directory(directory)
    (directory / RECEIPT_DIRECTORY).mkdir(exist_ok=True)
    for number in count(1):
        stem = directory / (f"{name}{tag}" if number == 1 else f"{name}~{number}{tag}")
        if _try_to_reserve(stem, input_ids):
            break
    return stem


def write_outputs(
    stem: Path, inputs: Iterable[Path], write: Callable[[Path], Iterable[Path]]
) -> list[Path]:
    """Write the files of `stem`: each one whole, and none unless all could be written.

    Parameters
    ----------
    inputs
        The files that they are computed from.
    write
        Takes a temporary stem in the same directory, writes files whose names start with it, and
        returns their paths.

    Returns
    -------
    list of Path
        The final paths.

    Raises
    ------
    InputError
        If one of them exists, and polycue did not write it or it was edited since. Content that
        would stay the same is no conflict.
    """
    directory, prefix = stem.parent, f".{_hash_text(stem.name)}.part"
    create_output_directory(directory)
    try:
        targets = {
            path: directory / f"{stem.name}{path.name.removeprefix(prefix)}"
            for path in write(directory / prefix)
        }
        known = _read_receipt(_get_receipt_path(stem))["files"]
        raise_input_errors(
            _describe_conflict(target)
            for path, target in targets.items()
            if os.path.lexists(target)
            and not _is_unedited(target, [*known.get(target.name, ()), _hash_file(path)])
        )
        # Both contents stay valid, in case this process is killed between two renames.
        for path, target in targets.items():
            known[target.name] = [_hash_file(file) for file in (path, target) if file.exists()]
        receipt = _Receipt(inputs=_identify_inputs(inputs, directory), files=known)
        _write_receipt(receipt, _get_receipt_path(stem))
        return [path.replace(target) for path, target in targets.items()]
    except BaseException:
        for path in directory.glob(f"{prefix}*"):
            path.unlink()
        raise


def copy_outputs(source: Path, directory: Path, inputs: Collection[Path]) -> None:
    """Copy the files below `source` to `directory`; none if one would replace a user's file.

    `inputs` and the errors are as in `write_outputs`.
    """
    targets = {path: directory / path.relative_to(source) for path in source.rglob("*.*")}
    targets = {path: target for path, target in targets.items() if path.is_file()}
    raise_input_errors(
        _describe_conflict(target)
        for target in targets.values()
        if os.path.lexists(target) and target not in list_unedited_files(target.parent)
    )
    create_output_directory(directory)
    for path, target in targets.items():
        write_outputs(target, inputs, partial(_copy_file, path))


def _copy_file(path: Path, target: Path) -> list[Path]:
    return [shutil.copyfile(path, target)]


def _describe_conflict(path: Path) -> str:
    return (
        f"{path}: was not written by polycue, or has been edited since; "
        "move it, or choose another --out"
    )


def list_output_names(directory: Path) -> set[str]:
    """Return the names of the files that polycue wrote in `directory`, edited or not."""
    names = {name for _, receipt in _iterate_receipts(directory) for name in receipt["files"]}
    return names | _read_released_receipt(directory).keys()


def list_files_of_inputs(directory: Path, inputs: Iterable[Path]) -> set[Path]:
    """Return the files in `directory` that were computed from any of the files `inputs`."""
    input_ids = set(_identify_inputs(inputs, directory))
    return {
        directory / name
        for _, receipt in _iterate_receipts(directory)
        if input_ids.intersection(receipt["inputs"])
        for name in receipt["files"]
    }


def list_unedited_files(directory: Path) -> list[Path]:
    """Return the files that polycue wrote in `directory`, and that have not changed since."""
    paths = [
        directory / name
        for _, receipt in _iterate_receipts(directory)
        for name, hashes in receipt["files"].items()
        if _is_unedited(directory / name, hashes)
    ]
    for name, stamp in _read_released_receipt(directory).items():
        status = (directory / name).stat() if (directory / name).is_file() else None
        if status and stamp == [status.st_size, status.st_mtime_ns]:
            paths.append(directory / name)
    return sorted({path for path in paths if path.parent == directory})


def delete_written_files(directory: Path, paths: Iterable[Path]) -> None:
    """Delete `paths`, which are in `directory`, and remove their names from its receipts."""
    names = set()
    for path in paths:
        path.unlink(missing_ok=True)
        names.add(path.name)
    for path, receipt in _iterate_receipts(directory):
        files = {name: hashes for name, hashes in receipt["files"].items() if name not in names}
        if not files:
            path.unlink()
        elif files != receipt["files"]:
            _write_receipt(_Receipt(inputs=receipt["inputs"], files=files), path)
    if (released := _read_released_receipt(directory)).keys() & names:
        remaining = {name: stamp for name, stamp in released.items() if name not in names}
        _write_receipt(remaining, directory / RELEASED_RECEIPT)


def _try_to_reserve(stem: Path, input_ids: list[str]) -> bool:
    path, reservation = _get_receipt_path(stem), _Receipt(inputs=input_ids, files={})
    if not path.exists():
        if (stem.parent / RELEASED_RECEIPT).exists() and Path(f"{stem}.csv").exists():
            return False
        try:
            path.touch(exist_ok=False)
        except FileExistsError:  # another process was first
            return False
        try:
            _write_receipt(reservation, path)
        except OSError:
            path.unlink()
            raise
        return True
    receipt = _read_receipt(path)
    old, new = set(receipt["inputs"]), set(input_ids)
    if old and (old <= new or new <= old):  # the same recording, with more or fewer streams
        return True
    if receipt["files"] and not any((stem.parent / name).exists() for name in receipt["files"]):
        _write_receipt(reservation, path)
        return True
    return False


def _get_receipt_path(stem: Path) -> Path:
    return stem.parent / RECEIPT_DIRECTORY / f"{_hash_text(stem.name.casefold())}.json"


def _read_receipt(path: Path) -> _Receipt:
    """A missing or damaged receipt lists nothing, so no file is overwritten on its account."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        receipt = json.loads(path.read_bytes())
        return _Receipt(inputs=list(receipt["inputs"]), files=dict(receipt["files"]))
    return _Receipt(inputs=[], files={})


def _iterate_receipts(directory: Path) -> Iterator[tuple[Path, _Receipt]]:
    for path in sorted((directory / RECEIPT_DIRECTORY).glob("*.json")):
        yield path, _read_receipt(path)


def _read_released_receipt(directory: Path) -> dict[str, list[int]]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((directory / RELEASED_RECEIPT).read_bytes()))
    return {}


def _write_receipt(receipt: object, path: Path) -> None:
    with replace_atomically(path) as temporary:
        temporary.write_text(json.dumps(receipt))


def _identify_inputs(inputs: Iterable[Path], directory: Path) -> list[str]:
    """Hash each path relative to `directory`, so that both can be moved together."""
    base = directory.resolve()
    return sorted({_hash_text(os.path.relpath(path.resolve(), base)) for path in inputs})


def _is_unedited(path: Path, hashes: Collection[str]) -> bool:
    return bool(hashes) and path.is_file() and not path.is_symlink() and _hash_file(path) in hashes


def _hash_text(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:32]


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:32]
