"""Draw the demo's frames: a shaded face, and an upper body in grey or as a depth map."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from polycue.arrays import Array
from polycue.corpus.demo.script import RecordingSpec
from polycue.corpus.demo.signals import SHOULDER_POSITION, compute_head_pose, compute_wrist_pose

FACE_SIZE = (320, 240)
BODY_SIZE = (128, 96)
_SPRITE_SIZE = 200
"""The side, in pixels, of the square on which a head is drawn upright and centred."""
_FRACTIONAL_BITS = 4
"""The precision of OpenCV's fixed-point drawing coordinates."""
_PIXELS_PER_METRE = 650


@dataclass(frozen=True)
class _Appearance:
    """One subject's appearance. Lengths are pixels from the head's centre; colours are RGB."""

    half_width: float
    half_height: float
    eye_x: float
    eye_y: float
    nose_y: float
    mouth_x: float
    mouth_y: float
    body_scale: float
    skin_colour: Array
    hair_colour: Array
    background_colour: Array


class _BodyPart(NamedTuple):
    """A line with round ends. Positions and the radius are in metres."""

    start: Array
    end: Array
    radius: float
    grey_level: int


def landmarks(spec: RecordingSpec) -> Array:
    """Compute the true position in each face frame of five points that no expression moves.

    The points are the two eye centres, the nose tip, and on each side the point midway between
    the corner of the resting mouth and the edge of the face.

    Parameters
    ----------
    spec
        The result of `script.take_of`.

    Returns
    -------
    ndarray, shape (T, 5, 2)
        (x, y) in pixels. The centre of a pixel has integer coordinates.
    """
    appearance = _sample_appearance(spec)
    cheek_x = (appearance.mouth_x + appearance.half_width) / 2
    points = [
        (-appearance.eye_x, appearance.eye_y, 1),
        (appearance.eye_x, appearance.eye_y, 1),
        (0, appearance.nose_y, 1),
        (-cheek_x, appearance.mouth_y, 1),
        (cheek_x, appearance.mouth_y, 1),
    ]
    return np.einsum("tij,pj->tpi", _compute_head_transforms(spec), points)


def draw_face_frames(spec: RecordingSpec) -> Iterator[Array]:
    """Yield (height, width, 3) uint8 RGB frames of the moving head, captioned as synthetic."""
    appearance = _sample_appearance(spec)
    resting_head = _draw_resting_head(appearance)
    background_colour = appearance.background_colour.tolist()
    intensities = spec.compute_intensity(spec.frame_times)
    for transform, intensity in zip(_compute_head_transforms(spec), intensities, strict=True):
        head = resting_head.copy()
        _draw_expression(head, appearance, smile=spec.smile * intensity, mouth_opening=intensity)
        transform[:, 2] -= transform[:, :2].sum(axis=1) * _SPRITE_SIZE / 2
        frame = cv2.warpAffine(head, transform, FACE_SIZE, borderValue=background_colour)
        cv2.putText(frame, "SYNTHETIC", (4, 234), cv2.FONT_HERSHEY_PLAIN, 0.8, (235, 235, 235))
        yield frame


def draw_body_frames(spec: RecordingSpec, *, depth: bool) -> Iterator[Array]:
    """Yield (height, width) frames of the upper body.

    They are uint8 grey levels or, with `depth`, uint16 millimetres from the camera. The
    background's depth is 0, which means that it is out of the sensor's range.
    """
    width, height = BODY_SIZE
    scale = 0.6 * height * _sample_appearance(spec).body_scale
    head_offsets = compute_head_pose(spec, spec.frame_times)[:, :3]
    wrist_positions = compute_wrist_pose(spec, spec.frame_times)[:, :3]
    for head_offset, wrist_position in zip(head_offsets, wrist_positions, strict=True):
        if depth:
            frame = np.zeros((height, width), np.uint16)
        else:
            frame = np.full((height, width), 40, np.uint8)
        for part in _build_body_parts(head_offset, wrist_position):
            endpoints = np.array([part.start, part.end])
            start, end = _to_fixed_point(
                (endpoints[:, :2] - [0, 1.25]) * [scale, -scale] + [width / 2, height / 2]
            ).tolist()
            value = round(1000 * (2.5 - endpoints[:, 2].mean())) if depth else part.grey_level
            thickness = round(2 * part.radius * scale)
            # OpenCV anti-aliases 8-bit images only, so depth maps keep their sharp edges.
            cv2.line(frame, start, end, (value,), thickness, cv2.LINE_AA, _FRACTIONAL_BITS)
        yield frame


def _sample_appearance(spec: RecordingSpec) -> _Appearance:
    rng = np.random.default_rng(spec.subject_seed)
    sizes = rng.uniform([52, 68, 22, -18, 12, 17, 35, 0.9], [59, 76, 25, -14, 16, 21, 39, 1.1])
    width, height, eye_x, eye_y, nose_y, mouth_x, mouth_y, body_scale = sizes.tolist()
    skin_tone = rng.random()
    skin = skin_tone * np.array([240, 205, 180]) + (1 - skin_tone) * np.array([170, 120, 90])
    hair = rng.uniform(0.3, 1) * np.array([90, 60, 40])
    background = np.rint(rng.uniform([80, 100, 110], [120, 140, 160]))
    return _Appearance(
        width, height, eye_x, eye_y, nose_y, mouth_x, mouth_y, body_scale, skin, hair, background
    )


def _compute_head_transforms(spec: RecordingSpec) -> Array:
    """Return (T, 2, 3) affine maps from pixels relative to the head's centre to frame pixels."""
    x, y, z, _, _, roll = compute_head_pose(spec, spec.frame_times).T
    rotation = (1 + z) * np.exp(-1j * roll)  # its modulus is the scale
    centre_x = FACE_SIZE[0] / 2 + _PIXELS_PER_METRE * x
    centre_y = FACE_SIZE[1] / 2 - _PIXELS_PER_METRE * y
    transforms = np.array(
        [[rotation.real, -rotation.imag, centre_x], [rotation.imag, rotation.real, centre_y]]
    )
    return transforms.transpose(2, 0, 1)


def _draw_resting_head(appearance: _Appearance) -> Array:
    """Return a square uint8 RGB image of the parts of the head that no expression changes."""
    y, x = np.mgrid[:_SPRITE_SIZE, :_SPRITE_SIZE].astype(np.float32) - _SPRITE_SIZE / 2
    mirrored_x = np.abs(x)

    def compute_distance(cx: float, cy: float, rx: float, ry: float) -> Array:
        """The result is 1 on the ellipse with centre (±cx, cy) and radii (rx, ry)."""
        return np.hypot((mirrored_x - cx) / rx, (y - cy) / ry)

    def compute_gaussian(cx: float, cy: float, rx: float, ry: float) -> Array:
        return np.exp(-(compute_distance(cx, cy, rx, ry) ** 2))

    width, height = appearance.half_width, appearance.half_height
    eye_x, eye_y, nose_y = appearance.eye_x, appearance.eye_y, appearance.nose_y
    skin, hair = appearance.skin_colour, appearance.hair_colour
    shading = (
        1
        - 0.28 * compute_distance(0, 0, width, height) ** 4
        - 0.38 * compute_gaussian(eye_x, eye_y - 2, 16, 10)
        + 0.1 * compute_gaussian(0, eye_y + 10, 5, 22)
        - 0.16 * compute_gaussian(10, nose_y - 5, 4, 11)
        - 0.3 * compute_gaussian(0, nose_y + 5, 11, 3.5)
        + 0.06 * compute_gaussian(30, 10, 13, 11)
        - 0.12 * compute_gaussian(0, appearance.mouth_y + 13, 14, 4)
    )
    layers = [
        (hair, (0, -16, width + 7, height - 2)),
        (skin * 0.75, (width, -4, 6, 14)),  # ears
        (skin * shading[..., None], (0, 0, width, height)),
        (hair, (0, -height, width * 0.8, 19)),  # fringe
        (hair * 0.6, (eye_x, eye_y - 1, 11, 5.5)),  # eyelashes
        (np.array([215, 210, 205]), (eye_x, eye_y, 9.5, 4.2)),  # sclera
        (hair * 0.7, (eye_x, eye_y, 4.8, 4.8)),  # irises
        (skin * 0.35, (5.5, nose_y + 3, 3, 1.8)),  # nostrils
    ]
    image = np.broadcast_to(appearance.background_colour, (_SPRITE_SIZE, _SPRITE_SIZE, 3))
    for colour, ellipse in layers:
        opacity = np.clip((1 - compute_distance(*ellipse)) * min(ellipse[2:]) / 1.5 + 0.5, 0, 1)
        image = image + opacity[..., None] * (colour - image)
    return np.rint(image.clip(0, 255)).astype(np.uint8)


def _draw_expression(
    head: Array, appearance: _Appearance, *, smile: float, mouth_opening: float
) -> None:
    """Draw the brows and the mouth on `head`, in place."""

    def fill_between(x: Array, top: Array, bottom: Array, colour: Array) -> None:
        outline = np.column_stack([np.append(x, x[::-1]), np.append(top, bottom[::-1])])
        points = _to_fixed_point(outline + _SPRITE_SIZE / 2)
        cv2.fillPoly(head, [points], colour.tolist(), cv2.LINE_AA, _FRACTIONAL_BITS)

    unit_x = np.linspace(-1, 1, 11)
    arch = 1 - unit_x**2
    brow_y = appearance.eye_y - 12 - 2.5 * arch - smile * (2.5 - 1.5 * unit_x) - 1.5 * mouth_opening
    for side in (-1, 1):
        brow_x = side * (appearance.eye_x + 12 * unit_x)
        fill_between(brow_x, brow_y - 1 - arch, brow_y + 1 + arch, appearance.hair_colour)
    mouth_x = appearance.mouth_x * (1 + 0.15 * smile) * unit_x
    mouth_y = appearance.mouth_y + 7 * smile * (arch - 0.6)
    gap = (0.3 + 3.5 * mouth_opening) * arch
    lip_colour = appearance.skin_colour * [0.75, 0.5, 0.52]
    fill_between(mouth_x, mouth_y - gap / 2 - 3 * arch, mouth_y + gap + 4 * arch, lip_colour)
    fill_between(mouth_x * 0.92, mouth_y - gap / 2, mouth_y + gap, np.array([55, 25, 25]))


def _build_body_parts(head_offset: Array, wrist: Array) -> list[_BodyPart]:
    """Return the resting arm, torso, head, upper arm, forearm and hand, from back to front."""
    resting_shoulder = SHOULDER_POSITION * np.array([-1, 1, 1])
    elbow = (SHOULDER_POSITION + wrist) / 2 + [0.08, -0.1, 0]
    head_top = head_offset + np.array([0, 1.62, 0])
    return [
        _BodyPart(resting_shoulder, np.array([-0.28, 0.85, 0]), 0.045, 150),
        _BodyPart(np.array([0, 1.3, 0.05]), np.array([0, 0.6, 0.05]), 0.17, 125),
        _BodyPart(head_top, head_top - [0, 0.04, 0], 0.09, 215),
        _BodyPart(SHOULDER_POSITION, elbow, 0.05, 170),
        _BodyPart(elbow, wrist, 0.04, 190),
        _BodyPart(wrist, wrist, 0.06, 230),
    ]


def _to_fixed_point(points: Array) -> Array:
    return np.rint(points * 2**_FRACTIONAL_BITS).astype(np.int32)
