import cv2
import numpy as np
import pytest
from skimage.feature import hog

from polycue.features.appearance import (
    compute_edge_directions,
    compute_gradient_histograms,
    compute_hog,
)


@pytest.mark.parametrize("bin_index", range(9))
def test_ramp_gradient_falls_in_bin_of_its_orientation(bin_index):
    angle, (y, x) = np.radians(20 * bin_index + 10), np.indices((24, 24))
    for sign in (1, -1):
        ramp = sign * 3 * (x * np.cos(angle) + y * np.sin(angle))
        center_cell = compute_gradient_histograms(ramp[None], cell_size=8)[0, 1, 1]
        assert center_cell == pytest.approx(6 * np.eye(9)[bin_index], abs=0.02)


def test_gradient_histograms_correlate_with_scikit_image():
    noise = np.random.default_rng(0).normal(128, 200, (64, 64))
    image = cv2.GaussianBlur(noise, (0, 0), 3)
    histograms = compute_gradient_histograms(image[None], cell_size=16)[0]
    actual = (histograms / histograms.sum(2, keepdims=True)).ravel()
    expected = hog(image, 9, (16, 16), (1, 1), block_norm="L1")
    # scikit-image does not interpolate between bins, so the two are close but not equal.
    assert np.corrcoef(actual, expected)[0, 1] > 0.95


def test_hog_is_invariant_to_contrast():
    images = np.random.default_rng(0).integers(0, 128, (1, 32, 32), np.uint8)
    expected = compute_hog(images, cell_size=8)
    assert compute_hog(2 * images, cell_size=8) == pytest.approx(expected, abs=0.02)


def test_hog_of_flat_image_is_zero():
    assert not compute_hog(np.zeros((1, 32, 32), np.uint8), cell_size=8).any()


@pytest.mark.parametrize("bin_index", range(8))
def test_edge_directions_keep_opposite_gradients_apart(bin_index):
    angle, (y, x) = np.radians(45 * bin_index + 22.5), np.indices((40, 40))
    ramp = 3 * (x * np.cos(angle) + y * np.sin(angle))
    center_cell = compute_edge_directions(ramp[None], cell_size=8).reshape(5, 5, 8)[2, 2]
    assert np.flatnonzero(center_cell > 0.1).tolist() == [bin_index]
