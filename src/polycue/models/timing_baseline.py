"""A small decision tree on one row for each target, for baselines that see only the timing."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import IGNORED, Clip, Dataset
from polycue.models.late_fusion import LateFusionModel
from polycue.models.trees import predict_forest

MAX_TRAINING_ROWS = 50_000
MIN_PROBABILITY = 1e-3


class TimingBaseline(LateFusionModel):
    """A decision tree on the values of a stream that has one row for each row of the targets."""

    kinds = ("classify", "regress", "segment")

    def fit_stream(self, data: Dataset, stream: str) -> State:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        x = np.concatenate([clip.streams[stream].values for clip in data.clips])
        y = np.concatenate(data.targets)
        is_rating = data.kind == "regress"
        rows = np.flatnonzero(is_rating | (y != IGNORED))
        rows = rows[:: -(-len(rows) // MAX_TRAINING_ROWS)]
        weights = None if data.class_weights is None else data.class_weights[y[rows]]
        estimator = (DecisionTreeRegressor if is_rating else DecisionTreeClassifier)(
            min_weight_fraction_leaf=0.1 / max(2, len(data.classes)), random_state=0
        ).fit(x[rows], y[rows], sample_weight=weights)
        tree = estimator.tree_
        values = tree.value[:, 0]
        if not is_rating:
            probabilities = np.full((tree.node_count, len(data.classes)), MIN_PROBABILITY)
            probabilities[:, estimator.classes_] += values
            values = np.log(probabilities / probabilities.sum(axis=1, keepdims=True))
        return {
            "roots": np.zeros(1, int),
            "children": np.array([tree.children_left, tree.children_right]),
            "columns": tree.feature,
            "thresholds": tree.threshold,
            "values": values,
        }

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        return [predict_forest(state, clip.streams[stream].values) for clip in clips]
