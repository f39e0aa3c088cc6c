"""Two-stage baselines: an SVM or a linear-chain CRF on the hidden units of an RBM or a CRBM."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset
from polycue.models.two_stage import TwoStageModel
from polycue.track import Track


class SvmRbm(TwoStageModel):
    """An SVM on the hidden means of an RBM that is trained without labels."""

    cost: ClassVar[int] = 5

    hidden: int = Field(default=100, ge=1, le=4096)
    """Hidden units of each stream's machine."""
    epochs: int = Field(default=15, ge=1, le=10_000)
    """Passes of contrastive divergence over the training frames."""

    def fit_encoder(self, data: Dataset, stream: str) -> State:
        from polycue.models.boltzmann.hidden_features import fit_unsupervised_machine

        history_length = getattr(self, "history", 0)  # Only the conditional subclasses have one.
        return fit_unsupervised_machine(
            data,
            stream,
            hidden_count=self.hidden,
            history_length=history_length,
            epochs=self.epochs,
        )

    def encode_clips(self, state: State, clips: Sequence[Clip], stream: str) -> list[Track]:
        from polycue.models.boltzmann.hidden_features import compute_hidden_features

        return compute_hidden_features(state, clips, stream)


class SvmCrbm(SvmRbm):
    """An SVM on the hidden means of a conditional RBM that is trained without labels."""

    history: int = Field(default=5, ge=1, le=64)
    """Past frames that the machine is conditioned on."""


class CrfRbm(SvmRbm):
    """A linear-chain CRF on the hidden means of an RBM that is trained without labels."""

    def fit_classifier(self, data: Dataset, stream: str) -> State:
        from polycue.models.boltzmann.crf import fit_crf

        return fit_crf(data, stream)

    def score_classifier(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        from polycue.models.boltzmann.crf import score_crf

        return [score_crf(state, clip.streams[stream]) for clip in clips]


class CrfCrbm(CrfRbm, SvmCrbm):
    """A linear-chain CRF on the hidden means of a conditional RBM trained without labels."""
