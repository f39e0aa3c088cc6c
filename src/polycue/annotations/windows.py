"""Find the tier that marks which sampled windows of a long recording were coded."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polycue.media.names import split_words
from polycue.records import Segment

_WINDOW_WORDS = {"code", "coded", "coding", "window", "windows", "sample", "samples", "sampled"}


def apply_coding_windows(segments: Sequence[Segment], parents: Mapping[str, str]) -> list[Segment]:
    """Copy the windows of one file into the tiers that were coded within them, as empty labels.

    A tier holds windows if it has no labels, or is named like `coded` and has one label
    throughout. They apply to a tier whose annotations all lie in a window; of several such tiers,
    the one that covers least time applies. A tier whose windows were applied is removed.

    Parameters
    ----------
    segments
        All segments of the file.
    parents
        The name of each tier's parent.
    """
    tiers: dict[str, list[Segment]] = defaultdict(list)
    for segment in segments:
        tiers[segment.tier].append(segment)
    candidates = [name for name in tiers if _holds_windows(name, tiers[name])]
    candidates.sort(key=lambda name: sum(window.end - window.start for window in tiers[name]))
    copies, applied_names = [], set()
    for name in [name for name in tiers if name not in candidates]:
        labelled = [segment for segment in tiers[name] if segment.label]
        for candidate in candidates:
            windows = tiers[candidate]
            # An unlabelled parent, or a tier of the same intervals, only segments the behaviour.
            is_segmentation = parents.get(name) == candidate or {
                (window.start, window.end) for window in windows
            } <= {(segment.start, segment.end) for segment in labelled}
            if (_has_window_name(candidate) or not is_segmentation) and _covers(windows, labelled):
                annotator = tiers[name][0].annotator
                copies += [replace(w, label="", tier=name, annotator=annotator) for w in windows]
                applied_names.add(candidate)
                tiers[name] = [s for s in tiers[name] if s.label or s.start < s.end]
                break
    return [s for name in tiers if name not in applied_names for s in tiers[name]] + copies


def _has_window_name(name: str) -> bool:
    return bool(_WINDOW_WORDS.intersection(split_words(name)))


def _holds_windows(name: str, segments: Sequence[Segment]) -> bool:
    labels = {segment.label for segment in segments}
    if not all(segment.start < segment.end for segment in segments):
        return False
    # With a label, a tier named `code` or `gaze window` is a coding scheme.
    words = set(split_words(name))
    is_named = words <= _WINDOW_WORDS and bool(words - {"code", "coding"})
    return labels == {""} or (len(labels) == 1 and is_named)


def _covers(windows: Sequence[Segment], segments: Sequence[Segment]) -> bool:
    """Return whether each of `segments` overlaps a window. One may cross a window's boundary."""
    starts, ends = np.sort([[w.start for w in windows], [w.end for w in windows]])
    started_counts = np.searchsorted(starts, [segment.end for segment in segments], "right")
    ended_counts = np.searchsorted(ends, [segment.start for segment in segments])
    return bool((started_counts > ended_counts).all())
