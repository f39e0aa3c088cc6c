"""Track one person's face from frame to frame."""

import math
from itertools import product

import numpy as np

from polycue.arrays import Array
from polycue.face.detectors import FaceDetector
from polycue.face.geometry import compute_pose_distance, get_center, get_scale
from polycue.face.identity import IdentityVerifier
from polycue.face.registration import Template
from polycue.face.settings import check_person

CONFIDENT_CORRELATION = 0.75
"""A registration with at least this correlation is accepted without the detector."""
MIN_CORRELATION = 0.45
"""A registration below this correlation has lost the face."""
IDENTITY_CORRELATION = 0.65
"""The minimum correlation if other faces are known: two people's faces seldom reach it."""
VERIFIED_CORRELATION = 0.95
"""A registration with at least this correlation shows the same person, on any background."""
MAX_OCCLUSION_SECONDS = 2.0
"""For this long after a loss, the one face that matches no distractor is the tracked person's."""
MAX_DRIFT = 0.16
"""A pose this far (in face sizes) from the detection on two consecutive key frames is replaced."""
MAX_MISSED_DETECTIONS = 4
"""Tracking stops after this many consecutive key frames without a detection."""
CONTINUOUS_SEARCH_SECONDS, SEARCH_INTERVAL_SECONDS = 0.5, 0.1
"""A lost face is searched for in every frame at first, then at intervals."""
SEARCH_IMAGE_SIZES = 240, 960
"""The image's longer side, in pixels, in the coarse search and in the fine search on key frames."""
DETECTION_FACE_SIZE = 36
"""Once the face size is known, images are downscaled for detection until it is this many pixels."""
OCCLUSION_DISTANCE = 1.1
"""Faces whose centers are closer than this, in face sizes, may occlude each other."""
MAX_DISTRACTORS = 8
"""The maximum number of stored templates of other people's faces."""
MIN_IMAGE_STD = 1.0
"""An image whose gray levels have a lower standard deviation is blank, and is not searched."""


class FaceTracker:
    """Selects one face and tracks it. Call `update` on each frame in order.

    Between key frames, the face is registered to a template. The detector runs on key frames and
    whenever the correlation is low. Templates of other people's faces (distractors) prevent
    identity switches. After a loss or a cut, a face counts only if `IdentityVerifier` accepts it.

    Parameters
    ----------
    detector
        The face detector.
    person
        The rule that selects the face at the first detection: `largest`, `left` or `right`.
    key_interval
        Seconds between key frames.
    """

    def __init__(self, detector: FaceDetector, *, person: str, key_interval: float) -> None:
        check_person(person)
        self.detector, self.person, self.key_interval = detector, person, key_interval
        self.reference_template: Template | None = None
        """The face at initialization. Registering to it removes accumulated drift."""
        self.recent_template: Template | None = None
        """The face's current appearance, while it differs too much from `reference_template`."""
        self.distractors: list[Template] = []
        self.identity = IdentityVerifier()
        self.pose = self.previous_pose = np.eye(3)
        self.is_present = False
        self.lost_time: float | None = None
        self.next_key_time = self.next_search_time = -math.inf
        self.miss_count = self.drift_count = 0

    def update(self, time: float, image: Array) -> Array | None:
        """Return the (3, 3) pose in the gray `image` at `time` seconds; None if absent."""
        if not self.is_present and image[::4, ::4].std() < MIN_IMAGE_STD:
            self.lost_time = None
            return None
        is_key_frame = time >= self.next_key_time
        can_register = self.reference_template and self.miss_count < MAX_MISSED_DETECTIONS
        pose = self._register_face(image) if can_register else None
        if pose is not None and is_key_frame:
            pose = self._verify_key_frame(image, pose)
        if pose is None:
            self.lost_time = time if self.lost_time is None else self.lost_time
            if (
                is_key_frame
                or time >= self.next_search_time
                or time < self.lost_time + CONTINUOUS_SEARCH_SECONDS
            ):
                self.next_search_time = time + SEARCH_INTERVAL_SECONDS - 1e-6
                pose = self._search_image(
                    image, time - self.lost_time, include_fine_scale=is_key_frame
                )
        if is_key_frame:
            self.next_key_time = time + self.key_interval - 1e-6
        if pose is not None:
            self.previous_pose = self.pose if self.is_present else pose
            self.pose, self.lost_time = pose, None
            self.identity.add_frame(image, pose, is_key_frame=is_key_frame)
        self.is_present = pose is not None
        return pose

    def _register_face(self, image: Array) -> Array | None:
        """Register from the last pose. A low correlation needs the detector's confirmation."""
        template = self.recent_template or self.reference_template
        assert template is not None
        predicted_pose = self.pose.copy()
        if self.is_present:
            predicted_pose[:2, 2] += 0.7 * (get_center(self.pose) - get_center(self.previous_pose))
        pose, correlation = template.register(image, predicted_pose)
        if correlation < CONFIDENT_CORRELATION and self.is_present:
            search_pose, search_correlation = template.search_and_register(image, self.pose)
            if search_correlation > correlation + 0.02:
                pose, correlation = search_pose, search_correlation
        min_correlation = IDENTITY_CORRELATION if self.distractors else MIN_CORRELATION
        threshold = min_correlation if self.is_present else CONFIDENT_CORRELATION
        if correlation < threshold or not _is_inside_image(pose, image):
            return None
        if correlation < 0.95 and self._matches_distractor(image, pose, correlation):
            return None
        is_confident = correlation >= CONFIDENT_CORRELATION
        if not is_confident and self.detector.detect_near(image, pose) is None:
            return None
        is_continuous = (
            is_confident and self.is_present and not self.identity.is_possible_cut(image)
        )
        if not is_continuous and not self._is_same_person(image, pose, correlation):
            return None
        if not is_confident:
            self._update_recent_template(image, pose)
        return pose

    def _is_same_person(self, image: Array, pose: Array, correlation: float) -> bool:
        return correlation >= VERIFIED_CORRELATION or self.identity.verify_face(image, pose)

    def _verify_key_frame(self, image: Array, pose: Array) -> Array | None:
        """Remove drift, update the distractors, and compare `pose` with the detection."""
        assert self.reference_template is not None
        if self.recent_template:
            reference_pose, correlation = self.reference_template.register(image, pose)
            if correlation >= CONFIDENT_CORRELATION + 0.05:
                pose, self.recent_template = reference_pose, None
        faces = self.detector.detect_downscaled(image, DETECTION_FACE_SIZE / get_scale(pose))
        self._update_distractors(image, faces, pose)
        detection = next((face for face in faces if _is_same_face(face, pose)), None)
        if detection is None or compute_pose_distance(pose, detection) > MAX_DRIFT:
            detection = self.detector.refine_pose(image, pose)
        has_drifted = detection is not None and compute_pose_distance(pose, detection) > MAX_DRIFT
        self.miss_count = self.miss_count + 1 if detection is None else 0
        self.drift_count = self.drift_count + 1 if has_drifted else 0
        if detection is not None and self.drift_count >= 2 and not _has_close_neighbor(pose, faces):
            return self._reset_templates(image, detection)
        return pose if self.miss_count < MAX_MISSED_DETECTIONS else None

    def _search_image(
        self, image: Array, lost_seconds: float, *, include_fine_scale: bool
    ) -> Array | None:
        """Search the whole image for the tracked person, who was lost `lost_seconds` ago."""
        scales = [size / max(image.shape) for size in SEARCH_IMAGE_SIZES[: 1 + include_fine_scale]]
        if self.reference_template:
            scales[0] = max(scales[0], DETECTION_FACE_SIZE / get_scale(self.pose))
        for scale in dict.fromkeys(min(scale, 1) for scale in scales):
            detections = self.detector.detect_downscaled(image, scale)
            refined = (self.detector.refine_pose(image, face) for face in detections)
            faces = [face for face in refined if face is not None and _is_inside_image(face, image)]
            if self.reference_template:
                pose = self._reidentify_face(image, faces, lost_seconds)
            else:
                pose = self._select_initial_face(image, faces)
            if pose is not None:
                self.miss_count = 0
                self._update_distractors(image, faces, pose)
                return pose
        return None

    def _select_initial_face(self, image: Array, faces: list[Array]) -> Array | None:
        """Apply the `person` rule. A single face is `left` or `right` by its half of the image."""
        if self.person == "largest":
            face = max(faces, key=get_scale, default=None)
        else:
            sign = 1 if self.person == "right" else -1
            face = max(faces, key=lambda face: sign * get_center(face)[0], default=None)
            if len(faces) == 1 and sign * (get_center(faces[0])[0] - image.shape[1] / 2) < 0:
                face = None
        return None if face is None else self._reset_templates(image, face)

    def _reidentify_face(
        self, image: Array, faces: list[Array], lost_seconds: float
    ) -> Array | None:
        """Return the pose of the face that best matches the tracked person's templates.

        If there are distractors, the match must be unambiguous, or the face must be the only one
        that matches no distractor.
        """
        templates = filter(None, (self.reference_template, self.recent_template))
        matches = [
            (face, *template.register(image, face)) for face, template in product(faces, templates)
        ]
        for face, pose, correlation in sorted(matches, key=lambda match: -match[2]):
            is_registered = (
                correlation >= MIN_CORRELATION and compute_pose_distance(pose, face) <= MAX_DRIFT
            )
            if not self.distractors:
                if not self._is_same_person(image, face, correlation):
                    return None
                return pose if is_registered else self._reset_templates(image, face)
            if (
                is_registered
                and correlation >= IDENTITY_CORRELATION
                and not self._matches_distractor(image, face, correlation)
            ):
                is_beside_other = _has_close_neighbor(pose, faces)
                is_accepted = is_beside_other or self._is_same_person(image, face, correlation)
                return pose if is_accepted else None
        faces = [face for face in faces if 0.7 < get_scale(face) / get_scale(self.pose) < 1.6]
        unmatched = [
            face
            for face in faces
            if not self._matches_distractor(image, face, IDENTITY_CORRELATION)
        ]
        if len(unmatched) != 1 or len(faces) < 2:
            return None
        (candidate,) = unmatched
        others = (face for face in faces if face is not candidate)
        if any(_compute_center_distance(face, candidate) < OCCLUSION_DISTANCE for face in others):
            return None
        if lost_seconds > MAX_OCCLUSION_SECONDS and not self.identity.verify_face(image, candidate):
            return None
        self.recent_template = Template(image, candidate)
        return candidate

    def _update_recent_template(self, image: Array, pose: Array) -> None:
        """Replace `recent_template`, unless it could include part of a neighboring face."""
        faces = []
        if self.distractors:
            faces = self.detector.detect_downscaled(image, DETECTION_FACE_SIZE / get_scale(pose))
        self._update_distractors(image, faces, pose)
        if not _has_close_neighbor(pose, faces):
            self.recent_template = Template(image, pose)

    def _reset_templates(self, image: Array, pose: Array) -> Array:
        """Take a new reference template at `pose`, and return `pose`."""
        self.reference_template, self.recent_template = Template(image, pose), None
        self.drift_count = 0
        return pose

    def _matches_distractor(self, image: Array, pose: Array, threshold: float) -> bool:
        """Return whether a distractor's correlation at `pose` exceeds `threshold`."""
        return any(template.register(image, pose)[1] > threshold for template in self.distractors)

    def _update_distractors(self, image: Array, faces: list[Array], tracked_pose: Array) -> None:
        """Store a template of each face that is neither the tracked one nor already stored."""
        for face in faces:
            if _is_same_face(face, tracked_pose):
                continue
            if self._matches_distractor(image, face, CONFIDENT_CORRELATION):
                continue
            pose = self.detector.refine_pose(image, face)
            if pose is not None and not _is_same_face(pose, tracked_pose):
                self.distractors = [*self.distractors[1 - MAX_DISTRACTORS :], Template(image, pose)]


def _compute_center_distance(pose: Array, other: Array) -> float:
    """Return the distance between two face centers, in face sizes of `other`."""
    return math.dist(get_center(pose), get_center(other)) / get_scale(other)


def _is_same_face(pose: Array, other: Array) -> bool:
    return _compute_center_distance(pose, other) < 0.5


def _has_close_neighbor(pose: Array, faces: list[Array]) -> bool:
    """Return whether another of `faces` is close enough to occlude part of the face at `pose`."""
    return any(0.25 < _compute_center_distance(pose, face) < OCCLUSION_DISTANCE for face in faces)


def _is_inside_image(pose: Array, image: Array) -> bool:
    """Return whether the eyes and the mouth are inside the image."""
    (x, y), radius = get_center(pose).tolist(), 0.25 * get_scale(pose)
    return radius <= x <= image.shape[1] - radius and radius <= y <= image.shape[0] - radius
