"""Balance a division of groups by class, changing it as little as possible."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array

MAX_SWAP_DISTANCE = 128
"""A group is exchanged only with a neighbour within this many indices, to bound the time."""
PASS_COUNT = 3


def balance_assignment(
    assignment: Sequence[int], class_counts: Sequence[Counter[str]]
) -> list[int]:
    """Exchange groups between parts until each part has its share of the groups of each class.

    The parts keep their sizes. Nothing moves if every group has the same classes, or if no part is
    a whole group away from its share, so correcting a label rarely moves a group.

    Parameters
    ----------
    assignment
        The index of each group's part, such as its fold.
    class_counts
        The number of labels of each class in each group.
    """
    parts, membership = np.array(assignment), _compute_membership(class_counts)
    totals = membership.sum(axis=0)
    targets = np.outer(np.bincount(parts) / len(parts), totals)
    excess = -targets
    np.add.at(excess, parts, membership)
    tolerances = np.maximum(1, 0.1 * targets) - 1e-9
    for index in np.tile(np.arange(len(parts)), PASS_COUNT if membership.size else 0):
        part = parts[index]
        holds_whole_class = np.isclose(excess[part] + targets[part], totals)
        if not (holds_whole_class | (np.abs(excess[part]) >= tolerances[part])).any():
            continue
        others = np.arange(
            max(0, index - MAX_SWAP_DISTANCE), min(len(parts), index + MAX_SWAP_DISTANCE)
        )
        others = others[np.argsort(np.abs(others - index), kind="stable")]
        changes = membership[others] - membership[index]
        # Half of the change in the sum of the squared excesses.
        costs = (changes * (excess[part] - excess[parts[others]] + changes)).sum(axis=1).round(6)
        # The nearest helpful exchange depends less on distant labels than the best one does.
        if costs[best := np.argmax(costs < -0.25)] < -0.25:
            other = others[best]
            excess[part] += changes[best]
            excess[parts[other]] -= changes[best]
            parts[index], parts[other] = parts[other], part
    return list(parts.tolist())


def _compute_membership(class_counts: Sequence[Counter[str]]) -> Array:
    """Return (groups, features) of 0 and 1: whether a group has a class, and whether mostly it.

    A feature that all groups share, or none, is omitted.
    """
    classes = sorted({name for counts in class_counts for name in counts})
    columns = {name: index for index, name in enumerate(classes)}
    shares = np.zeros((len(class_counts), len(classes)), np.float32)
    for row, counts in zip(shares, class_counts, strict=True):
        row[[columns[name] for name in counts]] = np.array(list(counts.values())) / max(
            counts.total(), 1
        )
    is_dominant = shares >= np.maximum(2 / 3, shares.mean(axis=0) + 0.25)
    features = np.hstack([shares > 0, is_dominant])
    return features[:, features.any(axis=0) & ~features.all(axis=0)].astype(np.float32)
