"""Writes a study's samples, imputed streams and generation errors to files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from polycue.arrays import Array
from polycue.config.params import resolve_stream_kind
from polycue.config.validate import suggest_nearest
from polycue.errors import InputError
from polycue.export import animation
from polycue.export.receipts import reserve_stem, write_outputs
from polycue.export.table import write_table, write_track
from polycue.features.joint_layouts import list_bones, parse_block_layout
from polycue.generation.generator import Generator
from polycue.generation.metrics import ALL_CLASSES, tabulate_stream_error, tabulate_window_errors
from polycue.models.boltzmann.hidden_features import resample_to_clip_frames
from polycue.plan.study import open_study
from polycue.predictor.baseline_periods import subtract_input_baselines
from polycue.predictor.model import Predictor
from polycue.predictor.task_input import TaskInput, transform_tracks
from polycue.preprocessing.baseline import compute_baseline_means
from polycue.runner.data import load_fold_data
from polycue.tasks.clips import extract_clip
from polycue.text import escape_file_name
from polycue.track import Track

DEFAULT_ERROR_FRAME_COUNT = 40


class StudyGenerator:
    """A `Generator` for the training data of a study's first fold.

    Each `write_*` method yields the path of a file as soon as it is written.

    Parameters
    ----------
    study_directory
        The directory with params.yaml.
    task_name
        A `classify` or `segment` task; None for the first.
    streams
        The streams to generate; empty for all.
    update_count
        Training steps for each Boltzmann machine.
    """

    def __init__(
        self,
        study_directory: Path,
        task_name: str | None,
        streams: Sequence[str],
        *,
        update_count: int,
    ) -> None:
        self.study_directory, self.params = study_directory, open_study(study_directory).params
        task_names = [
            name for name, task in self.params.tasks.items() if task.kind in ("classify", "segment")
        ]
        if not task_names:
            raise InputError("generate needs a classify or a segment task")
        task_name = _check_choice("--task", task_name or task_names[0], task_names)
        self.task = self.params.tasks[task_name]
        self.fold = load_fold_data(study_directory, task_name, reduced=False, uses_baselines=True)
        self.baseline_labels = {
            name: label
            for name in self.fold.mean_baselines
            if (label := self.params.streams[name].baseline)
        }
        self.classes = self.fold.train.classes
        self.generator = Generator(self.fold.train, update_count=update_count)
        self.streams = [
            _check_choice("--stream", name, self.generator.streams)
            for name in streams or self.generator.streams
        ]

    def write_samples(
        self, label: str | None, output_directory: Path, *, frame_count: int | None
    ) -> Iterator[Path]:
        """Write one sample of class `label`, or of each class, for each stream.

        A sample continues the first frames of a training clip for `frame_count` frames; by default
        the class's median length.
        """
        generator = self.generator
        indices = range(len(self.classes)) if label is None else [self._get_class_index(label)]
        for stream in self.streams:
            start_clips = {
                index: clip for clip, index in generator.labeled_clips if stream in clip.streams
            }
            for index in (index for index in indices if index in start_clips):
                (track,) = generator.continue_clips(
                    [start_clips[index]],
                    [index],
                    stream,
                    frame_count=frame_count or generator.compute_median_length(index),
                )
                is_generated = np.arange(len(track.times)) >= generator.history
                self._add_baseline(track, stream, {})
                yield from self._write_track(
                    track, is_generated, stream, output_directory, self.classes[index]
                )

    def write_imputations(
        self, files: Sequence[str], label: str | None, output_directory: Path
    ) -> Iterator[Path]:
        """Impute each stream that is missing from a recording or has gaps in it.

        `files` are as for `Predictor.takes`. `label` is the recordings' class, if known.
        """
        predictor, generator = Predictor(self.study_directory), self.generator
        labels = None if label is None else [self._get_class_index(label)]
        pipelines = {name: self.fold.pipelines[name] for name in generator.streams}
        all_files = predictor.takes(files)
        # Any recording may hold another's baseline. Otherwise only one is in memory at a time.
        readings = [predictor.read(item) for item in all_files if self.baseline_labels]
        for number, recording in enumerate(readings or map(predictor.read, all_files), 1):
            time_base = recording.compute_time_base(generator.streams)
            features = {
                name: track for name in pipelines if (track := recording.features(name, self.task))
            }
            (changes,) = subtract_input_baselines(
                [TaskInput(recording, time_base, [], features)],
                readings or [recording],
                self.baseline_labels,
            )
            (tracks,) = transform_tracks([(recording, changes)], pipelines)
            tracks = {name: time_base.align_track(name, track) for name, track in tracks.items()}
            clip = extract_clip(tracks, time_base.start, time_base.end, rate=generator.rate)
            if not clip.streams:
                raise InputError(
                    f"{recording.files.name}: has none of the streams {', '.join(pipelines)}"
                )
            for stream in self.streams:
                is_generated = np.ones(len(clip.times), bool)
                if stream in clip.streams:
                    is_generated = ~resample_to_clip_frames(clip, clip.streams[stream])[1]
                if is_generated.any():
                    (track,) = generator.impute_stream([clip], stream, labels)
                    track.times[:] += time_base.start
                    own_baseline = {}
                    if stream in self.baseline_labels and stream in changes:
                        own_baseline = _recover_baseline(features[stream], changes[stream])
                    self._add_baseline(track, stream, own_baseline)
                    name, inputs = f"{number}_{recording.files.name}", recording.files.paths
                    yield from self._write_track(
                        track, is_generated, stream, output_directory, name, inputs
                    )

    def write_errors(self, output_directory: Path, *, frame_count: int | None) -> Iterator[Path]:
        """Write the held-out errors for windows of up to `frame_count` frames and whole streams."""
        generator, held_out = self.generator, self.fold.held_out
        frame_count = frame_count or DEFAULT_ERROR_FRAME_COUNT
        window_rows, stream_rows = [], []
        for stream in self.streams:
            if rows := tabulate_window_errors(generator, held_out, stream, frame_count=frame_count):
                path = output_directory / f"errors.{escape_file_name(stream)}.png"
                write = partial(animation.write_error_curves, rows, overall_class=ALL_CLASSES)
                yield _write_file(path, write)
            window_rows += rows
            stream_rows += tabulate_stream_error(generator, held_out, stream)
        for name, rows in (("window_errors.csv", window_rows), ("stream_errors.csv", stream_rows)):
            if rows:
                yield _write_file(output_directory / name, partial(write_table, rows))

    def _get_class_index(self, label: str) -> int:
        return self.classes.index(_check_choice("--label", label, self.classes))

    def _add_baseline(self, track: Track, stream: str, own_baseline: Mapping[str, float]) -> None:
        """Add `own_baseline` to `track` in place; the mean baseline for a column that it lacks."""
        baseline = {**self.fold.mean_baselines.get(stream, {}), **own_baseline}
        track.values[:] += [baseline.get(name, 0.0) for name in track.names]

    def _write_track(
        self,
        track: Track,
        is_generated: Array,
        stream: str,
        output_directory: Path,
        name: str,
        inputs: Sequence[Path] = (),
    ) -> list[Path]:
        """Write the files of `track`, which may have been imputed from the files `inputs`."""
        name, tag = escape_file_name(name), f".{escape_file_name(stream)}"
        stem = output_directory / f"{name}{tag}"
        if inputs:
            stem = reserve_stem(output_directory, name, inputs, tag)
        return write_outputs(stem, inputs, partial(self._render_track, track, is_generated, stream))

    def _render_track(
        self, track: Track, is_generated: Array, stream: str, stem: Path
    ) -> Iterator[Path]:
        """Write `track` as a table, and as an animation if possible or else as a plot."""
        values = np.column_stack([track.values, is_generated]).astype(np.float32)
        path, rate = Path(f"{stem}.csv"), self.generator.rate
        write_track(Track(track.times, values, track.valid, (*track.names, "generated")), path)
        yield path

        blocks = {block: track.values[:, columns] for block, columns in track.blocks.items()}
        settings, path = self.params.streams[stream], Path(f"{stem}.gif")
        has_joints = settings.kind in ("skeleton", "body")
        if has_joints and (block := _find_block(blocks, "positions", "posture")):
            layout = parse_block_layout(track.names[track.blocks[block]], settings.layout)
            joints = blocks[block].reshape(len(is_generated), -1, layout.dimension_count)
            if layout.dimension_count == 2:  # image coordinates, in which y points down
                joints = np.pad(joints * (1, -1), ((0, 0), (0, 0), (0, 1)))
            elif settings.kind == "body":
                joints = joints * (1, -1, -1)
            bones = list_bones(layout.indices)
            animation.write_skeleton_gif(joints, bones, is_generated, path, rate=rate)
        elif settings.kind != "depth" and (block := _find_block(blocks, "pixels", "lip_pixels")):
            width = self._get_image_width(stream, block)
            images = blocks[block].reshape(len(is_generated), -1, width)
            animation.write_frames_gif(images, is_generated, path, rate=rate)
        else:
            path = Path(f"{stem}.png")
            animation.write_trace_plot(track, is_generated, path)
        yield path

    def _get_image_width(self, stream: str, block: str) -> int:
        settings = resolve_stream_kind(self.params, stream).model_dump()
        if "pixel_step" in settings:
            return settings["width"] // settings["pixel_step"]
        return settings["lip_size" if block == "lip_pixels" else "pixel_size"]


def _recover_baseline(features: Track, changes: Track) -> dict[str, float]:
    """Return the value that was subtracted from each measured column of `features`."""
    differences = replace(changes, values=features.values - changes.values)
    return compute_baseline_means(differences, -np.inf, np.inf)


def _write_file(path: Path, write: Callable[[Path], None]) -> Path:
    """Write `path` by calling `write` with a temporary path, under a receipt."""

    def write_temporary(stem: Path) -> list[Path]:
        write(temporary := Path(f"{stem}{path.suffix}"))
        return [temporary]

    return write_outputs(path.with_suffix(""), (), write_temporary)[0]


def _find_block(blocks: Mapping[str, Array], *names: str) -> str | None:
    return next((name for name in names if name in blocks), None)


def _check_choice(option: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise InputError(
            f"{option}: {value} is not a valid choice; {suggest_nearest(value, choices)}"
        )
    return value
