"""Joining streams on one time base, and concatenating clips."""

import numpy as np

from polycue.models.forecasting.history import build_history, fit_units
from polycue.models.forecasting.joined_streams import join_streams
from tests.models.forecasting.helpers import (
    make_clip,
    make_track,
)


def test_join_streams_holds_the_latest_valid_sample():
    slow_track = make_track([10, 20, 30], [1.5, 2.5, 3.5], valid=[1, 0, 1])
    joined = join_streams(make_clip(a=make_track(np.zeros(5), [1, 2, 3, 4, 9]), b=slow_track))
    assert joined.values[1:, 1].tolist() == [10, 10, 30, 30]
    assert joined.has_started[:, 1].tolist() == [False, True, True, True, True]
    assert joined.valid[:, 1].tolist() == [False, True, False, True, False]


def test_lags_and_horizons_stop_at_clip_boundaries():
    clips = [make_clip(a=make_track(np.arange(6))), make_clip(a=make_track(np.arange(6)))]
    history = build_history(clips, fit_units(clips, {"a": 1})).split_clip(9)
    rows = np.arange(12)
    _, valid = history.compute_future_changes(rows, [2])
    assert np.flatnonzero(valid).tolist() == [0, 1, 2, 3, 6, 9]
    assert history.get_lagged_rows(rows, [2])[:, 0].tolist() == [0, 0, 0, 1, 2, 3, 6, 6, 6, 9, 9, 9]


def test_sampled_runs_are_split_into_sequences_at_gaps_and_clip_boundaries():
    clips = [make_clip(a=make_track(np.arange(length))) for length in (35, 65)]
    history = build_history(clips, fit_units(clips, {"a": 1}))
    runs = history.sample_rows(max_rows=40, run_count=4).reshape(4, 10)
    assert (np.diff(runs) == 1).all()
    assert (np.diff(runs.ravel()) > 0).all()
    rows = np.array([3, 4, 33, 34, 35, 36, 99])
    sequences = [rows[part].tolist() for part in history.find_sequences(rows)]
    assert sequences == [[3, 4], [33, 34], [35, 36], [99]]
