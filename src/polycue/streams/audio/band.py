"""The frequency band in which a study's audio is described, from its files' sample rates."""

from collections.abc import Collection

FULL_BANDWIDTH = 8000.0
"""In Hz: half of the rate to which all audio is resampled."""
USABLE_FRACTION = 0.425
"""The fraction of a sample rate below which resamplers are flat: 3400 Hz of 8000."""
MAX_RATE_RATIO = 1.1
"""Rates that differ by no more than this factor, such as 44.1 and 48 kHz, count as one."""


def compute_common_bandwidth(sample_rates: Collection[float]) -> float:
    """Return the highest frequency, in Hz, at which audio of all `sample_rates` is alike."""
    if not sample_rates or set(sample_rates) == {2 * FULL_BANDWIDTH}:  # nothing is resampled
        return FULL_BANDWIDTH
    return min(FULL_BANDWIDTH, float(round(USABLE_FRACTION * min(sample_rates))))


def has_mixed_rates(sample_rates: Collection[float]) -> bool:
    """Return whether `sample_rates` indicate different equipment, whose gains differ too."""
    return bool(sample_rates) and max(sample_rates) > MAX_RATE_RATIO * min(sample_rates)


def find_bandwidth_problem(bandwidth: float | None, sample_rate: float) -> str | None:
    """Return why audio of `sample_rate` Hz cannot be described up to `bandwidth` Hz, or None.

    `bandwidth` is a model's `ExtractionState.bandwidth`.
    """
    file_bandwidth = compute_common_bandwidth([min(sample_rate, 2 * FULL_BANDWIDTH)])
    if bandwidth is None or file_bandwidth >= bandwidth:
        return None
    return (
        f"audio sampled at {sample_rate:g} Hz lacks frequencies that the model uses (up to "
        f"{bandwidth:g} Hz); train with features.audio.max_frequency: {file_bandwidth:g}"
    )
