"""The interface that every model implements, and the data types that it receives."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from polycue.arrays import Array, State
from polycue.settings import Settings
from polycue.track import Track, compute_frame_times

TaskKind = Literal["classify", "regress", "segment", "forecast"]
IGNORED = -1
"""Target value of a frame that is excluded from training."""


@dataclass(frozen=True)
class Clip:
    """One example: the features of each stream at its own rate, with times relative to the start.

    Features are standardized or whitened, except for `forecast`, where they keep their units.
    """

    streams: Mapping[str, Track]
    """Omits a stream that is missing or has no valid frame in this clip."""
    duration: float
    """Seconds."""
    rate: float
    """The task's frames per second; the same in every clip."""

    def __repr__(self) -> str:
        return f"<Clip of {self.duration:g} s: {', '.join(self.streams) or 'no stream'}>"

    @property
    def times(self) -> Array:
        """Start times, in seconds, of the frames that a `segment` task labels."""
        return compute_frame_times(self.duration, self.rate)

    def slice_time(self, start: float, end: float) -> Clip:
        """Cut out [`start`, `end`) seconds, omitting the streams that have no valid frame there.

        A track with a single frame is part of every result.
        """
        streams = {}
        for name, track in self.streams.items():
            is_static = len(track.times) == 1
            part = replace(track, times=np.zeros(1)) if is_static else track.slice_time(start, end)
            if part.valid.any():
                streams[name] = part
        return Clip(streams, end - start, self.rate)

    def only(self, streams: Sequence[str]) -> Self:
        """Return a copy without the streams that are not listed in `streams`."""
        tracks = {name: track for name, track in self.streams.items() if name in streams}
        return replace(self, streams=tracks)


@dataclass(frozen=True)
class Dataset:
    """Training data. A model has access to no other data during fitting."""

    kind: TaskKind
    clips: Sequence[Clip]
    targets: Sequence[Array]
    """One array per clip. classify: (1,) class index. regress: (1,) value. segment: a class index
    or IGNORED for each of `clip.times`. forecast: empty, since future samples are the targets."""
    classes: tuple[str, ...] = ()
    """Class names. Each occurs in `targets`, unless the clips were filtered to one stream."""
    groups: Sequence[str] = ()
    """Subject group of each clip, for models that hold out groups to tune hyperparameters."""
    class_weights: Array | None = None
    """(classes,) loss weights with a mean of 1 over the targets; None for no weighting."""
    horizons: tuple[int, ...] = ()
    """For `forecast`: the numbers of samples ahead to predict."""
    seed: int = 0
    """The source of all randomness in fitting."""
    device: str = "cpu"
    """The torch device for training. Scoring runs on the CPU."""
    frame_stride: int = 1
    """For `segment`: the number of the task's frames in one step of a model."""
    effort: float = 1.0
    """The fraction of its usual updates, trees or kernels that a model spends on this data."""
    origin_indices: Sequence[int] = ()
    """Set by `select_clips`; see `get_origin_indices`."""

    def __repr__(self) -> str:
        classes = f", {len(self.classes)} classes" if self.classes else ""
        return f"<Dataset for {self.kind}: {len(self.clips)} clips{classes}>"

    def count_classes(self) -> Array:
        """Return the (classes,) numbers of labelled clips or frames."""
        targets = np.concatenate([*self.targets, np.empty(0, int)])
        return np.bincount(targets[targets != IGNORED], minlength=len(self.classes))

    def get_origin_indices(self) -> Sequence[int]:
        """Return the index of each clip in the dataset that this one was selected or cut from."""
        return self.origin_indices or range(len(self.clips))

    def select_clips(self, indices: Sequence[int]) -> Self:
        """Return a copy with the clips at `indices`, which may repeat.

        For `classify`, the classes are reweighted so that their prior is unchanged.
        """
        origins = self.get_origin_indices()
        selection = replace(
            self,
            origin_indices=[origins[index] for index in indices],
            clips=[self.clips[index] for index in indices],
            targets=[self.targets[index] for index in indices] if self.targets else [],
            groups=[self.groups[index] for index in indices] if self.groups else [],
        )
        if self.kind != "classify" or len(indices) in (0, len(self.clips)):
            return selection
        counts = selection.count_classes()
        weights = np.maximum(self.count_classes(), 1) / np.maximum(counts, 1)
        if self.class_weights is not None:
            weights *= self.class_weights
        return replace(selection, class_weights=weights * counts.sum() / (weights @ counts))

    def select_streams(self, streams: Sequence[str]) -> Self:
        """Return a copy with only `streams`, and only the clips that have any of them."""
        clips = [clip.only(streams) for clip in self.clips]
        indices = [index for index, clip in enumerate(clips) if clip.streams]
        return replace(self, clips=clips).select_clips(indices)


class Model(Settings):
    """The parameters under `models.<name>`, and the methods that fit and score with them.

    A model stores no fitted values: fitting returns a `State`, and scoring receives it. The state
    contains everything that scoring needs from the training data (kind, classes, stream order).
    A model's module is imported to validate parameters, so heavy imports belong inside methods.

    Fields named `fusion_*` are reset to their defaults for `fit_stream` and `score_stream`, so
    changing one retrains no unimodal model.

    Scores are one array per clip, and do not depend on the other clips in the same call:

    - classify: (1, classes) log-probabilities
    - segment: (frames, classes) log-probabilities
    - regress: (1, 1)
    - forecast: (samples, horizons, features)

    Log-probabilities are posteriors under the prior of `late_fusion.compute_log_prior`.
    """

    kinds: ClassVar[tuple[TaskKind, ...]]
    """The task kinds that the model supports."""
    per_stream: ClassVar[tuple[str, ...]] = ()
    """Names of the fields that also accept a mapping from stream name to value."""
    reads_pooled_columns: ClassVar[bool] = True
    """Whether the model receives the columns of `pooling.find_pooled_columns` beside others."""
    max_samples_per_frame: ClassVar[int] = 0
    """For `segment`: up to how many samples in a frame the model reads singly. It then needs no
    energy columns."""
    uses_effort: ClassVar[bool] = False
    """Whether the model trains faster with a lower `Dataset.effort`."""
    cost: ClassVar[int] = 1
    """Approximate seconds to fit a small study; the slowest work is scheduled first."""

    def for_stream(self, stream: str) -> Self:
        """Return a copy with only the settings that affect `stream`; the rest have defaults."""
        field_values = {}
        for name, value in self:
            if name in self.per_stream and isinstance(value, dict):
                if stream in value:
                    field_values[name] = value[stream]
            elif not name.startswith("fusion_"):
                field_values[name] = value
        return type(self)(**field_values)

    @abstractmethod
    def fit_stream(self, data: Dataset, stream: str) -> State:
        """Fit a unimodal model. Every clip of `data` contains `stream` and no other stream."""

    @abstractmethod
    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        """Score `clips`, which all contain `stream`, with a `state` from `fit_stream`."""

    @abstractmethod
    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        """Fit the fusion of one or more unimodal `states`, keyed by stream name.

        Every clip of `data` contains at least one of these streams.
        """

    @abstractmethod
    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        """Score `clips` with the `fusion` state from `fit_fusion` and the unimodal `states`.

        Each clip may contain any non-empty subset of the streams.
        """
