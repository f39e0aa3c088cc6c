"""The linear baselines of MvLE.

Each function takes centred (samples, features) views. It returns one (features, dimensions)
projection per view into a common space, where `dimensions` is an upper limit.
"""

from collections.abc import Sequence

import numpy as np
from cca_zoo.linear import MCCA
from scipy.linalg import block_diag
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from polycue.arrays import Array
from polycue.errors import InputError

SHRINKAGE = 0.1
"""Shrinks each covariance towards the identity, as a view may have more features than samples."""


def fit_pls(views: Sequence[Array], *, dimensions: int) -> list[Array]:
    """Fit partial least squares: the directions of greatest covariance between paired `views`."""
    return _fit_multiset_cca(views, dimensions=dimensions, shrinkage=1.0)


def fit_cca_lda(views: Sequence[Array], labels: Array, *, dimensions: int) -> list[Array]:
    """Fit CCA to paired `views`, then one LDA of (samples,) `labels` to all canonical variates."""
    cca_projections = _fit_multiset_cca(views, dimensions=len(labels), shrinkage=SHRINKAGE)
    variates = np.vstack([view @ axes for view, axes in zip(views, cca_projections, strict=True)])
    lda_projection = _fit_lda(variates, np.tile(labels, len(views)), dimensions=dimensions)
    return [axes @ lda_projection for axes in cca_projections]


def fit_mvda(views: Sequence[Array], labels: Sequence[Array], *, dimensions: int) -> list[Array]:
    """Fit multi-view discriminant analysis to unpaired `views`, each with its own `labels`.

    It maximises the ratio of between-class to within-class scatter over the projected samples of
    all views. That equals LDA after padding each sample with zeros in the other views' columns.
    """
    view_axes = [_compute_principal_axes(view) for view in views]
    padded = block_diag(*(view @ axes for view, axes in zip(views, view_axes, strict=True)))
    lda_projection = _fit_lda(padded, np.concatenate(labels), dimensions=dimensions)
    blocks = np.split(lda_projection, np.cumsum([axes.shape[1] for axes in view_axes])[:-1])
    return [axes @ block for axes, block in zip(view_axes, blocks, strict=True)]


def _compute_principal_axes(view: Array) -> Array:
    return np.linalg.svd(view, full_matrices=False)[2].T


def _fit_multiset_cca(views: Sequence[Array], *, dimensions: int, shrinkage: float) -> list[Array]:
    """Fit multiset CCA, which is PLS when `shrinkage` is 1. A single view gets PCA."""
    dimensions = min(dimensions, *(size for view in views for size in view.shape))
    if len(views) == 1:
        return [_compute_principal_axes(views[0])[:, :dimensions]]
    return MCCA(dimensions, c=shrinkage).fit(list(views)).weights_


def _fit_lda(values: Array, labels: Array, *, dimensions: int) -> Array:
    classes = np.unique(labels)
    has_variance = any(np.ptp(values[labels == label], axis=0).any() for label in classes)
    if len(classes) < 2 or not has_variance:
        raise InputError(
            "LDA needs two classes, and samples that differ within a class; "
            "use the method mvle or raw"
        )
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=SHRINKAGE).fit(values, labels)
    return lda.scalings_[:, : min(dimensions, len(classes) - 1)]
