"""What FFmpeg does not check in a WAV or RF64 header: the data's length, and its start time."""

import re
import struct
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from polycue.errors import InputError
from polycue.records import SECONDS_PER_DAY

MAX_CHUNK_COUNT = 1000
"""The most chunks that may precede the samples."""
LENGTH_TOLERANCE_BYTES = 64
CLOCK_TOLERANCE_SECONDS = 120
"""How far a time reference may lie from the file's origination time."""
_CHUNK_HEADER = struct.Struct("<4sI")


def has_short_header(path: Path) -> bool:
    """Return whether samples follow the end that the header states, as after a recorder's crash.

    Raises `InputError` if the file is truncated, or holds a second WAV file after the first.
    """
    file_size = path.stat().st_size
    with path.open("rb") as file:
        data_end = _find_data_end(file, path)
        if data_end is None:
            return False
        if data_end > file_size + LENGTH_TOLERANCE_BYTES:
            raise InputError(f"{path}: truncated: {file_size} of its {data_end} bytes")
        if data_end > file_size - LENGTH_TOLERANCE_BYTES:
            return False
        file.seek(data_end)
        following = file.read(4096)
        file.seek(max(data_end, file_size - 4096))
        if not (following + file.read()).strip(b"\0"):  # padding
            return False
    following = following.removeprefix(b"\0") if data_end % 2 else following
    chunk_id, chunk_size = _CHUNK_HEADER.unpack_from(following)
    if following[8:12] == b"WAVE":
        raise InputError(f"{path}: holds several concatenated WAV files; list each on its own")
    is_chunk = re.fullmatch(rb"[\w ]{4}", chunk_id) and data_end + chunk_size <= file_size
    return not (is_chunk or following.startswith((b"ID3", b"TAG", b"APETAGEX")))


def parse_broadcast_start(metadata: Mapping[str, str], sample_rate: float) -> float | None:
    """Return the Unix time of a Broadcast WAV file's first sample, as if its clock were UTC.

    Parameters
    ----------
    metadata
        FFmpeg's tags of the file. `time_reference` counts samples since midnight of `date`.

    Returns
    -------
    float or None
        None without both tags, or if the time reference contradicts the origination time: an
        editor writes a position on its timeline there.
    """
    try:
        seconds = int(metadata["time_reference"]) / sample_rate
        year, month, day = map(int, re.findall(r"\d+", metadata["date"]))
        midnight = datetime(year, month, day, tzinfo=UTC).timestamp()
    except KeyError, ValueError, OverflowError:
        return None
    fields = re.findall(r"\d\d", metadata.get("creation_time", ""))
    origination = sum(int(field) * unit for field, unit in zip(fields, (3600, 60, 1), strict=False))
    is_contradicted = origination and abs(origination - seconds) > CLOCK_TOLERANCE_SECONDS
    return midnight + seconds if 0 < seconds < SECONDS_PER_DAY and not is_contradicted else None


def _find_data_end(file: BinaryIO, path: Path) -> int | None:
    """Return the offset at which the header says that the samples end; None if it does not say."""
    if file.read(12)[:4] not in (b"RIFF", b"RF64", b"BW64"):
        return None
    long_size = None
    for _ in range(MAX_CHUNK_COUNT):
        header = file.read(_CHUNK_HEADER.size)
        if len(header) < _CHUNK_HEADER.size:
            return None
        (chunk_id, size), start = _CHUNK_HEADER.unpack(header), file.tell()
        if chunk_id == b"data":
            if long_size is not None:
                return start + long_size if long_size < 1 << 62 else None
            # Programs that write to a pipe leave the size near its signed or unsigned maximum.
            is_placeholder = 0x7FFF_0000 <= size <= 0x8000_0000 or size >= 0xFFFF_0000
            return None if is_placeholder else start + size
        if chunk_id == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], "little")
        file.seek(start + size + size % 2)
    raise InputError(f"{path}: damaged: its header has over {MAX_CHUNK_COUNT} chunks, the limit")
