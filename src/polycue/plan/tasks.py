"""The units of one task: its labels, training runs and evaluations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from polycue.config.params import AUTO, list_trained_models
from polycue.config.task_components import get_task_components
from polycue.corpus.splits import Partition, RecordingRange, describe_protocol
from polycue.evaluation.results import TaskArtifacts
from polycue.plan.baseline_periods import add_baseline_periods
from polycue.plan.recordings import StreamUnits
from polycue.plan.screening import Screening
from polycue.plan.study import Study, select_task_recordings
from polycue.plan.units import Unit, UnitGraph
from polycue.preprocessing.registry import SUPERVISED_TRANSFORMS
from polycue.tasks.folds import make_task_folds
from polycue.tasks.run_artifacts import RunArtifacts, Supervision
from polycue.tasks.trained_task import FinalRun


class TaskPlan:
    """Adds the units of one task to a graph.

    Attributes
    ----------
    task
        The task without its lists of models and streams, which must not enter cache keys.
    training_task
        As `task`, with its `evaluation_fields` also reset, so that changing one trains nothing.
    check
        The unit that validates the labels and folds before anything is trained.
    test_runs
        For each fold, the run that is trained on the training set and scores the held-out set.
    validation_runs
        For each fold, a run within its training set; None if the fold has no validation split.
    """

    def __init__(
        self, graph: UnitGraph, study: Study, name: str, streams: dict[str, StreamUnits]
    ) -> None:
        self.graph, self.params, self.name = graph, study.params, name
        task = study.params.tasks[name]
        self.components = get_task_components(study.params, name)
        self.models, self.with_auto = list_trained_models(task), AUTO in task.models
        self._screening = Screening.from_task(task, self.components.models)
        self.task = task.model_copy(update={"models": [AUTO], "streams": None})
        fields = type(task).model_fields
        defaults = {field: fields[field].default for field in task.evaluation_fields}
        self.training_task = self.task.model_copy(update=defaults)
        self.streams = {stream: streams[stream] for stream in study.params.get_task_streams(task)}
        recordings = select_task_recordings(study, task)
        self.subjects = {recording.id: recording.subject for recording in recordings}
        self.labeled_ids = {recording.id for recording in recordings if task.has_labels(recording)}
        self.time_bases = add_time_bases(graph, study, streams, list(self.streams))
        rate, window = task.get_rate_settings()
        self.labels = graph.add_unit(
            "ingest",
            "polycue.stages.labels:store_labels",
            f"labels of {name}",
            recordings=recordings,
            time_bases=self.time_bases,
            rate=rate,
            window=window,
        )
        self.labels, self.baseline_means = add_baseline_periods(
            graph, study, name, self.training_task, self.labels, self.time_bases, self.streams
        )
        folds = make_task_folds(task, recordings, study.params.splits)
        self.check = graph.add_unit(
            "reduce",
            "polycue.stages.examples:validate_task",
            f"the check of {name}",
            name=name,
            task=self.training_task,
            labels=self.labels,
            time_bases=self.time_bases,
            splits=study.params.splits,
            folds=folds,
        )
        self.protocol = describe_protocol(study.params.splits, len(folds))
        self.test_runs: list[RunArtifacts[Unit]] = []
        self.validation_runs: list[RunArtifacts[Unit] | None] = []
        for number, fold in enumerate(folds, 1):
            title = f"{name}, fold {number}"
            validation_run = None
            if fold.validation:
                validation_run = self._add_run(fold.validation, f"{title} (validation)", None)
            self.validation_runs.append(validation_run)
            trial_runs = [validation_run] if validation_run else []
            self.test_runs.append(
                self._add_run(
                    fold.test, title, trial_runs, score_subsets=task.uses_reduced_features
                )
            )

    def rescore_test_runs(self, features: Mapping[str, Mapping[str, Unit]]) -> None:
        """Score the test runs on other features without retraining.

        `features` holds the replacements by stream name, then by recording ID.
        """
        reapply = self.graph.add_reapplied_unit
        for index, run in enumerate(self.test_runs):
            new_tracks = {
                stream: reapply(run.tracks[stream], features=units)
                for stream, units in features.items()
            }
            tracks = {**run.tracks, **new_tracks}
            unimodal = {
                model: {
                    stream: reapply(unit, tracks=tracks[stream]) if stream in features else unit
                    for stream, unit in units.items()
                }
                for model, units in run.unimodal.items()
            }
            fusion = {model: reapply(unit, tracks=tracks) for model, unit in run.fusion.items()}
            self.test_runs[index] = replace(run, tracks=tracks, unimodal=unimodal, fusion=fusion)

    def add_evaluations(self) -> TaskArtifacts[Unit]:
        """Add a unit that evaluates each model, and one for `auto` if the task has it."""
        members_by_model = {AUTO: self.models} if self.with_auto else {}
        members_by_model |= {model: [model] for model in self.models}
        evaluations = {
            model: self.graph.add_unit(
                "evaluate",
                "polycue.stages.evaluate:evaluate_model",
                f"{model} on {self.name}",
                cost=len(members),
                unkeyed={"task_name": self.name},
                task=self.task,
                auto=self.params.auto if model == AUTO else None,
                test_runs=[run.select_models(members) for run in self.test_runs],
                validation_runs=[
                    run and run.select_models(members) for run in self.validation_runs
                ],
            )
            for model, members in members_by_model.items()
        }
        return TaskArtifacts(
            self.task.kind, self.task.primary_metric, self.protocol, evaluations, self.check
        )

    def add_baselines(self) -> Unit | None:
        """Add the unit that scores guesses from the timing alone; None for a forecast."""
        if self.task.kind == "forecast":
            return None
        return self.graph.add_unit(
            "evaluate",
            "polycue.stages.baselines:evaluate_baselines",
            f"baselines of {self.name}",
            task=self.task,
            test_runs=[run.select_models([]) for run in self.test_runs],
        )

    def add_final_run(self) -> FinalRun[Unit]:
        """Add the run that trains on all labelled recordings, for `stages.save_model`."""
        all_data = Partition(tuple(map(RecordingRange, sorted(self.labeled_ids))), ())
        validation_runs = [run for run in self.validation_runs if run]
        return FinalRun(
            replace(self.components, task=self.task),
            self._add_run(all_data, f"{self.name}, all data", validation_runs),
            validation_runs,
            features={name: units.features for name, units in self.streams.items()},
        )

    def _add_run(
        self,
        partition: Partition,
        title: str,
        trial_runs: Sequence[RunArtifacts[Unit]] | None,
        *,
        score_subsets: bool = False,
    ) -> RunArtifacts[Unit]:
        """Add a training run. `trial_runs` is as in `Screening`, so None adds a validation run."""
        examples = self.graph.add_unit(
            "reduce",
            "polycue.stages.examples:build_examples",
            f"examples of {title}",
            task=self.training_task,
            labels=self.labels,
            time_bases=self.time_bases,
            partition=partition,
            grouped=not self.params.splits.subject_dependent,
            optional=trial_runs is None,
            after=[self.check],
        )
        tracks = {
            stream: self._add_feature_pipeline(stream, partition, examples, title)
            for stream in self.streams
        }
        common_arguments: dict[str, Any] = {
            "task": self.training_task,
            "examples": examples,
            "time_bases": self.time_bases,
            "seed": self.params.general.seed,
            "device": self.params.general.device,
        }

        unimodal, fusion = {}, {}
        for name, model in self.components.models.items():
            cost = model.cost * len(partition.train)
            unimodal[name] = {
                stream: self.graph.add_unit(
                    "unimodal",
                    "polycue.stages.unimodal:train_unimodal",
                    f"{name} on {stream} for {title}",
                    cost=cost,
                    model=model.for_stream(stream),
                    stream=stream,
                    tracks=tracks[stream],
                    **common_arguments,
                    **self._screening.build_arguments(name, stream, trial_runs),
                )
                for stream in self.streams
            }
            fusion[name] = self.graph.add_unit(
                "fusion",
                "polycue.stages.fusion:train_fusion",
                f"{name} for {title}",
                cost=cost,
                model=model,
                tracks=tracks,
                unimodal=unimodal[name],
                score_subsets=score_subsets,
                **common_arguments,
                **self._screening.build_arguments(name, None, trial_runs),
            )
        return RunArtifacts(examples, self.time_bases, tracks, unimodal, fusion)

    def _add_feature_pipeline(
        self, name: str, partition: Partition, examples: Unit, title: str
    ) -> Unit:
        """Add the unit that prepares stream `name` for the models of one run."""
        params, features = self.params, self.streams[name].features
        stream, title = params.streams[name], f"{name} for {title}"
        if not self.task.uses_reduced_features:
            return self.graph.add_unit(
                "reduce",
                "polycue.stages.reduce:match_features",
                title,
                stream=name,
                features=features,
            )
        transform = self.components.learned_transforms[name]
        supervision = Supervision(self.training_task, examples, self.time_bases)
        return self.graph.add_unit(
            "reduce",
            "polycue.stages.reduce:reduce_features",
            title,
            cost=len(features),
            code=(transform.module,) if transform else (),
            stream=name,
            features=features,
            training_ranges=partition.train,
            components=stream.components or params.reduce.components,
            subjects=self.subjects if params.reduce.per_subject else None,
            time_bases=self.time_bases if params.splits.protocol == "time" else None,
            transform=transform,
            supervision=supervision if stream.transform in SUPERVISED_TRANSFORMS else None,
            baseline_means=self.baseline_means.get(name),
        )


def add_time_bases(
    graph: UnitGraph, study: Study, streams: Mapping[str, StreamUnits], names: Sequence[str]
) -> Unit:
    """Add the unit that computes every recording's time base, spanning the streams `names`.

    `streams` has all of the study's streams, since time 0 must not depend on the task.
    """
    return graph.add_unit(
        "ingest",
        "polycue.stages.time_base:collect_extents",
        f"time bases of {', '.join(names)}",
        extents={name: units.extents for name, units in streams.items()},
        recording_ids=[recording.id for recording in study.corpus.recordings],
        stretch=study.params.dataset.stretch,
        wall_clock=study.params.dataset.wall_clock,
        streams=names,
    )
