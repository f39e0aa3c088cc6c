import tracemalloc
from fractions import Fraction

import cv2
import numpy as np
import pytest

from polycue.face.align import align
from polycue.face.alignment import Alignment
from polycue.face.crops import AlignedFaces, crops
from polycue.face.settings import FaceSettings
from polycue.media.video import read_images
from polycue.records import Source
from polycue.settings import Stream
from tests.media.synthetic_video import draw_demo_face, draw_scene, write_video

STREAM = Stream(kind="face", rate=20)
CASCADE = FaceSettings(detector="cascade")


@pytest.fixture
def save_frames(tmp_path):
    """A function that saves images as a .npy file and returns its `Source`."""

    def save_array(images, name="frames.npy"):
        np.save(tmp_path / name, np.array(images))
        return Source(tmp_path / name)

    return save_array


def read_crops(source, alignment, **options):
    return np.concatenate([chunk.images for chunk in crops(source, alignment, rate=20, **options)])


def map_to_crop(alignment, landmarks):
    """Return the crop coordinates of `landmarks` (T, P, 2) in the valid frames."""
    maps = alignment.maps
    points = np.einsum("tij,tpj->tpi", maps[:, :, :2], landmarks) + maps[:, None, :, 2]
    return points[alignment.valid]


def compute_jitter(points):
    """Return the RMS distance, in pixels, of `points` (T, P, 2) from their mean over time."""
    return np.sqrt(points.var(0).sum(1).mean())


def get_center_x(alignment):
    return alignment.boxes[:, 0] + alignment.boxes[:, 2] / 2


@pytest.mark.parametrize("subject", [1, 2, 3])
def test_landmarks_are_stable_in_crop_while_head_and_mouth_move(tmp_path, face_settings, subject):
    frames, landmarks = draw_demo_face(subject)
    source = Source(write_video(tmp_path / "a.mp4", frames, rate=20))
    alignment = align(source, STREAM, face_settings)
    assert alignment.valid.all()
    assert compute_jitter(landmarks) > 3
    points = map_to_crop(alignment, landmarks)
    assert compute_jitter(points) < 1
    assert np.abs(points.mean(0)[:2] - [[64, 68], [136, 68]]).max() < 10


def test_tracker_handles_fast_motion_and_illumination_change(save_frames, face_settings):
    frames, landmarks = draw_demo_face()
    rng, images, moved_landmarks = np.random.default_rng(0), [], []
    for index, (frame, points) in enumerate(zip(frames, landmarks, strict=True)):
        transform = cv2.getRotationMatrix2D((160, 120), 35 * np.sin(index / 6), 1 - index / 150)
        transform[0, 2] += 50 * np.sin(index / 2.5)
        warped = cv2.warpAffine(frame, transform, (320, 240), borderMode=cv2.BORDER_REPLICATE)
        dimmed = warped * (1 - index / 100) + rng.normal(0, 2, warped.shape)
        images.append(dimmed.clip(0, 255).astype(np.uint8))
        moved_landmarks.append(points @ transform[:, :2].T + transform[:, 2])
    alignment = align(save_frames(images), STREAM, face_settings)
    assert alignment.valid.all()
    assert compute_jitter(map_to_crop(alignment, np.array(moved_landmarks))) < 1


@pytest.mark.parametrize(("rotation", "aspect"), [(90, 1), (180, 1), (270, 1), (0, 2)])
def test_crops_are_independent_of_rotation_and_aspect_tags(tmp_path, rotation, aspect):
    frames = draw_demo_face()[0][:4]
    upright = Source(write_video(tmp_path / "upright.mp4", frames))
    size = 320 // aspect, 240
    resized = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
    rotated = [np.rot90(frame, -rotation // 90) for frame in resized]
    tagged = Source(
        write_video(tmp_path / "tagged.mp4", rotated, rotation=rotation, aspect=Fraction(aspect))
    )
    expected = read_crops(upright, align(upright, STREAM, CASCADE))
    actual = read_crops(tagged, align(tagged, STREAM, CASCADE))
    assert np.abs(expected.astype(int) - actual).mean() < 5


def test_absent_or_occluded_face_is_invalid_until_it_returns(save_frames, face_settings):
    left, right, background = draw_scene((1, 120, 0.8)), draw_scene((1, 360, 0.8)), draw_scene()
    background[:, ::40] = 60
    occluded, black = left.copy(), np.zeros_like(background)
    occluded[30:180, 60:180] = 190
    images = [background, left, occluded, left, black, background, right]
    expected_valid = [False, True, False, True, False, False, True]
    source = save_frames(np.repeat(images, 6, axis=0))
    alignment = align(source, STREAM, face_settings)
    assert alignment.valid.tolist() == np.repeat(expected_valid, 6).tolist()
    (chunk,) = crops(source, alignment, rate=20)
    assert np.array_equal(chunk.valid, alignment.valid)
    assert not chunk.images[~chunk.valid].any()
    assert np.abs(chunk.images[6].astype(int) - chunk.images[-1]).mean() < 2


def test_face_outside_image_is_invalid(save_frames, face_settings):
    face_x = np.r_[np.arange(380, 600, 10), np.arange(600, 370, -10)]
    source = save_frames([draw_scene((1, x, 0.8)) for x in face_x])
    alignment = align(source, STREAM, face_settings)
    assert not alignment.valid[face_x >= 480].any()
    assert alignment.valid[face_x <= 410].all()
    assert np.abs(get_center_x(alignment) - face_x)[alignment.valid].max() < 6


@pytest.mark.parametrize(
    ("person", "expected_face"), [("left", "back"), ("right", "front"), ("largest", "front")]
)
@pytest.mark.parametrize("subjects", [(1, 2), (3, 1)])
def test_tracker_keeps_identity_when_two_people_cross(
    save_frames, face_settings, person, expected_face, subjects
):
    back_x = np.linspace(90, 390, 40)
    expected_x = back_x if expected_face == "back" else back_x[::-1]
    source = save_frames(
        [draw_scene((subjects[0], x, 0.7), (subjects[1], 480 - x, 0.85)) for x in back_x]
    )
    alignment = align(source, STREAM.model_copy(update={"person": person}), face_settings)
    valid, distance = alignment.valid, np.abs(2 * back_x - 480)
    assert np.abs(get_center_x(alignment) - expected_x)[valid].max() < 8
    assert valid[distance > 120].all()
    assert valid.all() if expected_face == "front" else not valid[distance < 20].any()


def test_tracker_does_not_switch_to_remaining_person(save_frames, face_settings):
    both, other = draw_scene((1, 120, 0.9), (2, 360, 0.7)), draw_scene((2, 360, 0.7))
    alignment = align(save_frames([both] * 5 + [other] * 25 + [both] * 5), STREAM, face_settings)
    assert not alignment.valid[5:30].any()
    assert alignment.valid[30:].all()
    assert np.abs(get_center_x(alignment)[alignment.valid] - 120).max() < 6


def test_person_right_ignores_single_face_on_left(save_frames):
    left_only, both = draw_scene((1, 120, 0.8)), draw_scene((1, 120, 0.8), (2, 360, 0.8))
    stream = STREAM.model_copy(update={"person": "right"})
    alignment = align(save_frames([left_only] * 3 + [both] * 3), stream, CASCADE)
    assert alignment.valid.tolist() == [False] * 3 + [True] * 3


def test_small_face_in_large_image_is_detected(save_frames, face_settings):
    source = save_frames([draw_scene((1, 900, 0.5), shape=(720, 1280))] * 2)
    assert get_center_x(align(source, STREAM, face_settings)) == pytest.approx(900, abs=5)


@pytest.mark.parametrize("shape", [(8, 8), (120, 160)])
def test_source_without_face_gives_one_invalid_row_per_frame(save_frames, face_settings, shape):
    noise = np.random.default_rng(0).integers(0, 255, (5, *shape), np.uint8)
    assert align(save_frames(noise), STREAM, face_settings).valid.tolist() == [False] * 5


def test_aligned_faces_match_align_then_crops(save_frames):
    source = save_frames(draw_demo_face()[0][:8])
    settings = FaceSettings(detector="cascade", size=64)
    faces, alignment = AlignedFaces(source, STREAM, settings), align(source, STREAM, settings)
    assert faces.alignment is None
    (chunk,) = faces
    assert chunk.images.shape == (8, 64, 64)
    assert np.array_equal(chunk.images, read_crops(source, alignment))
    np.testing.assert_equal(vars(faces.alignment), vars(alignment))


def test_alignment_round_trips_through_stored_arrays(tmp_path, save_frames):
    alignment = align(save_frames([draw_scene(), draw_scene((1, 120, 0.8))]), STREAM, CASCADE)
    np.savez(tmp_path / "alignment.npz", **alignment.to_arrays())
    with np.load(tmp_path / "alignment.npz") as arrays:
        restored = Alignment.from_arrays(arrays)
    np.testing.assert_equal(vars(restored), vars(alignment))
    assert (restored.crop_size, restored.frame_shape) == (200, (200, 480))


def test_alignment_is_read_only_mapping_of_arrays(save_frames):
    alignment = align(save_frames([draw_scene((1, 120, 0.8))]), STREAM, CASCADE)
    assert list(alignment) == ["times", "valid", "maps", "boxes", "size", "shape"]
    assert alignment["maps"] is alignment.maps
    assert (int(alignment["size"]), alignment["shape"].tolist()) == (200, [200, 480])
    with pytest.raises(TypeError):
        alignment["maps"] = alignment.maps


def test_registered_depth_uses_same_transform_without_interpolation(save_frames):
    frames, landmarks = draw_demo_face()
    alignment = align(save_frames(frames[:6]), STREAM, CASCADE)
    depth = np.full((6, 120, 160), 3000, np.uint16)
    for image, points in zip(depth, landmarks, strict=False):
        cv2.circle(image, np.rint((points[2] - 0.5) / 2).astype(int).tolist(), 4, 700, -1)
    depth_crops = read_crops(save_frames(depth, "depth.npy"), alignment, depth=True)
    assert set(np.unique(depth_crops)) == {700, 3000}
    noses = [np.argwhere(crop == 700).mean(0)[::-1] for crop in depth_crops]
    assert np.abs(noses - map_to_crop(alignment, landmarks[:6])[:, 2]).max() < 2.5


def test_peak_memory_is_constant_in_frame_count(save_frames):
    image, peak_bytes = draw_scene((1, 50, 0.4), shape=(96, 96)), []
    for frame_count in (130, 650):
        source = save_frames([image] * frame_count, f"{frame_count}.npy")
        tracemalloc.start()
        alignment = align(source, STREAM, CASCADE)
        valid_count = sum(chunk.valid.sum() for chunk in crops(source, alignment, rate=20))
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert valid_count == frame_count
    assert peak_bytes[1] < 1.1 * peak_bytes[0]


def test_real_faces_are_detected_in_non_black_frames(real_data, face_settings):
    detected = []
    for path in sorted((real_data / "javanese_emotion").glob("*.mp4"))[::25]:
        has_content = np.array([image.any() for _, image in read_images(Source(path))])
        valid = align(Source(path), STREAM, face_settings).valid
        assert not valid[~has_content].any()
        detected.extend(valid[has_content])
    assert np.mean(detected) >= 0.98


@pytest.mark.parametrize("clip_indices", [(0, 100), (125, 220)])
def test_real_face_is_reidentified_after_occlusion(real_data, save_frames, clip_indices):
    paths = sorted((real_data / "javanese_emotion").glob("*.mp4"))
    strips = []
    for source in (Source(paths[index]) for index in clip_indices):
        alignment = align(source, STREAM, CASCADE)
        x = round(get_center_x(alignment)[alignment.valid][0])
        images = (image for _, image in read_images(source) if image.any())
        strips.append([image[:, x - 75 : x + 75] for image in images])
    back_x = np.linspace(120, 680, min(map(len, strips))).astype(int)
    frames = np.full((len(back_x), 270, 800), 150, np.uint8)
    for frame, x, back, front in zip(frames, back_x, *strips, strict=False):
        frame[:, x - 75 : x + 75], frame[:, 725 - x : 875 - x] = back, front
    alignment = align(save_frames(frames), Stream(kind="face", rate=30, person="left"), CASCADE)
    is_separated = np.abs(back_x - 400) > 100
    assert alignment.valid[is_separated].mean() > 0.9
    assert np.abs(get_center_x(alignment) - back_x)[is_separated & alignment.valid].max() < 40
