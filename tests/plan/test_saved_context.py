"""A saved model finds the encoder that it was trained with, or refuses to predict."""

import pytest

from polycue.config.validate import validate_params
from polycue.errors import InputError
from polycue.plan.encoder_check import find_encoder_problems
from polycue.plan.file_hash import FileHashCache, compute_content_hash
from polycue.plan.recordings import add_streams, describe_extraction_states
from polycue.plan.saved_context import restore_stream_context
from polycue.plan.study import Study
from polycue.plan.units import UnitGraph
from polycue.records import Corpus, Recording, Source
from polycue.streams.base import StreamContext


@pytest.fixture
def study(tmp_path):
    """A study whose encoder is the relative directory lab/encoder."""
    (tmp_path / "lab/encoder").mkdir(parents=True)
    for name in ("lab/encoder/model.safetensors", "lab/encoder/config.json", "a.mp4"):
        (tmp_path / name).write_text("first")
    streams = {"body": {"kind": "body", "pretrained": "lab/encoder"}}
    tasks = {"label": {"kind": "classify"}}
    params = validate_params({"dataset": {"path": "."}, "streams": streams, "tasks": tasks})
    recording = Recording("a", "a", "a", {"body": Source(tmp_path / "a.mp4")})
    return Study(tmp_path, tmp_path, params, Corpus((recording,)))


def plan_features(study):
    """Return the key of the features, and the state that model.npz would store."""
    cache = FileHashCache(study.home / "contents.json")
    graph = UnitGraph(lambda path: compute_content_hash(path, cache))
    key = add_streams(graph, study)["body"].features["a"].key
    return key, describe_extraction_states(graph, study)["body"]


def restore_context(study, saved_state, directory=None):
    context = StreamContext(study.params.streams["body"], study.params.face)
    return restore_stream_context(context, saved_state, [directory or study.home])


def test_relative_directory_is_found_from_study_and_must_exist(study):
    _, state = plan_features(study)
    (study.home / "lab/encoder/README.md").write_text("notes")
    assert restore_context(study, state).encoder == Source(study.home / "lab/encoder")
    with pytest.raises(InputError, match="needs the encoder's directory"):
        restore_context(study, state, study.home / "elsewhere")


def test_changed_weights_change_key_and_stop_prediction(study):
    key, state = plan_features(study)
    (study.home / "lab/encoder/model.safetensors").write_text("second")
    assert plan_features(study)[0] != key
    with pytest.raises(InputError, match="has changed since the model was trained"):
        restore_context(study, state)


def test_hub_revision_is_in_key_and_in_saved_state(study, monkeypatch):
    (study.home / "lab").rename(study.home / "other")
    monkeypatch.setattr("polycue.plan.recordings.resolve_model_revision", lambda name: "a" * 40)
    key, state = plan_features(study)
    monkeypatch.setattr("polycue.plan.recordings.resolve_model_revision", lambda name: "b" * 40)
    assert plan_features(study)[0] != key
    context = restore_context(study, state)
    assert (context.encoder, context.state.encoder_version) == ("lab/encoder", "a" * 40)


def test_released_model_keeps_center_crop_and_full_band(study):
    context = restore_context(study, None)
    assert (context.state.center_crop, context.state.bandwidth) == (True, None)
    assert context.encoder == Source(study.home / "lab/encoder")


def test_check_reports_unusable_encoder(study):
    (problem,) = find_encoder_problems(study)
    assert problem.startswith("params.yaml: streams.body: pretrained: cannot load")
