"""A linear-chain conditional random field (CRF) over the frames of a stream."""

from typing import NamedTuple

import numba
import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import IGNORED, Dataset
from polycue.models.heads import log_softmax
from polycue.models.late_fusion import compute_log_weights
from polycue.track import Track

L2_PENALTY = 1.0
"""The weight of half the sum of squared parameters, against the summed log-likelihood."""
EXCLUDED_CLASS_SCORE = -1e3
"""Added to the score of a class that a frame is known not to have."""
MAX_PARAMETER = 30.0
"""The bound on each parameter's absolute value, which keeps the exponentials finite."""


class ChainPosterior(NamedTuple):
    """The result of the forward-backward algorithm for T frames and C classes."""

    log_partition: float
    """The log partition function, summed over the sequences."""
    marginals: Array
    """(T, C): each frame's class probabilities."""
    transition_counts: Array
    """(C, C): the expected number of transitions from each class to each class."""


def fit_crf(data: Dataset, stream: str, *, max_iterations: int = 60) -> State:
    """Fit a CRF to `stream` by maximising the penalised likelihood of the labels with L-BFGS.

    In a `classify` task every frame has its clip's label. IGNORED frames are summed out.
    """
    from scipy.optimize import minimize

    tracks, class_count = [clip.streams[stream] for clip in data.clips], len(data.classes)
    valid_values = np.concatenate([track.values[track.valid] for track in tracks])
    state = {"mean": valid_values.mean(0), "scale": np.maximum(valid_values.std(0), 0.01)}
    features = np.concatenate([_build_features(state, track) for track in tracks])
    lengths = [len(track.times) for track in tracks]
    targets = np.concatenate(
        [np.broadcast_to(target, n) for target, n in zip(data.targets, lengths, strict=True)]
    )[:, None]
    label_mask = EXCLUDED_CLASS_SCORE * ((targets != np.arange(class_count)) & (targets != IGNORED))
    boundaries = np.cumsum([0, *lengths])

    def split_parameters(parameters: Array) -> list[Array]:
        return np.vsplit(parameters.reshape(-1, class_count), [class_count])

    def compute_loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        transitions, weights = split_parameters(parameters)
        scores = (features @ weights.astype(np.float32)).astype(float)
        free = run_forward_backward(scores, transitions, boundaries)
        clamped = run_forward_backward(scores + label_mask, transitions, boundaries)
        transition_gradient = free.transition_counts - clamped.transition_counts
        weight_gradient = features.T @ (free.marginals - clamped.marginals).astype(np.float32)
        gradient = np.vstack([transition_gradient, weight_gradient]).ravel()
        penalty = L2_PENALTY * float(parameters @ parameters) / 2
        loss = free.log_partition - clamped.log_partition + penalty
        return loss, gradient + L2_PENALTY * parameters

    parameter_count = (class_count + features.shape[1]) * class_count
    result = minimize(
        compute_loss_and_gradient,
        np.zeros(parameter_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_PARAMETER, MAX_PARAMETER)] * parameter_count,
        options={"maxiter": max_iterations},
    )
    transitions, weights = split_parameters(result.x)
    state |= {"kind": np.array(data.kind), "log_weights": compute_log_weights(data)}
    return state | {"transitions": transitions, "weights": weights}


def score_crf(state: State, track: Track) -> Array:
    """Compute the log marginals (T, C) of `track` under a `state` from `fit_crf`.

    For a `classify` task, return the logarithm of the marginals' mean, (1, C).
    """
    scores = _build_features(state, track) @ state["weights"]
    boundaries = np.array([0, len(scores)])
    marginals = run_forward_backward(scores, state["transitions"], boundaries).marginals
    if state["kind"] == "classify":
        marginals = marginals.mean(0, keepdims=True)
    return log_softmax(np.log(marginals + 1e-6) + state.get("log_weights", 0)).astype(np.float32)


def run_forward_backward(scores: Array, transitions: Array, boundaries: Array) -> ChainPosterior:
    """Run the scaled forward-backward algorithm on concatenated sequences.

    Parameters
    ----------
    scores
        (T, C) log potential of each class at each frame.
    transitions
        (C, C) log potential of moving from the row's class to the column's.
    boundaries
        (sequences + 1,) index of each sequence's first frame, followed by T.
    """
    return ChainPosterior(*_run_forward_backward_kernel(scores, transitions, boundaries))


def _build_features(state: State, track: Track) -> Array:
    """Standardise the values, zero the invalid frames and append a constant column."""
    values = (track.values - state["mean"]) / state["scale"] * track.valid[:, None]
    return np.pad(
        values / np.sqrt(np.float32(values.shape[1])), ((0, 0), (0, 1)), constant_values=1
    )


@numba.njit(cache=True, fastmath={"reassoc", "contract"})
def _run_forward_backward_kernel(
    scores: Array, transitions: Array, boundaries: Array
) -> tuple[float, Array, Array]:
    class_count, potentials = scores.shape[1], np.exp(transitions)
    emissions, forward, norms = np.empty_like(scores), np.zeros_like(scores), np.empty(len(scores))
    pair_sums, log_partition = np.zeros_like(potentials), 0.0
    for sequence in range(len(boundaries) - 1):
        start, end = boundaries[sequence], boundaries[sequence + 1]
        for t in range(start, end):
            max_score = scores[t].max()
            emissions[t] = np.exp(scores[t] - max_score)
            for i in range(class_count):
                for j in range(class_count):
                    forward[t, j] += forward[t - 1, i] * potentials[i, j] if t > start else i == j
            forward[t] *= emissions[t]
            norms[t] = forward[t].sum()
            forward[t] /= norms[t]
            log_partition += max_score + np.log(norms[t])
        # The backward pass turns `forward` into the marginals, in place.
        backward = np.ones(class_count)
        for t in range(end - 1, start, -1):
            message = emissions[t] * backward / norms[t]
            for i in range(class_count):
                backward_sum, previous_forward = 0.0, forward[t - 1, i]
                for j in range(class_count):
                    backward_sum += potentials[i, j] * message[j]
                    pair_sums[i, j] += previous_forward * message[j]
                backward[i] = backward_sum
            forward[t - 1] *= backward
    return log_partition, forward, pair_sums * potentials
