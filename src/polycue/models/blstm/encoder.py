"""Extraction of the classifier's inputs with trained networks (the paper's figure 1)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from polycue.arrays import Array, State, select_key_prefix
from polycue.models.base import Clip
from polycue.models.blstm.network import BlstmNetwork, augment_windows
from polycue.models.blstm.settings import ClassifierSettings
from polycue.models.blstm.windows import WindowedStream
from polycue.models.nn.serialization import load_state
from polycue.models.nn.training import use_seed

CHUNK_SIZE = 512
"""Frames whose windows and features are in memory at once."""
UNIMODAL_CLASSIFIER = ClassifierSettings()
"""The paper's best classifier, which the state of every stream includes."""


class BlstmEncoder:
    """The trained networks of one stream, rebuilt from its `state`."""

    def __init__(self, stream: str, state: State, hidden_size: int) -> None:
        self.stream, self.state = stream, state
        with use_seed(0):  # Weight initialization must not advance the caller's generator.
            self._networks = [
                load_state(
                    BlstmNetwork(stop - start, hidden_size, len(state["prior"])),
                    select_key_prefix(f"network{index}", state),
                )
                for index, (start, stop) in enumerate(state["columns"].tolist())
            ]

    def load_frames(self, clips: Sequence[Clip]) -> WindowedStream:
        """Load this stream from `clips`, with the window and normalization used in training."""
        return WindowedStream(clips, self.stream, int(self.state["columns"].max()), self.state)

    def select_networks(self, classifier: ClassifierSettings) -> list[int]:
        """Return the indices of the networks for `classifier.fusion_descriptors`."""
        descriptors = classifier.fusion_descriptors
        names = enumerate(self.state["names"])
        return [index for index, name in names if not descriptors or name in descriptors]

    @torch.no_grad()
    def extract_features(
        self,
        frames: WindowedStream,
        centers: Array,
        classifier: ClassifierSettings,
        augmentation: float,
    ) -> list[Array]:
        """Extract `classifier.fusion_features` for the windows at frame indices `centers` (B,).

        `augmentation` is the strength for `augment_windows`. Returns one (B, F) array per selected
        network: its states at the centre of each window, or for `low` the flattened window.
        """
        frame_indices, clip_medians = frames.locate_windows(centers)
        center_step = frame_indices.shape[1] // 2
        features = []
        for index in self.select_networks(classifier):
            columns = slice(*self.state["columns"][index])
            windows = torch.tensor(frames.values[frame_indices, columns])
            medians = torch.tensor(clip_medians[..., columns])
            if augmentation:
                windows, medians = augment_windows(windows, medians, augmentation)
            if classifier.fusion_features == "low":
                features.append(windows.flatten(1).numpy())
                continue
            states = self._networks[index](windows, medians)[:, center_step].numpy().copy()
            layer1, layer2 = np.hsplit(states, 2)
            states_by_name = {"layer1": layer1, "layer2": layer2, "both": states}
            features.append(states_by_name[classifier.fusion_features])
        return features


class FeatureSource(NamedTuple):
    """A stream's encoder and its frames. Sources that are used together cover the same clips."""

    encoder: BlstmEncoder
    frames: WindowedStream


def load_encoders(states: Mapping[str, State], hidden_size: int) -> list[BlstmEncoder]:
    """Rebuild the encoder of each stream in `states`, sorted by stream name."""
    return [BlstmEncoder(stream, states[stream], hidden_size) for stream in sorted(states)]


def extract_head_inputs(
    sources: Sequence[FeatureSource],
    centers: Array,
    classifier: ClassifierSettings,
    augmentation: float = 0.0,
) -> list[Array]:
    """Return the (B, F) input of each classifier head for the frame indices `centers` (B,).

    Feature-level fusion has one head on the concatenated features of all networks. Decision-level
    fusion has one head per network.
    """
    features = [
        network_features
        for encoder, frames in sources
        for network_features in encoder.extract_features(frames, centers, classifier, augmentation)
    ]
    return [np.hstack(features)] if classifier.fusion_level == "feature" else features
