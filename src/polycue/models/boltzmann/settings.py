"""The parameters of `mmdcrbm`."""

from typing import Annotated, Literal

from pydantic import Field

from polycue.settings import Settings

HiddenCount = Annotated[int, Field(ge=1, le=4096)]
HistoryLength = Annotated[int, Field(ge=0, le=64)]


class MmdcrbmSettings(Settings):
    """The keys under `models.mmdcrbm`."""

    objective: Literal["hybrid", "paper"] = "hybrid"
    """How the model is trained: `hybrid` minimises the exact label loss, and `paper` uses only
    contrastive divergence."""
    hidden: HiddenCount | dict[str, HiddenCount] = 256
    """Hidden units of each stream: one number, or a map from stream to number."""
    history: HistoryLength | dict[str, HistoryLength] = 2
    """Past frames that each stream is conditioned on: one number, or a map from stream to
    number."""
    epochs: int = Field(default=60, ge=1, le=10_000)
    """Passes over the training data for each stream."""
    learning_rate: float = Field(default=0.015, gt=0, le=1)
    """The peak learning rate of the hybrid objective."""
    contrastive_rate: float = Field(default=0.04, gt=0, le=1)
    """The peak learning rate of the paper's objective."""
    weight_decay: float = Field(default=0.1, ge=0, le=10)
    """Decoupled weight decay of the hybrid objective."""
    generative_weight: float = Field(default=0.001, ge=0, le=100)
    """The weight of contrastive divergence in the hybrid objective."""
    window: float = Field(default=0.5, ge=0, le=60)
    """For `segment`: the length in seconds of the window over which frame scores are averaged."""
    spacing: float = Field(default=0.1, ge=0, le=10)
    """For `segment`: seconds between the past frames. The spacing is at least one frame."""
    fusion_hidden: HiddenCount = 128
    """Hidden units of the fusion layer."""
    fusion_history: HistoryLength = 1
    """Past frames of the streams' hidden units that the fusion layer is conditioned on."""
    fusion_effort: float = Field(default=0.4, gt=0, le=100)
    """Passes over the training data for the fusion layer, as a multiple of `epochs`."""
