"""The random forest baseline."""

from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import Dataset
from polycue.models.heads import fit_head, score_head
from polycue.models.trees import fit_forest, predict_forest
from polycue.models.vectors import VectorModel


class RandomForest(VectorModel):
    """A random forest for each stream, on summary statistics of a clip or window."""

    cost = 2

    trees: int = Field(default=100, ge=1, le=2000)
    """The number of trees."""

    def fit_vectors(self, x: Array, y: Array, data: Dataset) -> State:
        if data.kind == "regress":
            return fit_forest(x, y, classify=False, tree_count=self.trees, seed=data.seed)
        return fit_head(
            "random_forest",
            x,
            y,
            len(data.classes),
            seed=data.seed,
            class_weights=data.class_weights,
            tree_count=self.trees,
        )

    def score_vectors(self, state: State, x: Array) -> Array:
        is_classifier = "kind" in state
        return score_head(state, x) if is_classifier else predict_forest(state, x)
