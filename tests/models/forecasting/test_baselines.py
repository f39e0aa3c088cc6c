"""The constant-velocity and linear forecasters."""

import numpy as np
import pytest
from scipy.signal import lfilter

from polycue.models.forecasting.baselines import ConstantVelocity, LinearAr
from tests.models.forecasting.helpers import (
    fit_forecaster,
    make_clip,
    make_track,
)

IRREGULAR_TIMES = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.035, 400))


def test_constant_velocity_uses_timestamps_that_match_the_motion():
    times = IRREGULAR_TIMES
    clip = make_clip(a=make_track(7 * times, times))
    changes = fit_forecaster(ConstantVelocity(), [clip])(clip)[1:, 1, 0] - 7 * times[1:]
    np.testing.assert_allclose(changes, 7 * 5 * np.diff(times).mean(), rtol=1e-2)


def test_constant_velocity_ignores_timestamp_jitter():
    clip = make_clip(a=make_track(np.arange(400), IRREGULAR_TIMES))
    forecasts = fit_forecaster(ConstantVelocity(), [clip])(clip)[1:, 1, 0]
    np.testing.assert_allclose(forecasts, np.arange(1, 400) + 5, atol=1e-2)


def test_velocity_after_a_gap_uses_the_elapsed_time():
    ramp = make_clip(a=make_track(np.arange(40), valid=np.abs(np.arange(40) - 15) > 5))
    forecasts = fit_forecaster(ConstantVelocity(), [ramp])(ramp)
    assert forecasts[21, 1, 0] == pytest.approx(26, abs=1e-3)


@pytest.mark.parametrize(("reversion_rate", "expected_level"), [(0.2, True), (0, False)])
def test_linear_ar_selects_level_only_for_mean_reverting_motion(reversion_rate, expected_level):
    noise = np.random.default_rng(0).normal(size=(1500, 8))
    clip = make_clip(a=make_track(lfilter([1], [1, reversion_rate - 1], noise, axis=0)))
    selected, expected, opposite = (
        fit_forecaster(LinearAr(steps=2, level=level), [clip])(clip)
        for level in (None, expected_level, not expected_level)
    )
    np.testing.assert_allclose(selected, expected, atol=1e-4)
    assert np.abs(selected - opposite).max() > 0.1
