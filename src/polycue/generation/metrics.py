"""The error of generated frames on held-out clips (equation 26), with trivial baselines."""

from typing import Any

import numpy as np
import torch

from polycue.arrays import Array
from polycue.generation.generator import Generator, split_by_label
from polycue.models.base import Dataset
from polycue.models.boltzmann.gibbs import compute_generation_error
from polycue.models.boltzmann.hidden_features import resample_to_clip_frames

ALL_CLASSES = "(all)"


def tabulate_window_errors(
    generator: Generator, held_out: Dataset, stream: str, *, frame_count: int
) -> list[dict[str, Any]]:
    """Measure how well `generator` continues the first frames of each held-out clip.

    Returns
    -------
    list of dict
        A row for each class and each window length up to `frame_count`. `generated` is the
        generator's error, and `hold_last` that of repeating the last given frame. A clip counts
        only for the windows in which all its frames are valid.
    """
    pairs = [(clip, label) for clip, label in split_by_label(held_out) if stream in clip.streams]
    if not pairs:
        return []
    clips, labels = zip(*pairs, strict=True)
    errors, first = np.full((len(clips), 2, frame_count), np.nan), generator.history
    tracks = generator.continue_clips(clips, labels, stream, frame_count=frame_count)
    for index, (clip, track) in enumerate(zip(clips, tracks, strict=True)):
        values, valid = resample_to_clip_frames(clip, clip.streams[stream])
        target = values[: int(np.cumprod(valid).sum())][first : first + frame_count]
        if len(target):
            estimates = track.values[first : first + len(target)], values[first - 1]
            errors[index, :, : len(target)] = [
                _compute_error(estimate, target) for estimate in estimates
            ]
    masks = {ALL_CLASSES: np.ones(len(labels), bool)}
    masks |= {name: np.array(labels) == label for label, name in enumerate(held_out.classes)}
    rows = []
    for class_name, mask in masks.items():
        for window in range(frame_count):
            scored = errors[mask & ~np.isnan(errors[:, 0, window]), :, window]
            if len(scored):
                generated, hold_last = scored.mean(0).tolist()
                rows.append(
                    {
                        "stream": stream,
                        "class": class_name,
                        "frames": window + 1,
                        "clips": len(scored),
                        "generated": generated,
                        "hold_last": hold_last,
                    }
                )
    return rows


def tabulate_stream_error(
    generator: Generator, held_out: Dataset, stream: str
) -> list[dict[str, Any]]:
    """Measure how well `generator` generates all of `stream` from the others, without a label.

    Returns
    -------
    list of dict
        One row, with the error of the generator and that of the stream's training mean. Empty if
        no held-out clip has both `stream` and another stream.
    """
    clips = [
        clip
        for clip, _ in split_by_label(held_out)
        if stream in clip.streams and len(clip.streams) > 1
    ]
    if not clips:
        return []
    other_streams = [name for name in generator.streams if name != stream]
    tracks = generator.impute_stream([clip.only(other_streams) for clip in clips], stream)
    errors = []
    for clip, track in zip(clips, tracks, strict=True):
        values, valid = resample_to_clip_frames(clip, clip.streams[stream])
        estimates = track.values[valid], generator.projections[stream]["mean"]
        errors.append([_compute_error(estimate, values[valid])[-1] for estimate in estimates])
    generated, mean = np.mean(errors, axis=0).tolist()
    return [{"stream": stream, "clips": len(clips), "generated": generated, "training_mean": mean}]


def _compute_error(estimate: Array, target: Array) -> Array:
    return compute_generation_error(torch.tensor(estimate), torch.tensor(target)).numpy()
