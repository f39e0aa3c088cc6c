"""Detect point events in frame scores, and match them to annotated ones."""

import numpy as np

from polycue.arrays import Array
from polycue.models.run_length import find_runs

MIN_PEAK_PROBABILITY = 0.4
"""Below one half, since smoothing lowers a peak that is narrower than the event's window."""


def detect_points(probabilities: Array, *, radius: int) -> Array:
    """Return the frame indices of the events.

    Parameters
    ----------
    probabilities
        (T,) that each frame is within `radius` frames of an event.
    """
    from scipy.ndimage import uniform_filter1d
    from scipy.signal import find_peaks

    smoothed = uniform_filter1d(probabilities.astype(float), 2 * radius + 1, mode="nearest")
    peaks, _ = find_peaks(
        np.pad(smoothed, 1), MIN_PEAK_PROBABILITY, distance=2 * radius + 1, prominence=0.2
    )
    return np.asarray(peaks - 1)


def match_points(targets: Array, predicted: Array, *, background: str, tolerance: int) -> Array:
    """Reduce each true event to one frame: that of its matching prediction, or else its own.

    Pairs of one class at most `tolerance` frames apart match, the closest first, each event once.
    A comparison frame by frame then counts hits, misses and false alarms.

    Parameters
    ----------
    targets
        (T,) labels, in which a run of one class is an event; empty where nothing was coded.
    predicted
        (T,) labels, in which each frame of a class is an event.
    """
    starts, stops = find_runs(targets)
    is_event = (targets[starts] != "") & (targets[starts] != background)
    centers = ((starts + stops - 1) // 2)[is_event]
    matched = np.where(targets == "", targets, background).astype(object)
    matched[centers] = targets[centers]
    peaks = np.flatnonzero((predicted != background) & (predicted != ""))
    firsts = np.searchsorted(peaks, centers - tolerance)
    lasts = np.searchsorted(peaks, centers + tolerance, "right")
    pairs = [
        (abs(peak - center), center, peak)
        for center, first, last in zip(centers.tolist(), firsts, lasts, strict=True)
        for peak in peaks[first:last].tolist()
        if predicted[peak] == targets[center]
    ]
    used_centers = set()
    for _, center, peak in sorted(pairs):
        if center not in used_centers and (peak == center or matched[peak] in ("", background)):
            used_centers.add(center)
            matched[center], matched[peak] = background, targets[center]
    return matched
