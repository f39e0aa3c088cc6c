"""Runs a stream kind's extraction on a file, without a study."""

from polycue.media.tables.signals import read_signal
from polycue.streams.base import StreamInput
from polycue.streams.table import TableKind
from polycue.track import concatenate_tracks


def extract_track(kind, source, stream, *, alignment=None, partner=None):
    """Return the whole track of `source`. `partner` is a second skeleton's source."""
    inputs = {"alignment": alignment.to_arrays()} if alignment else {}
    if isinstance(kind, TableKind):
        inputs["table"] = read_signal(source, stream).to_arrays()
    if partner:
        inputs["partner"] = read_signal(partner, stream).to_arrays()
    return concatenate_tracks(kind.extract(StreamInput(source, stream, inputs)))
