"""Evaluate stage: save the models trained on all data, with everything needed to apply them."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from polycue import archive
from polycue.archive import Artifact, read_header
from polycue.arrays import State, add_key_prefix
from polycue.models.out_of_fold import remove_out_of_fold
from polycue.preprocessing.feature_pipeline import FeaturePipeline
from polycue.records import Source
from polycue.stages.directory_artifact import build_directory_artifact
from polycue.stages.feature_hashes import add_feature_hashes
from polycue.stages.feature_pipeline import read_fitted_pipeline
from polycue.stages.references import fit_references
from polycue.stages.scored_run import ScoredRun
from polycue.stages.training_run import read_state, read_states
from polycue.stages.uninformative_streams import find_uninformative_streams
from polycue.tasks.ensemble import fit_ensemble_decoder, fit_ensemble_weights
from polycue.tasks.model_header import ModelHeader
from polycue.tasks.trained_task import FinalRun, ModelStates, TrainedTask


def save_model(
    tasks: Mapping[str, FinalRun[Path]],
    params: Mapping[str, Any],
    files: Mapping[str, Mapping[str, Any]],
    weights: Source | None,
    recordings_per_subject: float,
) -> Artifact:
    """Build results/model.npz, which `Predictor` reads.

    Parameters
    ----------
    tasks
        The final run of each task. If empty, the file only replaces that of earlier parameters.
    params, files, recordings_per_subject
        As in `ModelHeader`.
    weights
        The face detector's weights, which are embedded in the file.
    """
    arrays: State = {"detector": np.fromfile(weights.path, np.uint8)} if weights else {}
    task_headers = {}
    for name, final_run in tasks.items():
        trained = assemble_trained_task(final_run)
        references = fit_references(
            final_run.components.task,
            final_run.run.examples,
            final_run.run.time_bases,
            final_run.features,
            per_subject=params["reduce"]["per_subject"],
        )
        task_headers[name], task_arrays = replace(trained, references=references).save()
        arrays |= add_key_prefix(f"tasks/{name}", task_arrays)
    files = add_feature_hashes(files, tasks.values())
    header = ModelHeader(params, files, task_headers, recordings_per_subject)
    model = Artifact(asdict(header), arrays.items())
    return build_directory_artifact(
        lambda directory: archive.write_artifact(model, directory / "model.npz")
    )


def assemble_trained_task(final_run: FinalRun[Path]) -> TrainedTask:
    """Read the fitted states of `final_run`, and fit its decoder and ensemble weights."""
    components, run = final_run.components, final_run.run
    scored_run = ScoredRun(components.task, run)
    pipelines = {
        stream: read_fitted_pipeline(
            FeaturePipeline(stream, components.learned_transforms[stream]), path
        )
        for stream, path in run.tracks.items()
    }
    model_states = {
        name: ModelStates(
            {key: remove_out_of_fold(x) for key, x in read_states(run.unimodal[name]).items()},
            remove_out_of_fold(read_state(path) or {}),
        )
        for name, path in run.fusion.items()
    }
    ensemble_weights: State = {}
    validation_runs = [ScoredRun(components.task, paths) for paths in final_run.validation_runs]
    task, decoder = components.task, scored_run.decoder
    if ensemble := components.ensemble:
        data = scored_run.collect_ensemble_data(validation_runs, tuple(run.tracks))
        ensemble_weights = fit_ensemble_weights(task, ensemble, data)
        decoder = fit_ensemble_decoder(task, ensemble, data, ensemble_weights, decoder)
    rate = read_header(run.examples)["rate"]
    return TrainedTask(
        components,
        rate,
        pipelines,
        model_states,
        ensemble_weights,
        decoder,
        uninformative_streams=find_uninformative_streams(
            components.task, model_states, validation_runs
        ),
    )
