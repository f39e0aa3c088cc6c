"""Classifiers learn a class that depends only on posture, on tempo, or on a lag between streams."""

from dataclasses import replace

import numpy as np
import pytest

from polycue.models.boltzmann.model import Mmdcrbm
from polycue.models.elastic.model import Elastic
from polycue.models.tcn.model import Tcn
from tests.models.synthetic_clips import (
    compute_accuracy,
    compute_test_accuracy,
    fit_model,
    make_binary_dataset,
    make_lagged_clip,
    make_posture_clip,
    make_tempo_clip,
)

MODELS = [Tcn(channels=16, epochs=15), Mmdcrbm(hidden=24, epochs=20), Elastic()]
TEMPORAL_FUSION_MODELS = [
    Tcn(channels=24, epochs=2, fusion_epochs=50),
    Mmdcrbm(hidden=8, epochs=2, fusion_hidden=48, fusion_effort=30),
]


def get_class_name(model):
    return type(model).__name__


@pytest.mark.parametrize("clip_factory", [make_posture_clip, make_tempo_clip])
@pytest.mark.parametrize("model", MODELS, ids=get_class_name)
def test_model_learns_single_cue(model, clip_factory):
    assert compute_test_accuracy(model, clip_factory, train_count=48, test_count=60) > 0.9


@pytest.mark.parametrize("model", TEMPORAL_FUSION_MODELS, ids=get_class_name)
def test_lag_is_detected_only_by_fusion_of_matched_streams(model):
    fusion, states = fit_model(model, make_binary_dataset(make_lagged_clip, 160, seed=0))
    test_data = make_binary_dataset(make_lagged_clip, 300, seed=1)
    clips, chance = test_data.clips, pytest.approx(0.5, abs=0.1)
    assert compute_accuracy(model.score_fused(fusion, states, clips), test_data) > 0.9

    for stream, state in states.items():
        scores = model.score_stream(state, [clip.only([stream]) for clip in clips], stream)
        assert compute_accuracy(scores, test_data) == chance

    mismatched = [
        replace(clip, streams={**clip.streams, "b": other.streams["b"]})
        for clip, other in zip(clips, [*clips[2:], *clips[:2]], strict=True)
    ]
    assert compute_accuracy(model.score_fused(fusion, states, mismatched), test_data) == chance


def test_mmdcrbm_paper_fusion_uses_unimodal_scores_for_single_stream_clip():
    model = Mmdcrbm(objective="paper", hidden=4, epochs=1)
    data = make_binary_dataset(make_lagged_clip, 8, seed=0)
    fusion, states = fit_model(model, data)
    partial_clip = data.clips[0].only(["b"])
    partial_scores, fused_scores = model.score_fused(fusion, states, [partial_clip, data.clips[0]])
    (expected,) = model.score_stream(states["b"], [partial_clip], "b")
    assert partial_scores == pytest.approx(expected, abs=1e-6)
    assert np.exp(fused_scores).sum() == pytest.approx(1)
