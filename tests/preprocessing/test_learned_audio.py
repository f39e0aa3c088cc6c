import numpy as np

from polycue.preprocessing import learned_audio
from polycue.settings import Stream
from polycue.track import Track, build_block_names


def test_learned_audio_separates_its_training_classes():
    rng, times = np.random.default_rng(0), np.arange(60) / 100

    def draw_track(label):
        bands = rng.normal(size=(60, 40)) + 2 * (np.arange(40) // 20 == label)
        return Track(times, np.float32(bands), times >= 0, build_block_names("log_mel", 40))

    stream, targets = Stream(kind="audio"), [np.full(60, 0), np.full(60, 1)]
    state = learned_audio.fit([draw_track(0), draw_track(1)], targets, stream, 0)
    first, same_class, other_class = (
        learned_audio.apply(state, draw_track(label), stream).values for label in (0, 0, 1)
    )
    assert first.shape == (60, 40)
    assert np.abs(first - same_class).mean() < np.abs(first - other_class).mean() / 4
