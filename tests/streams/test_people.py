import numpy as np
import pytest

from polycue.errors import InputError
from polycue.face.settings import FaceSettings
from polycue.plan.steps import add_recording_steps
from polycue.plan.units import UnitGraph
from polycue.predictor.recording_features import TemporaryStore
from polycue.records import Source
from polycue.runner.pool import run_units
from polycue.settings import Stream
from polycue.streams import people_observation
from polycue.streams.base import StreamContext
from polycue.streams.body import BodyKind
from polycue.streams.face.kind import FaceKind
from polycue.streams.recording import build_recording_steps
from polycue.track_archive import read_track
from polycue.vision.model_files import FACE_LANDMARKER
from tests.media.synthetic_video import write_video
from tests.vision.block_people import BLUE, RED, draw_people, use_block_estimators

KINDS = {"body": BodyKind(descriptors=["measures"]), "face": FaceKind(descriptors=["expression"])}
DYAD = {
    "a": Stream(kind="body", person="left", partner="b"),
    "b": Stream(kind="body", person="right"),
    "face": Stream(kind="face", person="right"),
}


@pytest.fixture
def source(tmp_path, monkeypatch):
    use_block_estimators(monkeypatch)
    frames = [draw_people((RED, 30), (BLUE, 150 if i >= 5 else np.nan)) for i in range(20)]
    return Source(write_video(tmp_path / "a.mp4", frames, rate=10), offset=3)


def plan_streams(source, streams, kinds=KINDS, **other_sources):
    graph = UnitGraph(str, lambda *_: "")
    steps = build_recording_steps(
        dict.fromkeys(streams, source) | other_sources,
        {name: kinds[stream.kind] for name, stream in streams.items()},
        {name: StreamContext(stream, FaceSettings()) for name, stream in streams.items()},
    )
    return graph, add_recording_steps(graph, steps, "a")


def compute_units(units):
    store = TemporaryStore()
    assert not any(result.error_message for _, result in run_units(units, store, workers=0))
    return store


def test_streams_of_one_file_share_a_decoding_and_measure_their_partner(
    source, monkeypatch, require_models
):
    require_models(FACE_LANDMARKER)  # The face's alignment reads the canonical face from it.
    calls, read_frames = [], people_observation.read_lazy_frames
    monkeypatch.setattr(
        people_observation,
        "read_lazy_frames",
        lambda *arguments, **options: calls.append(1) or read_frames(*arguments, **options),
    )
    graph, units = plan_streams(source, DYAD)
    store = compute_units(list(graph.units.values()))
    assert len(calls) == 1
    own, partner, face = (read_track(store.get_path(units[name]["features"])) for name in DYAD)
    assert own.valid.all() and own.times[0] == 3
    assert partner.valid.tolist() == face.valid.tolist() == [False] * 5 + [True] * 15
    assert own.measured[:, own.blocks["partner"]].all(1).tolist() == partner.valid.tolist()
    assert own.values[-1, own.blocks["partner"]] == pytest.approx([5, 90, 90])
    for name in ("b", "face"):
        people = plan_streams(source, {name: DYAD[name]})[1][name]["people"]
        separate_store = compute_units([people])
        assert separate_store.get_path(people).read_bytes() == store.get_path(people).read_bytes()


def test_networks_do_not_run_again_for_another_person_descriptor_offset_or_stream(source):
    key = plan_streams(source, DYAD)[1]["a"]["people"].key
    kinds = {"body": BodyKind(descriptors=["posture"], min_confidence=0.3)}
    _, units = plan_streams(Source(source.path), {"a": Stream(kind="body", person="2")}, kinds)
    assert units["a"]["people"].key == key
    assert "people.face" in units["a"]


def test_partner_in_another_file_is_an_error(source):
    with pytest.raises(InputError, match="same video"):
        plan_streams(source, DYAD, b=Source(source.path.with_name("b.mp4")))
