"""Energy columns, which keep what a fast stream loses when it is averaged down to a slower rate."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.models.pooling import ENERGY_BLOCK, compute_component_gains
from polycue.track import Track, stack_features

MIN_SAMPLES_PER_STEP = 2.4
MIN_LOST_FRACTION = 0.5
"""A column gets energy columns if averaging removes this fraction of its variance."""
MIN_WIDE_SAMPLES_PER_STEP = 15
"""Replaces `MIN_SAMPLES_PER_STEP` for a stream that is wider than `MAX_NARROW_WIDTH`."""
DENSE_SAMPLES_PER_STEP = 7.5
MAX_NARROW_WIDTH = 16
"""With `DENSE_SAMPLES_PER_STEP`, every column of a stream this narrow gets energy columns, since
a vibration may ride on a much larger slow signal."""
MIN_FILTER_LENGTH = 5
ENERGY_FLOOR = 1e-6


def fit_energy(tracks: Sequence[Track], samples_per_step: float) -> State:
    """Choose the columns whose energy is appended, and fit its standardisation.

    Returns an empty state if a mean over `samples_per_step` samples loses little of `tracks`.
    """
    width = len(tracks[0].names)
    is_narrow = width <= MAX_NARROW_WIDTH
    is_dense = samples_per_step >= DENSE_SAMPLES_PER_STEP
    if samples_per_step < (MIN_SAMPLES_PER_STEP if is_narrow else MIN_WIDE_SAMPLES_PER_STEP):
        return {}
    length = max(round(samples_per_step), MIN_FILTER_LENGTH) | 1
    powers = [_compute_powers(track, length)[track.valid] for track in tracks]
    lost_variances = np.concatenate([each[:, 0] for each in powers]).mean(axis=0)
    # The features are standardised, so a variance is also a fraction.
    is_selected = lost_variances > (ENERGY_FLOOR if is_narrow and is_dense else MIN_LOST_FRACTION)
    is_selected &= compute_component_gains(tracks[0].names) == 1
    if not is_selected.any():
        return {}
    selected = np.concatenate([each[..., is_selected] for each in powers])
    floors = 1e-3 * selected.mean(axis=0) + ENERGY_FLOOR**2
    energies = np.log(selected + floors)
    return {
        "columns": np.flatnonzero(is_selected),
        "length": np.array(length),
        "floor": floors,
        "mean": energies.mean(axis=0, dtype=float),
        "scale": np.maximum(energies.std(axis=0, dtype=float), 0.1),
    }


def append_energy(state: State, track: Track) -> Track:
    """Append the descriptor `energy` to `track`, unless the `state` from `fit_energy` is empty."""
    if not state:
        return track
    selected = track.select_columns(state["columns"])
    energies = np.log(_compute_powers(selected, int(state["length"])) + state["floor"])
    values = ((energies - state["mean"]) / state["scale"]).reshape(len(track.times), -1)
    names = tuple(
        f"{ENERGY_BLOCK}/{kind}:{name}" for kind in ("residual", "delta") for name in selected.names
    )
    energy = Track(track.times, values.astype(np.float32), track.valid, names)
    return stack_features([track, energy])


def _compute_powers(track: Track, length: int) -> Array:
    """Return (T, 2, D) moving means, over the valid ones of `length` samples, of two squares.

    They are those of the deviation from the moving mean, and of the difference between samples.
    Their ratio depends on the frequency.
    """
    from scipy.ndimage import uniform_filter1d

    weights = track.valid.astype(float)[:, None]
    counts = np.maximum(uniform_filter1d(weights, length, axis=0), 0.5 / length)

    def compute_moving_mean(values: Array) -> Array:
        return uniform_filter1d(values * weights, length, axis=0) / counts

    residuals = track.values - compute_moving_mean(track.values)
    deltas = np.diff(track.values, axis=0, prepend=track.values[:1])
    deltas[1:] *= weights[:-1]
    powers = [compute_moving_mean(np.square(each)) for each in (residuals, deltas)]
    return np.maximum(np.stack(powers, axis=1, dtype=np.float32), 0)
