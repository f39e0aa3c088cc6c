import csv
from types import SimpleNamespace

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.experiments.blstm_tables import BlstmTables
from polycue.features import phases, pyramids
from polycue.models.blstm.model import Blstm
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.face.kind import FaceKind
from polycue.streams.skeleton.kind import SkeletonKind
from polycue.track import Frames
from tests.streams.extraction import extract_track

PARAMS = {
    "streams": {"body": {"kind": "body", "descriptors": ["phases"]}, "face": {"kind": "face"}},
    "features": {"face": {"descriptors": ["phases", "pyramids"]}},
    "tasks": {"phase": {"kind": "segment"}, "emotion": {"kind": "classify"}},
}


def build_model(variant):
    settings = {
        key.removeprefix("models.blstm."): value
        for key, value in variant.overrides.items()
        if key.startswith("models.")
    }
    return Blstm(**settings)


def list_descriptor_columns(params, stream):
    return {
        name
        for variant in BlstmTables().build_variants(params)
        if variant.labels["stream"] == stream
        for name in build_model(variant).fusion_descriptors or ()
    }


def test_all_cells_share_two_network_configurations():
    models = map(build_model, BlstmTables().build_variants(PARAMS))
    assert len({model.for_stream("face").model_dump_json() for model in models}) == 2


@pytest.mark.parametrize(
    ("stream", "extractor_factories"),
    [
        ("face", [phases.create_phase_extractor, pyramids.create_pyramid_extractor]),
        ("body", [phases.create_body_phase_extractor]),
    ],
)
def test_video_columns_equal_extracted_blocks(stream, extractor_factories):
    frames = Frames(np.zeros(1), np.zeros((1, 32, 32), np.uint8), np.ones(1, bool))
    extractors = [factory(lambda: iter([frames]), FaceKind()) for factory in extractor_factories]
    expected = {block for extractor in extractors for block in extractor(frames).blocks}
    assert list_descriptor_columns(PARAMS, stream) == expected


@pytest.mark.parametrize(
    "layout", [None, "kinect_v1", {"head": 3, "hand_left": 7}, {"foot_left": 1, "foot_right": 2}]
)
def test_skeleton_columns_equal_extracted_blocks_for_any_layout(tmp_path, layout):
    np.save(path := tmp_path / "a.npy", np.random.default_rng(0).normal(size=(9, 60)))
    stream = {"kind": "skeleton", "rate": 30, "layout": layout, "partner": "other"}
    kind = SkeletonKind()
    track = extract_track(kind, Source(path), Stream(**stream), partner=Source(path))
    params = PARAMS | {"streams": {"a": stream}, "features": {"skeleton": kind.model_dump()}}
    assert list_descriptor_columns(params, "a") == set(track.blocks)


def test_each_score_is_written_to_its_cell(tmp_path):
    def make_task_results(variant):
        model = build_model(variant)
        score = (model.fusion_features == "low") + 2 * (model.fusion_classifier == "svm")
        evaluation = SimpleNamespace(metrics={"accuracy": score})
        return SimpleNamespace(evaluations={"blstm": {"fused": evaluation}})

    variants = BlstmTables().build_variants(PARAMS)
    results = [(variant, make_task_results(variant)) for variant in variants]
    BlstmTables().write_summary(results, tmp_path)
    with (tmp_path / "table_3_classifiers.csv").open() as file:
        assert list(csv.reader(file))[:4] == [
            ["task", "stream", "method", "ALL(low level)", "ALL(high level)"],
            ["phase", "body", "Softmax", "1", "0"],
            ["phase", "body", "SVM", "3", "2"],
            ["phase", "body", "RF", "1", "0"],
        ]
    assert len(list(tmp_path.iterdir())) == 3


def test_task_of_another_kind_raises_input_error():
    with pytest.raises(InputError, match="emotion is not among the segment tasks"):
        BlstmTables(tasks=["emotion"]).build_variants(PARAMS)
    with pytest.raises(InputError, match="no task of the kind segment"):
        BlstmTables().build_variants(PARAMS | {"tasks": {}})
