"""Windows centred on frames (the paper's figure 2)."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy.ndimage import uniform_filter1d

from polycue.arrays import Array, State
from polycue.models.base import Clip
from polycue.models.pooling import resample_to_frames
from polycue.models.recording_normalization import normalize_streams


def compute_window_offsets(duration: float, rate: float, *, max_step_count: int) -> Array:
    """Return the frame offsets of a window of `duration` seconds at `rate` frames per second.

    The offsets are evenly spaced and symmetric about 0; there are at most `max_step_count`.
    """
    radius = max(1, round(duration * rate / 2))
    stride = ceil(radius / ((max_step_count - 1) // 2))
    steps_per_side = round(radius / stride)
    return stride * np.arange(-steps_per_side, steps_per_side + 1)


class WindowedStream:
    """The frames of one stream in several clips, concatenated, with windows located by index.

    Frames are smoothed over the stride of `offsets`, so that skipped frames still contribute.

    Parameters
    ----------
    clips
        A clip without `stream` contributes only invalid frames.
    width
        Feature count D of `stream`.
    state
        Has `offsets` from `compute_window_offsets`; `relative`, whether `normalize_recording` is
        applied to each clip, with `min_std`; and `uses_medians`, whether the network receives each
        clip's median. A state of format 1 lacks the last two.
    """

    values: Array
    """(frames, D)."""
    valid: Array
    """(frames,)."""

    def __init__(self, clips: Sequence[Clip], stream: str, width: int, state: State) -> None:
        if state["relative"]:
            clips = normalize_streams(clips, [stream], min_std=float(state.get("min_std", 0)))
        offsets = self._offsets = state["offsets"]
        stride = int(offsets[1] - offsets[0])
        self._boundaries = np.cumsum([0, *(len(clip.times) for clip in clips)])
        self.values = np.zeros((self._boundaries[-1], width), np.float32)
        self.valid = np.zeros(self._boundaries[-1], bool)
        self._medians = np.zeros((len(clips), width), np.float32)
        for index, clip in enumerate(clips):
            if track := clip.streams.get(stream):
                rows = slice(*self._boundaries[index : index + 2])
                values, self.valid[rows] = resample_to_frames(clip, stream)
                uniform_filter1d(values, stride | 1, 0, self.values[rows], mode="nearest")
                if state.get("uses_medians", True):
                    self._medians[index] = np.median(track.values[track.valid], axis=0)

    def locate_windows(self, centers: Array, speeds: Array | float = 1.0) -> tuple[Array, Array]:
        """Locate the windows at the frame indices `centers` (B,), stretched by `speeds` (B, 1).

        Returns
        -------
        frame_indices : (B, steps)
            Rows of `values`, clamped to the clip that contains the centre.
        medians : (B, 1, D)
            The median of that clip, or zeros.
        """
        offsets = np.rint(speeds * self._offsets).astype(int)
        clip_indices = np.searchsorted(self._boundaries, centers, "right")[:, None] - 1
        first, last = self._boundaries[clip_indices], self._boundaries[clip_indices + 1] - 1
        return np.clip(centers[:, None] + offsets, first, last), self._medians[clip_indices]
