"""A recording's time base: the clock that its streams and labels share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from polycue.records import Extent
from polycue.tasks.wall_clock import place_streams
from polycue.track import Track


@dataclass(frozen=True)
class TimeBase:
    """The start and end of a recording, in seconds, and how each stream's times map to them."""

    start: float
    end: float
    stretched_extents: Mapping[str, Extent]
    """The original extents of the streams that are stretched to [`start`, `end`)."""
    shifts: Mapping[str, float] = field(default_factory=dict)
    """The seconds that the wall clock adds to a stream's times."""
    clock_origin: float | None = None
    """The wall-clock time at time 0; None if no stream has a wall clock."""

    def convert_fraction(self, fraction: float) -> float:
        """Convert a fraction of the recording's duration, from 0 to 1, to seconds."""
        return self.end if fraction == 1 else self.start + fraction * (self.end - self.start)

    def align_track(self, stream: str, track: Track) -> Track:
        """Map the times of `track`, which belongs to `stream`, to this time base."""
        if shift := self.shifts.get(stream):
            return replace(track, times=track.times + shift)
        if not (extent := self.stretched_extents.get(stream)):
            return track
        scale = (self.end - self.start) / (extent.end - extent.start)
        return replace(track, times=self.start + (track.times - extent.start) * scale)


def compute_time_base(
    extents: Mapping[str, Extent],
    *,
    stretch: bool,
    wall_clock: bool = True,
    streams: Collection[str] | None = None,
) -> TimeBase:
    """Compute a recording's time base.

    Parameters
    ----------
    extents
        Those of all the recording's streams, by name, so that time 0 is the same in every task.
    stretch, wall_clock
        As under `dataset` in params.yaml.
    streams
        The streams that the time base spans; by default all. With `stretch` it spans the first.
        Streams without a rate (a still image, a single vector) do not count; with only those it
        is [0, 1).

    Raises
    ------
    InputError
        If the streams' wall clocks contradict each other.
    """
    timed = {
        name: extents[name]
        for name in (extents if streams is None else streams)
        if name in extents and extents[name].rate
    }
    if not timed:
        return TimeBase(0.0, 1.0, {})
    if stretch:
        first = timed.pop(next(iter(timed)))
        return TimeBase(first.start, first.end, timed, {}, first.clock_start)
    placement = place_streams(extents if wall_clock else {})
    shifts = placement.shifts
    start = min(extent.start + shifts.get(name, 0) for name, extent in timed.items())
    end = max(extent.end + shifts.get(name, 0) for name, extent in timed.items())
    return TimeBase(start, end, {}, shifts, placement.origin)
