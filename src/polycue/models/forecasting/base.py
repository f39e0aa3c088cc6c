"""The base class of forecasters, which joins streams and converts to and from the data's units."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.errors import InputError
from polycue.models.base import Clip, Dataset, Model, TaskKind
from polycue.models.forecasting.history import History, build_history, fit_units, get_stream_columns
from polycue.models.forecasting.joined_streams import join_streams

MAX_BLOCK_WIDTH = 300
"""More features are forecast in independent blocks, so that the cost is linear in their count."""

type ForecastFunction = Callable[[History], Array]
"""Maps one clip's history to the standardised change after each row, (rows, horizons, D)."""


class Forecaster(Model):
    """A model that predicts changes from a `History`. Its fusion is the same model on all streams.

    A clip's forecasts have the rows of its first stream and the columns of all its streams.
    """

    kinds: ClassVar[tuple[TaskKind, ...]] = ("forecast",)

    @abstractmethod
    def fit_history(self, history: History, data: Dataset) -> State:
        """Learn the changes at `data.horizons`. The clips of a group are adjacent in `history`."""

    @abstractmethod
    def build_forecast_function(self, state: State) -> ForecastFunction:
        """Build the forecast function of `state`.

        `state` holds the arrays of `fit_history`, `scale` from `fit_units`, and `horizons`.
        """

    def fit_stream(self, data: Dataset, stream: str) -> State:
        return self._fit_streams(data, [stream])

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        forecast_changes = self._build_block_function(state)
        stream_columns = get_stream_columns(state)
        forecasts = []
        for clip in clips:
            clip = clip.only(list(stream_columns))
            joined = join_streams(clip)
            columns = np.concatenate([stream_columns[name] for name in clip.streams])
            changes = forecast_changes(build_history([clip], state))[..., columns]
            values = joined.values[:, None] + changes * state["scale"][columns]
            forecasts.append(np.where(joined.has_started[:, None], values, 0).astype(np.float32))
        return forecasts

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        if len(states) == 1:
            return dict(*states.values())
        return self._fit_streams(data, list(states))

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        """Forecast `clips` with `fusion`, or with a stream's own state if it is the only one."""
        sole_streams = [
            next(iter(clip.streams)) if len(clip.streams) == 1 else "" for clip in clips
        ]
        forecasts: dict[int, Array] = {}
        for stream in dict.fromkeys(sole_streams):
            indices = [index for index, name in enumerate(sole_streams) if name == stream]
            scores = self.score_stream(
                states.get(stream, fusion), [clips[index] for index in indices], stream
            )
            forecasts.update(zip(indices, scores, strict=True))
        return [forecasts[index] for index in range(len(clips))]

    def _fit_streams(self, data: Dataset, streams: Sequence[str]) -> State:
        order = np.argsort(data.groups, kind="stable") if data.groups else range(len(data.clips))
        clips = [data.clips[index].only(streams) for index in order]
        widths = {name: len(track.names) for clip in clips for name, track in clip.streams.items()}
        units = fit_units(clips, widths)
        history = build_history(clips, units)
        max_clip_length = int((history.last_rows - history.first_rows).max()) + 1
        if max_clip_length <= max(data.horizons):
            raise InputError(
                f"forecasting {' + '.join(streams)}: the longest training sequence has "
                f"{max_clip_length} samples, too few for a horizon of {max(data.horizons)}; "
                "lower the task's horizons"
            )
        state = units | {"horizons": np.array(data.horizons)}
        block_count = -(-history.feature_count // MAX_BLOCK_WIDTH)
        if block_count == 1:
            return self.fit_history(history, data) | state
        for index, columns in enumerate(_split_columns(state, block_count)):
            block_state = self.fit_history(history.select_features(columns), data)
            state |= add_key_prefix(f"blocks/{index}", block_state)
        return state | {"block_count": np.array(block_count)}

    def _build_block_function(self, state: State) -> ForecastFunction:
        """Build the forecast function of all features, whether or not `state` has blocks."""
        if "block_count" not in state:
            return self.build_forecast_function(state)
        blocks = []
        for index, columns in enumerate(_split_columns(state, int(state["block_count"]))):
            units = {"scale": state["scale"][columns], "horizons": state["horizons"]}
            block_state = select_key_prefix(f"blocks/{index}", state) | units
            blocks.append((self.build_forecast_function(block_state), columns))
        return lambda history: np.concatenate(
            [function(history.select_features(columns)) for function, columns in blocks], axis=2
        )


def _split_columns(units: State, block_count: int) -> list[Array]:
    return np.array_split(np.arange(len(units["scale"])), block_count)
