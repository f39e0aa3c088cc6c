"""The embedding and the selection rule of `suggest`."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from polycue.coding import embedding, selection
from polycue.coding.embedding import embed_recordings
from polycue.coding.selection import estimate_errors, iterate_best_candidates
from polycue.evaluation.predictions import PredictionTable
from polycue.models.base import Clip, Dataset
from polycue.tasks.base import Example
from polycue.track import Track

CENTRES = np.array([[0, 0], [10, 0], [0, 10], [-10, 0]])


def draw_recordings(*cluster_lists):
    rng = np.random.default_rng(0)
    return [rng.normal(CENTRES[list(clusters)], 0.1) for clusters in cluster_lists]


def rank_candidates(candidates, errors=None, costs=None):
    errors = [np.full(len(x), errors[i] if errors else 1.0) for i, x in enumerate(candidates)]
    costs = np.array(costs or [1] * len(candidates))
    return list(iterate_best_candidates(candidates, [CENTRES[:1]], errors, costs))


def build_clip(values_by_stream, valid=True):
    tracks = {
        name: Track(np.arange(len(x)) / 10, x[:, None], np.broadcast_to(valid, len(x)), ("a/x",))
        for name, x in values_by_stream.items()
    }
    return Clip(tracks, 20, 10)


@pytest.mark.parametrize("max_target_count", [6, 2000])
def test_selection_covers_each_new_cluster_before_it_repeats_one(monkeypatch, max_target_count):
    monkeypatch.setattr(selection, "MAX_TARGET_COUNT", max_target_count)
    candidates = draw_recordings(*([index // 5] * 2 for index in range(15)))
    order = rank_candidates(candidates)
    assert sorted(order) == list(range(15))
    assert {index // 5 for index in order[:2]} == {1, 2}
    assert rank_candidates(candidates, errors=[1] * 10 + [3] * 5)[0] // 5 == 2


def test_selection_prefers_varied_content_and_low_cost():
    candidates = draw_recordings([1, 1], [2, 2], [1, 2], [1, 2])
    assert rank_candidates(candidates, costs=[1, 1, 1.2, 1])[0] == 3
    assert rank_candidates(candidates, errors=[0.0] * 4)[0] in (2, 3)


def test_outlier_with_many_errors_is_not_selected_first():
    candidates = draw_recordings([3], [1], [1])
    assert rank_candidates(candidates, errors=[5, 1, 1])[0] != 0


def test_errors_are_summed_at_the_nearest_time_and_weighted_by_rarity():
    starts = np.r_[np.arange(6.0), 0]
    ids, predicted = np.array([*"aaaaaab"], object), np.array([*"xxxxy", "", "x"], object)
    table = PredictionTable(ids, starts, starts + 1, predicted, predicted, np.full(7, 0.6), starts)
    errors = estimate_errors(table, {"a": np.array([1.0, 5.0]), "c": np.zeros(1)})
    assert list(errors) == ["a"]
    np.testing.assert_allclose(errors["a"], [3 * 0.4 / 2, 0.4 / 2 + 0.4])


def test_frames_are_embedded_by_content_within_the_point_limit(monkeypatch):
    monkeypatch.setattr(embedding, "MAX_POINT_COUNT", 60)
    is_late = np.arange(200) >= 100
    signal = np.where(is_late, 2, 0.1) * (-1) ** np.arange(200)
    clips = [
        build_clip({"wrist": signal, "ankle": np.zeros(200)}),
        build_clip({"wrist": signal}),
        build_clip({"wrist": signal}, valid=is_late),
        build_clip({}),
    ]
    data = Dataset("segment", clips[:1], [is_late.astype(int)], ("low", "high"), ["s"])
    embeddings = embed_recordings(data, [Example(id_, "s", 5, 25) for id_ in "abcd"], clips)
    assert list(embeddings) == ["a", "b", "c"]
    first, second, partial = embeddings.values()
    assert sum(len(each.times) for each in embeddings.values()) <= 60 + 3
    assert 14.5 < partial.times.min() < partial.times.max() < 25
    nearest = cdist(second.points, first.points).argmin(axis=1)
    np.testing.assert_allclose(first.times[nearest], second.times)
