"""The network that maps a window of one descriptor to high-level features (figure 3)."""

from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array
from polycue.models.base import IGNORED, Dataset
from polycue.models.blstm.settings import BlstmSettings
from polycue.models.blstm.windows import WindowedStream
from polycue.models.nn.augmentation import compute_channel_redundancy, mix_channels
from polycue.models.nn.input_transform import compute_log_magnitude
from polycue.models.nn.training import compute_class_loss, train_network

BATCH_SIZE = 64
CALIBRATION_WINDOW_COUNT = 512
MIN_UPDATE_COUNT = 20


class BlstmNetwork(nn.Module):
    """Two bidirectional LSTM layers, and the output layer that is used to train them."""

    # The names of the buffer and the submodules are array names in saved models.
    change_scale: Tensor
    """(D,) inverse standard deviation of the deltas."""

    def __init__(self, width: int, hidden_size: int, class_count: int) -> None:
        super().__init__()
        self.register_buffer("change_scale", torch.ones(width))
        self.first = nn.LSTM(4 * width + 2, hidden_size, batch_first=True, bidirectional=True)
        self.second = nn.LSTM(2 * hidden_size, hidden_size, batch_first=True, bidirectional=True)
        self.softmax = nn.Linear(4 * hidden_size, class_count)

    def forward(self, windows: Tensor, medians: Tensor) -> Tensor:
        """Return both layers' states (B, steps, 4 * hidden_size), layer 1 first.

        The LSTM input is `windows` (B, steps, D), their differences from the recordings' `medians`
        (B, 1, D), their deltas, and log magnitudes that do not depend on a movement's direction.
        """
        centered = windows - medians
        deltas = torch.gradient(windows, dim=1)[0] * self.change_scale
        magnitudes = [
            (deltas.abs() + 0.1).log() + 1,
            compute_log_magnitude(deltas),
            compute_log_magnitude(centered),
        ]
        layer1_states, _ = self.first(torch.cat([windows, centered, deltas, *magnitudes], dim=2))
        layer2_states, _ = self.second(layer1_states)
        return torch.cat([layer1_states, layer2_states], dim=2)


def fit_network(
    frames: WindowedStream,
    columns: slice,
    targets: Array,
    data: Dataset,
    settings: BlstmSettings,
) -> BlstmNetwork:
    """Train a network on `columns` of `frames`, and return it on the CPU.

    `targets` has a class index or IGNORED for each frame. The loss covers every step of a window,
    not only its centre, which gives several times the training signal for the same computation.
    """
    rng = np.random.default_rng(data.seed)
    labeled_indices, values = np.flatnonzero(targets != IGNORED), frames.values[:, columns]
    network = BlstmNetwork(values.shape[1], settings.hidden, len(data.classes))
    sample_indices, _ = frames.locate_windows(rng.choice(labeled_indices, CALIBRATION_WINDOW_COUNT))
    delta_std = np.gradient(values[sample_indices], axis=1).std(axis=(0, 1))
    network.change_scale = torch.from_numpy(1 / np.maximum(delta_std, 0.01))
    network.to(data.device)

    def compute_loss() -> Tensor:
        speeds = np.exp(settings.augmentation * rng.uniform(-0.25, 0.25, (BATCH_SIZE, 1)))
        centers = rng.choice(labeled_indices, BATCH_SIZE)
        frame_indices, clip_medians = frames.locate_windows(centers, speeds)
        windows, medians, window_targets = (
            torch.from_numpy(array).to(data.device)
            for array in (values[frame_indices], clip_medians[..., columns], targets[frame_indices])
        )
        states = network(*augment_windows(windows, medians, settings.augmentation))
        return compute_class_loss(network.softmax(states), window_targets, data, smoothing=0.1)

    update_count = max(ceil(settings.epochs * len(labeled_indices) / BATCH_SIZE), MIN_UPDATE_COUNT)
    update_count = min(update_count, ceil(settings.max_updates / data.frame_stride))
    train_network(
        network,
        compute_loss,
        update_count=ceil(data.effort * update_count),
        learning_rate=settings.learning_rate,
        max_gradient_norm=1.0,
    )
    return network.cpu()


def augment_windows(windows: Tensor, medians: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """Simulate other subjects by randomly mixing, scaling, dropping and offsetting channels.

    Unlike `augment_batch`, this mixes deviations from the median, and gives `medians` (B, 1, D)
    the same gains and offsets as `windows` (B, steps, D), plus noise. Returns the new pair.
    """
    redundancy = strength * compute_channel_redundancy(windows)
    noise = strength * torch.randn(3, *medians.shape, device=windows.device)
    gain_noise, offsets, median_noise = noise
    mixed = 0.5 * redundancy * mix_channels(windows - medians)
    gains = (1 + 0.2 * gain_noise) * (torch.rand_like(gain_noise) >= 0.1 * redundancy)
    return (windows + mixed) * gains + offsets / 2, medians * gains + (offsets + median_noise) / 2
