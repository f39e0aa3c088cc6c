"""Synthetic clips for the forecasting tests."""

import numpy as np

from polycue.models.base import Clip, Dataset
from polycue.track import Track, build_block_names

HORIZONS = (1, 5)


def make_track(values, times=None, valid=None):
    """Build a track, by default valid throughout and sampled at 50 Hz."""
    values = np.asarray(values, np.float32).reshape(len(values), -1)
    times = np.arange(len(values)) / 50 if times is None else np.asarray(times, float)
    valid = np.ones(len(values), bool) if valid is None else np.asarray(valid, bool)
    return Track(times, values, valid, build_block_names("signal", values.shape[1]))


def make_clip(**streams):
    return Clip(streams, 10.0, 50.0)


def make_sinusoid_clip(seed, length=300, frequency=0.15):
    """Build streams `a` and `b` of two features each. `frequency` is in radians per sample."""
    rng = np.random.default_rng(seed)
    phase = frequency * np.arange(length) + rng.uniform(0, 6)
    values = np.column_stack([np.sin(phase), 3 * np.cos(phase), np.sin(phase / 2), 0 * phase])
    values[:, :3] += rng.normal(0, 0.003, (length, 3))
    return make_clip(a=make_track(values[:, :2]), b=make_track(values[:, 2:]))


def make_dataset(clips):
    return Dataset("forecast", clips, [np.empty(0)] * len(clips), horizons=HORIZONS)


def fit_forecaster(model, clips):
    """Fit each stream and their fusion. Return a function from a clip to its fused forecasts."""
    states = {
        stream: model.fit_stream(
            make_dataset([clip.only([stream]) for clip in clips if stream in clip.streams]), stream
        )
        for stream in clips[0].streams
    }
    fusion = model.fit_fusion(make_dataset(clips), states)
    return lambda clip: model.score_fused(fusion, states, [clip])[0]
