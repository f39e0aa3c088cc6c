"""Metrics of forecasts. Shapes use T samples, H horizons and D feature columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from polycue.arrays import Array
from polycue.features.pose_columns import find_pose_columns
from polycue.features.rotations import (
    ROTATION_WIDTHS,
    compute_rotation_angles,
    project_to_rotations,
)
from polycue.track import Track

type PoseColumns = Mapping[str, Array]
"""Column indices: `position` (n, 3), `quaternion` (n, 4) and `matrix` (n, 9), where present."""

type ForecastErrors = dict[str, Array]
"""(T, H) errors by metric name; NaN for a sample that is not scored."""


def locate_pose_columns(tracks: Sequence[Track]) -> PoseColumns:
    """Find the positions and rotations among the stacked columns of `tracks`.

    Positions are a skeleton's joints, or are recognised by their names. Only a tracker stream has
    rotations.
    """
    groups_by_kind: dict[str, list[Array]] = defaultdict(list)
    column_offset = 0
    for track in tracks:
        for block, block_slice in track.blocks.items():
            columns = column_offset + np.arange(block_slice.start, block_slice.stop)
            if block in ROTATION_WIDTHS:
                groups_by_kind[block] += list(columns.reshape(-1, ROTATION_WIDTHS[block]))
            elif block == "positions":
                groups_by_kind["position"] += list(columns.reshape(-1, 3))
            else:
                positions = find_pose_columns(track.names[block_slice])["position"]
                groups_by_kind["position"] += [columns[axes] for axes in positions]
        column_offset += len(track.names)
    return {kind: np.array(groups) for kind, groups in groups_by_kind.items() if groups}


def project_forecast_rotations(forecasts: Array, pose_columns: PoseColumns) -> Array:
    """Copy `forecasts` (..., D), projecting the rotations in `pose_columns` to valid ones."""
    forecasts = forecasts.astype(float)
    for kind in ROTATION_WIDTHS.keys() & pose_columns.keys():
        columns = pose_columns[kind]
        forecasts[..., columns] = project_to_rotations(forecasts[..., columns])
    return forecasts


def build_forecast_targets(
    values: Array, valid: Array, horizons: Sequence[int]
) -> tuple[Array, Array]:
    """Look up the targets of forecasts that are made at each sample.

    Parameters
    ----------
    values : (T, D)
    valid : (T, D) bool
        Which of `values` were measured.
    horizons
        H offsets in samples.

    Returns
    -------
    targets : (T, H, D)
    is_scored : (T, D) bool
        True where the column is valid at the sample itself and at every horizon.
    """
    target_indices = np.arange(len(values))[:, None] + np.asarray(horizons)
    clipped_indices = np.minimum(target_indices, len(values) - 1)
    has_target = valid[clipped_indices] & (target_indices == clipped_indices)[..., None]
    return values[clipped_indices], valid & has_target.all(axis=1)


def compute_forecast_errors(
    forecasts: Array, targets: Array, is_scored: Array, *, scale: Array, pose_columns: PoseColumns
) -> ForecastErrors:
    """Compute each sample's errors at each horizon.

    Parameters
    ----------
    forecasts, targets : (T, H, D)
    is_scored : (T, D) bool
    scale : (D,)
        The divisor of each column's error in `mae` and `position_mae`.
    pose_columns
        From `locate_pose_columns`.

    Returns
    -------
    `mae`, the mean scaled error, and `disparity`, the summed error in the data's units. With
    positions, also `position_mae` and the Euclidean `position_error`. With rotations, also
    `rotation_error` in degrees.
    """
    absolute_errors = np.abs(forecasts - targets)
    scaled_errors = absolute_errors / scale
    scored_counts = is_scored.sum(axis=1, keepdims=True)
    errors = {
        "mae": _average_scored_columns(scaled_errors, is_scored),
        "disparity": _average_scored_columns(absolute_errors, is_scored) * scored_counts,
    }
    if "position" in pose_columns:
        positions = pose_columns["position"]
        errors["position_mae"] = _average_scored_columns(
            scaled_errors[..., positions.ravel()], is_scored[:, positions.ravel()]
        )
        distances = np.linalg.norm(absolute_errors[..., positions], axis=-1)
        errors["position_error"] = _average_scored_columns(
            distances, is_scored[:, positions].all(axis=2)
        )
    if rotations := [pose_columns[kind] for kind in ROTATION_WIDTHS if kind in pose_columns]:
        angles = [
            compute_rotation_angles(forecasts[..., columns], targets[..., columns])
            for columns in rotations
        ]
        is_angle_scored = np.hstack([is_scored[:, columns].all(axis=2) for columns in rotations])
        errors["rotation_error"] = _average_scored_columns(
            np.concatenate(angles, axis=-1), is_angle_scored
        )
    return errors


def average_errors_by_horizon(clip_errors: Sequence[ForecastErrors]) -> dict[str, Array]:
    """Return each metric's mean (H,) over the scored samples of all `clip_errors`.

    A metric without a scored sample is omitted.
    """
    means = {}
    for name in dict.fromkeys(name for errors in clip_errors for name in errors):
        samples = np.vstack([errors[name] for errors in clip_errors if name in errors])
        if not np.isnan(samples).all():
            means[name] = np.nanmean(samples, axis=0)
    return means


def compute_skill(error: float, persistence_error: float) -> float:
    """Return 1 - `error` / `persistence_error`, or 0 if `persistence_error` is about 0."""
    if persistence_error > 1e-6:
        return round(1 - error / persistence_error, 6) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    return 0.0


def _average_scored_columns(errors: Array, is_scored: Array) -> Array:
    counts = is_scored.sum(axis=1, keepdims=True)
    return np.sum(errors * is_scored[:, None], axis=2) / np.where(counts, counts, np.nan)
