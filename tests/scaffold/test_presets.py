import pytest

from polycue.scaffold.presets import apply_preset


@pytest.mark.parametrize("kind", ["skeleton", "signal"])
def test_preset_applies_to_streams_of_other_names(kind):
    streams = {"left": {"kind": kind}, "room": {"kind": "audio"}, "right": {"kind": kind}}
    streams = apply_preset({"streams": streams}, "tower_game")["streams"]
    assert {name: stream.get("transform") for name, stream in streams.items()} == {
        "left": "pose84",
        "room": None,
        "right": "pose84",
    }


def test_preset_sizes_follow_renamed_stream():
    tree = {"streams": {"mouth": {"kind": "crop"}, "voice": {"kind": "audio"}}}
    assert apply_preset(tree, "cuave")["models"]["mmdcrbm"]["history"] == {"mouth": 10, "voice": 5}


def test_lip_crop_is_taken_from_a_face_stream():
    tree = {"streams": {"face": {"kind": "face"}, "audio": {"kind": "audio", "column": "face"}}}
    streams = apply_preset(tree, "cuave")["streams"]
    assert list(streams) == ["face", "audio"]
    assert streams["face"]["descriptors"] == ["lip_pixels"]
