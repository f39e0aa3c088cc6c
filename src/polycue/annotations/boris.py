"""Convert the times in a BORIS export, tabular or aggregated, to the media files' own."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from polycue.annotations.annotation_file import AnnotationFile
from polycue.annotations.events import Event
from polycue.media.tables.delimited import Table
from polycue.media.tables.numeric import parse_number
from polycue.media.tables.rows import Row

NO_SUBJECT = "No focal subject"


def convert_to_media_times(
    events: Sequence[Event], table: Table, preamble: Sequence[Row], file: AnnotationFile
) -> list[Event]:
    """Subtract each observation's time offset, and divide its events among successive files.

    Parameters
    ----------
    events
        The events of `table`, in the time of their observation.
    preamble
        The rows above the header, where BORIS 7 states the observation's id and offset.
    file
        Receives the problems.
    """
    metadata = {cells[0].strip().casefold(): cells[1].strip() for _, cells in preamble if cells[1:]}
    names = [name.casefold() for name in table.header]
    converted, files_by_observation = [], defaultdict(set)
    for event in events:
        values = metadata | dict(zip(names, event.cells, strict=True))
        key = event.key._replace(recording=values.get("observation id", ""))
        offset = _parse_seconds(values.get("time offset (s)", ""))
        start, end = event.segment.start - offset, event.segment.end - offset
        playlist = values.get("source", "").partition("|")[0].removeprefix("player #1:").split(";")
        durations = values.get("media duration (s)", "").partition("|")[0].split(";")
        if not 1 < len(playlist) == len(durations):
            files_by_observation[key.recording].add(key.file)
            converted.append(event._replace(key=key).set_times(round(start, 6), round(end, 6)))
            continue
        boundaries = accumulate(map(_parse_seconds, durations), initial=0.0)
        for name, (first, last) in zip(playlist, pairwise(boundaries), strict=True):
            if start < last and (first < end or first <= start):
                times = round(max(start, first) - first, 6), round(min(end, last) - first, 6)
                part_key = key._replace(recording="", file=name)
                converted.append(event._replace(key=part_key).set_times(*times))
    file.problems += [
        f"{table.path}: observation {observation!r} runs through several media files, whose "
        "durations this export lacks; export it with BORIS 8 or later"
        for observation, files in files_by_observation.items()
        if len(files - {"", "NA", "Not found"}) > 1
    ]
    return converted


def _parse_seconds(cell: str) -> float:
    """Parse a number; anything else, such as the `NA` of a live observation, gives 0."""
    with suppress(ValueError):
        return seconds if math.isfinite(seconds := parse_number(cell, ".")) else 0.0
    return 0.0
