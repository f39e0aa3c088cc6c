"""A study's training and held-out data as arrays, for use outside the pipeline."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polycue.archive import read_arrays, read_header
from polycue.config.validate import suggest_nearest
from polycue.errors import InputError
from polycue.models.base import Dataset
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.preprocessing.feature_pipeline import FeaturePipeline
from polycue.runner.jobs import compute_required_units
from polycue.stages.baseline_periods import subtract_baselines
from polycue.stages.feature_pipeline import open_features, read_fitted_pipeline
from polycue.stages.training_run import TrainingRun
from polycue.track import Track


@dataclass(frozen=True)
class FoldData:
    """The data of one fold. Both datasets have the classes of the training data."""

    train: Dataset
    held_out: Dataset
    pipelines: Mapping[str, FeaturePipeline]
    """By stream name: the pipeline that gives a new recording the columns of these datasets."""
    mean_baselines: Mapping[str, Mapping[str, float]]
    """By name of each stream that `uses_baselines` applied to: each column's mean baseline over
    the training recordings."""


def load_fold(
    root: str | Path, task: str, *, fold: int = 0, reduced: bool = True
) -> tuple[Dataset, Dataset]:
    """Load the data of one fold, first computing any features that are not in the store.

    Parameters
    ----------
    root
        The study's directory.
    task
        The name of a task in params.yaml.
    fold
        The index of the fold, counted from 0.
    reduced
        If true, features are as models receive them. If false, they are as extracted.

    Returns
    -------
    train, held_out : Dataset
        Both have the classes of the training data.
    """
    data = load_fold_data(Path(root), task, fold=fold, reduced=reduced)
    return data.train, data.held_out


def load_fold_data(
    root: Path, task: str, *, fold: int = 0, reduced: bool = True, uses_baselines: bool = False
) -> FoldData:
    """Load the datasets of `load_fold` together with their feature pipelines.

    With `uses_baselines`, unreduced features are changes from their stream's `baseline`, as reduced
    features always are.
    """
    study = open_study(root)
    if task not in study.params.tasks:
        raise InputError(f"there is no task {task}; {suggest_nearest(task, study.params.tasks)}")
    plan, store = plan_study(study), Store(study.root, study.home)
    task_plan = plan.tasks[task]
    run_units = task_plan.test_runs[fold]
    units = [run_units.examples, *run_units.tracks.values()]
    compute_required_units(study, plan.graph, units, store, name=task)

    pipelines, baseline_paths = {}, {}
    tracks: dict[str, Path | Mapping[str, Track]] = {}
    for stream, stream_units in task_plan.streams.items():
        if reduced:
            tracks[stream] = path = store.get_path(run_units.tracks[stream])
            pipeline = FeaturePipeline(stream, task_plan.components.learned_transforms[stream])
            pipelines[stream] = read_fitted_pipeline(pipeline, path)
        else:
            paths = {key: store.get_path(unit) for key, unit in stream_units.features.items()}
            recordings = open_features(paths)
            if uses_baselines and (unit := task_plan.baseline_means.get(stream)):
                baseline_paths[stream] = store.get_path(unit)
                recordings = subtract_baselines(recordings, baseline_paths[stream])
            pipelines[stream], tracks[stream] = FeaturePipeline(stream).fit_transform(recordings)

    examples, time_bases = store.get_path(run_units.examples), store.get_path(run_units.time_bases)
    run = TrainingRun(task_plan.task, examples, time_bases, tracks)
    train = run.build_training_dataset()
    targets = [
        run.task.encode_target(example, clip, train.classes)
        for example, clip in zip(run.held_out_examples, run.held_out_clips, strict=True)
    ]
    groups = [example.group for example in run.held_out_examples]
    held_out = Dataset(train.kind, run.held_out_clips, targets, train.classes, groups)
    training_ids = {example.recording for example in run.training_examples}
    means = {name: _average_baselines(path, training_ids) for name, path in baseline_paths.items()}
    return FoldData(train, held_out, pipelines, means)


def _average_baselines(path: Path, recording_ids: Collection[str]) -> dict[str, float]:
    """Average the periods of `recording_ids` in the artifact of `average_periods` at `path`."""
    header = read_header(path)
    rows = sorted({row for key, row in header["rows"].items() if key in recording_ids})
    if not rows:
        return {}
    means = np.ma.masked_invalid(read_arrays(path)["means"][rows]).mean(axis=0)
    return dict(zip(header["names"], means.filled(0).tolist(), strict=True))
