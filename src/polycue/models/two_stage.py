"""Base class of two-stage models: an unsupervised frame encoder, then a classifier."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.base import Clip, Dataset
from polycue.models.late_fusion import LateFusionModel
from polycue.models.svm import Svm
from polycue.track import Track, build_block_names


class TwoStageModel(LateFusionModel):
    """Encodes each stream, classifies the codes (by default with `svm`), and fuses the scores."""

    kinds = ("classify", "segment")

    @abstractmethod
    def fit_encoder(self, data: Dataset, stream: str) -> State:
        """Fit an encoder to the frames of `stream`, without using `data.targets`."""

    @abstractmethod
    def encode_clips(self, state: State, clips: Sequence[Clip], stream: str) -> list[Track]:
        """Return one track of codes per clip, using a `state` from `fit_encoder`."""

    def fit_classifier(self, data: Dataset, stream: str) -> State:
        """Fit the classifier on `data`, in which `stream` contains codes."""
        return Svm().fit_stream(data, stream)

    def score_classifier(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        """Score encoded `clips` with a `state` from `fit_classifier`."""
        return Svm().score_stream(state, clips, stream)

    def fit_stream(self, data: Dataset, stream: str) -> State:
        encoder_state = self.fit_encoder(data, stream)
        encoded_clips = self._replace_with_codes(encoder_state, data.clips, stream)
        classifier_state = self.fit_classifier(replace(data, clips=encoded_clips), stream)
        return add_key_prefix("code", encoder_state) | add_key_prefix("top", classifier_state)

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        encoded_clips = self._replace_with_codes(select_key_prefix("code", state), clips, stream)
        return self.score_classifier(select_key_prefix("top", state), encoded_clips, stream)

    def _replace_with_codes(
        self, encoder_state: State, clips: Sequence[Clip], stream: str
    ) -> list[Clip]:
        pairs = zip(clips, self.encode_clips(encoder_state, clips, stream), strict=True)
        return [replace(clip, streams={stream: track}) for clip, track in pairs]


def build_code_track(times: Array, values: Array, valid: Array) -> Track:
    """Wrap codes `values` (T, K) in a float32 track with the columns `code/0`, `code/1`, ..."""
    return Track(
        times, values.astype(np.float32), valid, build_block_names("code", values.shape[1])
    )
