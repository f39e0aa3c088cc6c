"""The hidden means of an unsupervised RBM or CRBM, as features for a classifier."""

from collections.abc import Sequence

import numpy as np
import torch

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset
from polycue.models.boltzmann.estimator import Boltzmann
from polycue.models.boltzmann.machine import export_machine, load_machine
from polycue.models.pooling import resample_track
from polycue.models.two_stage import build_code_track
from polycue.track import Track

MAX_SEQUENCE_LENGTH = 64
"""Frames in a training sequence; longer clips are split."""


def resample_to_clip_frames(clip: Clip, track: Track) -> tuple[Array, Array]:
    """Resample `track` to the T frames of `clip`. Returns values (T, D) and validity (T,)."""
    return resample_track(track, len(clip.times) / clip.rate, len(clip.times))


def fit_unsupervised_machine(
    data: Dataset, stream: str, *, hidden_count: int, history_length: int, epochs: int
) -> State:
    """Fit an RBM to `stream` by contrastive divergence; a CRBM if `history_length` is positive."""
    sequences: list[Array] = []
    for clip in data.clips:
        values, valid = resample_to_clip_frames(clip, clip.streams[stream])
        values[~valid] = np.nan
        sequences += np.split(values, range(MAX_SEQUENCE_LENGTH, len(values), MAX_SEQUENCE_LENGTH))
    estimator = Boltzmann(hidden_count, history_length, epochs=epochs, batch=8, seed=data.seed)
    return export_machine(estimator.fit(sequences).machine)


@torch.no_grad()
def compute_hidden_features(state: State, clips: Sequence[Clip], stream: str) -> list[Track]:
    """Compute p(h = 1 | frame, history) of `stream`: a track (T, H) for each of `clips`.

    `state` comes from `fit_unsupervised_machine`.
    """
    layer, no_labels = load_machine(state).top_layer, torch.zeros(0)
    tracks = []
    for clip in clips:
        values, valid = resample_to_clip_frames(clip, clip.streams[stream])
        means = layer.compute_hidden_mean(layer.build_window(torch.tensor(values)), no_labels)
        tracks.append(build_code_track(clip.times, means.numpy(), valid))
    return tracks
