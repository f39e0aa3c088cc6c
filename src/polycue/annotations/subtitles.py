"""Read SubRip (.srt) and WebVTT (.vtt) subtitles, whose cues' texts are the labels."""

import html
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from polycue.annotations.annotation_file import AnnotationFile, RecordingKey
from polycue.errors import InputError
from polycue.records import Segment

MAX_LINE_LENGTH = 10_000
_TAG_REGEX = re.compile(r"</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}")
_VOICE_REGEX = re.compile(r"<v(?:\.\S*)? ([^<>]+)>")


def parse_subtitles(text: str, path: Path) -> AnnotationFile:
    """Parse the `text` of the file at `path`. A WebVTT voice (`<v Name>`) is the speaker."""
    import pysubs2

    is_webvtt = text.lstrip().startswith("WEBVTT")
    file = AnnotationFile("WebVTT" if is_webvtt else "SRT")
    cues = _split_cues(text, path)
    if not cues and not is_webvtt:
        raise InputError(f"{path}: not a readable subtitle file (no line has `-->`)")
    segments = file.groups.setdefault(RecordingKey(), [])
    for line_number, (timing, *lines) in cues.items():
        origin = f"{path}, line {line_number}"
        # pysubs2 gets the timing alone: it appends WebVTT's notes and cue ids to the previous cue.
        events: Sequence[pysubs2.SSAEvent] = ()
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            events = pysubs2.SSAFile.from_string(timing, format_="vtt" if is_webvtt else "srt")
        if not events:
            file.problems.append(f"{origin}: {timing[:60]!r} is not a cue's start and end")
            continue
        content = " ".join(lines)
        voice = _VOICE_REGEX.match(content)
        label = " ".join(html.unescape(_TAG_REGEX.sub("", content)).split())
        start, end, speaker = (
            events[0].start / 1000,
            events[0].end / 1000,
            voice[1] if voice else "",
        )
        if label:
            segments.append(Segment(start, end, label, speaker=speaker, origin=origin))
    return file


def _split_cues(text: str, path: Path) -> dict[int, list[str]]:
    """Return each cue's timing line and text lines, by the number of the timing line."""
    cues: dict[int, list[str]] = {}
    lines: list[str] = []
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"{path}, line {line_number}: exceeds the limit of {MAX_LINE_LENGTH:,} characters"
            )
        if "-->" in line and line[0].isdigit():
            if len(lines) > 2 and lines[-1].isdigit():  # A cue number without a blank line.
                lines.pop()
            lines = cues[line_number] = [line]
        elif line:
            lines.append(line)
        else:
            lines = []
    return cues
