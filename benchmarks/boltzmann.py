"""A discriminative RBM against learnergy's, on single frames of UTD-MHAD skeletons."""

import json
import subprocess
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.measurement import Measurement
from benchmarks.peers import prepare_peer_environment
from benchmarks.studies import create_recipe_study
from polycue.models.base import Dataset
from polycue.models.boltzmann.estimator import Boltzmann
from polycue.runner.data import load_fold

HIDDEN_SIZE, BATCH_SIZE, EPOCH_COUNT = 300, 128, 3
PEER = "learnergy 2.0.2"
PEER_REQUIREMENTS = ["learnergy==2.0.2", f"torch=={torch.__version__.partition('+')[0]}"]


def flatten_clips(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, D) skeleton features of all frames, and each frame's class (N,)."""
    values = [clip.streams["skeleton"].values for clip in dataset.clips]
    frame_counts = [len(clip_values) for clip_values in values]
    return np.concatenate(values), np.repeat(np.concatenate(dataset.targets), frame_counts)


def run_benchmarks() -> list[Measurement]:
    with TemporaryDirectory() as directory:
        study = create_recipe_study(Path(directory, "study"), "utd_mhad")
        (x_train, y_train), (x_test, y_test) = map(flatten_clips, load_fold(study, "action"))
        data_path = Path(directory, "data.npz")
        sizes = [HIDDEN_SIZE, BATCH_SIZE, EPOCH_COUNT]
        np.savez(
            data_path, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test, sizes=sizes
        )
        interpreter = prepare_peer_environment("learnergy", PEER_REQUIREMENTS, "3.14")
        script = Path(__file__).with_name("boltzmann_peer.py")
        peer = json.loads(subprocess.check_output([interpreter, script, data_path], cwd=directory))

    model = Boltzmann(HIDDEN_SIZE, generative_weight=0, epochs=EPOCH_COUNT, batch=BATCH_SIZE)
    model.fit(x_train[:BATCH_SIZE], y_train[:BATCH_SIZE])  # Loads the compiled kernel.
    training_seconds = timeit.timeit(
        lambda: model.fit(x_train, y_train), number=1, timer=time.process_time
    )
    scoring_seconds = min(
        timeit.repeat(lambda: model.predict(x_test), number=1, timer=time.process_time)
    )
    accuracy = float(np.mean(model.predict(x_test) == y_test))
    layer_sizes = f"{x_train.shape[1]} × {HIDDEN_SIZE} × {y_train.max() + 1}"
    return [
        Measurement.from_costs(
            f"train a DRBM, {layer_sizes}, {EPOCH_COUNT} passes over {len(x_train):,} frames",
            training_seconds,
            PEER,
            peer["training"],
            "s",
        ),
        Measurement.from_costs(
            f"score {len(x_test):,} frames, against its `predict`",
            scoring_seconds,
            PEER,
            peer["predict"],
            "s",
        ),
        Measurement.from_costs(
            "the same, against its inner function on chunks, without gradients",
            scoring_seconds,
            PEER,
            peer["scoring"],
            "s",
        ),
        Measurement.from_values(
            "accuracy on those frames", accuracy, PEER, peer["accuracy"], "share"
        ),
    ]
