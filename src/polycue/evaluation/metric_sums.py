"""Sufficient statistics of the metrics.

They are additive over recordings, so the cost of scoring a subject, a group or a bootstrap
resample does not depend on the number of frames.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polycue.arrays import Array
from polycue.evaluation import segmentation
from polycue.evaluation.calibration import (
    CONFIDENCE_BIN_COUNT,
    bin_confidences,
    compute_overconfidence,
)
from polycue.evaluation.classification import compute_kappa
from polycue.evaluation.predictions import (
    PredictionTable,
    compute_layer_indices,
    factorize,
    split_by_recording,
)
from polycue.models.base import TaskKind
from polycue.models.run_length import find_runs

_PER_LAYER_KEYS = ("layer_true", "layer_predicted")
_PER_CLASS_KEYS = ("hits", "true", "predicted", "intersection", "union", *_PER_LAYER_KEYS)
_NON_RATIO_KEYS = (*_PER_CLASS_KEYS, "count", "overconfidence", "moments")


@dataclass(frozen=True)
class MetricSums:
    """Sums for each of U sorted `units`, which are recordings, subjects or groups.

    The keys of `sums`, which groups.npz stores, are:

    - `count` (U, 1): the number of scored rows.
    - `hits`, `true`, `predicted` (U, len(classes)): rows that are correct, true and predicted.
    - `layer_true`, `layer_predicted` (U, layers * len(classes)): only if labels co-occur.
    - `intersection`, `union` (U, len(classes)): of true and predicted frames; 0 for background.
    - `overconfidence` (U, bins): confidence minus correctness, in each confidence bin.
    - `moments` (U, 5): target, prediction, their squares and their product.
    - any other key (U, 2): the numerator and the denominator of the metric of that name.
    """

    units: Array
    sums: Mapping[str, Array]
    classes: Array = field(default_factory=lambda: np.array([], str))

    def __len__(self) -> int:
        return len(self.units)

    def pool_units(self, parent_by_unit: Mapping[str, str]) -> MetricSums:
        """Add up the units that `parent_by_unit` maps to the same name, such as a subject's."""
        parents, parent_indices = np.unique(
            [parent_by_unit[unit] for unit in self.units.tolist()], return_inverse=True
        )
        pooled = {key: np.zeros((len(parents), sums.shape[1])) for key, sums in self.sums.items()}
        for key, sums in self.sums.items():
            np.add.at(pooled[key], parent_indices, sums)
        return MetricSums(parents, pooled, self.classes)

    def compute_weighted_sums(self, weights: Array) -> dict[str, Array]:
        """Sum over the units with each row of the (R, U) `weights`. Each result has R rows."""
        weights = weights.astype(float)
        return {key: weights @ sums for key, sums in self.sums.items()}

    def compute_totals(self) -> dict[str, float]:
        """Compute each metric over all units."""
        metrics = compute_metrics_from_sums(self.compute_weighted_sums(np.ones((1, len(self)))))
        return {name: float(values[0]) for name, values in metrics.items()}


def compute_metrics_from_sums(sums: Mapping[str, Array]) -> dict[str, Array]:
    """Compute each metric (R,) from `sums` of R rows, keyed as in `MetricSums`.

    An undefined value is NaN.
    """
    count = sums["count"][:, 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        metrics = {
            key: terms[:, 0] / terms[:, 1]
            for key, terms in sums.items()
            if key not in _NON_RATIO_KEYS
        }
        if "hits" in sums:
            correct_counts, true_counts, predicted_counts = (
                sums[key] for key in _PER_CLASS_KEYS[:3]
            )
            layer_counts = [true_counts[:, None], predicted_counts[:, None]]
            if "layer_true" in sums:
                shape = len(count), -1, true_counts.shape[1]
                layer_counts = [sums[key].reshape(shape) for key in _PER_LAYER_KEYS]
            metrics |= {
                "accuracy": correct_counts.sum(axis=1) / count,
                "macro_f1": _average_ratios(2 * correct_counts, true_counts + predicted_counts),
                "balanced_accuracy": _average_ratios(correct_counts, true_counts),
                "kappa": compute_kappa(correct_counts.sum(axis=1), *layer_counts),
                "calibration_error": np.abs(sums["overconfidence"]).sum(axis=1) / count,
            }
        if "union" in sums:
            metrics["macro_jaccard"] = _average_ratios(sums["intersection"], sums["union"])
        if "moments" in sums:
            mean_x, mean_y, mean_xx, mean_yy, mean_xy = sums["moments"].T / count
            covariance = mean_xy - mean_x * mean_y
            denominator = mean_xx + mean_yy - 2 * mean_x * mean_y
            metrics["concordance"] = np.where(denominator > 0, 2 * covariance / denominator, 1)
    return metrics


def compute_metric_sums(
    predictions: PredictionTable,
    kind: TaskKind,
    *,
    background: str = "",
    all_segment_metrics: bool = True,
) -> MetricSums:
    """Compute the sums of each recording that has a scored row in `predictions`.

    Parameters
    ----------
    kind
        The task's kind, which decides the metrics.
    background
        For a `segment` task, the label that forms no segment.
    all_segment_metrics
        If false, `jaccard` and `macro_jaccard` are the only segment metrics. The others (lenient
        Jaccard, segmental F1, edit score and boundary error) are slower.
    """
    scored = predictions.select_scored()
    recordings, recording_indices = factorize(scored.recording)

    def sum_by_recording(
        weights: Array | None = None, columns: Array | int = 0, column_count: int = 1
    ) -> Array:
        flat_indices = recording_indices * column_count + columns
        totals = np.bincount(flat_indices, weights, minlength=len(recordings) * column_count)
        return totals.reshape(len(recordings), column_count).astype(float)

    sums = {"count": sum_by_recording()}
    if kind in ("regress", "forecast"):
        sums["mae"] = np.hstack([sum_by_recording(scored.error), sums["count"]])
        if kind == "regress":
            x, y = scored.truth.astype(float), scored.predicted.astype(float)
            # A common offset leaves the concordance unchanged, and avoids cancellation.
            offset = x.mean() if len(x) else 0
            x, y = x - offset, y - offset
            terms = x, y, x * x, y * y, x * y
            sums["moments"] = np.hstack([sum_by_recording(term) for term in terms])
        return MetricSums(recordings, sums)

    classes, class_indices = factorize(np.concatenate([scored.truth, scored.predicted]))
    true_indices, predicted_indices = np.split(class_indices, 2)
    sums |= {
        "hits": sum_by_recording(true_indices == predicted_indices, true_indices, len(classes)),
        "true": sum_by_recording(None, true_indices, len(classes)),
        "predicted": sum_by_recording(None, predicted_indices, len(classes)),
        "overconfidence": sum_by_recording(
            compute_overconfidence(scored), bin_confidences(scored.confidence), CONFIDENCE_BIN_COUNT
        ),
    }
    if kind == "segment" and len(scored):
        if (layer_indices := compute_layer_indices(predictions)).any():
            width = (layer_indices.max() + 1) * len(classes)
            offsets = layer_indices[~np.isnan(predictions.error)] * len(classes)
            sums["layer_true"] = sum_by_recording(None, offsets + true_indices, width)
            sums["layer_predicted"] = sum_by_recording(None, offsets + predicted_indices, width)
        # The segment metrics are several times faster on integers than on text.
        encoded = replace(
            scored, recording=recording_indices, truth=true_indices, predicted=predicted_indices
        )
        background_index = np.argmax(classes == background) if background in classes else -1
        is_foreground = classes != background
        sums["intersection"] = sums["hits"] * is_foreground
        sums["union"] = (sums["true"] + sums["predicted"] - sums["hits"]) * is_foreground
        segment_sums = [
            _compute_segment_sums(table, background_index, all_segment_metrics)
            for table in split_by_recording(encoded).values()
        ]
        sums |= {key: np.array([row[key] for row in segment_sums]) for key in segment_sums[0]}
    return MetricSums(recordings, sums, classes)


def align_classes(first: MetricSums, second: MetricSums) -> tuple[MetricSums, MetricSums]:
    """Return `first` and `second`, with the sums that both have and the classes of either."""
    classes = np.union1d(first.classes, second.classes)

    def expand_columns(original: MetricSums) -> MetricSums:
        one_hot = original.classes[:, None] == classes
        expanded = {
            key: (sums.reshape(-1, len(one_hot)) @ one_hot).reshape(len(sums), -1)
            if key in _PER_CLASS_KEYS
            else sums
            for key, sums in original.sums.items()
            if key in first.sums and key in second.sums
        }
        return MetricSums(original.units, expanded, classes)

    return expand_columns(first), expand_columns(second)


def _average_ratios(numerators: Array, denominators: Array) -> Array:
    """Average each row's ratios over the columns whose denominator is positive."""
    return (numerators / np.maximum(denominators, 1)).sum(axis=1) / (denominators > 0).sum(axis=1)


def _compute_segment_sums(
    predictions: PredictionTable, background: Any, all_segment_metrics: bool
) -> dict[str, tuple[float, float]]:
    """Return (value * weight, weight) of each segment metric of one recording."""
    label_pair = predictions.truth, predictions.predicted
    true_count, predicted_count = (
        int((labels[find_runs(labels)[0]] != background).sum()) for labels in label_pair
    )
    segment_count = true_count + predicted_count
    jaccard = segmentation.compute_jaccard([label_pair], background=background)
    weighted = {"jaccard": (jaccard, min(segment_count, 1))}
    if all_segment_metrics:
        jaccard = segmentation.compute_jaccard([label_pair], background=background, lenient=True)
        weighted["jaccard_lenient"] = jaccard, min(true_count, 1)
        for percentage in segmentation.OVERLAP_PERCENTAGES:
            f1 = segmentation.compute_segmental_f1(
                [label_pair], percentage / 100, background=background
            )
            weighted[f"f1_{percentage}"] = f1, segment_count
        weighted["edit"] = segmentation.compute_edit_score(*label_pair, background=background), 1
        errors = segmentation.compute_boundary_errors(predictions)
        weighted["boundary_error"] = errors.sum() / max(len(errors), 1), len(errors)
    return {name: (value * weight, float(weight)) for name, (value, weight) in weighted.items()}
