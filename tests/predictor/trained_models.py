"""Synthetic sensors, and models that are trained on them in this process."""

import zipfile

import numpy as np

import polycue
from polycue.config.validate import validate_params
from polycue.export.table import write_table
from polycue.plan.pipeline import plan_study
from polycue.plan.store import Store
from polycue.plan.study import open_study
from polycue.runner.jobs import compute_missing_units

RATE = 20
HEADERS = {"acc": "acc_x,acc_y,acc_z,skin", "gyro": "gx,gy,gz"}
FREQUENCIES = {"": 0, "slow": 1, "fast": 4}


def simulate_stream(stream, labels, seed=0):
    """Return (T, D) samples with one of `labels` a second. `acc` has gravity and a temperature."""
    rng = np.random.default_rng([seed, len(stream)])
    frequency = np.repeat([FREQUENCIES[label] for label in labels], RATE)
    phase = 2 * np.pi * np.cumsum(frequency) / RATE + rng.uniform(0, 6)
    motion = np.c_[np.sin(phase), np.cos(phase), np.sin(phase)] * np.sqrt(frequency)[:, None]
    values = 0.3 * motion + 0.03 * rng.normal(size=motion.shape)
    if stream == "gyro":
        return values
    return np.c_[values + np.array([0, 0, 1]), 33 + 0.2 * rng.normal(size=len(values))]


def write_stream(path, stream, values, start=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.c_[start + np.arange(len(values)) / RATE, values]
    np.savetxt(path, table, "%.5f", ",", header=f"time,{HEADERS[stream]}", comments="")
    return path


def train_model(root, labels_by_id, tasks, **sections):
    """Train on recordings whose ids start with their subject and `_`; return the model's path."""
    rows, annotations = [], []
    for seed, (name, labels) in enumerate(labels_by_id.items(), 100):
        rows.append({"id": name, "subject": name.partition("_")[0], "label": labels[0]})
        for stream in HEADERS:
            rows[-1][stream] = f"{name}_{stream}.csv"
            write_stream(root / rows[-1][stream], stream, simulate_stream(stream, labels, seed))
        annotations += [
            {"recording": name, "tier": "move", "start": start, "end": start + 2, "label": label}
            for start, label in list(enumerate(labels))[::2]
            if label
        ]
    write_table(rows, root / "recordings.csv")
    write_table(annotations, root / "annotations.csv")
    streams = {name: {"kind": "signal"} for name in HEADERS}
    return train_study(root, {"streams": streams, "tasks": tasks, **sections})


def train_study(root, tree):
    """Compute only the final model of the study in `root`, and return its path."""
    defaults = {"dataset": {"path": "."}, "splits": {"folds": 2, "validation_share": 0}}
    study = open_study(root, validate_params(defaults | tree))
    plan, store = plan_study(study), Store(study.root, study.home)
    (unit,) = (unit for unit in plan.published if unit.call.endswith("save_model"))
    compute_missing_units(plan.graph.find_required_units([unit]), store, workers=0, name="model")
    with zipfile.ZipFile(store.get_path(unit)) as archive:
        archive.extract("model.npz", root / "results")
    return root / "results" / "model.npz"


def predict_values(model_path, directory, **values_by_stream):
    files = {
        stream: write_stream(directory / f"new_{stream}.csv", stream, values)
        for stream, values in values_by_stream.items()
    }
    return polycue.load(model_path).predict(**files)
