"""Multiple imputation of missing channels.

A missing channel is replaced by synthetic noise with the distribution and smoothness that it has
in one training excerpt, the donor. Averaging a model's probabilities over donors of every class
leaves the evidence of the other channels.
"""

from dataclasses import replace

import numpy as np

from polycue.arrays import Array
from polycue.models.adapter.examples import list_excerpts
from polycue.models.base import Dataset
from polycue.track import Track

DONOR_COUNT = 12
QUANTILE_LEVELS = np.r_[0, 0.005, 0.02, np.linspace(0.05, 0.95, 10), 0.98, 0.995, 1]
"""The tails are kept, since a brief spike may be what marks a class."""


def fit_donors(data: Dataset, stream: str) -> Array:
    """Return each column's autocorrelation, then its `QUANTILE_LEVELS`, in each donor.

    The result is (donors, 1 + levels, D), and the classes have equal shares of the donors.
    """
    excerpts, rng = list_excerpts(data, stream), np.random.default_rng(data.seed)
    width = len(data.clips[0].streams[stream].names)
    if not excerpts:
        return np.zeros((1, 1 + len(QUANTILE_LEVELS), width), np.float32)
    labels = np.array([excerpt.label for excerpt in excerpts])
    classes = rng.permutation(np.unique(labels))[:DONOR_COUNT]
    donors = []
    for label in np.repeat(classes, DONOR_COUNT // len(classes)):
        statistics = np.full((1 + len(QUANTILE_LEVELS), width), np.nan, np.float32)
        # A column that the first excerpt lacks comes from the next, of this class if possible.
        for index in np.lexsort([rng.random(len(labels)), labels != label]).tolist():
            excerpt = excerpts[index]
            track = data.clips[excerpt.clip_index].streams[stream].select_rows(excerpt.rows)
            statistics = np.where(np.isnan(statistics), _describe_columns(track), statistics)
            if not np.isnan(statistics).any():
                break
        donors.append(np.nan_to_num(statistics))
    return np.array(donors, np.float32)


def impute_columns(track: Track, donor: Array, rng: np.random.Generator) -> Track:
    """Fill the missing values in the valid rows of `track`, given one `donor`."""
    if track.column_valid is None:
        return track
    from scipy.signal import lfilter

    values, is_missing = track.values.astype(np.float32), ~track.measured & track.valid[:, None]
    for column in np.flatnonzero(is_missing.any(axis=0)):
        correlation, *quantiles = donor[:, column].tolist()
        innovations = rng.normal(size=len(values))
        innovations[1:] *= np.sqrt(1 - correlation**2)
        noise = lfilter([1], [1, -correlation], innovations)
        levels = (noise.argsort().argsort() + 0.5) / len(noise)
        imputed = np.interp(levels, QUANTILE_LEVELS, quantiles)
        np.copyto(values[:, column], imputed, where=is_missing[:, column])
    return replace(track, values=values, column_valid=None)


def _describe_columns(track: Track) -> Array:
    """Return the statistics of a donor; NaN for a column without a measurement."""
    values = np.ma.masked_array(track.values.astype(float), ~track.measured)
    variances = values.var(axis=0)
    delta_variances = np.ma.diff(values, axis=0, prepend=values[:1]).var(axis=0)
    correlations = np.ma.clip(1 - delta_variances / (2 * variances + 1e-12), -1, 1)
    ordered, counts = np.sort(values.filled(np.nan), axis=0), track.measured.sum(axis=0)
    rows = np.rint(QUANTILE_LEVELS[:, None] * np.maximum(counts - 1, 0)).astype(int)
    return np.vstack([np.ma.filled(correlations, np.nan), np.take_along_axis(ordered, rows, 0)])
