"""The `auto` ensemble: a task's trained models, weighted by their held-out scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import TaskKind
from polycue.models.ensemble.losing import find_losing_scores
from polycue.models.heads import log_softmax
from polycue.models.score_weights import ScoredRows, fit_logit_weights, fit_rating_weights
from polycue.settings import Settings

MIN_LOG_PROBABILITY = -12.0
"""Member scores are clipped to this value, so that no single member can rule out a class."""
NON_DEFAULT_PRIOR_WEIGHT = 0.22
"""Prior weight of a member outside `default_members`, relative to one inside."""
POOL_FACTOR = 0.5
"""Lowers the prior of the cross-validated members, which resemble each other more than networks."""
SCALE_PENALTY = 2.0
"""The cost of changing the temperature by a factor of e, in nats."""
VALIDATION_CAUTION = 2.0
"""A factor of `caution` for the second step, which has few subjects and short trials."""
MAX_DIFFICULTY = 3.0
"""The largest change of temperature that is put down to the validation subjects."""
MIN_GAIN_FRACTION = 0.6
"""A member with less of the best one's gain is dropped. Its nearly uniform scores cost little
likelihood, so it would otherwise keep its prior weight and add noise."""
MIN_SHARE = 0.15
"""A member is dropped if its weight is below this fraction of the largest."""


class HeldOutScores(NamedTuple):
    """The scores of clips that the members were not trained on."""

    targets: Sequence[Array]
    """One array for each clip."""
    by_member: Mapping[str, Sequence[Array]]
    """For each member, one array for each clip."""


class AutoEnsemble(Settings):
    """A weighted mean of the models' ratings, or of their log-probabilities, then calibrated."""

    caution: float = Field(default=1.0, gt=0, le=1e6)
    """How much evidence from held-out training subjects it takes to move the models' weights from
    their starting values. Higher values move them less."""

    def fit(
        self,
        kind: TaskKind,
        validation: HeldOutScores,
        out_of_fold: HeldOutScores | None = None,
        *,
        default_members: Collection[str] = (),
        class_weights: Array | None = None,
    ) -> State:
        """Fit the member weights and one inverse temperature.

        The members that have `out_of_fold` scores are first weighted on those. Their combination
        is then weighted against the other members on `validation`.

        Parameters
        ----------
        validation
            Has every member. Without any target, the prior weights are used.
        default_members
            Members with a higher prior weight than the others.
        class_weights : (classes,)
            The loss weights that the members were trained with, which weight the rows.

        Returns
        -------
        `kind`, the sorted `members` that are not dropped, their weights (`shares`), and the
        inverse temperature (`sharpness`).
        """
        members = np.array(sorted(validation.by_member))
        priors = np.where(np.isin(members, list(default_members)), 1, NON_DEFAULT_PRIOR_WEIGHT)
        # Row k has the weights of the members in the k-th input of the second step.
        mixing, has_pool = np.eye(len(members)), False
        if out_of_fold and (rows := _collect_rows(kind, out_of_fold, class_weights)):
            is_pooled = np.isin(members, list(out_of_fold.by_member))
            pool = self._fit_weights(kind, rows, priors[is_pooled])
            mixing, has_pool = np.vstack([pool @ mixing[is_pooled], mixing[~is_pooled]]), True
            priors = np.r_[POOL_FACTOR * priors[is_pooled].sum(), priors[~is_pooled]]
        input_weights = priors / priors.sum()
        is_final = has_pool and len(mixing) == 1
        if not is_final and (rows := _collect_rows(kind, validation, class_weights)):
            rows = replace(rows, scores=np.tensordot(mixing, rows.scores, 1))
            if has_pool and kind != "regress":
                rows = _discount_difficulty(rows)
            caution_factor = VALIDATION_CAUTION if has_pool else 1
            input_weights = self._fit_weights(kind, rows, priors, caution_factor)
        weights = input_weights @ mixing
        is_retained = weights >= MIN_SHARE * weights.max()
        return {
            "kind": np.array(kind),
            "members": members[is_retained],
            "shares": weights[is_retained] / weights[is_retained].sum(),
            "sharpness": np.array(weights.sum()),
        }

    def combine_scores(self, state: State, scores: Mapping[str, Array]) -> Array:
        """Combine each member's `scores` for one clip, using a `state` from `fit`.

        Returns calibrated log-probabilities or a rating, in the shape of one member's scores.
        """
        member_scores = np.stack([scores[member] for member in state["members"].tolist()])
        if state["kind"] == "regress":
            return np.tensordot(state["shares"], member_scores, 1).astype(np.float32)
        mean = np.tensordot(state["shares"], np.maximum(member_scores, MIN_LOG_PROBABILITY), 1)
        return log_softmax(state["sharpness"] * mean).astype(np.float32)

    def _fit_weights(
        self, kind: TaskKind, rows: ScoredRows, priors: Array, caution_factor: float = 1
    ) -> Array:
        """Return a weight for each set of scores in `rows`; 0 for one that is clearly losing."""
        is_rating, penalty = kind == "regress", caution_factor * self.caution
        is_used = ~find_losing_scores(rows, is_rating=is_rating, min_fraction=MIN_GAIN_FRACTION)
        rows, weights = replace(rows, scores=rows.scores[is_used]), np.zeros(len(priors))
        shares = priors[is_used] / priors[is_used].sum()
        weights[is_used] = (
            fit_rating_weights(rows, shares, penalty=penalty)
            if is_rating
            else fit_logit_weights(rows, shares, penalty=penalty, scale_penalty=SCALE_PENALTY)[0]
        )
        return weights


def _collect_rows(
    kind: TaskKind, held_out: HeldOutScores, class_weights: Array | None
) -> ScoredRows | None:
    scores = [held_out.by_member[member] for member in sorted(held_out.by_member)]
    rows = ScoredRows.from_clips(held_out.targets, scores, class_weights)
    if rows is None or kind == "regress":
        return rows
    return replace(rows, scores=np.maximum(rows.scores, MIN_LOG_PROBABILITY))


def _discount_difficulty(rows: ScoredRows) -> ScoredRows:
    """Scale all scores so that the first set, which is calibrated out of fold, is so on `rows` too.

    A few validation subjects may be easy or hard, and that must not set the temperature.
    """
    first = replace(rows, scores=rows.scores[:1])
    (scale,), _ = fit_logit_weights(first, np.ones(1), penalty=1, scale_penalty=SCALE_PENALTY / 4)
    return replace(rows, scores=np.clip(scale, 1 / MAX_DIFFICULTY, MAX_DIFFICULTY) * rows.scores)
