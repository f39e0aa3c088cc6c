from dataclasses import replace

import numpy as np
import pytest

from polycue.archive import read_arrays
from polycue.config.validate import validate_params
from polycue.errors import InputError
from polycue.face.alignment import Alignment
from polycue.face.settings import FaceSettings
from polycue.plan.steps import add_recording_steps
from polycue.plan.units import UnitGraph
from polycue.predictor.recording_features import TemporaryStore
from polycue.records import Source
from polycue.runner.pool import run_units
from polycue.scaffold.faces import choose_face_descriptors
from polycue.settings import Stream
from polycue.streams.base import StreamContext
from polycue.streams.face.kind import FaceKind
from polycue.streams.recording import build_recording_steps
from polycue.track_archive import read_track
from polycue.vision.face_mesh.layout import MODEL_FILES
from tests.media.synthetic_video import draw_scene, write_video


@pytest.fixture(scope="module")
def two_faces(tmp_path_factory, require_models):
    """A small face on the left and a large one on the right, after two blank frames."""
    require_models(*MODEL_FILES)
    images = [draw_scene()] * 2 + [draw_scene((1, 110, 0.6), (2, 350, 0.8))] * 8
    return Source(write_video(tmp_path_factory.mktemp("faces") / "two.mp4", images))


def plan_units(source, kind, graph=None, person="largest"):
    context = StreamContext(Stream(kind="face", person=person), FaceSettings())
    steps = build_recording_steps({"face": source}, {"face": kind}, {"face": context})
    return add_recording_steps(graph or UnitGraph(str, lambda *_: ""), steps, "a")["face"]


def compute_stream(source, descriptors, person="largest"):
    """Return the stream's track and the arrays of its alignment."""
    graph, store = UnitGraph(str, lambda *_: ""), TemporaryStore()
    units = plan_units(source, FaceKind(descriptors=descriptors), graph, person)
    results = run_units(list(graph.units.values()), store, workers=0)
    assert not [result.error_message for _, result in results if result.error_message]
    track = read_track(store.get_path(units["features"]))
    return track, read_arrays(store.get_path(units["alignment"]))


@pytest.mark.parametrize(("person", "x"), [("largest", 350), ("left", 110), ("2", 350)])
def test_crops_and_networks_describe_chosen_person(two_faces, person, x):
    track, arrays = compute_stream(replace(two_faces, offset=5.0), ["hog", "head_pose"], person)
    alignment = Alignment.from_arrays(arrays)
    assert track.valid.tolist() == alignment.valid.tolist() == [False] * 2 + [True] * 8
    np.testing.assert_allclose([track.times, alignment.times], [5 + np.arange(10) / 25] * 2)
    assert alignment.boxes[-1, 0] + alignment.boxes[-1, 2] / 2 == pytest.approx(x, abs=8)
    # Both faces are drawn from the front, so each is turned towards the centre of the frame.
    assert track.values[-1, track.names.index("head_pose/yaw")] * np.sign(x - 240) > 5


def test_network_descriptors_have_named_finite_columns(two_faces):
    track, _ = compute_stream(two_faces, ["expression", "head_pose", "gaze", "landmarks"])
    widths = {block: columns.stop - columns.start for block, columns in track.blocks.items()}
    assert widths == {"expression": 52, "head_pose": 6, "gaze": 2, "landmarks": 140}
    assert "expression/eyeBlinkLeft" in track.names
    assert np.isfinite(track.values).all()
    assert not track.values[~track.valid].any()


def test_absent_id_gives_no_track(two_faces):
    track, arrays = compute_stream(two_faces, ["hog", "gaze"], person="3")
    assert track is None
    assert not arrays["valid"].any()


def test_descriptors_and_their_settings_do_not_change_network_key(two_faces):
    first = plan_units(two_faces, FaceKind(descriptors=["expression"]))
    second = plan_units(two_faces, FaceKind(descriptors=["hog", "gaze"], hog_size=32))
    assert first["people"].key == second["people"].key
    assert first["features"].key != second["features"].key


def test_default_descriptors_need_no_network(tmp_path):
    assert "people" not in plan_units(Source(tmp_path / "a.mp4"), FaceKind())
    assert FaceKind().list_model_files(Stream(kind="face")) == []


def choose_descriptors(**sections):
    tree = {"streams": {"face": {"kind": "face"}}, "tasks": {"label": {"kind": "classify"}}}
    params, messages = validate_params(tree | {"dataset": {"path": "a.csv"}} | sections), []
    return choose_face_descriptors(params, None, messages.append), messages


def test_new_study_gets_expression_head_pose_and_gaze(require_models):
    require_models(*MODEL_FILES)
    expected = ["edges", "lip_pixels", "lip_flow", "head", "expression", "head_pose", "gaze"]
    assert choose_descriptors()[0] == {"features.face.descriptors": expected}


def test_cascade_or_explicit_descriptors_are_kept():
    assert choose_descriptors(face={"detector": "cascade"}) == ({}, [])
    assert choose_descriptors(features={"face": {"descriptors": ["hog"]}}) == ({}, [])


def test_failed_download_keeps_crop_descriptors_and_says_what_to_add(monkeypatch):
    def raise_download_error(model_file):
        raise InputError(f"{model_file.name} could not be downloaded")

    monkeypatch.setattr("polycue.corpus.model_files.ModelFile.fetch_path", raise_download_error)
    choices, (message,) = choose_descriptors()
    assert choices == {"features.face.descriptors": ["edges", "lip_pixels", "lip_flow", "head"]}
    assert "add expression, head_pose, gaze to features.face.descriptors" in message
