"""Synthetic two-class datasets whose class is determined by a single known cue."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polycue.models.base import Clip, Dataset
from polycue.track import Track, build_block_names, compute_frame_times

RATE = 20


def make_clip(**values_by_stream):
    duration = len(next(iter(values_by_stream.values()))) / RATE
    times = compute_frame_times(duration, RATE)
    tracks = {
        stream: Track(
            times, np.float32(values), times >= 0, build_block_names("x", values.shape[1])
        )
        for stream, values in values_by_stream.items()
    }
    return Clip(tracks, duration, RATE)


def sample_smooth_noise(rng, frame_count):
    return 2.6 * gaussian_filter1d(rng.normal(size=(frame_count, 3)), 2, axis=0)


def make_posture_clip(rng, label):
    return make_clip(a=0.5 * sample_smooth_noise(rng, 40) + [2 * label - 1, 0, 1 - 2 * label])


def make_tempo_clip(rng, label):
    phase = np.linspace(0, 6, round((30 + 20 * label) * rng.uniform(0.95, 1.05)))[:, None]
    return make_clip(a=np.sin(phase + np.arange(3)) * rng.uniform(0.7, 1.4))


def make_lagged_clip(rng, label):
    """Stream `b` is a noisy copy of `a`, with a lag of 0 s (label 0) or 0.3 s (label 1)."""
    signal = sample_smooth_noise(rng, 46)
    lagged = signal[6 - 6 * label :][:40]
    return make_clip(a=signal[6:], b=lagged + 0.2 * sample_smooth_noise(rng, 40))


def make_binary_dataset(clip_factory, clip_count, seed):
    rng, labels = np.random.default_rng(seed), np.arange(clip_count) % 2
    groups = [str(index // 2 % 8) for index in range(clip_count)]
    clips = [clip_factory(rng, label) for label in labels]
    return Dataset("classify", clips, list(labels[:, None]), ("no", "yes"), groups)


def fit_model(model, data):
    """Return the fusion state and the unimodal states."""
    states = {}
    for stream in data.clips[0].streams:
        stream_data = replace(data, clips=[clip.only([stream]) for clip in data.clips])
        states[stream] = model.for_stream(stream).fit_stream(stream_data, stream)
    return model.fit_fusion(data, states), states


def compute_accuracy(scores, data):
    return np.mean(np.concatenate(scores).argmax(1) == np.concatenate(data.targets))


def compute_test_accuracy(model, clip_factory, *, train_count, test_count):
    fusion, states = fit_model(model, make_binary_dataset(clip_factory, train_count, seed=0))
    test_data = make_binary_dataset(clip_factory, test_count, seed=1)
    return compute_accuracy(model.score_fused(fusion, states, test_data.clips), test_data)
