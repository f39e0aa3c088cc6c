"""Open and validate audio and video containers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

from polycue.errors import InputError
from polycue.media.wav import has_short_header

WAV_OPTIONS = {"max_probe_packets": "1", "max_size": "32768"}
"""Without these, FFmpeg probes PCM samples for an embedded codec, at many times the cost of reading
them, and returns them in small packets."""
MAX_GAP_SECONDS = 3600
"""The longest gap in a file's timestamps that is taken for missing data."""
RESTART_TOLERANCE_SECONDS = 0.1
"""Timestamps that go back by more than this start a new part of a concatenated file."""
TRUNCATION_TOLERANCE_SECONDS = 0.5
"""A file is truncated if its packets end more than this before the duration in its header."""
PROBE_PACKET_COUNT = 240
"""The number of packets that a probe reads before it seeks to the end of the file."""


def check_media_file(path: Path) -> bytes:
    """Return the first 512 bytes of a file.

    Raises `InputError` if the file is unreadable, empty, a Git LFS pointer or an HTML page.
    """
    try:
        with path.open("rb") as file:
            header = file.read(512)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    text = header.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not header:
        raise InputError(f"{path}: the file is empty")
    if text.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: a Git LFS pointer, not the recording; run `git lfs pull`")
    if text.startswith((b"<!doctype html", b"<html", b"<head", b"<?xml")):
        raise InputError(f"{path}: an HTML page, not the recording; download it again")
    return header


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    """Open a media file. FFmpeg errors, including those in the block, become `InputError`."""
    options = None
    if check_media_file(path)[8:12] == b"WAVE":
        options = WAV_OPTIONS | {"ignore_length": str(int(has_short_header(path)))}
    try:
        with av.open(path, container_options=options) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: truncated, damaged or not media ({error.strerror})") from None


def get_start_time(container: InputContainer) -> float:
    """Return the timestamp, in seconds, at which the container's earliest stream starts."""
    return (container.start_time or 0) / av.time_base


def get_packet_time(packet: av.Packet, container: InputContainer) -> float | None:
    """Return the packet's timestamp in seconds, without subtracting the container's start time."""
    timestamp = packet.dts if packet.pts is None or lacks_pts(container) else packet.pts
    time_base = packet.time_base
    if timestamp is None or time_base is None:
        return None
    return timestamp * time_base.numerator / time_base.denominator


def lacks_pts(container: InputContainer) -> bool:
    """AVI stores no presentation timestamps, and FFmpeg's estimates fail on reordered frames."""
    return container.format.name == "avi"


def demux_packets(container: InputContainer, stream: Stream | None = None) -> Iterator[av.Packet]:
    """Yield the packets of all streams. If only `stream` is needed, the others may be skipped.

    MPEG streams can be concatenated, and their timestamps then restart. Each further part is
    shifted to follow the previous one, by the same number of seconds in every stream.
    """
    if not _allows_restarts(container):
        yield from container.demux() if stream is None else container.demux(stream)
        return
    part_offsets = [0.0]
    part_indices: dict[int, int] = {}
    previous_spans: dict[int, tuple[float, float]] = {}
    for packet in container.demux():
        if packet.dts is not None and packet.stream and packet.stream.type in ("audio", "video"):
            index, time_base = packet.stream_index, float(packet.time_base or 1)
            time, part = packet.dts * time_base, part_indices.get(index, len(part_offsets) - 1)
            previous_time, previous_end = previous_spans.get(index, (time, time))
            # FFmpeg takes a restart far back for an overflow, which makes it a jump forward.
            if not -RESTART_TOLERANCE_SECONDS <= time - previous_time <= MAX_GAP_SECONDS:
                if part + 1 == len(part_offsets):
                    part_offsets.append(previous_end + part_offsets[part] - time)
                part = len(part_offsets) - 1
            interval = min(abs(time - previous_time), RESTART_TOLERANCE_SECONDS)
            duration = (packet.duration or 0) * time_base or interval
            part_indices[index], previous_spans[index] = part, (time, time + duration)
            if shift := round(part_offsets[part] / time_base):
                packet.dts += shift
                packet.pts = None if packet.pts is None else packet.pts + shift
        yield packet


def demux_checked(
    container: InputContainer, path: Path, *, skip_middle: bool = False
) -> Iterator[av.Packet]:
    """Yield `demux_packets`, then raise `InputError` if the file at `path` is truncated.

    With `skip_middle`, only the start and the end of a long file are read, if its header states
    its duration.
    """
    origin = get_start_time(container)
    duration = 0 if _allows_restarts(container) else container.duration or 0
    expected_end = origin + duration / av.time_base
    end, last_is_corrupt = origin, False

    def read_packets() -> Iterator[av.Packet]:
        for index, packet in enumerate(demux_packets(container)):
            yield packet
            if skip_middle and index >= PROBE_PACKET_COUNT and expected_end - end > 30:
                container.seek(int((expected_end - 5) * av.time_base))
                yield from container.demux()
                return

    for packet in read_packets():
        if packet.size:
            last_is_corrupt, start = packet.is_corrupt, get_packet_time(packet, container)
            if start is not None:
                end = max(end, start + (packet.duration or 0) * float(packet.time_base or 0))
        yield packet
    # Matroska measures its duration from zero, other containers from their first timestamp.
    expected_end -= max(origin, 0) if "matroska" in container.format.name else 0
    if last_is_corrupt or expected_end - end > TRUNCATION_TOLERANCE_SECONDS:
        raise InputError(f"{path}: truncated: the data ends after {end - origin:.1f} s")


def check_track_index(track: int, track_count: int, track_type: str, path: Path) -> None:
    """Raise `InputError` unless the file at `path` has the `track_type` track numbered `track`."""
    if track >= track_count:
        raise InputError(
            f"{path}: has no {track_type} track {track}; it has {track_count}, numbered from 0"
        )


def _allows_restarts(container: InputContainer) -> bool:
    return bool(container.format.flags & Flags.ts_discont.value)
