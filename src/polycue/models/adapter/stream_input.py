"""The steps between a stream's reduced features and a model, and their fitted values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.adapter.energy import append_energy, fit_energy
from polycue.models.adapter.imputation import fit_donors, impute_columns
from polycue.models.adapter.sampling import choose_sample_rate, equalize_gaps, match_sample_rate
from polycue.models.adapter.windows import choose_window, cut_training_windows
from polycue.models.base import Clip, Dataset, Model
from polycue.models.gaps import fill_gaps
from polycue.models.pooling import choose_step_count, find_pooled_columns
from polycue.track import Track

MIN_STEP_SECONDS = 0.1
"""The models that label frames smooth their input over about this long."""
MAX_ENERGY_CLIP_COUNT = 32


@dataclass(frozen=True)
class StreamInput:
    """How one stream is prepared for a model."""

    rate: float
    """The sample rate in Hz; 0 if the stream has none."""
    window: float
    """The length in seconds of the windows that a clip is cut into; 0 for whole clips."""
    donors: Array
    """From `fit_donors`."""
    energy: State
    """From `fit_energy`."""
    dropped_columns: Array
    """The indices of the columns that the model does not receive."""

    @classmethod
    def fit(cls, data: Dataset, stream: str, model: Model) -> Self:
        """Fit the input of `model` on `data`, whose clips all have `stream`."""
        rate = choose_sample_rate(data, stream)
        data = _match_sample_rates(data, stream, rate)
        is_pooled = find_pooled_columns(data.clips[0].streams[stream].names)
        dropped = np.flatnonzero(
            is_pooled & (not model.reads_pooled_columns and not is_pooled.all())
        )
        fitted = cls(rate, choose_window(data, stream), fit_donors(data, stream), {}, dropped)
        sample_count = max(round(rate / data.clips[0].rate), 1)
        if data.kind == "segment" and sample_count <= model.max_samples_per_frame:
            return fitted
        step = max(1 / data.clips[0].rate, MIN_STEP_SECONDS)
        if data.kind != "segment":
            clips = cut_training_windows(data, fitted.window).clips
            step = float(np.median([clip.duration for clip in clips])) / choose_step_count(clips)
        sample = data.clips[:: -(-len(data.clips) // MAX_ENERGY_CLIP_COUNT)]
        tracks = [fitted.prepare_track(clip.streams[stream], clip.duration, 0) for clip in sample]
        return replace(fitted, energy=fit_energy(tracks, rate * step))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the result of `to_state`."""
        energy = select_key_prefix("energy", state)
        dropped = state.get("dropped_columns", np.empty(0, int))
        return cls(float(state["rate"]), float(state["window"]), state["donors"], energy, dropped)

    def to_state(self) -> State:
        """Return the fitted values as arrays."""
        state = {"rate": np.array(self.rate), "window": np.array(self.window)}
        state |= {"donors": self.donors, "dropped_columns": self.dropped_columns}
        return state | add_key_prefix("energy", self.energy)

    def prepare_track(self, track: Track, duration: float, draw_index: int) -> Track:
        """Return `track`, of a clip of `duration` seconds, without a column mask.

        `draw_index` selects the donor of the missing values, and seeds their noise.
        """
        track = fill_gaps(match_sample_rate(track, self.rate, duration))
        if track.column_valid is not None:
            donor = self.donors[draw_index % len(self.donors)]
            track = impute_columns(track, donor, np.random.default_rng(draw_index))
        if len(self.dropped_columns):
            track = track.select_columns(np.delete(range(len(track.names)), self.dropped_columns))
        return append_energy(self.energy, track)


def prepare_clip(clip: Clip, inputs: Mapping[str, StreamInput], draw_index: int) -> Clip:
    """Apply `StreamInput.prepare_track` to each stream of `clip`."""
    tracks = {
        stream: inputs[stream].prepare_track(track, clip.duration, draw_index)
        for stream, track in clip.streams.items()
    }
    return replace(clip, streams=tracks)


def count_draws(clip: Clip, inputs: Mapping[str, StreamInput]) -> int:
    """Return the number of imputations that `clip` is scored with; 1 if it needs no donor."""
    return max(
        1 if fill_gaps(track).column_valid is None else len(inputs[stream].donors)
        for stream, track in clip.streams.items()
    )


def prepare_training_data(data: Dataset, inputs: Mapping[str, StreamInput]) -> Dataset:
    """Prepare the clips of `data` that have a stream in `inputs`, which share one window."""
    data = data.select_streams(list(inputs))
    for stream, stream_input in inputs.items():
        data = _match_sample_rates(data, stream, stream_input.rate)
        data = equalize_gaps(data, stream, stream_input.rate)
    draw_indices = np.random.default_rng(data.seed).permutation(len(data.clips)).tolist()
    clips = [
        prepare_clip(clip, inputs, draw_index)
        for clip, draw_index in zip(data.clips, draw_indices, strict=True)
    ]
    return cut_training_windows(replace(data, clips=clips), next(iter(inputs.values())).window)


def _match_sample_rates(data: Dataset, stream: str, rate: float) -> Dataset:
    clips = [
        replace(
            clip, streams={**clip.streams, stream: match_sample_rate(track, rate, clip.duration)}
        )
        if (track := clip.streams.get(stream))
        else clip
        for clip in data.clips
    ]
    return replace(data, clips=clips)
