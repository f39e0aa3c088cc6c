from itertools import groupby, product

import numpy as np
import pytest

from polycue.models.base import IGNORED
from polycue.models.decoding import (
    compute_hazard_rates,
    compute_transition_matrix,
    decode_scanning_window,
    decode_viterbi,
    fit_sequence_model,
)


def make_scores(labels, class_count, confidence=0.9):
    other_probability = (1 - confidence) / (class_count - 1)
    return np.log(np.where(np.eye(class_count)[labels], confidence, other_probability))


def compute_path_score(path, scores, transitions, hazards):
    """Score `path` from the model's definition. Its first segment may start at any age."""
    segments = [(label, len(list(run))) for label, run in groupby(path)]
    total, max_age = scores[np.arange(len(path)), path].sum(), hazards.shape[1] - 1
    for index, (label, length) in enumerate(segments):
        candidates = []
        for start_age in range(max_age + 1 if index == 0 else 1):
            rates = hazards[label, np.minimum(start_age + np.arange(length), max_age)]
            candidates.append(np.log1p(-rates[:-1]).sum())
            if index + 1 < len(segments):
                candidates[-1] += np.log(rates[-1] * transitions[label, segments[index + 1][0]])
        total += max(candidates)
    return total


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    state = {
        "follows": rng.integers(9, size=(3, 3)) * (1 - np.eye(3)),
        "log_duration": rng.uniform(0, 0.8, 3),
        "spread": np.full(3, 0.4),
    }
    scores = rng.normal(size=(6, 3)) * (0.5 + seed % 3) + [seed % 2, 0, 0]
    terms = scores, compute_transition_matrix(state, smoothing=0.2), compute_hazard_rates(state)
    expected = max(compute_path_score(path, *terms) for path in product(range(3), repeat=6))
    decoded = decode_viterbi(scores, state, smoothing=0.2)
    assert compute_path_score(decoded, *terms) == pytest.approx(expected)


def test_transitions_are_not_counted_across_ignored_frames_or_recordings():
    state = fit_sequence_model([np.array([0, 0, 1, IGNORED, 2]), np.array([0] * 8 + [2])], 3)
    assert state["follows"].tolist() == [[0, 1, 1], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(np.exp(state["log_duration"]), [4, 1, 1])


def test_viterbi_removes_short_segment_only_if_class_is_long_in_training():
    labels = np.repeat([0, 1, 0], [20, 2, 20])
    long_state, short_state = (
        fit_sequence_model([np.tile(np.repeat([0, 1], [20, length]), 9)], 2) for length in (20, 2)
    )
    assert not decode_viterbi(make_scores(labels, 2), long_state, smoothing=0.5).any()
    assert (decode_viterbi(make_scores(labels, 2), short_state, smoothing=0.5) == labels).all()


def test_viterbi_follows_scores_against_training_order():
    state = fit_sequence_model([np.repeat(np.arange(5), 10)] * 500, 5)
    reversed_labels = np.repeat(np.arange(5)[::-1], 10)
    scores = make_scores(reversed_labels, 5, confidence=0.4)
    assert (decode_viterbi(scores, state, smoothing=0.5) == reversed_labels).all()


def test_viterbi_keeps_segment_longer_than_any_in_training():
    state = fit_sequence_model([np.tile(np.repeat([0, 1], 10), 20)], 2)
    assert not decode_viterbi(make_scores(np.zeros(3000, int), 2), state, smoothing=0.5).any()


def test_viterbi_accepts_single_class():
    state = fit_sequence_model([np.zeros(5, int)], 1)
    assert decode_viterbi(np.zeros((3, 1)), state, smoothing=0).tolist() == [0, 0, 0]


def test_viterbi_accepts_single_frame():
    state = fit_sequence_model([np.arange(2)], 2)
    assert decode_viterbi(make_scores([1], 2), state, smoothing=0).tolist() == [1]


def test_scanning_window_smooths_labels_within_radius():
    scores = make_scores([0, 0, 1, 0, 0, 1, 1, 1], 2)
    assert decode_scanning_window(scores, radius=0).tolist() == [0, 0, 1, 0, 0, 1, 1, 1]
    assert decode_scanning_window(scores, radius=1).tolist() == [0, 0, 0, 0, 0, 1, 1, 1]
