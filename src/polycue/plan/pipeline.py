"""The whole graph of a study, and of each experiment on it."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from polycue.config.files import apply_overrides
from polycue.config.params import DEMO
from polycue.config.validate import validate_params
from polycue.errors import raise_input_errors
from polycue.evaluation.results import StudyArtifacts
from polycue.experiments.registry import EXPERIMENTS
from polycue.plan.analyses import add_task_results
from polycue.plan.code_hash import get_code_version, get_distribution_version
from polycue.plan.copies import find_copied_files
from polycue.plan.file_hash import CONTENT_CACHE_PATH, FileHashCache, compute_content_hash
from polycue.plan.final_model import add_final_model
from polycue.plan.recordings import (
    StreamUnits,
    add_streams,
)
from polycue.plan.stream_methods import list_stream_methods
from polycue.plan.study import Study, get_demo_directory, select_sources
from polycue.plan.tasks import TaskPlan, add_time_bases
from polycue.plan.units import Unit, UnitGraph
from polycue.plan.validate import find_study_problems


@dataclass(frozen=True)
class Plan:
    """All the work of a study or of an experiment. Making it writes nothing."""

    graph: UnitGraph
    published: tuple[Unit, ...]
    """The units whose members are files under results/."""
    streams: dict[str, StreamUnits]
    tasks: dict[str, TaskPlan]
    hash_cache: FileHashCache
    """The hashes of the raw files. A run saves it, so that they are not read again."""


def plan_study(study: Study) -> Plan:
    """Return every unit of `study`, from its raw recordings to the report."""
    raise_input_errors(find_study_problems(study))
    graph, hash_cache = _create_graph(study)
    streams = add_streams(graph, study)
    tasks = {name: _add_task(graph, study, name, streams) for name in study.params.tasks}
    result_inputs = _add_result_inputs(graph, study, streams, tasks)
    faces = _collect_faces(study, streams) if study.params.report.faces else {}
    result_files = graph.add_unit(
        "evaluate",
        "polycue.stages.results:build_result_files",
        "metrics and predictions",
        study=result_inputs,
    )
    final_model = add_final_model(graph, study, tasks if study.params.evaluate.final_model else {})
    report = graph.add_unit(
        "report",
        "polycue.stages.report:build_report",
        "the report",
        faces=faces,
        study=result_inputs,
    )
    return Plan(graph, (result_files, final_model, report), streams, tasks, hash_cache)


def plan_experiment(study: Study, name: str) -> Plan:
    """Return the units of the experiment `name`. Its variants share all identical work."""
    raise_input_errors(find_study_problems(study))
    experiment = study.params.experiments.get(name) or resolve_name(EXPERIMENTS[name])()
    tree = study.params.to_tree()
    graph, hash_cache = _create_graph(study)
    results = []
    for variant in experiment.build_variants(tree):
        params = validate_params(apply_overrides(tree, variant.overrides))
        task = _add_task(graph, replace(study, params=params), variant.task)
        results.append((variant, task.add_evaluations()))
    summary = graph.add_unit(
        "report",
        "polycue.stages.experiment:build_experiment_summary",
        name,
        name=name,
        experiment=experiment,
        results=results,
    )
    return Plan(graph, (summary,), {}, {}, hash_cache)


def _create_graph(study: Study) -> tuple[UnitGraph, FileHashCache]:
    hash_cache = FileHashCache(study.home / CONTENT_CACHE_PATH)
    is_demo = study.params.dataset.recipe == DEMO
    demo_directory = get_demo_directory(study.params, study.home) if is_demo else None

    @cache
    def identify_content(path: Path) -> str:
        # A demo file may not exist yet; its directory is named after all that determines it.
        if demo_directory and path.is_relative_to(demo_directory):
            return "/".join(path.parts[-2:])
        return compute_content_hash(path, hash_cache)

    raise_input_errors(find_copied_files(study, identify_content))
    return UnitGraph(identify_content, hash_cache=hash_cache), hash_cache


def _add_task(
    graph: UnitGraph, study: Study, name: str, streams: dict[str, StreamUnits] | None = None
) -> TaskPlan:
    params = study.params.resolve_for_task(study.params.tasks[name])
    if streams is None or params is not study.params:
        streams = add_streams(graph, replace(study, params=params))
    plan = TaskPlan(graph, study, name, streams)
    audio_streams = [
        stream
        for stream in plan.streams
        if "audio" in params.features[params.streams[stream].kind].file_formats
    ]
    if audio_streams and plan.task.uses_reduced_features and params.evaluate.audio_snr is not None:
        overrides = {"features.audio.snr": params.evaluate.audio_snr}
        noisy_params = validate_params(apply_overrides(params.to_tree(), overrides))
        noisy_streams = add_streams(graph, replace(study, params=noisy_params))
        plan.rescore_test_runs({stream: noisy_streams[stream].features for stream in audio_streams})
    return plan


def _add_result_inputs(
    graph: UnitGraph, study: Study, streams: dict[str, StreamUnits], tasks: dict[str, TaskPlan]
) -> StudyArtifacts[Unit]:
    """Add every evaluation, and return all that the results and the report are made from."""
    evaluations = {name: add_task_results(graph, study, task) for name, task in tasks.items()}
    modules = frozenset(module for unit in graph.units.values() for module in unit.modules)
    distributions = ["polycue", "snakemake", "dvc", *get_code_version(modules).library_versions]
    return StudyArtifacts(
        tasks=evaluations,
        recordings=[replace(r, sources={}, segments=()) for r in study.corpus.recordings],
        time_bases=add_time_bases(graph, study, streams, list(streams)),
        features={name: units.features for name, units in streams.items()},
        labelled_ids=sorted({id_ for task in tasks.values() for id_ in task.labeled_ids}),
        params=study.params.to_tree("cache", "experiments"),
        versions={name: get_distribution_version(name) for name in distributions},
        notes=study.corpus.notes,
        streams=list_stream_methods(
            study.params, [select_sources(study, r) for r in study.corpus.recordings]
        ),
    )


def _collect_faces(study: Study, streams: dict[str, StreamUnits]) -> dict[str, dict[str, Any]]:
    """Return, by recording id, what the report needs to show the first face stream."""
    faces: dict[str, dict[str, Any]] = {}
    for recording in study.corpus.recordings:
        for name, source in select_sources(study, recording).items():
            if alignment := streams[name].alignments.get(recording.id):
                stream = study.params.streams[name]
                faces[recording.id] = {"source": source, "stream": stream, "alignment": alignment}
                break
    return faces
