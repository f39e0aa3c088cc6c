"""The parameters under `models.blstm`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from polycue.models.heads import HeadKind
from polycue.settings import Settings


class ClassifierSettings(Settings):
    """The classifier on the trained networks. The defaults are the paper's best configuration."""

    fusion_features: Literal["low", "layer1", "layer2", "both"] = "both"
    """The classifier's input: the states of one LSTM layer or of both, or (`low`) the window of
    descriptor values itself."""
    fusion_classifier: HeadKind = "svm"
    """The type of classifier."""
    fusion_c: float = Field(default=0.1, gt=0, le=1e6)
    """For `softmax` and `svm`: the cost of a training error. Lower values give a smoother model."""
    fusion_level: Literal["feature", "decision"] = "feature"
    """`feature` fits one classifier on the features of all networks. `decision` fits one for each
    network and averages their scores."""
    fusion_descriptors: list[str] | None = Field(default=None, min_length=1)
    """The descriptors whose networks the classifier uses; by default all."""


class BlstmSettings(ClassifierSettings):
    """The networks, their training, and the classifier."""

    window: float = Field(default=1.2, gt=0, le=600)
    """The length in seconds of the window that is centred on each frame."""
    steps: int = Field(default=15, ge=3, le=301)
    """The most frames read from a window. A longer window is sampled at even intervals."""
    relative: bool | None = None
    """For `segment`: normalise features by each recording's own median and standard deviation. By
    default this is done only for brief actions that no posture defines, if recordings differ."""
    networks: Literal["per_descriptor", "joint"] = "per_descriptor"
    """`per_descriptor` trains a network for each descriptor. `joint` trains one network on all
    descriptors of a stream."""
    hidden: int = Field(default=32, ge=1, le=1024)
    """Units in each direction of each of the two layers."""
    epochs: float = Field(default=3, gt=0, le=1000)
    """The number of training windows drawn per labelled frame."""
    max_updates: int = Field(default=600, ge=1, le=1_000_000)
    """The most batches to train a network on, however much data there is. It and
    `classifier_frames` are divided by the frames in one step, as `models.tcn.max_updates` is."""
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    """The peak learning rate."""
    augmentation: float = Field(default=1.0, ge=0, le=3)
    """How strongly training windows are randomly varied in timing and values; 0 for not at all."""
    classifier_frames: int = Field(default=6000, ge=100, le=1_000_000)
    """The number of frames that the classifier is fitted on. Larger data is sampled evenly."""

    @model_validator(mode="after")
    def _check_fusion_descriptors(self) -> Self:
        if self.fusion_descriptors and self.networks == "joint":
            raise ValueError("fusion_descriptors needs `networks: per_descriptor`, not `joint`")
        return self
