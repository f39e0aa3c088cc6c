"""The video features, computed from files through the stream kinds."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from polycue.face.align import align
from polycue.face.crops import AlignedFaces
from polycue.face.settings import FaceSettings
from polycue.features.extractors import create_frame_extractor
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams import video
from polycue.streams.base import DescriptorSpec
from polycue.streams.body import BodyKind, CropKind
from polycue.streams.face.kind import NETWORK_DESCRIPTORS, FaceKind
from polycue.streams.face.shared_decoding import extract_while_aligning
from polycue.track import Frames, concatenate_tracks
from tests.media.synthetic_video import draw_demo_face, draw_scene, write_video
from tests.streams.extraction import extract_track

FACE_STREAM = Stream(kind="face")
FACE_SETTINGS = FaceSettings(detector="cascade")


def extract_face_track(path, **options):
    alignment = align(Source(path), FACE_STREAM, FACE_SETTINGS)
    return extract_track(FaceKind(**options), Source(path), FACE_STREAM, alignment=alignment)


@pytest.mark.parametrize("frame_count", [1, 3])
def test_all_face_descriptors_are_finite_on_short_video(tmp_path, frame_count):
    path = write_video(tmp_path / "a.mp4", draw_demo_face()[0][:frame_count])
    track = extract_face_track(
        path, descriptors=sorted(FaceKind.descriptor_specs.keys() - NETWORK_DESCRIPTORS)
    )
    assert {"pixels", "hog", "lip_pixels", "lip_hog", "head"} < set(track.blocks)
    assert track.values.shape == (frame_count, len(track.names))
    assert np.isfinite(track.values).all()
    assert track.valid.all()


def test_frames_without_face_are_invalid_and_zero(tmp_path):
    empty, face = draw_scene(), draw_scene((1, 200, 0.8))
    track = extract_face_track(write_video(tmp_path / "a.mp4", [empty, face, face, empty, face]))
    assert track.valid.tolist() == [False, True, True, False, True]
    assert not track.values[~track.valid].any()


def test_video_without_face_has_no_track(tmp_path):
    assert extract_face_track(write_video(tmp_path / "a.mp4", [draw_scene()] * 3)) is None


@pytest.mark.parametrize("buffer_bytes", [0, video.MAX_BUFFERED_BYTES])
@pytest.mark.parametrize("descriptors", [["head", "hog"], ["hog"], ["phases", "head", "pixels"]])
def test_shared_decoding_equals_separate_passes(tmp_path, monkeypatch, descriptors, buffer_bytes):
    monkeypatch.setattr(video, "MAX_BUFFERED_BYTES", buffer_bytes)
    monkeypatch.setattr("polycue.media.video.CHUNK_FRAMES", 4)
    images = list(draw_demo_face()[0][:9])
    path = write_video(tmp_path / "a.mp4", [*images, 0 * images[0], *images[::-1]])
    faces = AlignedFaces(Source(path), FACE_STREAM, FACE_SETTINGS)
    actual = concatenate_tracks(extract_while_aligning(FaceKind(descriptors=descriptors), faces))
    expected = extract_face_track(path, descriptors=descriptors)
    assert actual.valid.sum() == 18
    assert all(actual.values[:, columns].any() for columns in actual.blocks.values())
    np.testing.assert_equal(vars(actual), vars(expected))


def test_shared_decoding_without_face_gives_alignment_but_no_track(tmp_path):
    path = write_video(tmp_path / "a.mp4", [draw_scene()] * 3)
    faces = AlignedFaces(Source(path), FACE_STREAM, FACE_SETTINGS)
    assert not list(extract_while_aligning(FaceKind(descriptors=["phases", "head"]), faces))
    assert faces.alignment.valid.tolist() == [False] * 3


def test_head_descriptor_recovers_translation_and_roll(tmp_path):
    image, times = draw_scene((1, 100, 0.8), shape=(200, 200)), np.arange(70) / 25
    y_offsets, rolls = 8 * np.sin(6 * times), 0.15 * np.sin(3 * times)
    images = []
    for y_offset, roll in zip(y_offsets, rolls, strict=True):
        transform = cv2.getRotationMatrix2D((100, 110), -np.degrees(roll), 1)
        transform[1, 2] += y_offset
        images.append(cv2.warpAffine(image, transform, (200, 200), borderValue=110))
    track = extract_face_track(write_video(tmp_path / "a.mp4", images), descriptors=["head"])
    columns = dict(zip(track.names, track.values.T, strict=True))
    assert np.corrcoef(columns["head/y"], y_offsets)[0, 1] > 0.99
    assert columns["head/roll"] - columns["head/roll"][0] == pytest.approx(rolls, abs=0.01)
    assert columns["head/roll_speed"][1:] == pytest.approx(np.diff(rolls) * 25, abs=0.15)
    assert np.abs(columns["head/zoom"]).max() < 0.01


def extract_face_and_body_tracks(path, rate, pixel_format, size):
    """Write 0.6 s of a moving face to `path`, and return both tracks at five fixed times."""
    times = np.arange(round(0.6 * rate)) / float(rate)
    images = [draw_scene((1, 140 + 60 * time, 1), shape=(240, 320)) for time in times]
    images = [cv2.resize(image, size) for image in images]
    write_video(path, images, rate=rate, pixel_format=pixel_format)
    body = BodyKind(descriptors=["pixels", "hog", "edges", "flow"])
    tracks = extract_face_track(path), extract_track(body, Source(path), Stream(kind="body"))
    return [track.interpolate_at(np.linspace(0.1, 0.5, 5)) for track in tracks]


@pytest.mark.parametrize(
    ("rate", "pixel_format", "size"),
    [(Fraction(30000, 1001), "yuv420p10le", (320, 240)), (60, "gray", (427, 321))],
)
def test_features_correlate_across_rates_formats_and_sizes(tmp_path, rate, pixel_format, size):
    expected_tracks = extract_face_and_body_tracks(tmp_path / "a.mkv", 25, "yuv420p", (320, 240))
    actual_tracks = extract_face_and_body_tracks(tmp_path / "b.mkv", rate, pixel_format, size)
    for expected, actual in zip(expected_tracks, actual_tracks, strict=True):
        for block, columns in expected.blocks.items():
            value_pair = expected.values[:, columns].ravel(), actual.values[:, columns].ravel()
            assert np.corrcoef(*value_pair)[0, 1] > 0.9, block


def test_crop_columns_do_not_depend_on_image_size(tmp_path):
    source, tracks = Source(tmp_path / "a.npy"), []
    for shape in ((60, 80), (33, 21)):
        np.save(source.path, np.full((4, *shape), 51, np.uint8))
        tracks.append(extract_track(CropKind(), source, Stream(kind="crop", rate=25)))
    assert tracks[0].names == tracks[1].names
    assert tracks[1].values[:, tracks[1].blocks["pixels"]] == pytest.approx(0.2, abs=1e-3)


def create_centering_extractor(frame_source, settings):
    """Read all of `frame_source` in advance, to subtract its mean from the first pixel."""
    mean = np.mean([chunk.images for chunk in frame_source()])
    return create_frame_extractor("centered", lambda images: images[:, 0, :1] - mean)


@pytest.mark.parametrize(("buffer_bytes", "expected_decode_count"), [(10_000, 1), (100, 3)])
def test_frames_read_in_advance_are_reused_if_they_fit_buffer(
    monkeypatch, buffer_bytes, expected_decode_count
):
    monkeypatch.setattr(video, "MAX_BUFFERED_BYTES", buffer_bytes)
    spec = DescriptorSpec(f"{__name__}:create_centering_extractor")
    monkeypatch.setattr(BodyKind, "descriptor_specs", {"pixels": spec, "hog": spec})
    decode_count = 0

    def decode_chunks():
        nonlocal decode_count
        decode_count += 1
        for index in range(3):
            yield Frames(np.array([index]), np.full((1, 8, 8), index, np.uint8), np.ones(1, bool))

    track = concatenate_tracks(BodyKind().extract_descriptors(decode_chunks))
    assert track.values.tolist() == [[-1, -1], [0, 0], [1, 1]]
    assert decode_count == expected_decode_count
