"""Rotations as unit quaternions (..., 4), scalar last, or as row-major matrices (..., 9)."""

import numpy as np

from polycue.arrays import Array

ROTATION_WIDTHS = {"quaternion": 4, "matrix": 9}
"""Columns per rotation, for each block that holds rotations."""


def remove_sign_flips(quaternions: Array, initial: Array) -> Array:
    """Replace each quaternion q by whichever of q and -q is nearer to its predecessor.

    Parameters
    ----------
    quaternions : (T, 4)
    initial : (4,)
        The predecessor of the first row.

    Returns
    -------
    (T, 4). No row's sign depends on a later row.
    """
    previous = np.vstack([initial, quaternions[:-1]])
    flips = np.where(np.sum(quaternions * previous, axis=1) < 0, -1, 1)
    return quaternions * np.cumprod(flips).astype(quaternions.dtype)[:, None]


def project_to_rotations(values: Array) -> Array:
    """Return the rotations nearest to `values`, as float64 of the same shape.

    `values` of shape (..., 4) become unit quaternions, and (..., 9) become orthogonal matrices of
    determinant 1. A zero quaternion becomes the identity.
    """
    values = values.astype(float)
    if values.shape[-1] == ROTATION_WIDTHS["quaternion"]:
        norms = np.linalg.norm(values, axis=-1, keepdims=True)
        return np.where(norms > 0, values / np.maximum(norms, 1e-300), [0.0, 0, 0, 1])
    u, _, vt = np.linalg.svd(values.reshape(*values.shape[:-1], 3, 3))
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return (u @ vt).reshape(values.shape)


def compute_rotation_angles(first: Array, second: Array) -> Array:
    """Return the angles (...) in degrees between the rotations `first` and `second`.

    Both are (..., 4) or both (..., 9). The angle is computed from the chord length, because an arc
    cosine loses small angles to rounding.
    """
    chord = np.linalg.norm(first - second, axis=-1)
    if first.shape[-1] == ROTATION_WIDTHS["quaternion"]:
        chord = np.minimum(chord, np.linalg.norm(first + second, axis=-1))
        return np.degrees(4 * np.arcsin(chord / 2))
    return np.degrees(2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1)))
