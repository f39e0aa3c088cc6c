"""Face alignment with MediaPipe's face mesh. Runs in MediaPipe's environment.

Usage: python alignment_peer.py OUTPUT.npz VIDEO...
"""

import sys
import time

import cv2
import mediapipe
import numpy as np

CROP_SIZE = 200
EYE_AND_MOUTH_CORNERS = [[33, 133], [362, 263], [61, 291]]
REFERENCE_POINTS = np.array([[0.32, 0.34], [0.68, 0.34], [0.5, 0.72]], np.float32) * CROP_SIZE
RIGID_LANDMARKS = [
    *(33, 133, 362, 263, 168, 6, 197, 195, 5, 4),
    *(10, 151, 109, 338, 127, 356, 234, 454, 116, 345),
]
"""Eye corners, nose, forehead, temples and cheekbones. Many points give the most stable fit."""


def align_video(path, mesh):
    """Warp each frame to the crop, and return the (T, 2, 3) affine maps; NaN without a face."""
    video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    maps, target_points = [], None
    while (image := video.read()[1]) is not None:
        faces = mesh.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).multi_face_landmarks
        if not faces:
            maps.append(np.full((2, 3), np.nan))
            continue
        landmarks, (height, width) = faces[0].landmark, image.shape[:2]
        rigid_points = np.array(
            [(landmarks[i].x * width, landmarks[i].y * height, 1) for i in RIGID_LANDMARKS]
        )
        if target_points is None:
            corners = [
                [(landmarks[i].x * width, landmarks[i].y * height) for i in pair]
                for pair in EYE_AND_MOUTH_CORNERS
            ]
            centers = np.array(corners, np.float32).mean(1)
            target_points = rigid_points @ cv2.getAffineTransform(centers, REFERENCE_POINTS).T
        maps.append(np.linalg.lstsq(rigid_points, target_points, rcond=None)[0].T)
        cv2.warpAffine(image, maps[-1], (CROP_SIZE, CROP_SIZE))
    return np.array(maps)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    results = {}
    for index, path in enumerate(sys.argv[2:]):
        with mediapipe.solutions.face_mesh.FaceMesh() as mesh:
            mesh.process(np.zeros((64, 64, 3), np.uint8))  # Loads the models, outside the timing.
            start = time.process_time()
            results[f"maps{index}"] = align_video(path, mesh)
            results[f"seconds{index}"] = time.process_time() - start
    np.savez(sys.argv[1], **results)
