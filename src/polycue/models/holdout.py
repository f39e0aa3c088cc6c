"""Inner cross-validation folds, for models that tune hyperparameters on their training data."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array


def assign_inner_folds(
    groups: Sequence[str], clip_count: int, *, fold_count: int, seed: int, min_group_count: int = 3
) -> Array:
    """Assign clips to at most `fold_count` random folds, keeping each group in one fold.

    Parameters
    ----------
    groups
        Group name of each clip; may be empty.
    min_group_count
        With fewer distinct groups than this, each clip is treated as its own group.

    Returns
    -------
    (clip_count,) fold indices, consecutive from 0; no fold is empty.
    """
    group_names, group_indices = np.unique(groups, return_inverse=True)
    group_count = len(group_names)
    if group_count < min_group_count:
        group_count, group_indices = clip_count, np.arange(clip_count)
    return np.random.default_rng(seed).permutation(group_count)[group_indices] % fold_count
