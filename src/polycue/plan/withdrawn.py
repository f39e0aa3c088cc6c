"""The record of purged subjects, which keeps their recordings out of every later run.

It holds a digest of each id, so that git can carry it to other clones without holding the id.
"""

import re
import unicodedata
from collections.abc import Container, Iterable
from dataclasses import replace
from hashlib import sha256
from itertools import combinations_with_replacement
from pathlib import Path, PureWindowsPath

from polycue.archive import replace_atomically
from polycue.errors import InputError
from polycue.records import Corpus

RECORD_FILENAME = "withdrawn.txt"
_HEADER = "# Written by `polycue purge`: a digest of each subject that the study leaves out.\n"
_RECORDING_PREFIX = "recording:"
"""Keeps the recording `3` from being taken for the subject `3`."""


def compute_subject_digest(subject: str) -> str:
    """Return the SHA-256 hex digest of `subject`, ignoring case and Unicode normal form."""
    return sha256(unicodedata.normalize("NFC", subject.strip().casefold()).encode()).hexdigest()


def read_withdrawn_digests(home: Path) -> set[str]:
    """Return the digests of the subjects that were purged from the study at `home`."""
    texts = [path.read_text("utf-8", "replace") for path in _list_records(home) if path.is_file()]
    return {line for text in texts for line in text.split() if len(line) == 64}


def is_withdrawn_name(digests: Container[str], name: str) -> bool:
    """Return whether `name` contains a purged subject's id, or is one of their recordings."""
    word_pairs = combinations_with_replacement(re.finditer(r"[^\W_]+", name[:255]), 2)
    names = [name[first.start() : last.end()] for first, last in word_pairs]
    names += [_RECORDING_PREFIX + text for text in (name, PureWindowsPath(name).stem)]
    return any(compute_subject_digest(text) in digests for text in names)


def record_withdrawal(home: Path, subject: str, recording_names: Iterable[str]) -> None:
    """Add `subject` to the record of the study at `home`. Other lines are kept.

    `recording_names` are the ids and file stems by which annotations may refer to the subject.
    They go only to the copy that git ignores, since clones may know different ones.
    """
    names = [subject, *(_RECORDING_PREFIX + name for name in recording_names)]
    for path, path_names in zip(_list_records(home), ([subject], names), strict=True):
        digests = sorted(set(map(compute_subject_digest, path_names)))
        content = path.read_bytes() if path.exists() else _HEADER.encode()
        if lines := "".join(f"{digest}\n" for digest in digests if digest.encode() not in content):
            with replace_atomically(path) as temporary_path:
                temporary_path.write_bytes(content.rstrip(b"\n") + f"\n{lines}".encode())


def remove_withdrawn_subjects(corpus: Corpus, home: Path) -> Corpus:
    """Return `corpus` without the recordings of the subjects that were purged."""
    if not (digests := read_withdrawn_digests(home)):
        return corpus
    recordings = [r for r in corpus.recordings if compute_subject_digest(r.subject) not in digests]
    if corpus.recordings and not recordings:
        raise InputError(f"every subject is listed in {RECORD_FILENAME}; no recording is left")
    return replace(corpus, recordings=tuple(recordings))


def _list_records(home: Path) -> list[Path]:
    """The second copy survives `git checkout` and `dvc exp apply` of an earlier commit."""
    return [home / RECORD_FILENAME, home / ".polycue" / RECORD_FILENAME]
