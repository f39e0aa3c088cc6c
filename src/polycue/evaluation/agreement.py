"""Inter-rater agreement between two labellings of the same frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from polycue.arrays import Array
from polycue.evaluation.classification import (
    compute_cohen_kappa,
    compute_precision_recall_f1,
    cross_tabulate,
)
from polycue.evaluation.segmentation import compute_segmental_f1


def evaluate_coders(
    clips: Sequence[tuple[Mapping[str, Array], Array]], *, background: str, layer_count: int = 1
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """Compare the coders with each other and with a model.

    Parameters
    ----------
    clips
        For each clip, the frame labels by coder, and the model's.
    background, layer_count
        As in `compute_agreement`.

    Returns
    -------
    The `coder_*` metrics over all pairs of coders, and a table of each pair, then of each coder
    against the model. Both are empty if no two coders have a frame in common.
    """
    coder_pairs, model_pairs = defaultdict(list), defaultdict(list)
    for by_coder, predicted in clips:
        for first, second in combinations(by_coder, 2):
            coder_pairs[first, second].append((by_coder[first], by_coder[second]))
        for coder, labels in by_coder.items():
            model_pairs[coder, "(model)"].append((labels, predicted))
    compute_pairs = partial(compute_agreement, background=background, layer_count=layer_count)
    all_pairs = [pair for pairs in coder_pairs.values() for pair in pairs]
    if not (overall := compute_pairs(all_pairs)):
        return {}, []
    table = [
        {"coder": first, "against": second} | metrics
        for (first, second), pairs in [*sorted(coder_pairs.items()), *sorted(model_pairs.items())]
        if (metrics := compute_pairs(pairs))
    ]
    return {f"coder_{name}": value for name, value in overall.items() if name != "frames"}, table


def compute_agreement(
    label_pairs: Sequence[tuple[Array, Array]], *, background: str, layer_count: int = 1
) -> dict[str, float]:
    """Compute the agreement of two coders on the frames that both have labelled.

    Parameters
    ----------
    label_pairs
        For each recording, the two coders' (T,) frame labels. An uncoded frame's label is empty.
    background
        The label that forms no segment.
    layer_count
        The layers of co-occurring labels, which follow one another in each array.

    Returns
    -------
    `frames` (their number), `kappa`, `macro_f1` over frames and `f1_50` over segments. Empty if
    the coders have no frame in common.
    """
    common_pairs, layer_indices = [], []
    for first, second in label_pairs:
        if len(rows := np.flatnonzero((first != "") & (second != ""))):
            common_pairs.append((first[rows], second[rows]))
            layer_indices.append(rows * layer_count // len(first))
    if not common_pairs:
        return {}
    first, second = (np.concatenate(labels) for labels in zip(*common_pairs, strict=True))
    _, counts = cross_tabulate(first, second)
    _, _, f1 = compute_precision_recall_f1(counts)
    return {
        "frames": len(first),
        "kappa": compute_cohen_kappa(first, second, np.concatenate(layer_indices)),
        "macro_f1": float(f1.mean()),
        "f1_50": compute_segmental_f1(common_pairs, 0.5, background=background),
    }
