"""Build the synthetic fixtures of format version 1.

Run it with the interpreter of an environment that holds polycue at commit d2e5b5c, on Python 3.11:
`python build_format_1.py OUTPUT_DIRECTORY`. The fixtures record what that release wrote, so they
are never rebuilt with a later commit. A new format version gets new fixtures beside them.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import polycue
from polycue.corpus.demo import render, script

CLASSIFIERS = ["tcn", "elastic", "svm", "random_forest", "mmdcrbm", "blstm", "mvle", "experts"]
CLASSIFIERS += ["svm_bow", "svm_rbm", "svm_crbm", "crf_rbm", "crf_crbm"]
NETWORK_FORECASTERS = ["single", "buffered", "context", "focused", "spaced"]
FORECASTERS = ["persistence", "constant_velocity", "linear_ar", "crbm", "residual"]
SMALL_MODELS = {
    "tcn": {"channels": 8, "epochs": 4},
    "elastic": {"steps": 8},
    "random_forest": {"trees": 5},
    "mmdcrbm": {"hidden": 6, "fusion_hidden": 6, "epochs": 5},
    "blstm": {"hidden": 4, "max_updates": 10, "steps": 5, "classifier_frames": 100},
    "mvle": {"hidden": 20, "classifier_hidden": 20},
    "svm_bow": {"words": 6},
    "crbm": {"hidden": 6, "updates": 20},
    "residual": {"hidden": 6, "updates": 20},
    **{n: {"hidden": 6, "epochs": 2} for n in ("svm_rbm", "svm_crbm", "crf_rbm", "crf_crbm")},
    **{name: {"hidden": 6, "epochs": 2} for name in NETWORK_FORECASTERS},
}
ALL_KINDS = {
    "streams": {
        "face": {"kind": "face"},
        "audio": {"kind": "audio", "column": "face"},
        "body": {"kind": "body", "descriptors": ["pixels", "hog", "phases"]},
        "crop": {"kind": "crop", "column": "face", "descriptors": ["pixels"]},
        "depth": {"kind": "depth"},
        "skeleton": {"kind": "skeleton", "layout": "kinect_v1", "partner": "partner"},
        "partner": {"kind": "skeleton", "layout": "kinect_v1", "transform": "pose84"},
        "voice": {"kind": "audio", "column": "face", "transform": "learned_audio"},
        "head": {"kind": "tracker"},
        "wrist": {"kind": "signal"},
    },
    "features": {"face": {"hog_size": 32}, "body": {"width": 48, "height": 36}},
    "tasks": {
        "label": {
            "kind": "classify",
            "streams": ["audio", "body", "crop", "depth", "skeleton", "partner", "voice", "head"],
            "models": ["auto", "elastic", "svm"],
        },
        "expression": {
            "kind": "classify",
            "target": "label",
            "streams": ["face"],
            "models": ["auto", "elastic", "svm"],
        },
        "gesture": {
            "kind": "classify",
            "target": "label",
            "streams": ["head", "wrist"],
            "models": ["auto", *CLASSIFIERS],
        },
        "rating": {
            "kind": "regress",
            "streams": ["audio", "wrist"],
            "models": ["auto", "tcn", "elastic", "svm", "random_forest"],
        },
        "phase": {
            "kind": "segment",
            "streams": ["head", "wrist"],
            "models": ["auto", "tcn", "blstm", "mmdcrbm", "random_forest", "crf_crbm"],
        },
        "motion": {
            "kind": "forecast",
            "streams": ["head", "wrist"],
            "horizons": [1, 3],
            "models": ["auto", *FORECASTERS, *NETWORK_FORECASTERS],
        },
    },
    "models": SMALL_MODELS,
}
STUDY = {
    "streams": {
        "face": {"kind": "face", "descriptors": ["lip_pixels", "head"]},
        "wrist": {"kind": "tracker"},
    },
    "tasks": {"label": {"kind": "classify", "models": ["auto", "elastic", "svm"]}},
}
PER_SUBJECT = {
    "streams": {"wrist": {"kind": "signal"}},
    "tasks": {"label": {"kind": "classify", "models": ["svm"]}},
    "reduce.per_subject": True,
}
SUFFIXES = {"face": "face.mp4", "body": "body.mp4", "depth": "depth.mkv"}
SUFFIXES |= {name: f"{name}.csv" for name in ("head", "wrist", "skeleton", "partner")}


def write_rows(rows, path):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_skeleton(path, take, seed):
    rest_pose = np.random.default_rng(0).normal(size=(20, 3)) + np.array([0, 0, 3])
    rng = np.random.default_rng([seed, *take.chance])
    joints = rest_pose + 0.02 * rng.normal(size=(len(take.times), 20, 3))
    joints[:, 8:12, 1] += take.lift * take.intensity(take.times)[:, None]
    joints[3, 7] = 0  # one lost joint
    header = ",".join(["time", *(f"j{joint}_{axis}" for joint in range(20) for axis in "xyz")])
    table = np.c_[take.times, joints.reshape(len(joints), -1)]
    np.savetxt(path, table, fmt="%.3f", delimiter=",", header=header, comments="")


def write_corpus(directory, columns):
    """Twelve drawn recordings of three drawn people, with only the files of `columns`."""
    settings = script.DemoSettings(subjects=3, takes=1, seconds=1.0)
    rows, intervals = [], []
    for recording in script.read(directory, settings).recordings:
        take = script.take_of(recording.id, settings)
        render.render(recording.id, directory, settings)
        for seed, name in enumerate(("skeleton", "partner")):
            write_skeleton(directory / f"{recording.id}.{name}.csv", take, seed)
        for name in SUFFIXES.keys() - set(columns):
            (directory / f"{recording.id}.{SUFFIXES[name]}").unlink()
        row = {"id": recording.id, "subject": recording.subject, "split": recording.split}
        row |= {"label": recording.columns["label"], "rating": round(take.excitement, 2)}
        rows.append(row | {name: f"{recording.id}.{SUFFIXES[name]}" for name in columns})
        intervals += [
            {"recording": recording.id, "tier": "phase"}
            | {"start": segment.start, "end": segment.end, "label": segment.label}
            for segment in recording.segments
        ]
    write_rows(rows, directory / "recordings.csv")
    write_rows(intervals, directory / "annotations.csv")


def run_study(root, columns, settings):
    write_corpus(root / "raw", columns)
    settings = {"face.detector": "cascade", "reduce.components": 3} | settings
    flags = [word for k, v in settings.items() for word in ("--set", f"{k}={json.dumps(v)}")]
    subprocess.run(["polycue", "init", ".", "--data", "raw", *flags], cwd=root, check=True)
    subprocess.run(["dvc", "repro"], cwd=root, check=True)


def write_archive(root, patterns, path):
    files = sorted({file for pattern in patterns for file in root.glob(pattern) if file.is_file()})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))


def build_study(root, output_path):
    """Everything that git and DVC track of a finished study, and its raw data."""
    run_study(root, ["face", "wrist"], STUDY)
    for name in (".git", ".polycue", ".snakemake", ".dvc/cache", ".dvc/tmp"):
        shutil.rmtree(root / name, ignore_errors=True)
    write_archive(root, ["**/*"], output_path)


def build_model(root, columns, settings, recordings, output_path):
    """A model.npz, some recordings, and every trained model's scores and labels for them."""
    run_study(root, columns, settings)
    predictor = polycue.load(root)
    inputs = [
        f"{name}=raw/{recording}.{SUFFIXES[stream.get('column', name)]}"
        for recording in recordings
        for name, stream in settings["streams"].items()
    ]
    os.chdir(root)
    readings = [predictor.read(take) for take in predictor.takes(inputs)]
    scores, labels = {}, {}
    for model in sorted({model for task in settings["tasks"].values() for model in task["models"]}):
        for index, prediction in enumerate(predictor.predict_all(readings, model=model)):
            for task, answer in prediction.answers.items():
                scores[f"{model}/{task}/{index}"] = np.concatenate(answer.scores)
                if task != "motion":
                    spans = [[s.start, s.end, s.label, s.confidence] for s in prediction[task]]
                    labels[f"{model}/{task}/{index}"] = spans
    np.savez(root / "scores.npz", **scores)
    (root / "expected.json").write_text(json.dumps({"inputs": inputs, "labels": labels}))
    patterns = ["results/model.npz", "scores.npz", "expected.json"]
    write_archive(root, patterns + [f"raw/{recording}.*" for recording in recordings], output_path)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1]).resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with TemporaryDirectory() as scratch:
        build_model(
            Path(scratch, "all_kinds"),
            list(SUFFIXES),
            ALL_KINDS,
            ["s03_happy_1", "s03_sad_1"],
            output_directory / "all_kinds_model.zip",
        )
        build_model(
            Path(scratch, "per_subject"),
            ["wrist"],
            PER_SUBJECT,
            [f"s03_{label}_1" for label in script.CUES],
            output_directory / "per_subject_model.zip",
        )
        build_study(Path(scratch, "study"), output_directory / "study.zip")
