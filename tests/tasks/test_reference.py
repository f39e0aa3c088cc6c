import numpy as np
import pytest

from polycue.tasks.reference.fitting import TrainingRecording, fit_reference
from polycue.tasks.reference.stream_reference import StreamReference
from polycue.track import Track, build_block_names

INTERVALS = [(0.0, 2.0)]


def simulate_track(seed, width=3, gain=1.0):
    values = gain * np.random.default_rng(seed).normal(size=(20, width)).astype(np.float32)
    return Track(np.arange(20) / 10, values, np.ones(20, bool), build_block_names("signal", width))


def fit_tracks(tracks):
    recordings = [
        TrainingRecording(str(index % 40), INTERVALS, lambda track=track: track)
        for index, track in enumerate(tracks)
    ]
    return StreamReference.from_arrays(fit_reference(recordings, windowed=False).to_arrays())


def count_declined(reference, width=3, gain=1.0):
    tracks = (simulate_track(10_000 + seed, width, gain) for seed in range(40))
    return sum(len(reference.find_rejections(track, INTERVALS)) for track in tracks)


@pytest.mark.parametrize(("count", "width"), [(5, 1), (5, 50), (5, 3000), (2000, 1), (100, 3000)])
def test_limits_hold_for_any_size_of_training_data(count, width):
    reference = fit_tracks([simulate_track(seed, width) for seed in range(count)])
    assert [count_declined(reference, width, gain) for gain in (1, 9.81, 1 / 9.81, 0)] == [
        0,
        40,
        40,
        40,
    ]


def test_rare_strong_class_is_accepted():
    reference = fit_tracks([simulate_track(seed, gain=1 if seed else 30) for seed in range(200)])
    assert count_declined(reference, gain=30) == 0


def test_faulty_training_files_do_not_widen_the_limits():
    gains = [0, 1e6] + [1] * 38
    reference = fit_tracks([simulate_track(seed, gain=gain) for seed, gain in enumerate(gains)])
    assert [count_declined(reference, gain=gain) for gain in (1, 0, 57.3)] == [0, 40, 40]


def test_constant_input_is_accepted_if_it_is_a_class():
    reference = fit_tracks([simulate_track(seed, gain=seed % 3) for seed in range(12)])
    assert count_declined(reference, gain=0) == 0


def test_margin_grows_with_the_differences_between_subjects():
    reference = fit_tracks([simulate_track(seed, gain=3.0**seed) for seed in range(4)])
    assert count_declined(reference, gain=3.0**4) == 0
