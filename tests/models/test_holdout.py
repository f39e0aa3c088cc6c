import numpy as np
import pytest

from polycue.models.holdout import assign_inner_folds


@pytest.mark.parametrize("seed", range(10))
def test_inner_folds_keep_groups_together_and_are_not_empty(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation([*"abc", *rng.choice(list("abcdefgh"), seed * 3)])
    folds = assign_inner_folds(groups, len(groups), fold_count=4, seed=seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(4, len(set(groups)))))


@pytest.mark.parametrize("groups", [(), "aaaaaaaa", "aaaabbbb"])
def test_inner_folds_split_by_clip_with_too_few_groups(groups):
    assert np.bincount(assign_inner_folds(list(groups), 8, fold_count=4, seed=0)).tolist() == [
        2,
        2,
        2,
        2,
    ]
