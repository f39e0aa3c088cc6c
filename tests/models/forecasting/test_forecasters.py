"""Properties that every forecaster must have."""

from dataclasses import replace

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.models.forecasting.baselines import ConstantVelocity, LinearAr, Persistence
from polycue.models.forecasting.crbm import CrbmForecaster
from polycue.models.forecasting.joined_streams import join_streams
from polycue.models.forecasting.network_models import (
    BufferedForecaster,
    ContextForecaster,
    FocusedForecaster,
    SingleInputForecaster,
    SpacedForecaster,
)
from polycue.models.forecasting.residual import ResidualForecaster
from polycue.track import Track
from tests.models.forecasting.helpers import (
    fit_forecaster,
    make_clip,
    make_dataset,
    make_sinusoid_clip,
    make_track,
)

TRAINABLE_MODELS = [
    LinearAr(),
    ResidualForecaster(updates=60),
    CrbmForecaster(updates=40),
    SingleInputForecaster(epochs=20),
    BufferedForecaster(epochs=20),
    SpacedForecaster(epochs=20),
    ContextForecaster(epochs=20),
    FocusedForecaster(epochs=20),
]
ALL_MODELS = [
    Persistence(),
    ConstantVelocity(),
    BufferedForecaster(epochs=2, relative=False),
    *TRAINABLE_MODELS,
]


def parametrize_models(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


@pytest.fixture(scope="module")
def forecast_functions():
    """Every model fitted on sinusoids, keyed by its repr."""
    clips = [make_sinusoid_clip(seed) for seed in range(4)]
    return {repr(model): fit_forecaster(model, clips) for model in ALL_MODELS}


@parametrize_models(ALL_MODELS)
def test_forecast_is_independent_of_later_samples(model, forecast_functions):
    rng, forecast = np.random.default_rng(0), forecast_functions[repr(model)]
    clip = make_clip(
        a=make_track(
            rng.normal(size=(90, 2)), np.cumsum(rng.uniform(0.01, 0.03, 90)), rng.random(90) > 0.2
        ),
        b=make_track(rng.normal(size=(40, 2)), 0.3 + np.arange(40) / 30, rng.random(40) > 0.2),
    )
    for row in (5, 30, 61):
        modified_streams = {}
        for stream, track in clip.streams.items():
            is_later = track.times > clip.streams["a"].times[row]
            values = track.values + 50 * is_later[:, None].astype(np.float32)
            valid = np.where(is_later, rng.random(len(is_later)) > 0.3, track.valid)
            times = track.times + 0.2 * is_later
            modified_streams[stream] = Track(times, values, valid, track.names)
        original, modified = forecast(clip), forecast(make_clip(**modified_streams))
        np.testing.assert_array_equal(original[: row + 1], modified[: row + 1])
        assert not np.array_equal(original[row + 1 :], modified[row + 1 :])


@parametrize_models(ALL_MODELS)
def test_constant_offset_shifts_forecasts_equally(model, forecast_functions):
    clip, forecast = make_sinusoid_clip(9, 60), forecast_functions[repr(model)]
    shifted_clip = make_clip(
        **{name: replace(track, values=track.values + 40) for name, track in clip.streams.items()}
    )
    np.testing.assert_allclose(forecast(shifted_clip) - 40, forecast(clip), atol=5e-3)


@parametrize_models(ALL_MODELS)
def test_single_sample_or_missing_stream_gives_finite_forecasts(model, forecast_functions):
    forecast = forecast_functions[repr(model)]
    for clip, expected_shape in [
        (make_sinusoid_clip(9, 1), (1, 2, 4)),
        (make_sinusoid_clip(9, 20).only(["b"]), (20, 2, 2)),
    ]:
        assert forecast(clip).shape == expected_shape
        assert np.isfinite(forecast(clip)).all()


@parametrize_models(TRAINABLE_MODELS)
def test_trained_model_halves_persistence_error_on_sinusoids(model, forecast_functions):
    test_clip = make_sinusoid_clip(9)
    values = join_streams(test_clip).values
    error = np.abs(forecast_functions[repr(model)](test_clip)[:-5, 1] - values[5:]).mean()
    assert error < 0.5 * np.abs(values[:-5] - values[5:]).mean()


@parametrize_models(
    [ResidualForecaster(updates=5), CrbmForecaster(updates=5), FocusedForecaster(epochs=1)]
)
def test_fit_is_deterministic_and_returns_no_object_arrays(model):
    data = make_dataset([make_sinusoid_clip(0).only(["a"])])
    first_state, second_state = model.fit_stream(data, "a"), model.fit_stream(data, "a")
    for name, array in first_state.items():
        assert array.dtype != object
        np.testing.assert_array_equal(array, second_state[name])


@parametrize_models(
    [
        LinearAr(),
        ResidualForecaster(updates=5),
        CrbmForecaster(updates=5),
        ContextForecaster(epochs=1),
    ]
)
def test_short_constant_stream_with_gaps_is_forecast_constant(model):
    clip = make_clip(a=make_track(np.full((8, 1), 3.0), valid=[0, 1, 1, 0, 1, 1, 1, 1]))
    np.testing.assert_allclose(fit_forecaster(model, [clip])(clip)[1:], 3, atol=1e-3)


def test_fusion_trains_on_clips_with_a_missing_stream():
    complete_clips = [
        make_clip(**make_sinusoid_clip(seed).streams, c=make_sinusoid_clip(seed + 5).streams["a"])
        for seed in range(3)
    ]
    forecast = fit_forecaster(
        LinearAr(), [*complete_clips, make_sinusoid_clip(3), make_sinusoid_clip(4)]
    )
    test_clip = make_sinusoid_clip(9)
    expected = join_streams(test_clip).values[21:]
    np.testing.assert_allclose(forecast(test_clip)[20:-1, 0], expected, atol=0.05)


def test_fit_rejects_clips_no_longer_than_the_horizon():
    with pytest.raises(InputError, match=r"forecasting a: .* 5 samples.* horizons"):
        fit_forecaster(LinearAr(), [make_sinusoid_clip(0, 5)])


def test_wide_stream_is_forecast_in_blocks():
    values = np.sin(np.arange(150)[:, None] / 5 + np.arange(301)) * (1 + np.arange(301) / 100)
    clip = make_clip(a=make_track(values))
    forecast = fit_forecaster(LinearAr(steps=2, level=True), [clip])
    np.testing.assert_allclose(forecast(clip)[60:-1, 0], values[61:], atol=0.1)


def test_placeholders_are_neither_trained_on_nor_marked_valid():
    def build_clip(placeholder):
        values = np.sin(np.arange(200)[:, None] / 5 + np.arange(3)) + 33
        measured = np.ones(values.shape, bool)
        measured[80:120, 1] = measured[:, 2] = False
        values = np.where(measured, values, placeholder)
        return make_clip(a=replace(make_track(values), column_valid=measured))

    clips = [build_clip(0), build_clip(99)]
    assert np.array_equal(join_streams(clips[0]).valid, clips[0].streams["a"].measured)
    np.testing.assert_array_equal(*(fit_forecaster(LinearAr(), [clip])(clip) for clip in clips))
