import numpy as np
import pytest

from polycue.features.flow import FlowExtractor
from polycue.track import Frames


def draw_moving_stripes(rate, velocity, axis):
    """Return one second of stripes that move along `axis` at `velocity` pixels a second."""
    times = np.arange(rate) / rate
    positions = np.indices((48, 64))[axis] - velocity * times[:, None, None]
    images = np.rint(128 + 100 * np.sin(positions / 4)).astype(np.uint8)
    return Frames(times, images, np.ones(rate, bool))


@pytest.mark.parametrize("rate", [25, 60])
@pytest.mark.parametrize(("axis", "expected"), [(1, (-15, 0)), (0, (0, -15))])
def test_flow_is_the_velocity_in_pixels_a_second(rate, axis, expected):
    values = FlowExtractor("flow", 8)(draw_moving_stripes(rate, -15, axis)).values
    inner_cells = values.reshape(rate, 6, 8, 2)[1:, 1:-1, 1:-1].reshape(-1, 2)
    assert inner_cells == pytest.approx(np.tile(expected, (len(inner_cells), 1)), abs=1.5)


def test_flow_ignores_chunking_and_restarts_after_a_gap():
    frames = draw_moving_stripes(60, 10, 1)
    frames.valid[30] = False
    whole, extract = FlowExtractor("flow", 8)(frames), FlowExtractor("flow", 8)
    parts = [
        extract(Frames(frames.times[rows], frames.images[rows], frames.valid[rows])).values
        for rows in (slice(7), slice(7, None))
    ]
    assert np.array_equal(np.vstack(parts), whole.values)
    assert np.flatnonzero(~whole.values.any(axis=1)).tolist() == [0, 30, 31]
