"""Visualise generated features as an animated skeleton, animated images or line plots.

In every function, generated frames are orange and measured frames are grey.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from polycue.arrays import Array
from polycue.track import Track

PANEL_SIZE = 240
"""The width of one view in a GIF, in pixels."""
MEASURED_COLOUR = "#555555"
GENERATED_COLOUR = "#d95f02"
MAX_TRACES = 8
MAX_GIF_FRAMES = 600


def write_skeleton_gif(
    joints: Array, bones: Sequence[tuple[int, int]], generated: Array, path: Path, *, rate: float
) -> None:
    """Write a GIF of a skeleton from the front and from the side, up to `MAX_GIF_FRAMES`.

    Parameters
    ----------
    joints : ndarray, shape (T, joints, 3)
        Positions in any unit, with y pointing up.
    bones
        The pairs of joint indices to connect.
    generated : ndarray of bool, shape (T,)
        Which frames were generated.
    path
        The file to write.
    rate
        Frames per second.
    """
    minimum, maximum = joints.min((0, 1)), joints.max((0, 1))
    scale = 0.9 * PANEL_SIZE / ((maximum - minimum).max() or 1)
    positions = (joints - (minimum + maximum) / 2) * scale
    images = []
    for frame, is_generated in zip(positions[:MAX_GIF_FRAMES], generated, strict=False):
        image = Image.new("RGB", (2 * PANEL_SIZE, PANEL_SIZE), "white")
        canvas = ImageDraw.Draw(image)
        colour = GENERATED_COLOUR if is_generated else MEASURED_COLOUR
        for horizontal_axis, centre_x in ((0, PANEL_SIZE / 2), (2, 3 * PANEL_SIZE / 2)):
            points = [
                (centre_x + joint[horizontal_axis], PANEL_SIZE / 2 - joint[1])
                for joint in frame.tolist()
            ]
            for start_joint, end_joint in bones:
                canvas.line([points[start_joint], points[end_joint]], colour, 3)
            for x, y in points:
                canvas.ellipse([x - 3, y - 3, x + 3, y + 3], colour)
        images.append(image)
    _write_gif(images, path, rate)


def write_frames_gif(frames: Array, generated: Array, path: Path, *, rate: float) -> None:
    """Write a GIF of grey frames with a coloured border, up to `MAX_GIF_FRAMES`.

    Parameters
    ----------
    frames : ndarray, shape (T, height, width)
        Grey levels on any scale.
    generated : ndarray of bool, shape (T,)
        Which frames were generated.
    path
        The file to write.
    rate
        Frames per second.
    """
    grey_levels = (255 * (frames - frames.min()) / (np.ptp(frames) or 1)).astype(np.uint8)
    size = PANEL_SIZE, round(PANEL_SIZE * frames.shape[1] / frames.shape[2])
    images = []
    for frame, is_generated in zip(grey_levels[:MAX_GIF_FRAMES], generated, strict=False):
        image = Image.fromarray(frame).resize(size).convert("RGB")
        colour = GENERATED_COLOUR if is_generated else MEASURED_COLOUR
        ImageDraw.Draw(image).rectangle((0, 0, *size), outline=colour, width=4)
        images.append(image)
    _write_gif(images, path, rate)


def write_trace_plot(track: Track, generated: Array, path: Path) -> None:
    """Plot the `MAX_TRACES` features of `track` with the highest variance against time.

    `generated` is a (T,) boolean array of the frames that were generated.
    """
    column_indices = np.sort(np.argsort(-track.values.std(0), kind="stable")[:MAX_TRACES])
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(7, 0.6 + len(column_indices)), layout="constrained")
        panels = figure.subplots(len(column_indices), sharex=True, squeeze=False)[:, 0]
        for axes, column_index in zip(panels, column_indices, strict=True):
            values = track.values[:, column_index]
            measured_values = np.where(generated, np.nan, values)
            axes.plot(track.times, values, color=GENERATED_COLOUR)
            axes.plot(track.times, measured_values, color=MEASURED_COLOUR, linewidth=2)
            axes.set_ylabel(track.names[column_index], rotation=0, ha="right")
        panels[-1].set_xlabel("seconds (grey: measured, orange: generated)")
        figure.savefig(path)


def write_error_curves(
    rows: Sequence[Mapping[str, Any]], path: Path, *, overall_class: str
) -> None:
    """Plot one stream's generation error against the window length, with a curve per class.

    Parameters
    ----------
    rows
        Rows of window_errors.csv, with the keys `stream`, `class`, `frames`, `generated` and
        `hold_last`.
    path
        The image to write.
    overall_class
        The `class` of the rows that average all classes. They come first, and their `hold_last`
        baseline is plotted too.
    """
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(6, 4), layout="constrained")
        axes = figure.subplots()
        for index, class_name in enumerate(dict.fromkeys(row["class"] for row in rows)):
            lengths, errors, baseline = (
                [row[key] for row in rows if row["class"] == class_name]
                for key in ("frames", "generated", "hold_last")
            )
            if class_name == overall_class:
                axes.plot(
                    lengths,
                    errors,
                    color=GENERATED_COLOUR,
                    linewidth=3,
                    label="generated",
                    zorder=3,
                )
                axes.plot(lengths, baseline, "k--", linewidth=2, label="last frame held", zorder=3)
            else:
                label = "generated, each class" if index == 1 else None
                axes.plot(lengths, errors, color="#fdbe85", linewidth=0.8, label=label)
        axes.set(xlabel="window (frames)", ylabel="generation error", title=rows[0]["stream"])
        axes.legend()
        figure.savefig(path)


def _write_gif(images: Sequence[Image.Image], path: Path, rate: float) -> None:
    frame_ms = max(20, round(1000 / rate))  # viewers show a shorter frame for much longer
    images[0].save(path, save_all=True, append_images=images[1:], duration=frame_ms, loop=0)
