"""The models `extra_trees` and `boosted_trees`."""

from abc import abstractmethod
from math import ceil
from typing import Any

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.tabular.base import TabularModel
from polycue.models.tabular.head import FittedHeads, TrainingRows
from polycue.models.trees import (
    MAX_LEAVES_PER_TREE,
    build_tree,
    export_forest,
    merge_forests,
    predict_forest,
)

MIN_LIKELIHOOD_RATIO = 0.06
"""Added to each class's votes over its training fraction, so that no class is ruled out."""
ABSENT_CLASS_OUTPUT = -8.0


class TreeModel(TabularModel):
    """The mean of a forest of all rows and one without each fold, so that no fit is wasted."""

    max_frame_count = 9000
    joins_streams = True
    cost = 5

    @abstractmethod
    def fit_forest(self, rows: TrainingRows, seed: int, forest_count: int) -> State:
        """Fit one of `forest_count` forests, as arrays for `predict_forest`."""

    def fit_heads(self, rows: TrainingRows) -> FittedHeads:
        folds = rows.list_folds()
        seeds = np.random.default_rng(rows.seed).integers(2**31, size=len(folds) + 1).tolist()
        by_fold = {
            fold: self.fit_forest(rows.select_rows(rows.folds != fold), seed, len(seeds))
            for fold, seed in zip(folds, seeds, strict=False)
        }
        forests = [self.fit_forest(rows, seeds[-1], len(seeds)), *by_fold.values()]
        return FittedHeads(self.average_forests(forests), by_fold)

    def average_forests(self, forests: list[State]) -> State:
        """Return a forest whose output is the mean of those of `forests`."""
        mean_count = np.mean([len(forest["roots"]) for forest in forests])
        factors = [float(mean_count / len(forest["roots"])) for forest in forests]
        pairs = zip(forests, factors, strict=True)
        return merge_forests([each | {"values": each["values"] * factor} for each, factor in pairs])


class ExtraTrees(TreeModel):
    """Extremely randomised trees, on statistics of a clip or of windows of several lengths."""

    uses_effort = True

    trees: int = Field(default=120, ge=1, le=5000)
    """The number of trees."""

    def fit_forest(self, rows: TrainingRows, seed: int, forest_count: int) -> State:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        estimator = (ExtraTreesClassifier if rows.class_count else ExtraTreesRegressor)(
            ceil(rows.effort * self.trees / forest_count),
            max_features="sqrt",
            min_samples_leaf=1 if rows.sample_size == len(rows.y) else 2,
            max_leaf_nodes=MAX_LEAVES_PER_TREE,
            random_state=seed,
        ).fit(np.asfortranarray(rows.x), rows.y, sample_weight=rows.weights)
        forest = export_forest(estimator)
        if not rows.class_count:
            return forest
        votes = np.zeros((len(forest["values"]), rows.class_count))
        votes[:, estimator.classes_] = forest["values"]
        return forest | {"values": (votes / rows.compute_class_fractions()).astype(np.float32)}

    def score_head(self, state: State, x: Array) -> Array:
        outputs = predict_forest(state, x)
        return np.log(outputs + MIN_LIKELIHOOD_RATIO) if outputs.shape[1] > 1 else outputs


class BoostedTrees(TreeModel):
    """Gradient boosting, on the same statistics as `extra_trees`."""

    max_frame_count = 6000
    cost = 15

    rounds: int = Field(default=40, ge=1, le=5000)
    """The number of boosting rounds, each of which adds one tree for each class."""
    learning_rate: float = Field(default=0.15, gt=0, le=1)
    """The fraction of each tree's correction that is applied."""

    def fit_forest(self, rows: TrainingRows, seed: int, forest_count: int) -> State:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        is_classifier = bool(rows.class_count)
        estimator = (
            HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
        )(
            learning_rate=self.learning_rate,
            max_iter=self.rounds,
            max_leaf_nodes=8,
            min_samples_leaf=int(np.clip(len(rows.y) // 20, 1, 20)),
            l2_regularization=3,
            max_features=0.15,
            max_bins=31,
            early_stopping=False,
            random_state=seed,
        ).fit(rows.x, rows.y, sample_weight=rows.weights)
        return export_boosting(estimator, rows)

    def score_head(self, state: State, x: Array) -> Array:
        return predict_forest(state, x)


def export_boosting(estimator: Any, rows: TrainingRows) -> State:
    """Convert `estimator`, fitted on `rows`, to a forest. Its trees are in private attributes."""
    intercepts, output_columns = np.zeros(max(rows.class_count, 1)), np.zeros(1, int)
    if rows.class_count:
        intercepts += ABSENT_CLASS_OUTPUT
        present = estimator.classes_
        intercepts[present] = -np.log(rows.compute_class_fractions()[present])
        # Two classes have one tree a round, for the log-odds of the second.
        output_columns = present[-estimator.n_trees_per_iteration_ :]
    intercepts[output_columns] += estimator._baseline_prediction[0]
    trees = [build_tree([-np.ones(1)] * 2, np.zeros(1), np.zeros(1), intercepts[None])]
    for predictors in estimator._predictors:
        for column, predictor in zip(output_columns, predictors, strict=True):
            nodes = predictor.nodes
            sides = (nodes[side].astype(int) for side in ("left", "right"))
            children = [np.where(nodes["is_leaf"], -1, side) for side in sides]
            values = nodes["value"][:, None] * (np.arange(len(intercepts)) == column)
            trees.append(build_tree(children, nodes["feature_idx"], nodes["num_threshold"], values))
    forest = merge_forests(trees)
    return forest | {"values": forest["values"] * len(trees)}
