"""The two kernels of a stream: motion similarity and summary statistics."""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State
from polycue.models.base import Clip
from polycue.models.elastic.summaries import apply_scaling, fit_scaling, summarize_clips
from polycue.models.elastic.warping import (
    compute_directions,
    compute_dtw_distances,
    extract_motions,
    fit_principal_axes,
)
from polycue.models.pooling import match_trained_width


class StreamKernels:
    """The kernels of `stream` over N training `clips`, each resampled to `step_count` steps.

    Among the clips that contain the stream, each kernel is centred and has a mean diagonal of 1.
    The rows and columns of the other clips are 0.
    """

    motion: Array
    """(N, N)."""
    summary: Array
    """(N, N)."""

    def __init__(self, clips: Sequence[Clip], stream: str, step_count: int) -> None:
        self._has_stream = np.array([stream in clip.streams for clip in clips])
        stream_clips = [clip for clip in clips if stream in clip.streams]
        motions = extract_motions(stream_clips, stream, step_count)
        axes = fit_principal_axes(motions)
        directions = compute_directions(motions @ axes)
        references = directions.astype(np.float16)
        distances = compute_dtw_distances(directions, references)
        bandwidth = np.array(max(distances.mean(), 1e-2))
        similarities = _compute_similarities(distances, bandwidth)
        mean_similarities = similarities.mean(axis=0)
        summaries = summarize_clips(stream_clips, stream)
        scaling = fit_scaling(summaries, stream_clips[0].streams[stream])
        self._state = scaling | {
            "axes": axes,
            "examples": references,
            "typical": bandwidth,
            "usual": mean_similarities,
        }

        # DTW similarities are not positive semidefinite; absolute eigenvalues make them a kernel.
        similarities -= mean_similarities
        centered = similarities - similarities.mean(axis=1, keepdims=True)
        eigenvalues, eigenvectors = np.linalg.eigh((centered + centered.T) / 2)
        magnitudes = np.abs(eigenvalues)
        scales = np.sqrt(magnitudes + 0.02 * magnitudes.mean() + 1e-6)
        self._basis = (eigenvectors - eigenvectors.mean(axis=0)) / scales

        # Each pair is (motion, summary).
        self._features = similarities @ self._basis, apply_scaling(scaling, summaries).astype(float)
        self._gains = [len(x) / max(np.square(x).sum(), 1e-3 * len(x)) for x in self._features]
        self.motion, self.summary = np.zeros((2, len(clips), len(clips)))
        submatrix = np.ix_(self._has_stream, self._has_stream)
        self.motion[submatrix], self.summary[submatrix] = (
            gain * x @ x.T for gain, x in zip(self._gains, self._features, strict=True)
        )

    def build_state(self, motion_dual: Array, summary_dual: Array) -> State:
        """Build the state for `compute_stream_outputs` from each kernel's (N, K) dual weights."""
        duals = motion_dual, summary_dual
        motion_weights, summary_weights = (
            gain * x.T @ dual[self._has_stream]
            for gain, x, dual in zip(self._gains, self._features, duals, strict=True)
        )
        weights = {"of_motion": self._basis @ motion_weights, "of_summary": summary_weights}
        return self._state | weights


def compute_stream_outputs(state: State, clips: Sequence[Clip], stream: str) -> tuple[Array, Array]:
    """Return the (clips, K) terms that the motion and summary kernels add to the outputs.

    `state` is from `StreamKernels.build_state`, and all `clips` must contain `stream`.
    """
    references = state["examples"]
    motions = extract_motions(clips, stream, references.shape[1]) @ state["axes"]
    distances = compute_dtw_distances(compute_directions(motions), references)
    similarities = _compute_similarities(distances, state["typical"]) - state["usual"]
    summaries = match_trained_width(summarize_clips(clips, stream), clips, len(state["mean"]))
    return similarities @ state["of_motion"], apply_scaling(state, summaries) @ state["of_summary"]


def _compute_similarities(distances: Array, bandwidth: Array) -> Array:
    return np.exp(-np.square(distances / bandwidth, dtype=float))
