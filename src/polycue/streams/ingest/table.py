"""Ingest of a table or an array."""

from dataclasses import replace

import numpy as np

from polycue.archive import Artifact
from polycue.media.tables.signal_table import compute_track_extent
from polycue.media.tables.signals import read_signal_table
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.ingest.extent import pack_extent


def ingest_table(source: Source, stream: Stream) -> Artifact:
    """Return the extent of `source` and its parsed values, so that it is parsed only once.

    The arrays are those of its `Track`. A file of keypoints adds `keypoint_names` and, if it has
    any, their `confidence` (T, keypoints).
    """
    table = read_signal_table(source, stream)
    if not len(table.times):
        return pack_extent(None, summary=table.summary)
    track = table.to_track()
    arrays = track.to_arrays()
    if table.keypoint_names:
        arrays["keypoint_names"] = np.array(table.keypoint_names, str)
    if table.confidence is not None:
        arrays["confidence"] = table.confidence
    extent = compute_track_extent(track)
    extent = replace(extent, clock_start=table.clock_start, offset=source.offset)
    return pack_extent(extent, arrays, table.summary)
