"""MvLE as a pipeline model: each stream of a clip is pooled into one vector."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State, add_key_prefix
from polycue.models.base import Clip, Dataset, Model
from polycue.models.multiview.network import embed_training_view, predict_log_probabilities
from polycue.models.multiview.settings import MultiviewSettings
from polycue.models.pooling import match_trained_width, pool_clip

MAX_PLOTTED_CLIPS = 300
MAX_PLOTTED_DIMENSIONS = 64


class MvleModel(Model, MultiviewSettings):
    """Multi-view Laplacian eigenmaps: one embedding of all streams, and a network into it."""

    kinds = ("classify",)
    cost = 3

    parts: int = Field(default=4, ge=1, le=32)
    """The number of equal time intervals of a clip whose means are included in its vector."""

    def fit_stream(self, data: Dataset, stream: str) -> State:
        return self._fit_streams(data, [stream])

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        return self._score_clips(state, clips)

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        # The graph spans all streams, so the single-stream states are not used.
        state = self._fit_streams(data, sorted(states))
        if self.method == "raw":
            return state
        return state | add_key_prefix("table/embedding", self._tabulate_embedding(state, data))

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        return self._score_clips(fusion, clips)

    def _pool_clips(self, clips: Sequence[Clip], stream: str) -> Array:
        return np.array([pool_clip(clip, stream, part_count=self.parts) for clip in clips], float)

    def _extract_view(self, data: Dataset, stream: str) -> tuple[Array, Array, Array]:
        """Return the vectors, class indices and clip indices of the clips that have `stream`."""
        clip_indices = np.flatnonzero([stream in clip.streams for clip in data.clips])
        values = self._pool_clips([data.clips[index] for index in clip_indices.tolist()], stream)
        return values, np.concatenate(data.targets)[clip_indices], clip_indices

    def _fit_streams(self, data: Dataset, streams: Sequence[str]) -> State:
        from polycue.models.multiview.fitting import TrainingView, fit_network

        state = fit_network(
            [TrainingView(*self._extract_view(data, stream)) for stream in streams],
            self,
            class_count=len(data.classes),
            seed=data.seed,
            class_weights=data.class_weights,
        )
        return state | {"streams": np.array(streams)}

    def _score_clips(self, state: State, clips: Sequence[Clip]) -> list[Array]:
        """Score `clips`, in one batch for each combination of available streams."""
        indices_by_streams = defaultdict(list)
        for index, clip in enumerate(clips):
            indices_by_streams[frozenset(clip.streams)].append(index)
        scores: dict[int, Array] = {}
        for available_streams, indices in indices_by_streams.items():
            batch = [clips[index] for index in indices]
            views = [
                match_trained_width(
                    self._pool_clips(batch, stream), batch, len(state[f"view{view}/scaler/mean"])
                )
                if stream in available_streams
                else None
                for view, stream in enumerate(state["streams"])
            ]
            log_probabilities = predict_log_probabilities(state, views)
            scores.update(zip(indices, log_probabilities[:, None], strict=True))
        return [scores[index] for index in range(len(clips))]

    def _tabulate_embedding(self, state: State, data: Dataset) -> State:
        """Return the view, class and leading coordinates of evenly spaced training clips."""
        view_names, class_names, coordinates = [], [], []
        for view_index, stream in enumerate(state["streams"]):
            values, labels, _ = self._extract_view(data, stream)
            rows = np.linspace(0, len(labels) - 1, min(len(labels), MAX_PLOTTED_CLIPS)).astype(int)
            view_names += [stream] * len(rows)
            class_names += [data.classes[label] for label in labels[rows]]
            embedding = embed_training_view(state, view_index, values)
            coordinates.append(embedding[rows, :MAX_PLOTTED_DIMENSIONS])
        dimension_columns = {
            f"dimension_{number}": column
            for number, column in enumerate(np.vstack(coordinates).T, start=1)
        }
        return {"view": np.array(view_names), "class": np.array(class_names)} | dimension_columns
