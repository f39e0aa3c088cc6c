"""Infer which time the coders watched, where their annotations do not mark it.

Coded time without a label is background. The rest is neither trained on nor scored, so a doubtful
stretch is left uncoded as long as other time shows the background.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median, pstdev
from typing import Literal

import numpy as np

from polycue.records import Segment

type Interval = tuple[float, float]
type CodedMode = Literal["auto", "whole", "annotated", "sampled"]

MAX_JOIN_SECONDS, MAX_JOIN_FRACTION = 1.0, 0.1
"""Annotations adjoin if they are at most this far apart, also as a fraction of their durations."""
MAX_EVENT_SECONDS = 15.0
"""The longest sequence of adjoining annotations that is taken for the phases of one event."""
MAX_MARGIN_SECONDS = 60.0
"""The longest time beside a single event that is taken for background without other evidence."""
MIN_PAUSE_SECONDS = 15.0
"""A shorter gap between events is never taken for a pause in the coding."""
MIN_WINDOW_SECONDS = 10.0
"""Shorter annotations of equal length are taken for events, not for sampled windows."""


@dataclass
class Block:
    """A maximal sequence of annotations that adjoin or overlap."""

    start: float
    end: float
    labels: list[str]
    """Those of the annotations that follow one another."""


@dataclass(frozen=True)
class Timeline:
    """One coder's annotations of one recording, which lasts from `start` to `end` seconds."""

    start: float
    end: float
    blocks: Sequence[Block]
    durations: Sequence[float]
    """Of each annotation."""

    @property
    def head(self) -> Interval:
        """The time before the first annotation."""
        return self.start, self.blocks[0].start

    @property
    def tail(self) -> Interval:
        """The time after the last annotation."""
        return self.blocks[-1].end, self.end

    @property
    def gaps(self) -> list[Interval]:
        """The time between blocks."""
        return [(first.end, second.start) for first, second in pairwise(self.blocks)]


@dataclass(frozen=True)
class CodingRule:
    """The longest unlabelled head, gap and tail of a `Timeline`, in seconds, that were coded."""

    head: float = 0.0
    gap: float = 0.0
    tail: float = 0.0
    includes_empty: bool = False
    """Whether a recording whose annotation file has no event is all background."""
    question: str = ""
    """What the user must answer, if the annotations do not settle the rule."""

    def select_coded_time(self, timeline: Timeline) -> list[Interval]:
        """Return the coded intervals of `timeline`. They may omit its annotations."""
        if not timeline.blocks:
            return [(timeline.start, timeline.end)] if self.includes_empty else []
        limits = [(timeline.head, self.head), (timeline.tail, self.tail)]
        limits += [(gap, self.gap) for gap in timeline.gaps]
        intervals = [interval for interval, limit in limits if 0 < _measure(interval) <= limit]
        # The slivers within a block are background only if anything else is.
        return intervals + [(b.start, b.end) for b in timeline.blocks if self.gap]


WHOLE = CodingRule(np.inf, np.inf, np.inf, includes_empty=True)
ANNOTATED = CodingRule(gap=np.inf)
LABELS_ONLY = CodingRule()


def build_timeline(segments: Sequence[Segment], start: float, end: float) -> Timeline:
    """Group one coder's `segments` of a recording from `start` to `end` seconds into blocks."""
    blocks: list[Block] = []
    last_duration = 0.0
    for segment in sorted(segments, key=lambda segment: (segment.start, -segment.end)):
        duration = segment.end - segment.start
        tolerance = min(MAX_JOIN_SECONDS, MAX_JOIN_FRACTION * (duration + last_duration) / 2)
        if not blocks or segment.start > blocks[-1].end + tolerance:
            blocks.append(Block(segment.start, segment.end, [segment.label]))
        elif duration and segment.start >= blocks[-1].end - tolerance:
            blocks[-1].labels.append(segment.label)
        if segment.end >= blocks[-1].end:
            blocks[-1].end, last_duration = segment.end, duration
    return Timeline(start, end, blocks, [segment.end - segment.start for segment in segments])


def infer_coding_rule(
    timelines: Sequence[Timeline], mode: CodedMode, *, background: str
) -> CodingRule:
    """Infer from all of a study's `timelines` how it was coded, unless `mode` says.

    The labels of the blocks are classes, of which `background` may be one.
    """
    timelines = [timeline for timeline in timelines if timeline.blocks]
    if mode == "whole" or (mode != "annotated" and not timelines):
        return WHOLE
    if mode == "annotated":
        return ANNOTATED
    blocks = [block for timeline in timelines for block in timeline.blocks]
    if fmean(background in block.labels for block in blocks) > 0.5:
        return LABELS_ONLY
    if rule := _infer_window_rule(timelines, blocks, is_sampled=mode == "sampled"):
        return rule
    if _is_exhaustive(timelines, blocks):
        return _infer_exhaustive_rule(timelines, blocks)
    if len(blocks) < 1.5 * len(timelines):
        return _infer_single_event_rule(timelines, blocks)
    return _infer_event_rule(timelines, is_sampled=mode == "sampled")


def _measure(interval: Interval) -> float:
    return interval[1] - interval[0]


def _compute_upper_decile(values: Sequence[float]) -> float:
    return float(np.quantile(values, 0.9))


def _starts_with_recording(timelines: Sequence[Timeline]) -> bool:
    return fmean(_measure(t.head) < 0.05 * (t.end - t.start) for t in timelines) > 0.8


def _infer_window_rule(
    timelines: Sequence[Timeline], blocks: Sequence[Block], *, is_sampled: bool
) -> CodingRule | None:
    """Return the rule for `blocks` that may be sampled windows of states; otherwise None."""
    lengths = np.array([block.end - block.start for block in blocks])
    length = float(np.median(lengths))
    gaps = [_measure(gap) for timeline in timelines for gap in timeline.gaps]
    if (
        length < MIN_WINDOW_SECONDS
        or len(gaps) < len(timelines)
        or np.mean(np.abs(lengths - length) <= 0.01 * length) < 0.7
        or len({label for block in blocks for label in block.labels}) < 2
    ):
        return None
    # Windows hold different sequences of states, whereas an event always has the same phases.
    sequences = {tuple(block.labels) for block in blocks}
    has_change = max(map(len, sequences)) > 1
    if is_sampled or (has_change and len(sequences) > 1 and median(gaps) >= 5):
        return LABELS_ONLY
    if has_change or median(gaps) < 2 * length:
        return None
    return CodingRule(
        question=f"the annotations all last {length:.0f} s, and are {median(gaps):.0f} s apart. "
        "Was the time between them watched? If so, add `coded: whole` to the task in params.yaml; "
        "if they are sampled windows, add `coded: sampled`"
    )


def _is_exhaustive(timelines: Sequence[Timeline], blocks: Sequence[Block]) -> bool:
    """Return whether one state follows another, as opposed to events, which may have phases."""
    sequences = [block.labels for block in blocks if len(block.labels) > 1]
    if len(sequences) < len(blocks) / 2:
        return False
    outlines = Counter((s[0], s[-1]) for s in sequences if len(set(s)) == len(s))
    has_phases = max(outlines.values(), default=0) > 0.8 * len(sequences)
    is_short = median(block.end - block.start for block in blocks) <= MAX_EVENT_SECONDS
    return not (has_phases and is_short) or _starts_with_recording(timelines)


def _infer_exhaustive_rule(timelines: Sequence[Timeline], blocks: Sequence[Block]) -> CodingRule:
    """Gaps are background only if they are frequent, irregular and about as long as a state."""
    gaps = [_measure(gap) for timeline in timelines for gap in timeline.gaps]
    if len(gaps) < 0.1 * sum(len(block.labels) for block in blocks):
        return LABELS_ONLY
    lengths = [block.end - block.start for block in blocks]
    has_fixed_windows = pstdev(lengths) < 0.1 * fmean(lengths) and median(gaps) >= 5
    durations = [duration for timeline in timelines for duration in timeline.durations]
    limit = max(MIN_PAUSE_SECONDS, 3 * _compute_upper_decile(durations))
    return LABELS_ONLY if has_fixed_windows or median(gaps) > limit else CodingRule(gap=limit)


def _infer_single_event_rule(timelines: Sequence[Timeline], blocks: Sequence[Block]) -> CodingRule:
    """With about one event a recording, only the time around it can show the background."""
    has_other_class = len({label for block in blocks for label in block.labels}) > 1
    edges = [(_measure(timeline.head), _measure(timeline.tail)) for timeline in timelines]
    if has_other_class and np.sum(edges) < 0.1 * sum(t.end - t.start for t in timelines):
        return ANNOTATED
    positions = [head / max(head + tail, 1e-9) for head, tail in edges]
    is_scattered = np.ptp(positions) >= 1 / 3
    is_short = median(map(max, edges)) <= MAX_MARGIN_SECONDS
    if is_scattered or (is_short and not (has_other_class and _starts_with_recording(timelines))):
        return WHOLE
    alternative = "If not, mark what was watched with annotations that have an empty label"
    return CodingRule(
        question="the recordings have one annotation each, in the same part. Was the rest watched "
        f"too? If so, add `coded: whole` to the task in params.yaml. {alternative}"
        + (", or add `coded: annotated`" if has_other_class else "")
    )


def _find_shared_pause(timelines: Sequence[Timeline], median_gap: float) -> float:
    """Return the seconds of the shortest pause that the recordings have at the same time, or inf.

    Independent events leave `n` median gaps empty with a probability of 2 ** -n.
    """
    events = [Segment(b.start - t.start, b.end - t.start, "") for t in timelines for b in t.blocks]
    pauses = []
    for start, end in build_timeline(events, 0, 0).gaps:
        if end - start >= max(MIN_PAUSE_SECONDS, 3 * median_gap):
            count = sum(_measure(t.head) <= start < t.tail[0] - t.start for t in timelines)
            if count >= 3 and count * (end - start) >= 14 * median_gap:
                pauses.append(end - start)
    return min(pauses, default=np.inf)


def _infer_event_rule(timelines: Sequence[Timeline], *, is_sampled: bool) -> CodingRule:
    """Compare the unlabelled time at each end of a recording with the gaps between its events."""
    gaps = np.sort([_measure(gap) for timeline in timelines for gap in timeline.gaps])
    # Pauses in the coding are a separate mode of the gaps, far above the others.
    is_pause = gaps[1:] >= np.maximum(2.5 * gaps[:-1], max(MIN_PAUSE_SECONDS, 4 * np.median(gaps)))
    is_pause |= gaps[1:] >= _find_shared_pause(timelines, float(np.median(gaps))) - 1e-6
    ordinary, pauses = np.split(gaps, [is_pause.argmax() + 1 if is_pause.any() else len(gaps)])
    if is_sampled:
        return CodingRule(gap=ordinary[-1])
    if len(pauses) > 1 and pauses.sum() > ordinary.sum():
        return CodingRule(
            question=f"the annotations come in clusters, {np.median(pauses):.0f} s apart. Was the "
            "time between the clusters watched? If so, add `coded: whole` to the task in "
            "params.yaml; if only the clusters were, add `coded: sampled`"
        )
    durations = [duration for timeline in timelines for duration in timeline.durations]
    if sum(durations) > sum(timeline.end - timeline.start for timeline in timelines) / 2:
        return CodingRule(gap=ordinary[-1], includes_empty=True)
    typical = _compute_upper_decile(ordinary.tolist()) + _compute_upper_decile(durations)
    if len(gaps) < 2 * len(timelines):
        typical = max(typical, MIN_PAUSE_SECONDS)
    # If most recordings leave more than a typical gap at one end, the coding stopped short in all.
    head, tail = (
        0.0 if median(map(_measure, edges)) > typical else 2 * typical
        for edges in ([t.head for t in timelines], [t.tail for t in timelines])
    )
    return CodingRule(head, ordinary[-1], tail, includes_empty=bool(head and tail))
