"""Loads a saved model and applies it to new recordings."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from polycue.archive import read_arrays, read_versioned_header
from polycue.arrays import select_key_prefix
from polycue.config.params import AUTO
from polycue.config.task_components import get_task_components
from polycue.config.validate import suggest_nearest, validate_params
from polycue.errors import InputError, raise_input_errors
from polycue.plan.saved_context import restore_stream_context
from polycue.predictor.allowed_code import bind_allowed_code
from polycue.predictor.baseline_periods import subtract_input_baselines
from polycue.predictor.reader_settings import apply_reader_settings
from polycue.predictor.recording_features import RecordingFeatures
from polycue.predictor.recording_files import RecordingFiles, group_recording_files
from polycue.predictor.stream_matching import StreamMatcher
from polycue.predictor.task_input import (
    TaskInput,
    prepare_task_input,
    transform_tracks,
    warn_of_empty_columns,
)
from polycue.predictor.task_prediction import TaskPrediction, predict_task
from polycue.records import Segment
from polycue.streams.base import StreamContext
from polycue.streams.physiology.sensors import ALL_COLUMNS
from polycue.tasks.model_header import ModelHeader
from polycue.tasks.model_migration import migrate_header
from polycue.tasks.reference.fitting import approximate_reference
from polycue.tasks.reference.stream_reference import StreamReference
from polycue.tasks.trained_task import TrainedTask
from polycue.track import Track


class ModelSource(NamedTuple):
    """The arguments of a `Predictor`, from which a worker process loads its own."""

    path: Path
    settings_json: str
    allow_code: tuple[str | Path, ...]


@dataclass(frozen=True)
class Prediction:
    """The predictions for one recording. `prediction[task]` is that task's list of segments."""

    reading: RecordingFeatures
    answers: Mapping[str, TaskPrediction]
    """By task name, for each task that uses a stream of the recording."""

    def __getitem__(self, task: str) -> list[Segment]:
        return self.answers[task].segments

    def __repr__(self) -> str:
        parts = [
            f"{task}: {segments[0].label or 'declined'}"
            if len(segments := self[task]) == 1
            else f"{task}: {len(segments)} intervals"
            for task in self.answers
        ]
        return f"<Prediction for {self.reading.files.name}; {', '.join(parts)}>"

    @property
    def clock_origin(self) -> float | None:
        """The seconds that the files' clock read at time 0; None if their times count from 0."""
        return self.reading.compute_time_base(list(self.reading.extents)).clock_origin


class Predictor:
    """A study's final model. It needs neither the training data nor the cache.

    Parameters
    ----------
    path
        A model.npz, or the directory of a study whose results hold one.
    settings
        By dotted key: options for reading new files, such as `{"streams.wrist.rate": 50}`.
    allow_code
        The Python files or packages of the study's own code that the model may import.

    Attributes
    ----------
    params : Params
        The parameters that the model was trained with.
    tasks : dict of TrainedTask
        By task name.
    """

    def __init__(
        self,
        path: str | Path = ".",
        *,
        settings: Mapping[str, Any] | None = None,
        allow_code: Sequence[str | Path] = (),
    ) -> None:
        path = Path(path)
        if path.is_dir():
            path = path / "results" / "model.npz"
        if not path.is_file():
            raise InputError(f"there is no model at {path}; run `snakemake` or `dvc pull` first")
        try:
            (version, header), arrays = read_versioned_header(path), read_arrays(path)
            self.header = ModelHeader.from_dict(migrate_header(header, version, arrays))
        except zipfile.BadZipFile, KeyError:
            raise InputError(f"{path}: is damaged, or is not a polycue model") from None
        if not self.header.tasks:
            raise InputError(f"{path}: is empty; set evaluate.final_model: true and run again")
        params = validate_params(
            apply_reader_settings(self.header.params, settings or {}),
            origin="--set" if settings else str(path),
        )
        allowed = (allow_code,) if isinstance(allow_code, str | Path) else tuple(allow_code)
        self.params = bind_allowed_code(params, allowed, self.header.files)
        self.source = ModelSource(path.absolute(), json.dumps(dict(settings or {})), allowed)
        self.tasks = {
            name: TrainedTask.load(
                # The header lists the trained models, which need not be today's default members.
                replace(get_task_components(self.params, name), models=self.params.models),
                task_header,
                select_key_prefix(f"tasks/{name}", arrays),
            )
            for name, task_header in self.header.tasks.items()
        }
        self._detector_weights = arrays.get("detector")
        directory = path.absolute().parent
        self._encoder_directories = [directory.parent, directory, Path.cwd()]

    @classmethod
    def from_source(cls, source: ModelSource) -> Self:
        """Load the model of another predictor's `source`."""
        settings = json.loads(source.settings_json)
        return cls(source.path, settings=settings, allow_code=source.allow_code)

    def __repr__(self) -> str:
        return f"<Predictor of {', '.join(self.tasks)} from {', '.join(self.params.streams)}>"

    def predict(
        self, *files: str | Path, model: str | None = None, **streams: str | Path
    ) -> Prediction:
        """Predict every task for one recording.

        Parameters
        ----------
        *files
            Files whose streams can be inferred from their names and formats.
        model
            As in `predict_all`.
        **streams
            Files by stream name. `annotation` names a file with the intervals to label, for a
            task that was trained on the segments of a tier.
        """
        arguments = [*map(str, files), *(f"{name}={path}" for name, path in streams.items())]
        recordings = self.takes(arguments)
        if len(recordings) != 1:
            names = ", ".join(recording.name for recording in recordings)
            raise InputError(
                f"predict() expects 1 recording, but the files form {len(recordings)}"
                f"{f' ({names})' if names else ''}; use predict_all()"
            )
        return self.predict_all([self.read(recordings[0])], model=model)[0]

    def takes(self, arguments: Sequence[str]) -> list[RecordingFiles]:
        """Group `arguments` (files, directories and `STREAM=FILE` strings) into recordings."""
        matcher = StreamMatcher(
            self.params.streams, self.header.files, self._list_training_columns()
        )
        return group_recording_files(arguments, matcher)

    def read(self, take: RecordingFiles) -> RecordingFeatures:
        """Validate the files of one recording. Its features are computed on first use."""
        return RecordingFeatures(take, self.params, self._detector_weights, self._restore_context)

    def predict_all(
        self, readings: Sequence[RecordingFeatures], *, model: str | None = None
    ) -> list[Prediction]:
        """Predict every task for several recordings.

        Parameters
        ----------
        readings
            Results of `read`. If `pools_recordings` is true, all must be of one person.
        model
            The name of a trained model; tasks without it are skipped. By default each task uses
            `auto`, or else its first model.

        Returns
        -------
        list of Prediction
            In the order of `readings`.
        """
        self.check_recording_count(len(readings))
        results: list[dict[str, TaskPrediction]] = [{} for _ in readings]
        requests: list[list[str]] = [[] for _ in readings]
        for task_name, model_name in self.select_models(model).items():
            trained, references = self.tasks[task_name], self.get_references(task_name)
            inputs = {
                index: task_input
                for index, recording in enumerate(readings)
                if (task_input := prepare_task_input(recording, trained, references))
            }
            all_tracks = self.transform_inputs(trained, list(inputs.values()), readings)
            for (index, task_input), tracks in zip(inputs.items(), all_tracks, strict=True):
                member = None if model_name == AUTO else model_name
                results[index][task_name] = predict_task(trained, member, task_input, tracks)
                requests[index].append(task_input.request)
                warn_of_empty_columns(task_name, task_input, references)
        for recording, recording_requests in zip(readings, requests, strict=True):
            if all(recording_requests):
                causes = recording_requests or ["holds no stream that the model can use"]
                raise_input_errors(f"{recording.files.name}: {cause}" for cause in causes)
        return [Prediction(*pair) for pair in zip(readings, results, strict=True)]

    @property
    def pools_recordings(self) -> bool:
        """Whether the recordings of one call are standardised together, as one person's."""
        return self.params.reduce.per_subject and self.header.recordings_per_subject > 1

    @cached_property
    def training_hashes(self) -> frozenset[str]:
        """The hashes of the training files and features; empty if they were not saved."""
        return frozenset(x for entry in self.header.files.values() for x in entry.get("hashes", ()))

    def _restore_context(self, stream: str, context: StreamContext) -> StreamContext:
        state = self.header.files.get(stream, {}).get("extraction")
        return restore_stream_context(context, state, self._encoder_directories)

    def check_recording_count(self, count: int) -> None:
        """Raise `InputError` if `count` recordings are too few to standardise together."""
        min_count = round(self.header.recordings_per_subject / 2)
        # One recording with one label would be standardised to the same values for every label.
        if any(getattr(task, "target_columns", ()) for task in self.params.tasks.values()):
            min_count = max(2, min_count)
        if self.pools_recordings and count < min_count:
            raise InputError(
                f"this model subtracts each person's mean (reduce.per_subject), so it needs at "
                f"least {min_count} varied recordings of one person at once, not {count}"
            )

    def get_references(self, task_name: str) -> Mapping[str, StreamReference]:
        """Return the task's references by stream name, approximated if it was saved without."""
        trained = self.tasks[task_name]
        if trained.references or trained.components.task.kind == "forecast":
            return trained.references
        return {
            stream: approximate_reference(
                {}
                if self.params.reduce.per_subject or fitted.learned_transform
                else fitted.projection
            )
            for stream, fitted in trained.pipelines.items()
        }

    def transform_inputs(
        self,
        trained: TrainedTask,
        inputs: Sequence[TaskInput],
        readings: Sequence[RecordingFeatures],
    ) -> list[dict[str, Track]]:
        """Apply the feature pipelines of `trained` to the `inputs` of one call.

        `readings` are all recordings of that call, which hold any baseline periods.
        """
        subjects = None
        if self.params.reduce.per_subject and trained.components.task.uses_reduced_features:
            subjects = ["" if self.pools_recordings else str(i) for i in range(len(inputs))]
        labels = self.get_baseline_labels(trained)
        all_tracks = subtract_input_baselines(inputs, readings, labels)
        pairs = [(item.recording, tracks) for item, tracks in zip(inputs, all_tracks, strict=True)]
        return transform_tracks(pairs, trained.pipelines, subjects, exempt_streams=labels)

    def get_baseline_labels(self, trained: TrainedTask) -> dict[str, str]:
        """Return the `baseline` of each stream that `trained` normalises to one, by stream name."""
        names = trained.pipelines if trained.components.task.uses_reduced_features else ()
        return {name: label for name in names if (label := self.params.streams[name].baseline)}

    def _list_training_columns(self) -> dict[str, list[str]]:
        """Return the table columns that each `signal` stream was trained on."""
        return {
            stream: [
                *(
                    n.removeprefix("signal/")
                    for n in pipeline.schema.names
                    if n.startswith("signal/")
                ),
                *(
                    column
                    for column in self.params.streams[stream].sensors or ()
                    if f"signal/{column}" not in pipeline.schema.names and column != ALL_COLUMNS
                ),
            ]
            for trained in self.tasks.values()
            for stream, pipeline in trained.pipelines.items()
            if self.params.streams[stream].kind == "signal"
        }

    def select_models(self, model: str | None) -> dict[str, str]:
        """Return the model to use, by task name, omitting tasks that do not have `model`."""
        available = {
            name: [*trained.model_states, *([AUTO] if trained.components.ensemble else [])]
            for name, trained in self.tasks.items()
        }
        if model is None:
            return {task: AUTO if AUTO in names else names[0] for task, names in available.items()}
        all_names = dict.fromkeys(name for names in available.values() for name in names)
        if model not in all_names:
            raise InputError(f"model {model} was not trained; {suggest_nearest(model, all_names)}")
        return {task: model for task, names in available.items() if model in names}
