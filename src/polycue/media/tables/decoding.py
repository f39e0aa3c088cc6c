"""Decode a text file, or its first lines."""

import math
import re
from itertools import islice
from pathlib import Path

import charset_normalizer

from polycue.errors import InputError

MAX_FILE_BYTES = 2**31
_HEAD_BYTES = 2**17
_HEAD_EXTRA_LINES = 20
_DEFAULT_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class EncodingError(InputError):
    """A file's encoding is not known. The message ends with the line to add to params.yaml."""


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read a text file in UTF-8, in Unicode with a byte-order mark, or else in `encoding`.

    The default `encoding` is Windows-1252. Text in another script raises `EncodingError`.
    """
    return _decode(_read_bytes(path, is_head=False), path, encoding)[0]


def read_head(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the whole lines of about the first 128 KiB as `read_text` does, and their encoding."""
    return _decode(_read_bytes(path, is_head=True), path, encoding)


def _read_bytes(path: Path, *, is_head: bool) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a table may hold 2 GiB at most; save it as .npy or split it")
        with path.open("rb") as file:
            data = file.read(_HEAD_BYTES if is_head else -1)
            data += b"".join(islice(file, _HEAD_EXTRA_LINES))
            # In UTF-16 and UTF-32, a line feed has several bytes.
            data += file.read(-len(data) % 4 if b"\0" in data[:_HEAD_BYTES] else 0)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not data:
        raise InputError(f"{path}: the file is empty")
    return data


def _decode(data: bytes, path: Path, encoding: str | None) -> tuple[str, str]:
    # The last four arguments disable the library's heuristics, which misread short files (`€5` in
    # UTF-8 as Windows-1252). The choice then depends only on which encodings can decode the bytes.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=[*_DEFAULT_ENCODINGS[:-1], encoding] if encoding else _DEFAULT_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        if b"\0" in data:
            raise InputError(f"{path}: not a text file; save it as CSV in UTF-8")
        raise EncodingError(_format_encoding_question(path, encoding or "Windows-1252"))
    if not encoding and match.encoding == "cp1252" and _has_other_script(text):
        raise EncodingError(_format_encoding_question(path, "Windows-1252"))
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path}: a Git LFS pointer, not the data; run `git lfs pull`")
    if text[:100].lstrip().lower().startswith(("<!doctype html", "<html")):
        raise InputError(f"{path}: an HTML page, not the data; download it again")
    return text, match.encoding


def _has_other_script(text: str) -> bool:
    """Return whether whole words are accented letters, as Cyrillic is in Windows-1252."""
    words = re.findall(r"(?<![A-Za-zÀ-ÿ])[À-ÿ]+(?![A-Za-zÀ-ÿ])", text)
    letters = re.sub("[×÷]", "", "".join(words))
    return len(set(letters)) > 1 and 2 * len(letters) > len(re.findall("[À-ÿ]", text))


def _format_encoding_question(path: Path, encoding: str) -> str:
    return (
        f"{path}: the encoding is neither UTF-8 nor {encoding}; save it as CSV in UTF-8, or name "
        "its encoding. For Cyrillic in Windows-1251, add `encoding: cp1251` to params.yaml"
    )
