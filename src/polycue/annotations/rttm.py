"""Read speaker turns in NIST's Rich Transcription Time Marked format (.rttm)."""

from pathlib import Path

from polycue.annotations.annotation_file import AnnotationFile, RecordingKey
from polycue.records import Segment

RTTM_TIER = "speaker"


def parse_rttm(text: str, path: Path) -> AnnotationFile:
    """Parse the SPEAKER lines of the `text` of the file at `path`. The label is the speaker."""
    file, other_types = AnnotationFile("RTTM"), set()
    for line_number, line in enumerate(text.splitlines(), 1):
        fields, origin = line.split(), f"{path}, line {line_number}"
        if not fields or fields[0].startswith((";", "#")):
            continue
        if fields[0] != "SPEAKER" and len(fields) >= 8:
            other_types.add(fields[0])
            continue
        try:
            _, recording, _, onset, duration, _, _, name, *_ = fields
            start, end = float(onset), round(float(onset) + float(duration), 9)
        except ValueError:
            file.problems.append(
                f"{origin}: expected SPEAKER, file, channel, onset, duration, <NA>, <NA> and name"
            )
            continue
        name = "speech" if name == "<NA>" else name
        segment = Segment(start, end, name, RTTM_TIER, speaker=name, origin=origin)
        file.groups.setdefault(RecordingKey(recording), []).append(segment)
    if other_types:
        file.notes.append(f"{path}: lines of type {', '.join(sorted(other_types))} are not read")
    return file
