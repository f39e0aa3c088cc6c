"""Fits the common space and MHON, the multi-hidden-layer out-of-sample network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.covariance import shrunk_covariance
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from polycue.arrays import Array, State, add_key_prefix
from polycue.errors import InputError
from polycue.models.heads import log_softmax
from polycue.models.multiview.eigenmaps import compute_eigenmap
from polycue.models.multiview.graph import compute_neighbor_bags
from polycue.models.multiview.network import apply_scaler, compute_elm_activations
from polycue.models.multiview.settings import MultiviewSettings
from polycue.models.multiview.subspaces import fit_cca_lda, fit_mvda, fit_pls

_PENALTIES_PER_UNIT = np.logspace(-4, 0, 5)
"""The candidate ridge penalties, per hidden unit."""
_ACTIVATION_BUDGET = 4_000_000
"""The default product of samples and units in a view's ELM. More units add accuracy and cost."""


@dataclass(frozen=True)
class TrainingView:
    """The training samples of one view."""

    values: Array
    """(samples, features)"""
    labels: Array
    """(samples,) class indices."""
    sample_ids: Array
    """(samples,) ascending integers. Samples of different views with equal ids are paired."""


def fit_network(
    views: Sequence[TrainingView],
    settings: MultiviewSettings,
    *,
    class_count: int,
    seed: int = 0,
    class_weights: Array | None = None,
) -> State:
    """Fit the common space, each view's mapping into it, and the classifier (section 3.3).

    Parameters
    ----------
    views
        The training samples, with labels below `class_count`.
    settings
        The method and the layer sizes.
    seed
        Seeds the random layers.
    class_weights
        (classes,) factors on the class prior.

    Returns
    -------
    State
        What `network.predict_log_probabilities` reads. With the method `mvle`, `view<index>/guide`
        is that view's rows of the eigenmap, whose columns are standardised.
    """
    rng = np.random.default_rng(seed)

    def fit_classifier(inputs: Array, labels: Array) -> tuple[State, Array]:
        scaler = _fit_scaler(inputs)
        elm, leave_one_out_outputs = fit_elm(
            apply_scaler(scaler, inputs),
            np.eye(class_count)[labels],
            unit_count=settings.classifier_hidden,
            rng=rng,
        )
        classifier = elm | add_key_prefix("scaler", scaler)
        return add_key_prefix("classifier", classifier), leave_one_out_outputs

    scalers = [_fit_scaler(view.values) for view in views]
    views = [
        replace(view, values=apply_scaler(scaler, view.values))
        for scaler, view in zip(scalers, views, strict=True)
    ]
    labels = np.concatenate([view.labels for view in views])
    state: State = {}
    if settings.method == "raw":
        # Raw views have no common space, so each has its own classifier.
        classifiers = [fit_classifier(view.values, view.labels) for view in views]
        view_states, view_outputs = zip(*classifiers, strict=True)
    else:
        mappings = _fit_common_space(views, settings, class_count, rng)
        view_states, coordinates = zip(*mappings, strict=True)
        state, outputs = fit_classifier(np.vstack(coordinates), labels)
        view_outputs = tuple(_split_by_view(outputs, views))
    class_sizes = np.bincount(labels, minlength=class_count) + 1.0
    log_prior = np.log(class_sizes / class_sizes.sum())
    for index, view in enumerate(views):
        likelihood_map = fit_likelihood_map(view_outputs[index], view.labels, log_prior)
        state |= add_key_prefix(
            f"view{index}",
            add_key_prefix("scaler", scalers[index])
            | view_states[index]
            | add_key_prefix("evidence", likelihood_map),
        )
    if class_weights is not None:
        log_prior = log_prior + np.log(class_weights)
    return state | {"prior": log_prior}


def fit_elm(
    inputs: Array, targets: Array, *, unit_count: int, rng: np.random.Generator
) -> tuple[State, Array]:
    """Fit an extreme learning machine, with the ridge penalty of least leave-one-out error.

    Parameters
    ----------
    inputs
        (samples, features), standardised.
    targets
        (samples, outputs).
    unit_count
        The size of the random layer, which is drawn from `rng`.

    Returns
    -------
    elm : State
        What `network.apply_elm` reads.
    leave_one_out_outputs : Array
        (samples, outputs) each sample's output from a fit without that sample.
    """
    feature_count = inputs.shape[1]
    weights = rng.normal(0, feature_count**-0.5, (feature_count, unit_count))
    elm: State = {"weights": weights.astype(np.float16), "biases": rng.normal(size=unit_count)}
    if len(inputs) == 1:
        readout = np.zeros((unit_count, targets.shape[1]))
        return elm | {"readout": readout, "intercept": targets[0]}, targets
    penalties = unit_count * _PENALTIES_PER_UNIT
    ridge = RidgeCV(penalties, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(compute_elm_activations(elm, inputs), targets)
    elm["readout"] = ridge.coef_.reshape(-1, unit_count).T
    elm["intercept"] = np.atleast_1d(ridge.intercept_)
    leave_one_out_outputs = ridge.cv_results_[..., penalties == ridge.alpha_]
    return elm, leave_one_out_outputs.reshape(targets.shape)


def fit_likelihood_map(outputs: Array, labels: Array, log_prior: Array) -> State:
    """Fit the affine map from the classifier's outputs to one view's class log-likelihoods.

    Each class's outputs are modelled as Gaussian, with a shared covariance. If a view confuses two
    classes, their likelihoods are therefore similar, and the other views decide between them.

    Parameters
    ----------
    outputs
        (samples, classes) leave-one-out outputs of the classifier.
    labels
        (samples,) class indices.
    log_prior
        (classes,) log-probabilities.

    Returns
    -------
    State
        `weights` (classes, classes) and `offsets` (classes,).
    """
    identity = np.eye(len(log_prior))
    one_hot = identity[labels]
    # One pseudo-sample per class, with a perfect output, gives rare and absent classes a mean.
    means = (one_hot.T @ outputs + identity) / (one_hot.sum(axis=0) + 1)[:, None]
    residuals = outputs - means[labels]
    covariance = shrunk_covariance(residuals.T @ residuals / len(labels), 0.5) + 1e-6 * identity
    weights = np.linalg.solve(covariance, means.T)
    offsets = -(means.T * weights).sum(axis=0) / 2
    # The residuals have heavier tails than a Gaussian, so a temperature is fitted. Label smoothing
    # with the weight of one sample keeps it moderate when no sample is misclassified.
    log_likelihoods = outputs @ weights + offsets
    targets = (len(labels) * one_hot + 1 / len(log_prior)) / (len(labels) + 1)

    def compute_cross_entropy(log_scale: float) -> float:
        return -(targets * log_softmax(10**log_scale * log_likelihoods + log_prior)).sum()

    scale = 10 ** minimize_scalar(compute_cross_entropy, bounds=(-6, 0)).x
    return {"weights": scale * weights, "offsets": scale * offsets}


def _fit_scaler(values: Array) -> State:
    """Return each column's mean and standard deviation, which is 1 for a constant column."""
    scaler = StandardScaler().fit(values)
    return {"mean": scaler.mean_, "scale": scaler.scale_}


def _fit_common_space(
    views: Sequence[TrainingView],
    settings: MultiviewSettings,
    class_count: int,
    rng: np.random.Generator,
) -> list[tuple[State, Array]]:
    """Return each standardised view's mapping into the common space, and its coordinates there."""
    dimensions = settings.dimensions or 2 * class_count
    if settings.method != "mvle":
        projections = _fit_projections(views, settings.method, dimensions)
        return [
            ({"projection": projection}, view.values @ projection)
            for view, projection in zip(views, projections, strict=True)
        ]
    # All views share one K, since their bags are compared. K must be well below the size of a
    # class, or every bag fills up with other classes.
    class_sizes = np.concatenate([np.unique(view.labels, return_counts=True)[1] for view in views])
    k = settings.neighbours or int(np.clip(np.median(class_sizes) // 4, 3, 15))
    bags = [
        compute_neighbor_bags(view.values, view.labels, neighbor_count=k, class_count=class_count)
        for view in views
    ]
    labels = np.concatenate([view.labels for view in views])
    coordinates = compute_eigenmap(np.vstack(bags), labels, dimensions=dimensions).coordinates
    if not coordinates.size:
        coordinates = np.zeros((len(labels), 1))
    coordinates = apply_scaler(_fit_scaler(coordinates), coordinates)
    mappings = []
    for view, targets in zip(views, _split_by_view(coordinates, views), strict=True):
        unit_count = settings.hidden or int(np.clip(_ACTIVATION_BUDGET // len(targets), 800, 3000))
        elm, leave_one_out_outputs = fit_elm(view.values, targets, unit_count=unit_count, rng=rng)
        # The classifier trains on leave-one-out coordinates, which are as noisy as a new sample's.
        view_state = add_key_prefix("embedder", elm) | {"guide": targets}
        mappings.append((view_state, leave_one_out_outputs))
    return mappings


def _fit_projections(views: Sequence[TrainingView], method: str, dimensions: int) -> list[Array]:
    if not all(view.values.any() for view in views):
        raise InputError(f"method {method} cannot project a constant view; use mvle or raw")
    if method == "mvda":
        values, labels = [view.values for view in views], [view.labels for view in views]
        return fit_mvda(values, labels, dimensions=dimensions)
    sample_ids, view_counts = np.unique(
        np.concatenate([view.sample_ids for view in views]), return_counts=True
    )
    paired_ids = sample_ids[view_counts == len(views)]
    if len(paired_ids) < 2:
        raise InputError(
            f"method {method} needs at least 2 samples that are paired across all views, but "
            f"there are {len(paired_ids)}; use mvle or mvda"
        )
    masks = [np.isin(view.sample_ids, paired_ids) for view in views]
    paired_values = [view.values[mask] for view, mask in zip(views, masks, strict=True)]
    if method == "pls":
        return fit_pls(paired_values, dimensions=dimensions)
    return fit_cca_lda(paired_values, views[0].labels[masks[0]], dimensions=dimensions)


def _split_by_view(rows: Array, views: Sequence[TrainingView]) -> list[Array]:
    return np.split(rows, np.cumsum([len(view.labels) for view in views])[:-1])
