"""The interface between `TabularModel` and the learner that maps its rows to scores."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from polycue.arrays import Array, State
from polycue.models.out_of_fold import find_scorable_rows
from polycue.models.score_weights import ScoredRows, fit_logit_weights


@dataclass(frozen=True)
class TrainingRows:
    """N clips or frames."""

    x: Array
    """(N, F) standardised features, each multiplied by its gain."""
    y: Array
    """(N,) class indices or ratings."""
    weights: Array
    """(N,) loss weights, with a mean of about 1."""
    folds: Array
    """(N,) from `assign_row_folds`."""
    log_prior: Array
    """From `compute_log_prior`; empty for ratings."""
    sample_size: int
    """The number of independent observations, which for frames is less than N."""
    seed: int
    effort: float = 1.0
    """As `Dataset.effort`."""

    @property
    def class_count(self) -> int:
        """The number of classes; 0 for ratings."""
        return len(self.log_prior)

    def select_rows(self, mask: Array) -> Self:
        """Return a copy with the rows of the (N,) `mask`."""
        arrays = {name: getattr(self, name)[mask] for name in ("x", "y", "weights", "folds")}
        return replace(self, **arrays)

    def list_folds(self) -> list[int]:
        """Return the folds that can be held out."""
        return np.unique(self.folds[self.folds >= 0]).tolist()

    def compute_class_fractions(self) -> Array:
        """Return the (classes,) weighted fractions of the rows. An absent class counts as one."""
        totals = np.bincount(self.y, self.weights, self.class_count)
        return np.where(totals > 0, totals, 1) / totals.sum()

    def find_scorable_rows(self) -> Array:
        """Return whether each row is in a fold, and its class also occurs outside that fold."""
        return find_scorable_rows(self.folds, self.y) if self.class_count else self.folds >= 0

    def calibrate_outputs(self, outputs: Array) -> tuple[float, float]:
        """Return the scale of the out-of-fold `outputs` (N, classes or 1), and their loss.

        Each class's rows count in proportion to its prior. Ratings have a scale of 1.
        """
        is_scorable = self.find_scorable_rows()
        outputs, y = outputs[is_scorable], self.y[is_scorable]
        if not self.class_count or not len(y):
            return 1.0, float(np.abs(outputs[:, 0] - y).sum())
        weights = np.exp(self.log_prior)[y] / np.bincount(y)[y]
        rows = ScoredRows(outputs[None], y, weights * self.sample_size / weights.sum())
        scales, loss = fit_logit_weights(
            rows, np.ones(1), penalty=1, scale_penalty=0.5, offset=self.log_prior
        )
        return float(scales[0]), loss


class FittedHeads(NamedTuple):
    """The states of a learner.

    Their outputs are ratings or, for classes, log posteriors minus the log of the class fractions.
    """

    final: State
    by_fold: dict[int, State]
    """Each is fitted without the rows of that fold."""
