import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.descriptors import (
    compute_reference_dct,
    compute_reference_hog,
    compute_reference_lbp,
    compute_reference_phases,
    make_oscillating_frames,
)
from polycue.features.neutral_frame import select_neutral_frame
from polycue.features.phases import create_body_phase_extractor, create_phase_extractor
from polycue.features.pyramids import (
    compute_pyramid_dct,
    compute_pyramid_hog,
    compute_pyramid_lbp,
    create_pyramid_extractor,
)
from polycue.streams.face.kind import FaceKind
from polycue.track import Frames, concatenate_tracks

IMAGES = {
    "photograph": make_oscillating_frames(1, 64).images[0],
    "noise": np.random.default_rng(0).integers(256, size=(32, 48), dtype=np.uint8),
    "ties": np.random.default_rng(0).integers(100, 103, size=(48, 32), dtype=np.uint8),
    "flat": np.full((32, 32), 77, np.uint8),
}


def make_frames(images, *, rate=25, valid=None):
    valid = np.ones(len(images), bool) if valid is None else np.array(valid, bool)
    return Frames(np.arange(len(images)) / rate, np.array(images, np.uint8), valid)


def run_extractor(frames, create_extractor=create_body_phase_extractor, *, chunk_size=1000):
    def iter_chunks():
        for start in range(0, len(frames.times), chunk_size):
            rows = slice(start, start + chunk_size)
            yield Frames(frames.times[rows], frames.images[rows], frames.valid[rows])

    return concatenate_tracks(map(create_extractor(iter_chunks, FaceKind()), iter_chunks()))


@pytest.mark.parametrize("image_name", IMAGES)
@pytest.mark.parametrize(
    ("compute_pyramid", "compute_reference"),
    [
        (compute_pyramid_lbp, compute_reference_lbp),
        (compute_pyramid_dct, compute_reference_dct),
        (compute_pyramid_hog, compute_reference_hog),
    ],
)
def test_pyramids_match_scikit_image_and_scipy(compute_pyramid, compute_reference, image_name):
    image = IMAGES[image_name]
    assert_allclose(compute_pyramid(image[None])[0], compute_reference(image), atol=1e-5)
    padded = np.pad(image, ((0, 3), (0, 1)))
    assert_array_equal(compute_pyramid(padded[None]), compute_pyramid(image[None]))


def test_phase_descriptors_match_scikit_image_and_scipy():
    frames = make_oscillating_frames(20, 48)
    track = run_extractor(frames, create_phase_extractor)
    expected = compute_reference_phases(frames.images, select_neutral_frame([frames]))
    assert_allclose(track.values, expected, rtol=1e-4, atol=1e-5)
    assert " ".join(track.blocks) == "splbp spdct sphog entropy motion_area neutral_divergence"


def test_flashing_quadrants_give_known_motion_descriptors():
    images = np.zeros((40, 16, 16))
    images[20:22, :8, :8] = 255
    images[21, :8, 8:] = 255
    entropy, area, divergence = run_extractor(make_frames(images)).values.T
    assert area.tolist() == [0] * 20 + [0.25] + [0.5] * 11 + [0] * 8
    assert divergence.tolist() == [0] * 20 + [0.25, 0.5] + [0] * 18
    assert_allclose(entropy[19:23], [0, 2 - 0.75 * np.log2(3), 1.5, 1], atol=1e-6)


def test_motion_is_not_measured_across_invalid_frames():
    images = np.array([0, 0, 90, 200, 200])[:, None, None] * np.ones((16, 16))
    track = run_extractor(make_frames(images, valid=[1, 1, 0, 1, 1]))
    assert not track.values[:, track.blocks["motion_area"]].any()


def test_video_without_valid_frames_gives_invalid_rows():
    frames = make_frames(np.zeros((3, 16, 16)), valid=[0] * 3)
    track = run_extractor(frames, create_phase_extractor)
    assert track.values.shape == (3, 6)
    assert not track.valid.any()


@pytest.mark.parametrize("rate", [25, 30, 60])
def test_motion_area_does_not_depend_on_frame_rate(rate):
    # An edge moves at 40 pixels a second across 100 pixels, and the history lasts 0.4 s.
    edge_positions = 10 + 40 * np.arange(2 * rate) / rate
    images = (np.arange(100) < edge_positions[:, None, None]) * np.full((8, 1), 200)
    track = run_extractor(make_frames(images, rate=rate))
    mean_area = track.values[rate:, track.blocks["motion_area"]].mean()
    assert mean_area == pytest.approx(40 * 0.4 / 100, abs=0.015)


@pytest.mark.parametrize(
    ("key_times", "key_intensities"),
    [
        pytest.param([0, 15, 25, 75, 85, 100], [0, 0, 1, 1, 0, 0], id="long apex"),
        pytest.param([0, 20, 30, 100], [1, 1, 0, 0], id="starts at the apex"),
        pytest.param([0, 60, 75, 100], [0, 0, 1, 1], id="ends at the apex"),
    ],
)
def test_neutral_frame_has_zero_expression_intensity(key_times, key_intensities):
    intensity = np.interp(np.linspace(0, 100, 300), key_times, key_intensities)
    noise = np.random.default_rng(0).normal(size=(300, 32, 32))
    frames = make_frames(50 + 100 * intensity[:, None, None] + 2 * noise)
    assert select_neutral_frame([frames]).mean() == pytest.approx(50, abs=2)


@pytest.mark.parametrize("create_extractor", [create_phase_extractor, create_pyramid_extractor])
def test_features_do_not_depend_on_chunk_size(create_extractor):
    frames = make_oscillating_frames(150, 32)
    frames.valid[40:45] = False
    expected = run_extractor(frames, create_extractor).values
    for chunk_size in (1, 7):
        actual = run_extractor(frames, create_extractor, chunk_size=chunk_size).values
        assert_array_equal(actual, expected)


def test_peak_memory_is_constant_in_frame_count():
    frames = make_oscillating_frames(50, 64)

    def measure_peak_bytes(chunk_count):
        def iter_chunks():
            for index in range(chunk_count):
                yield Frames(frames.times + 2 * index, frames.images.copy(), np.ones(50, bool))

        tracemalloc.start()
        extract_chunk = create_phase_extractor(iter_chunks, FaceKind())
        for chunk in iter_chunks():
            extract_chunk(chunk)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(1)  # Loads the compiled kernels.
    assert measure_peak_bytes(40) < 1.2 * measure_peak_bytes(5)
