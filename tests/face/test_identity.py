import cv2
import numpy as np
import pytest

from polycue.errors import InputError
from polycue.face.align import align
from polycue.face.identity import Appearance
from polycue.face.settings import FaceSettings
from polycue.media.video import read_images
from polycue.records import Source
from polycue.settings import Stream
from tests.media.synthetic_video import draw_scene

CASCADE = FaceSettings(detector="cascade")


@pytest.fixture
def find_valid_frames(tmp_path):
    def find(images, settings=CASCADE, **options):
        np.save(tmp_path / "frames.npy", np.array(images))
        stream = Stream(kind="face", rate=30, **options)
        return align(Source(tmp_path / "frames.npy"), stream, settings).valid

    return find


@pytest.mark.parametrize("gap", [0, 2])
def test_real_newcomer_is_invalid_and_first_person_is_valid_again(
    real_data, find_valid_frames, face_settings, gap
):
    first, newcomer, first_again = (
        [image for _, image in read_images(Source(real_data / name)) if image.any()][:12]
        for name in (
            f"javanese_emotion/{clip}_01.mp4" for clip in ("07-01-01", "09-01-01", "07-02-03")
        )
    )
    empty = [np.zeros_like(first[0])] * gap
    valid = find_valid_frames([*first, *empty, *newcomer, *empty, *first_again], face_settings)
    assert valid[:12].all()
    assert not valid[12:-12].any()
    assert valid[-8:].all()


@pytest.mark.parametrize("gap", [0, 2])
def test_synthetic_newcomer_is_invalid_and_return_in_dimmer_light_is_valid(find_valid_frames, gap):
    first, newcomer, empty = draw_scene((1, 200, 0.8)), draw_scene((5, 200, 0.8)), draw_scene()
    first_again = (0.6 * draw_scene((1, 330, 0.65))).astype(np.uint8)
    images = [first] * 3 + [empty] * gap + [newcomer] * 4 + [empty] * gap + [first_again] * 3
    assert find_valid_frames(images).tolist() == [True] * 3 + [False] * (4 + 2 * gap) + [True] * 3


def test_appearance_is_not_compared_while_the_face_is_tracked(find_valid_frames, monkeypatch):
    monkeypatch.delattr(Appearance, "compute_distance")
    assert find_valid_frames([draw_scene((1, x, 0.8)) for x in range(150, 190)]).all()


def test_face_is_found_in_ten_bit_infrared_frames(tmp_path):
    for index in range(3):
        cv2.imwrite(tmp_path / f"{index}.png", draw_scene((1, 200, 0.8)).astype(np.uint16) * 4)
    assert align(Source(tmp_path), Stream(kind="face", rate=30), CASCADE).valid.all()


def test_person_name_is_rejected_for_a_face(find_valid_frames):
    with pytest.raises(InputError, match=r"'mother' cannot select a face.*largest, left or right"):
        find_valid_frames([draw_scene()], person="mother")
