"""The canonical face, poses and patch sampling.

A *pose* is a (3, 3) affine transform from the canonical face, which fills the unit square, to the
pixels of the upright image. Points are (x, y), and pixel centers have integer coordinates.
"""

import math

import cv2
import numpy as np

from polycue.arrays import Array

EYE_Y = 0.34
EYE_SPACING = 0.36
MOUTH_Y = 0.72
LANDMARKS = np.array(
    [[0.5 + sign * EYE_SPACING / 2, y, 1] for y in (EYE_Y, MOUTH_Y) for sign in (-1, 1)]
)
"""(4, 3) homogeneous points: the canonical eyes, and the points below them at `MOUTH_Y`."""
CORNERS = np.array([[0.0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
CENTER = np.array([0.5, 0.5, 1.0])


def build_grid_transform(size: int, margin: float = 0.0) -> Array:
    """Return the (3, 3) transform from the pixels of a square patch to the canonical face.

    The patch is `size` pixels wide, and includes `margin` face sizes on each side.
    """
    step = (1 + 2 * margin) / size
    return np.array([[step, 0, step / 2 - margin], [0, step, step / 2 - margin], [0, 0, 1]])


def build_pose(
    anchor: Array, position: Array, size: tuple[float, float], roll: float = 0.0
) -> Array:
    """Return the pose that maps the canonical point `anchor` (2,) to the pixel `position` (2,).

    `size` is the face's (width, height) in pixels, and `roll` its rotation in radians.
    """
    cos, sin = math.cos(roll), math.sin(roll)
    pose = np.eye(3)
    pose[:2, :2] = np.array([[cos, -sin], [sin, cos]]) * size
    pose[:2, 2] = position - pose[:2, :2] @ anchor
    return pose


def fit_landmark_pose(landmarks: Array) -> Array:
    """Return the pose for `landmarks` (4, 2): eyes, then mouth corners, left to right in the image.

    The width comes from the eye spacing and the height from the eye-to-mouth distance, so that
    long, round and anisotropically scaled faces all map onto the canonical face.
    """
    eye_center, eye_axis = landmarks[:2].mean(0), landmarks[1] - landmarks[0]
    eye_to_mouth = landmarks[2:].mean(0) - eye_center
    height = math.hypot(*eye_to_mouth) / (MOUTH_Y - EYE_Y)
    width = float(np.clip(math.hypot(*eye_axis) / EYE_SPACING, 0.65 * height, 1.4 * height))
    roll = math.atan2(eye_axis[1] - eye_to_mouth[0] / 2, eye_axis[0] + eye_to_mouth[1] / 2)
    return build_pose(np.array([0.5, EYE_Y]), eye_center, (width, height), roll)


def get_center(pose: Array) -> Array:
    """Return the center of the face, (x, y) in pixels."""
    return pose.dot(CENTER)[:2]


def get_scale(pose: Array) -> float:
    """Return the face size: the side, in pixels, of a square with the face's area."""
    (a, b, _), (c, d, _), *_ = pose.tolist()
    return math.sqrt(abs(a * d - b * c))


def compute_pose_distance(pose: Array, other: Array) -> float:
    """Return the mean distance between the corners of two poses, in face sizes of `pose`."""
    return float(np.hypot(*((pose - other) @ CORNERS)[:2]).mean()) / get_scale(pose)


def sample_patch(image: Array, transform: Array, size: int, *, fixed_point: bool = False) -> Array:
    """Sample a (size, size) patch whose pixel p is `image` (H, W) at `transform @ p`.

    `transform` is (2, 3) or (3, 3). Large regions are first downsampled by powers of 2 to prevent
    aliasing. Outside the image, its border is replicated.

    `fixed_point` rounds the sample positions to 1/32 pixel, as OpenCV 4 does and OpenCV 5 does not.
    It is slower, and is for detector input: one gray level can move a detected box by 2 pixels, and
    trained models depend on the resulting framing.
    """
    step, transform = get_scale(transform), transform[:2]
    if step > 1.6:
        (x_coefficients, y_coefficients), margin = transform.tolist(), 4 * step
        rows = _compute_sampled_range(y_coefficients, size, margin, image.shape[0])
        columns = _compute_sampled_range(x_coefficients, size, margin, image.shape[1])
        image, transform = image[rows, columns], transform.copy()
        transform[:, 2] -= columns.start, rows.start
        while step > 3.2 and min(image.shape) > 1:
            # Box filtering is several times faster, and the final pyrDown still smooths enough.
            height, width = (length // 2 for length in image.shape)
            even_sized = image[: 2 * height, : 2 * width]
            image = cv2.resize(even_sized, (width, height), interpolation=cv2.INTER_AREA)
            transform, step = (transform - [0, 0, 0.5]) / 2, step / 2
        while step > 1.6:
            image, transform, step = cv2.pyrDown(image), transform / 2, step / 2
    if fixed_point:
        return _warp_fixed_point(image, transform, size)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, transform, (size, size), None, flags, cv2.BORDER_REPLICATE)


def _warp_fixed_point(image: Array, transform: Array, size: int) -> Array:
    """Warp bilinearly. Positions are summed in 1/1024 pixel, then rounded to 1/32 pixel."""
    indices = np.arange(size)
    column_terms = np.rint(transform[:, :1] * indices * 1024).astype(np.int32)
    row_terms = np.rint((transform[:, 1:2] * indices + transform[:, 2:]) * 1024).astype(np.int32)
    x, y = (column_terms[:, None, :] + (row_terms + 16)[:, :, None]) >> 5
    pixels = np.dstack([x >> 5, y >> 5]).clip(-32768, 32767).astype(np.int16)
    fractions = ((y & 31) * 32 + (x & 31)).astype(np.uint16)
    return cv2.remap(image, pixels, fractions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _compute_sampled_range(
    coefficients: list[float], size: int, margin: float, axis_length: int
) -> slice:
    """Return the pixels that a patch covers on one axis, from that axis's row of the transform."""
    x_step, y_step, offset = coefficients
    low = offset + size * (min(x_step, 0) + min(y_step, 0)) - margin
    high = offset + size * (max(x_step, 0) + max(y_step, 0)) + margin
    start = min(max(int(low), 0), axis_length - 1)
    return slice(start, max(int(high), start + 1))
