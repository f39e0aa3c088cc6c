"""Read Praat TextGrid files in all four forms (long, short, chronological, binary); write them."""

import re
import struct
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

from polycue.annotations.annotation_file import AnnotationFile
from polycue.annotations.tier_layout import (
    RECORD_NAME,
    Tier,
    build_tiers,
    make_unique_name,
    merge_tiers,
    parse_record,
)
from polycue.archive import replace_atomically
from polycue.errors import InputError
from polycue.records import Segment

BINARY_SIGNATURE = b"ooBinaryFile"
_CHRONOLOGICAL_SIGNATURE = "Praat chronological TextGrid text file"
_TOKEN_REGEX = re.compile(r'("[^"]*(?:""[^"]*)*"|<\w+>|[-+.\d][^\s!]*)|![^\r\n]*|[^\s="]+')
"""Captures a string, a flag or a number. As in Praat, all other text is a comment."""

type _Item = tuple[float, float, str]
"""The start, end and text of an interval or a point."""


class _TextReader:
    """Reads the values of a TextGrid in a text form."""

    def __init__(self, text: str) -> None:
        self._tokens = [token for token in reversed(_TOKEN_REGEX.findall(text)) if token]

    def has_values(self) -> bool:
        return bool(self._tokens)

    def _read_token(self) -> str:
        if not self._tokens:
            raise ValueError("it ends too early")
        return self._tokens.pop()

    def read_number(self) -> float:
        return float(self._read_token())

    def read_count(self) -> int:
        return int(self._read_token())

    def read_flag(self) -> bool:
        return self._read_token() == "<exists>"

    def read_string(self) -> str:
        if not (token := self._read_token()).startswith('"'):
            raise ValueError(f"expected a text in quotation marks, not {token}")
        return token[1:-1].replace('""', '"')

    read_class_name = read_string


class _BinaryReader:
    """Reads the big-endian values of a binary TextGrid."""

    def __init__(self, data: bytes) -> None:
        self._file = BytesIO(data.removeprefix(BINARY_SIGNATURE))

    def _read_bytes(self, count: int) -> bytes:
        if len(data := self._file.read(count)) < count:
            raise ValueError("it ends too early")
        return data

    def read_number(self) -> float:
        return float(struct.unpack(">d", self._read_bytes(8))[0])

    def read_count(self, size: int = 4) -> int:
        return int.from_bytes(self._read_bytes(size))

    def read_flag(self) -> bool:
        return bool(self.read_count(1))

    def read_string(self) -> str:
        if (length := self.read_count(2)) != 0xFFFF:
            return self._read_bytes(length).decode("latin-1")
        data = b""  # UTF-16, whose stated length counts a surrogate pair once.
        for _ in range(self.read_count(2)):
            data += self._read_bytes(2)
            data += self._read_bytes(2) if 0xD8 <= data[-2] <= 0xDB else b""
        return data.decode("utf-16-be")

    def read_class_name(self) -> str:
        return self._read_bytes(self.read_count(1)).decode("latin-1")


class _TierContent:
    """A tier's header, read on construction, and the items that `read_item` has read."""

    def __init__(self, reader: _TextReader | _BinaryReader) -> None:
        self._reader = reader
        if (class_name := reader.read_class_name()) not in ("IntervalTier", "TextTier"):
            raise ValueError(f"{class_name!r} is not a class of tier")
        self.has_points = class_name == "TextTier"
        self.name = reader.read_string().strip()
        reader.read_number(), reader.read_number()
        self.items: list[_Item] = []

    def read_item(self) -> None:
        start = self._reader.read_number()
        end = start if self.has_points else self._reader.read_number()
        self.items.append((start, end, self._reader.read_string().strip()))


def parse_textgrid(content: str | bytes, path: Path) -> AnnotationFile:
    """Parse the decoded text, or the bytes if it is binary, of the TextGrid at `path`.

    Blank intervals give no segment, since Praat fills coded and uncoded time alike with them.
    """
    try:
        contents = _read_tiers(content)
    except ValueError as error:
        raise InputError(f"{path}: not a readable TextGrid ({str(error)[:200]})") from None
    tiers, record = [], ""
    for tier in contents:
        text = next((text for _, _, text in tier.items if text), "")
        if tier.name.startswith(RECORD_NAME) and parse_record(text):
            record = text
            continue
        origin = f"{path}, tier {tier.name}"
        kind = "point" if tier.has_points else "interval"
        segments = [
            # A point without a mark is an event all the same.
            Segment(start, end, text or tier.name * tier.has_points, origin=f"{origin}, {kind} {n}")
            for n, (start, end, text) in enumerate(tier.items, 1)
            if text or tier.has_points
        ]
        tiers.append(Tier(tier.name, segments))
    return merge_tiers("TextGrid", tiers, record)


def _read_tiers(content: str | bytes) -> list[_TierContent]:
    reader = _BinaryReader(content) if isinstance(content, bytes) else _TextReader(content)
    if isinstance(reader, _TextReader):
        if (file_type := reader.read_string()) == _CHRONOLOGICAL_SIGNATURE:
            return _read_chronological_tiers(reader)
        if not file_type.startswith("ooTextFile"):
            raise ValueError("it does not start with Praat's file type")
    if (class_name := reader.read_class_name()) != "TextGrid":
        raise ValueError(f"its object class is {class_name!r}")
    reader.read_number(), reader.read_number()
    tiers = []
    for _ in range(reader.read_count() if reader.read_flag() else 0):
        tiers.append(_TierContent(reader))
        for _ in range(reader.read_count()):
            tiers[-1].read_item()
    if isinstance(reader, _TextReader) and reader.has_values():
        raise ValueError("it holds more tiers or intervals than its sizes state")
    return tiers


def _read_chronological_tiers(reader: _TextReader) -> list[_TierContent]:
    reader.read_number(), reader.read_number()
    tiers = [_TierContent(reader) for _ in range(reader.read_count())]
    while reader.has_values():
        if not 1 <= (number := reader.read_count()) <= len(tiers):
            raise ValueError(f"it has no tier {number}")
        tiers[number - 1].read_item()
    return tiers


def write_textgrid(
    segments_by_task: Mapping[str, Sequence[Segment]], duration: float, path: Path
) -> None:
    """Write the tiers that `build_tiers` makes of each task's segments, atomically.

    Parameters
    ----------
    segments_by_task
        No segment may start before 0.
    duration
        The recording's length in seconds. The grid is longer if a segment ends later.
    path
        The file to write, in Praat's long text format. Its last tier holds the record.
    """
    from praatio.textgrid import IntervalTier, PointTier, Textgrid

    tiers, record = build_tiers(segments_by_task)
    end = max([float(duration), 1e-3, *(s.end for tier in tiers for s in tier.segments)])
    record_name = make_unique_name(RECORD_NAME, {tier.name.casefold() for tier in tiers})
    grid = Textgrid(0, end)
    for tier in (*tiers, Tier(record_name, [Segment(0, end, record)])):
        if tier.segments and tier.segments[0].start == tier.segments[0].end:
            grid.addTier(PointTier(tier.name, [(s.start, s.label) for s in tier.segments], 0, end))
        else:
            intervals = [(s.start, s.end, s.label) for s in tier.segments]
            grid.addTier(IntervalTier(tier.name, intervals, 0, end))
    with replace_atomically(path) as temporary:
        grid.save(str(temporary), "long_textgrid", includeBlankSpaces=True)
