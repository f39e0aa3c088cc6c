"""Ingest of a skeleton's table."""

from dataclasses import replace

import numpy as np

from polycue.archive import Artifact
from polycue.errors import InputError
from polycue.features.joint_layouts import find_limb_pairs
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.ingest.extent import pack_extent, parse_extent, parse_summary
from polycue.streams.ingest.table import ingest_table
from polycue.streams.skeleton.reader import read_skeleton


def ingest_skeleton(source: Source, stream: Stream) -> Artifact:
    """Like `ingest_table`, but also verify that the table holds joints, so that `check` does.

    A table on the wall clock gets the array `clock`, which synchronises it with a partner's: its
    start in Unix seconds and its offset.
    """
    artifact = ingest_table(source, stream)
    extent, summary = parse_extent(artifact.header), parse_summary(artifact.header)
    arrays = {name: np.asarray(member) for name, member in artifact.members}
    if extent is None:
        return pack_extent(extent, arrays, summary)
    try:
        table = read_skeleton(arrays, stream)
    except InputError as error:
        raise InputError(f"{source.path}: {error}") from None
    if extent.clock_start is not None:
        arrays["clock"] = np.array([extent.clock_start, source.offset])
    _, joint_count, dimension_count = table.skeleton.joints.shape
    note = f"{joint_count} joints in {dimension_count} dimensions"
    if up_axis := table.skeleton.up_axis:
        note += f", with {up_axis} up"
    elif find_limb_pairs(table.skeleton.joint_indices):
        note += (
            ", which do not show which axis is up. To measure the limbs' heights, add "
            "`up_axis: y` or `up_axis: z` to this stream in params.yaml"
        )
    return pack_extent(extent, arrays, replace(summary, notes=[*summary.notes, note]))
