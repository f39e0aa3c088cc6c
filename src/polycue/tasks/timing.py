"""The time bases, frame rate and label times of one task, for `check` and for the run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polycue.errors import InputError
from polycue.records import Extent, Recording
from polycue.tasks.clips import choose_task_rate, estimate_label_duration
from polycue.tasks.label_times import PlacedLabels, place_labels
from polycue.tasks.time_base import TimeBase, compute_time_base


@dataclass(frozen=True)
class Timing:
    """The extents of a study's files, and the streams that a task uses."""

    extents: Mapping[str, Mapping[str, Extent]]
    """Those of all streams, by recording ID, then by stream name."""
    streams: Sequence[str]
    stretch: bool
    wall_clock: bool
    """Both as under `dataset` in params.yaml."""

    def find_clock_problems(self) -> Iterator[str]:
        """Yield a message for each recording whose streams' wall clocks contradict each other."""
        for recording_id, extents in self.extents.items():
            try:
                compute_time_base(extents, stretch=self.stretch, wall_clock=self.wall_clock)
            except InputError as error:
                yield f"recording {recording_id}: {error}"

    def compute_time_bases(self) -> dict[str, TimeBase]:
        """Return the time base of each recording that has any of `streams`, by ID."""
        return {
            recording_id: compute_time_base(
                extents, stretch=self.stretch, wall_clock=self.wall_clock, streams=self.streams
            )
            for recording_id, extents in self.extents.items()
            if any(name in extents for name in self.streams)
        }

    def list_rates(self, stream: str) -> list[float]:
        """Return the rate of `stream` in each recording that has it."""
        return [extents[stream].rate for extents in self.extents.values() if stream in extents]

    def choose_rate(
        self, recordings: Iterable[Recording], rate: float | None, window: float | None
    ) -> float:
        """Return the task's frames per second, given its placed labels and `get_rate_settings`."""
        if rate:
            return rate
        segments = (segment for recording in recordings for segment in recording.segments)
        durations = [base.end - base.start for base in self.compute_time_bases().values()]
        label_duration = window or estimate_label_duration(segments, durations)
        return choose_task_rate(map(self.list_rates, self.streams), label_duration)

    def place_labels(self, recordings: Iterable[Recording]) -> PlacedLabels:
        """Put the annotations of `recordings` on their time bases; see `place_labels`."""
        all_streams = list(dict.fromkeys(name for row in self.extents.values() for name in row))
        timing = self if self.stretch else replace(self, streams=all_streams)
        return place_labels(recordings, timing.compute_time_bases())
