"""Scoring of clips that may lack the requested streams."""

from collections.abc import Callable, Sequence

from polycue.arrays import Array
from polycue.models.base import Clip


def score_available_clips(
    score_clips: Callable[[Sequence[Clip]], list[Array]],
    clips: Sequence[Clip],
    streams: Sequence[str],
) -> list[Array | None]:
    """Restrict `clips` to `streams`, and call `score_clips` on those that still have a stream.

    Returns one entry per clip: its scores, or None if it contains none of `streams`.
    """
    restricted_clips = [clip.only(streams) for clip in clips]
    available_clips = [clip for clip in restricted_clips if clip.streams]
    scores = iter(score_clips(available_clips) if available_clips else [])
    return [next(scores) if clip.streams else None for clip in restricted_clips]
