"""The affine map from the regression's outputs to class logits."""

from typing import NamedTuple

import numpy as np

from polycue.arrays import Array
from polycue.models.calibration import fit_calibration
from polycue.models.heads import fit_inverse_temperature, log_softmax

MAX_BALANCED_RATIO = 1.25
"""Classes whose sizes differ by a larger factor are calibrated with an offset."""
CENTROID_LOSS_FACTOR = 1.4
"""The handicap of the centroid readout, whose many parameters are fitted on the rows it scores."""


class Readout(NamedTuple):
    """`outputs @ matrix + offset`, and its loss on the outputs that it was fitted to."""

    loss: float
    matrix: Array
    offset: Array


def fit_readout(outputs: Array, labels: Array, sample_weights: Array, log_prior: Array) -> Readout:
    """Fit the readout of cross-validated `outputs` (N, classes), given `labels` (N,).

    It scales the outputs, unless the distances to the classes' mean outputs predict much better.
    That is so for ordered classes, since a linear regression never ranks the middle one first.
    """
    identity = np.eye(len(log_prior))
    one_hot = identity[labels]
    counts = one_hot.sum(axis=0)

    def build_readout(matrix: Array, offset: Array, loss_factor: float = 1.0) -> Readout:
        losses = -(log_softmax(outputs @ matrix + offset) * one_hot).sum(axis=1)
        return Readout(loss_factor * float(sample_weights @ losses), matrix, offset)

    if counts.max() > MAX_BALANCED_RATIO * counts.min():
        calibration = fit_calibration(outputs, labels, log_prior)
        scaled = build_readout(calibration["scale"] * identity, calibration["offset"])
    else:
        scaled = build_readout(fit_inverse_temperature(outputs, one_hot) * identity, 0 * counts)
    if len(counts) < 3 or counts.min() < len(counts):
        return scaled
    centroids = one_hot.T @ outputs / counts[:, None]
    variance = np.square(outputs - centroids[labels]).sum(axis=1).mean() + 1e-3
    matrix, offset = centroids.T / variance, -np.square(centroids).sum(axis=1) / 2 / variance
    centroid = build_readout(matrix, offset + log_prior, CENTROID_LOSS_FACTOR)
    return centroid if centroid.loss < scaled.loss else scaled
