"""Neverova's learned audio feature: mel bands through one convolution and two dense layers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array, State
from polycue.errors import InputError
from polycue.models.nn.serialization import export_state, load_state
from polycue.models.nn.training import train_network, use_seed
from polycue.settings import Stream
from polycue.track import Track, build_block_names

NEEDS = ("log_mel",)
"""The descriptors that this transform takes as input."""

FEATURE_COUNT = 40
WINDOW_OFFSETS = np.arange(-4, 5) * 3
"""The frames of one input window, relative to its centre: 0.25 s at 100 frames a second."""
FILTER_COUNT = 25
KERNEL_SIZE = 5
HIDDEN_SIZE = 128
BATCH_SIZE = 64
MIN_UPDATE_COUNT = 100
MAX_UPDATE_COUNT = 1000
INFERENCE_BATCH_SIZE = 2048


class AudioEncoder(nn.Module):
    """Maps (N, window frames, bands) to (N, FEATURE_COUNT). Only training uses `classifier`."""

    def __init__(self, band_count: int, class_count: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(
            1, FILTER_COUNT, KERNEL_SIZE, stride=2, padding=(0, KERNEL_SIZE // 2)
        )
        output_frames = (len(WINDOW_OFFSETS) - KERNEL_SIZE) // 2 + 1
        output_size = FILTER_COUNT * output_frames * ((band_count + 1) // 2)
        self.dense = nn.Sequential(
            nn.Linear(output_size, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, FEATURE_COUNT)
        )
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(FEATURE_COUNT, class_count))

    def forward(self, windows: Tensor) -> Tensor:
        return self.dense(self.convolution(windows[:, None]).relu().flatten(1)).tanh()


def fit(
    tracks: Sequence[Track], targets: Sequence[Array] | None, stream: Stream, seed: int
) -> State:
    """Train the encoder to classify frames.

    Parameters
    ----------
    tracks
        Training tracks with the descriptor `log_mel`.
    targets
        For each track, a (T,) array of class indices. Frames with a negative index are skipped.

    Returns
    -------
    State
        The input's `mean` and `scale`, and the network's weights.
    """
    labels = np.concatenate(targets) if targets else np.empty(0, int)
    valid = np.concatenate([track.valid for track in tracks])
    labeled_rows = np.flatnonzero(valid & (labels >= 0)) if len(labels) else labels
    if not len(labeled_rows):
        raise InputError("transform: learned_audio needs a classify or segment task with labels")
    bands = np.concatenate([_get_mel_bands(track) for track in tracks])
    state = {
        "mean": bands[labeled_rows].mean(0),
        "scale": np.array(bands[labeled_rows].std() or 1, np.float32),
    }
    bands = (bands - state["mean"]) / state["scale"]
    boundaries = np.cumsum([0, *(len(track.times) for track in tracks)])

    def compute_loss() -> Tensor:
        rows = labeled_rows[torch.randint(len(labeled_rows), (BATCH_SIZE,)).numpy()]
        end_index = np.searchsorted(boundaries, rows, side="right")[:, None]
        first_row, last_row = boundaries[end_index - 1], boundaries[end_index] - 1
        windows = torch.tensor(bands[np.clip(rows[:, None] + WINDOW_OFFSETS, first_row, last_row)])
        level_offsets = 0.2 * torch.randn(BATCH_SIZE, 1, 1)
        logits = network.classifier(network(windows + level_offsets))
        return nn.functional.cross_entropy(logits, torch.tensor(labels[rows]).long())

    update_count = np.clip(3 * len(labeled_rows) // BATCH_SIZE, MIN_UPDATE_COUNT, MAX_UPDATE_COUNT)
    with use_seed(seed):
        network = AudioEncoder(bands.shape[1], int(labels.max()) + 1)
        train_network(network, compute_loss, update_count=int(update_count))
    return state | export_state(network)


@torch.no_grad()
def apply(state: State, track: Track, stream: Stream) -> Track:
    """Return the output of the second dense layer, (T, FEATURE_COUNT), as descriptor `learned`."""
    bands = (_get_mel_bands(track) - state["mean"]) / state["scale"]
    with torch.random.fork_rng(devices=[]):
        network = load_state(AudioEncoder(bands.shape[1], len(state["classifier.1.bias"])), state)
    window_rows = np.clip(np.arange(len(bands))[:, None] + WINDOW_OFFSETS, 0, len(bands) - 1)
    batch_starts = range(INFERENCE_BATCH_SIZE, len(window_rows), INFERENCE_BATCH_SIZE)
    outputs = [network(torch.tensor(bands[rows])) for rows in np.split(window_rows, batch_starts)]
    names = build_block_names("learned", FEATURE_COUNT)
    return Track(track.times, torch.cat(outputs).numpy(), track.valid, names)


def _get_mel_bands(track: Track) -> Array:
    return track.values[:, track.blocks["log_mel"]].astype(np.float32)
