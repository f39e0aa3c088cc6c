"""Register a face to a template from an earlier frame.

The method is inverse compositional Lucas-Kanade with an affine warp (Baker and Matthews, 2004), on
band-pass filtered pixels for robustness to illumination. Pixels with large residuals (a blink, a
raised brow, a hand) are down-weighted, and the mouth and jaw have a low prior weight.
"""

import math

import cv2
import numpy as np
from numba import njit

from polycue.arrays import Array
from polycue.face.geometry import EYE_Y, build_grid_transform, build_pose, sample_patch

TEMPLATE_SIZE = 48
"""The side of the face in a template, in pixels."""
BORDER = 8
"""Template pixels around the face, within which it can be registered without a search."""
SEARCH_BORDER = 32
MAX_ITERATIONS = 12
CONVERGENCE_TOLERANCE = 0.002
"""The iteration stops at a step shorter than this fraction of the face size."""
STIFFNESS = 0.05
"""The penalty on stretch and shear, which would otherwise absorb facial expressions."""

_Y, _X = (np.mgrid[:TEMPLATE_SIZE, :TEMPLATE_SIZE] + 0.5) / TEMPLATE_SIZE - 0.5
_MASK_INDICES = np.flatnonzero(np.hypot(_X / 0.44, (_Y + 0.04) / 0.48) < 1)
"""Flat indices of the template pixels inside the elliptical face mask."""
_X, _Y = _X.ravel()[_MASK_INDICES], _Y.ravel()[_MASK_INDICES]
_BROW_MASK = np.exp(-(((_Y + 0.5 - EYE_Y + 0.12) / 0.07) ** 4))
_ROWS, _COLUMNS = (part.astype(np.float32) for part in np.divmod(_MASK_INDICES, TEMPLATE_SIZE))
_PRIOR_WEIGHTS = (np.interp(_Y, [0.1, 0.18], [1, 0.1]) * (1 - 0.8 * _BROW_MASK)).astype(np.float32)
_TEMPLATE_TO_FACE = build_grid_transform(TEMPLATE_SIZE)
_FACE_TO_PATCH = np.linalg.inv(
    build_grid_transform(TEMPLATE_SIZE + 2 * BORDER, BORDER / TEMPLATE_SIZE)
)
_MOTION_BASIS = np.array(
    [
        [[0, 0, 1], [0, 0, 0], [0, 0, 0]],  # x translation
        [[0, 0, 0], [0, 0, 1], [0, 0, 0]],  # y translation
        [[0, -1, 0.5], [1, 0, -0.5], [0, 0, 0]],  # roll
        [[1, 0, -0.5], [0, 1, -0.5], [0, 0, 0]],  # scale
        [[1, 0, -0.5], [0, -1, 0.5], [0, 0, 0]],  # stretch
        [[0, 1, -0.5], [1, 0, -0.5], [0, 0, 0]],  # shear
    ]
)
_IDENTITY = np.eye(3)


class Template:
    """The appearance of the face at `pose` in one gray `image`, prepared for registration."""

    def __init__(self, image: Array, pose: Array) -> None:
        padded_patch = _sample_bandpass_patch(image, pose)
        interior = np.s_[BORDER:-BORDER, BORDER:-BORDER]
        self.patch = padded_patch[interior].copy()
        values = self.patch.ravel()[_MASK_INDICES]
        gain = 1 / max(float(np.linalg.norm(values)), 1e-3)
        self.values = values * np.float32(gain)
        y_gradient, x_gradient = (
            gradient[interior].ravel()[_MASK_INDICES] * gain * TEMPLATE_SIZE
            for gradient in np.gradient(padded_patch)
        )
        flow = _MOTION_BASIS[:, :2] @ np.array([_X + 0.5, _Y + 0.5, np.ones_like(_X)])
        # One row for each motion, and a seventh that absorbs a change of contrast.
        jacobian = np.vstack([flow[:, 0] * x_gradient + flow[:, 1] * y_gradient, self.values])
        self.jacobian = jacobian.astype(np.float32)
        energy = (self.jacobian**2) @ _PRIOR_WEIGHTS
        self.penalty = energy * [0, 0, 0, 0, STIFFNESS, STIFFNESS, 0] + 1e-6
        self.strain = _compute_strain(pose, np.zeros(7))

    def register(self, image: Array, pose: Array) -> tuple[Array, float]:
        """Optimize the pose in `image`, starting from `pose`.

        Returns the (3, 3) pose and its correlation with the template, from -1 to 1. If the patch
        is blank or the iteration diverges, returns `pose` and 0.
        """
        patch, warp = _sample_bandpass_patch(image, pose), _IDENTITY.copy()
        strain = _compute_strain(pose, self.strain)
        for _ in range(MAX_ITERATIONS):
            values = _sample_template_pixels(patch, warp)
            if values is None:
                return pose, 0.0
            correlation, hessian, gradient = _build_normal_equations(
                values, self.values, self.jacobian, self.penalty, strain
            )
            step_length, displacement = _apply_step(warp, strain, cv2.solve(hessian, gradient)[1])
            if step_length < CONVERGENCE_TOLERANCE:
                break
        return (pose.dot(warp), correlation) if displacement <= 0.35 else (pose, 0.0)

    def search_and_register(self, image: Array, pose: Array) -> tuple[Array, float]:
        """Like `register`, after template matching within two thirds of a face size of `pose`."""
        search_area = _sample_bandpass_patch(image, pose, SEARCH_BORDER)
        scores = cv2.matchTemplate(search_area, self.patch[6:-6, 6:-6], cv2.TM_CCOEFF_NORMED)
        shift = (np.array(cv2.minMaxLoc(scores)[3]) - SEARCH_BORDER - 6) / TEMPLATE_SIZE
        return self.register(image, pose @ build_pose(np.zeros(2), shift, (1, 1)))


def _sample_bandpass_patch(image: Array, pose: Array, border: int = BORDER) -> Array:
    """Return the band-pass filtered face at `pose`, with `border` pixels on each side."""
    size = TEMPLATE_SIZE + 2 * border
    transform = pose @ build_grid_transform(2 * size, border / TEMPLATE_SIZE)
    oversampled = sample_patch(image, transform, 2 * size)
    patch = cv2.resize(oversampled.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(patch, (5, 5), 0.8) - cv2.blur(patch, (11, 11))


@njit(cache=True)
def _compute_strain(pose: Array, baseline: Array) -> Array:
    """Return a (7,) parameter vector with the stretch and shear of `pose`, minus `baseline`."""
    width, height = math.hypot(pose[0, 0], pose[1, 0]), math.hypot(pose[0, 1], pose[1, 1])
    strain = -baseline
    strain[4] += math.log(width / height) / 2
    strain[5] += (pose[0, 0] * pose[0, 1] + pose[1, 0] * pose[1, 1]) / (width * height) / 2
    return strain


@njit(cache=True, fastmath={"contract"})
def _sample_template_pixels(patch: Array, warp: Array) -> Array | None:
    """Return bilinear samples at the warped mask pixels, with unit norm; None if they are blank."""
    transform = _FACE_TO_PATCH @ warp @ _TEMPLATE_TO_FACE
    values, max_index = np.zeros(len(_MASK_INDICES), np.float32), len(patch) - 1
    for i in range(len(values)):
        x = transform[0, 0] * _COLUMNS[i] + transform[0, 1] * _ROWS[i] + transform[0, 2]
        y = transform[1, 0] * _COLUMNS[i] + transform[1, 1] * _ROWS[i] + transform[1, 2]
        if 0 <= x < max_index and 0 <= y < max_index:
            left, top = int(x), int(y)
            dx, dy = x - left, y - top
            upper = patch[top, left] * (1 - dx) + patch[top, left + 1] * dx
            lower = patch[top + 1, left] * (1 - dx) + patch[top + 1, left + 1] * dx
            values[i] = upper * (1 - dy) + lower * dy
    norm = np.sqrt(values @ values)
    return values / norm if norm >= 1 else None


@njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _build_normal_equations(
    values: Array, target: Array, jacobian: Array, penalty: Array, strain: Array
) -> tuple[float, Array, Array]:
    """Return the correlation and both sides of (J'WJ + penalty) step = J'We + penalty strain.

    W holds Geman-McClure weights of the residuals e, scaled by their mean absolute value.
    """
    residuals, absolute_sum = values - target, np.float32(0)
    for residual in residuals:
        absolute_sum += abs(residual)
    scale = np.float32(4 * (absolute_sum / len(residuals)) ** 2 + 1e-7)
    weights = _PRIOR_WEIGHTS * (scale / (scale + residuals * residuals)) ** 2
    hessian, gradient = np.empty((7, 7)), np.empty((7, 1))
    for row in range(7):
        weighted_row = jacobian[row] * weights
        gradient[row, 0] = weighted_row @ residuals + penalty[row] * strain[row]
        for column in range(row + 1):
            hessian[row, column] = hessian[column, row] = weighted_row @ jacobian[column]
        hessian[row, row] += penalty[row]
    return float(values @ target), hessian, gradient


@njit(cache=True)
def _apply_step(warp: Array, strain: Array, step: Array) -> tuple[float, float]:
    """Apply the inverse of `step` (7, 1) to `warp` and `strain`, in place.

    Returns the step's length, and the largest deviation of `warp` from the identity.
    """
    motion, squared_length = np.zeros((3, 3)), 0.0
    for index in range(6):
        motion += step[index, 0] * _MOTION_BASIS[index]
        strain[index] -= step[index, 0]
        squared_length += step[index, 0] ** 2
    warp -= warp @ motion
    return math.sqrt(squared_length), np.abs(warp - _IDENTITY).max()
