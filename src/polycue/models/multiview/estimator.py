"""MvLE on plain arrays, as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted

from polycue.arrays import Array
from polycue.errors import InputError, raise_input_errors
from polycue.models.multiview.fitting import TrainingView, fit_network
from polycue.models.multiview.network import (
    embed_training_view,
    embed_view,
    predict_log_probabilities,
)
from polycue.models.multiview.settings import Method, MultiviewSettings

_DEFAULTS = MultiviewSettings()


class MvLE(ClassifierMixin, BaseEstimator):
    """Multi-view Laplacian eigenmaps with their out-of-sample network.

    Every method takes `views`, a list of (samples, features) arrays whose numbers of features may
    differ. After fitting, None stands for a missing view.

    Parameters
    ----------
    dimensions, method, neighbours, hidden, classifier_hidden
        See `MultiviewSettings`.
    random_state
        Seeds the random layers.

    Attributes
    ----------
    classes_
        (classes,) the sorted labels.
    widths_
        Each view's number of features.
    embedding_
        Each view's (samples, dimensions) training coordinates in the common space.
    state_
        The fitted model, as plain arrays.
    """

    def __init__(
        self,
        dimensions: int | None = _DEFAULTS.dimensions,
        *,
        method: Method = _DEFAULTS.method,
        neighbours: int | None = _DEFAULTS.neighbours,
        hidden: int | None = _DEFAULTS.hidden,
        classifier_hidden: int = _DEFAULTS.classifier_hidden,
        random_state: int = 0,
    ) -> None:
        self.dimensions = dimensions
        self.method = method
        self.neighbours = neighbours
        self.hidden = hidden
        self.classifier_hidden = classifier_hidden
        self.random_state = random_state

    def fit(self, views: Sequence[Any], y: Any) -> Self:
        """Fit the model and return it.

        Parameters
        ----------
        views
            (samples, features) arrays.
        y
            One (samples,) array of labels if the views are paired. A list with one such array per
            view if they are unpaired; their lengths may then differ.
        """
        settings = self._validate_settings()
        arrays = [_validate_view(view, index) for index, view in enumerate(views)]
        is_paired = not (isinstance(y, list | tuple) and y and np.ndim(y[0]))
        view_labels = [np.asarray(labels) for labels in ([y] * len(arrays) if is_paired else y)]
        if not arrays or len(view_labels) != len(arrays):
            raise InputError(
                f"fit() got {len(arrays)} views, but {len(view_labels)} arrays of labels in y"
            )
        raise_input_errors(
            f"view {index} has {len(values)} samples, but its labels have the shape {labels.shape}"
            for index, (values, labels) in enumerate(zip(arrays, view_labels, strict=True))
            if labels.shape != (len(values),)
        )
        self.classes_ = np.unique(np.concatenate(view_labels))
        self.widths_ = [values.shape[1] for values in arrays]
        id_offsets = np.cumsum([0] + [0 if is_paired else len(values) for values in arrays[:-1]])
        training_views = [
            TrainingView(
                values, np.searchsorted(self.classes_, labels), id_offset + np.arange(len(values))
            )
            for values, labels, id_offset in zip(arrays, view_labels, id_offsets, strict=True)
        ]
        self.state_ = fit_network(
            training_views, settings, class_count=len(self.classes_), seed=self.random_state
        )
        self.embedding_ = [
            embed_training_view(self.state_, index, values) for index, values in enumerate(arrays)
        ]
        return self

    def transform(self, views: Sequence[Any]) -> list[Array | None]:
        """Map each view to (samples, dimensions) coordinates. A missing view gives None."""
        return [
            None if values is None else embed_view(self.state_, index, values)
            for index, values in enumerate(self._validate_views(views))
        ]

    def predict_log_proba(self, views: Sequence[Any]) -> Array:
        """Predict (samples, classes) log-probabilities from one view or several paired views."""
        arrays = self._validate_views(views)
        lengths = sorted({len(values) for values in arrays if values is not None})
        if len(lengths) != 1:
            raise InputError(
                f"expected one or more views of equal length, but the lengths are {lengths}"
            )
        return predict_log_probabilities(self.state_, arrays)

    def predict_proba(self, views: Sequence[Any]) -> Array:
        """Predict (samples, classes) probabilities."""
        return np.exp(self.predict_log_proba(views))

    def predict(self, views: Sequence[Any]) -> Array:
        """Predict (samples,) labels."""
        class_indices = self.predict_log_proba(views).argmax(axis=1)
        return self.classes_[class_indices]

    def _validate_settings(self) -> MultiviewSettings:
        params = self.get_params()
        del params["random_state"]
        try:
            return MultiviewSettings(**params)
        except ValidationError as error:
            messages = [
                f"{detail['loc'][0]}={detail['input']!r}: {detail['msg']}"
                for detail in error.errors()
            ]
            raise InputError("\n".join(messages)) from None

    def _validate_views(self, views: Sequence[Any]) -> list[Array | None]:
        check_is_fitted(self)
        if len(views) != len(self.widths_):
            raise InputError(
                f"expected {len(self.widths_)} views, got {len(views)}; "
                "pass None for a missing view"
            )
        arrays = [
            None if view is None else _validate_view(view, index)
            for index, view in enumerate(views)
        ]
        raise_input_errors(
            f"view {index} has {values.shape[1]} features, but was fitted with {width}"
            for index, (values, width) in enumerate(zip(arrays, self.widths_, strict=True))
            if values is not None and values.shape[1] != width
        )
        return arrays


def _validate_view(view: Any, index: int) -> Array:
    try:
        return check_array(view, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"view {index} must be finite (samples, features): {error}") from error
