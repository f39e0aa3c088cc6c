"""The support vector machine baseline."""

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import Dataset
from polycue.models.heads import compute_rbf_kernel, fit_head, score_head
from polycue.models.vectors import VectorModel


class Svm(VectorModel):
    """An RBF support vector machine for each stream, on summary statistics of a clip or window."""

    c: float = Field(default=10.0, gt=0, le=1e6)
    """The cost of a training error. Lower values give a smoother model."""

    def fit_vectors(self, x: Array, y: Array, data: Dataset) -> State:
        if data.kind != "regress":
            return fit_head(
                "svm",
                x,
                y,
                len(data.classes),
                seed=data.seed,
                class_weights=data.class_weights,
                c=self.c,
                fit_temperature=False,
            )
        from sklearn.svm import SVR

        mean, std = y.mean(), y.std() or 1.0
        regressor = SVR(C=self.c, gamma=1 / x.shape[1]).fit(x, (y - mean) / std)
        return {
            "support": x[regressor.support_],
            "dual": regressor.dual_coef_.T * std,
            "offset": regressor.intercept_ * std + mean,
        }

    def score_vectors(self, state: State, x: Array) -> Array:
        is_classifier = "dual" not in state
        if is_classifier:
            return score_head(state, x)
        kernel = compute_rbf_kernel(x, state["support"])
        return (kernel @ state["dual"] + state["offset"]).astype(np.float32)
