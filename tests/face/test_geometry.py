import numpy as np
import pytest

from polycue.face.geometry import build_grid_transform, build_pose, sample_patch

PATCH_SIZE = 32


def build_patch_transform(center, face_size, roll=0.0):
    pose = build_pose(np.array([0.5, 0.5]), np.array(center, float), face_size, roll)
    return pose @ build_grid_transform(PATCH_SIZE)


@pytest.mark.parametrize("fixed_point", [False, True])
@pytest.mark.parametrize("face_size", [30, 70, 150, 300])
def test_sample_patch_positions_match_transform_at_any_scale(face_size, fixed_point):
    transform = build_patch_transform((301.3, 288.8), (face_size, 1.1 * face_size), 0.3)
    rows, columns = np.indices((PATCH_SIZE, PATCH_SIZE))
    expected_xy = np.tensordot(transform[:2], [columns, rows, np.ones_like(rows)], 1)
    coordinate_images = np.indices((601, 611), np.float32)[::-1]
    for image, expected in zip(coordinate_images, expected_xy, strict=True):
        patch = sample_patch(image, transform, PATCH_SIZE, fixed_point=fixed_point)
        assert patch == pytest.approx(expected, abs=0.02 + face_size / 1500)


def test_fixed_point_sampling_rounds_positions_to_one_32nd_pixel():
    x_image = np.indices((50, 50), np.float32)[1]
    transform = np.array([[1, 0, 3.3], [0, 1, 0]])
    patch = sample_patch(x_image, transform, 4, fixed_point=True)
    assert patch[0].tolist() == [index + 3 + 10 / 32 for index in range(4)]


@pytest.mark.parametrize("face_size", [70, 150, 300])
def test_sample_patch_suppresses_aliasing(face_size):
    stripes = np.tile(128 + 100 * np.sin(np.arange(600) * 2 * np.pi / 2.3), (600, 1))
    transform = build_patch_transform((300, 300), (face_size, face_size))
    patch = sample_patch(stripes.astype(np.uint8), transform, PATCH_SIZE)
    assert patch.std() < 0.2 * stripes.std()


@pytest.mark.parametrize("fixed_point", [False, True])
@pytest.mark.parametrize("x", [-900, 900])
def test_sample_patch_replicates_border_outside_image(x, fixed_point):
    transform = build_patch_transform((x, 20), (300, 300))
    image = np.full((40, 50), 9, np.uint8)
    assert (sample_patch(image, transform, PATCH_SIZE, fixed_point=fixed_point) == 9).all()
