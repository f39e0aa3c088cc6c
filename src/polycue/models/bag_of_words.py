"""The bag-of-words baseline: an SVM on histograms of vector-quantized frames."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset
from polycue.models.two_stage import TwoStageModel, build_code_track
from polycue.track import Track

MAX_TRAINING_FRAMES = 20_000
"""The codebook is fitted on at most this many frames, subsampled evenly."""


class SvmBow(TwoStageModel):
    """An SVM on how often each typical frame (a k-means "word") occurs in a clip or window."""

    words: int = Field(default=100, ge=2, le=4096)
    """The number of typical frames to learn; fewer if the data has fewer distinct frames."""

    def fit_encoder(self, data: Dataset, stream: str) -> State:
        from sklearn.cluster import KMeans

        tracks = [clip.streams[stream] for clip in data.clips]
        frames = np.concatenate([_append_deltas(track)[track.valid] for track in tracks])
        frames = frames[:: -(-len(frames) // MAX_TRAINING_FRAMES)]
        word_count = min(self.words, len(np.unique(frames, axis=0)))
        kmeans = KMeans(word_count, n_init=1, max_iter=30, random_state=data.seed).fit(frames)
        return {"words": kmeans.cluster_centers_, "whole": np.array(data.kind == "classify")}

    def encode_clips(self, state: State, clips: Sequence[Clip], stream: str) -> list[Track]:
        codebook, is_clip_level = state["words"], state["whole"]
        code_tracks = []
        for track in (clip.streams[stream] for clip in clips):
            word_indices = ((codebook**2).sum(1) - 2 * _append_deltas(track) @ codebook.T).argmin(1)
            one_hot = word_indices[:, None] == np.arange(len(codebook))
            if is_clip_level:
                sqrt_histogram = np.sqrt(one_hot[track.valid].mean(0, keepdims=True))
                code_tracks.append(build_code_track(np.zeros(1), sqrt_histogram, np.ones(1, bool)))
            else:
                code_tracks.append(build_code_track(track.times, one_hot, track.valid))
        return code_tracks


def _append_deltas(track: Track) -> Array:
    values = track.values.astype(np.float32)
    return np.hstack([values, np.diff(values, axis=0, prepend=values[:1])])
