from pkgutil import resolve_name

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from polycue.archive import Artifact, write_artifact
from polycue.face.alignment import Alignment
from polycue.features.depth_maps import DepthMotionMaps, compute_relief, project_reliefs
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.base import ExtractionState
from polycue.streams.depth import DepthKind
from polycue.streams.extraction import extract_features
from polycue.track import Frames
from polycue.track_archive import read_track
from tests.streams.extraction import extract_track


def make_reaching_depth():
    """Return 8 depth frames of a torso at 2.5 m, and a hand that rises as it comes nearer."""
    depth = np.zeros((8, 240, 320), np.uint16)
    depth[:, 40:200, 100:160] = 2500
    for index, image in enumerate(depth):
        top = 170 - 15 * index
        image[top : top + 24, 170:196] = 2400 - 50 * index
    return depth


def extract_from_file(path, *, alignment=None, descriptors=("dmm", "hog"), **stream_options):
    stream = Stream(kind="depth", rate=10, **stream_options)
    kind = DepthKind(descriptors=list(descriptors))
    return extract_track(kind, Source(path), stream, alignment=alignment)


def extract_from_array(depth, directory, **options):
    np.save(directory / "depth.npy", depth)
    return extract_from_file(directory / "depth.npy", **options)


def test_png_sequence_lossless_video_and_array_give_equal_features(tmp_path):
    depth = make_reaching_depth()
    (tmp_path / "pngs").mkdir()
    with av.open(tmp_path / "depth.mkv", "w") as container:
        video = container.add_stream("ffv1", 10, width=320, height=240, pix_fmt="gray16le")
        for index, image in enumerate(depth):
            cv2.imwrite(tmp_path / "pngs" / f"{index}.png", image)
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, format="gray16le")))
        container.mux(video.encode(None))
    expected = extract_from_array(depth, tmp_path)
    assert list(expected.blocks) == ["dmm", "hog"]
    assert expected.valid.all()
    assert expected.values[-1, expected.blocks["dmm"]].any()
    file_tracks = [extract_from_file(tmp_path / name) for name in ("pngs", "depth.mkv")]
    track_in_meters = extract_from_array(depth / 1000, tmp_path)
    for track in [*file_tracks, track_in_meters]:
        assert_array_equal(track.values, expected.values)
        assert_allclose(track.times, expected.times)


def test_features_are_invariant_to_body_position(tmp_path):
    depth = make_reaching_depth()
    translated = np.roll(np.where(depth > 0, depth + 700, 0), (20, -60), axis=(1, 2))
    expected = extract_from_array(depth, tmp_path)
    assert_array_equal(extract_from_array(translated, tmp_path).values, expected.values)


def test_scattered_missing_readings_do_not_change_relief():
    complete = np.full((64, 64), 1500, np.uint16)
    complete[:, :16] = 0
    incomplete = complete * (np.random.default_rng(0).random(complete.shape) > 0.2)
    expected, actual = (
        compute_relief(depth, near=1000, far=2000, size=(8, 8)) for depth in (complete, incomplete)
    )
    assert (expected == [0, 0, 128, 128, 128, 128, 128, 128]).all()
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("empty_indices", [[3], list(range(8))])
def test_frames_without_readings_are_invalid(tmp_path, empty_indices):
    depth = make_reaching_depth()
    depth[empty_indices] = 0
    track = extract_from_array(depth, tmp_path)
    assert np.flatnonzero(~track.valid).tolist() == empty_indices
    assert np.isfinite(track.values).all()


def test_still_image_has_hog_but_no_motion(tmp_path):
    cv2.imwrite(tmp_path / "still.png", make_reaching_depth()[0])
    track = extract_from_file(tmp_path / "still.png")
    assert track.valid.tolist() == [True]
    assert track.values[0, track.blocks["hog"]].any()
    assert not track.values[0, track.blocks["dmm"]].any()


def test_point_is_projected_to_front_side_and_top():
    reliefs = np.zeros((1, 4, 8), np.uint8)
    reliefs[0, 1, 2] = 200
    views = project_reliefs(reliefs)[0]
    assert np.argwhere(views).tolist() == [[0, 1, 2], [1, 1, 6], [2, 3, 2]]


@pytest.mark.parametrize("chunk_size", [1, 5, 12])
def test_motion_maps_sum_changes_between_valid_frames_in_window(chunk_size):
    reliefs = np.random.default_rng(0).integers(256, size=(12, 6, 6), dtype=np.uint8)
    times, valid = np.arange(12) / 10, np.arange(12) != 4
    motion_maps = DepthMotionMaps(window=0.3)
    chunk_slices = [slice(start, start + chunk_size) for start in range(0, 12, chunk_size)]
    actual = np.concatenate(
        [motion_maps(Frames(times[rows], reliefs[rows], valid[rows])) for rows in chunk_slices]
    )
    changes = np.zeros(actual.shape)
    changes[np.flatnonzero(valid)[1:]] = abs(np.diff(project_reliefs(reliefs[valid]) * 1.0, axis=0))
    expected = [changes[max(0, index - 2) : index + 1].sum(0) for index in range(12)]
    assert_array_equal(actual, expected)


def test_aligned_face_depth_is_invariant_to_position_and_distance(tmp_path):
    y, x = np.mgrid[:120, :160]
    centers = [(50, 60), (90, 45), (110, 70), (70, 70)]
    noses = [60 * np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / 200) for cx, cy in centers]
    depth = np.array(
        [800 + 150 * index - np.rint(nose) for index, nose in enumerate(noses)], np.uint16
    )
    alignment = Alignment(
        times=np.arange(4) / 10,
        valid=np.array([True, True, True, False]),
        maps=np.array([[[1.0, 0, 32 - cx], [0, 1, 32 - cy]] for cx, cy in centers]),
        boxes=np.zeros((4, 4)),
        crop_size=64,
        frame_shape=(120, 160),
    )
    track = extract_from_array(
        depth, tmp_path, alignment=alignment, face="face", descriptors=["pixels"]
    )
    assert track.valid.tolist() == [True, True, True, False]
    assert_array_equal(track.values[1:3], track.values[[0, 0]])
    assert np.unravel_index(track.values[0].argmax(), (16, 16)) == (8, 8)


def test_face_depth_without_alignment_has_no_track(tmp_path):
    source, stream = Source(tmp_path / "depth.npy"), Stream(kind="depth", rate=10, face="face")
    np.save(source.path, make_reaching_depth())
    ingest_path, alignment_path = tmp_path / "ingest.npz", tmp_path / "alignment.npz"
    write_artifact(resolve_name(DepthKind.ingest_function)(source, stream), ingest_path)
    write_artifact(Artifact({}, ()), alignment_path)
    artifact = extract_features(
        DepthKind(),
        source,
        stream,
        ingest_path,
        {"alignment": alignment_path},
        None,
        {},
        ExtractionState(),
    )
    write_artifact(artifact, tmp_path / "features.npz")
    assert read_track(tmp_path / "features.npz") is None
