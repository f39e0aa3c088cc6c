"""Speech against silence in GRID, from the face alone, on randomly cropped clips.

Speech starts at about the same time in every GRID clip, so without cropping the frame index alone
predicts it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measurement import Measurement
from benchmarks.studies import create_recipe_study
from polycue.models.base import IGNORED, Dataset
from polycue.models.blstm.model import Blstm
from polycue.runner.data import load_fold
from polycue.tasks.base import Example
from polycue.tasks.clips import extract_clip
from polycue.tasks.segment import SegmentTask

FOLD_COUNT = 5
CROPS_PER_CLIP = 3


def crop_clips(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Cut `CROPS_PER_CLIP` intervals of one to two seconds from each clip, at random offsets."""
    clips, targets = [], []
    for clip, target in list(zip(dataset.clips, dataset.targets, strict=True)) * CROPS_PER_CLIP:
        frame_count = round(rng.uniform(1, 2) * clip.rate)
        first_frame = rng.integers(len(target) - frame_count + 1)
        start, end = np.array([first_frame, first_frame + frame_count]) / clip.rate
        clips.append(extract_clip(clip.streams, start, end, rate=clip.rate))
        targets.append(target[first_frame : first_frame + frame_count])
    groups = list(dataset.groups) * CROPS_PER_CLIP
    return replace(dataset, clips=clips, targets=targets, groups=groups)


def predict_with_blstm(train: Dataset, test: Dataset) -> Iterator[np.ndarray]:
    """Yield the class index of each frame of each test clip."""
    model, task = Blstm(), SegmentTask()
    state, decoder = model.fit_stream(train, "face"), task.fit_decoder(train)
    for clip, scores in zip(test.clips, model.score_stream(state, test.clips, "face"), strict=True):
        predictions = task.decode_scores(decoder, Example("", "", 0, clip.duration), clip, scores)
        yield np.searchsorted(train.classes, predictions.predicted)


def predict_from_frame_index(train: Dataset, test: Dataset) -> list[np.ndarray]:
    """Predict the most frequent training class at each frame index."""
    max_frame_count = max(map(len, [*train.targets, *test.targets]))
    counts = np.zeros((max_frame_count, len(train.classes)))
    for target in train.targets:
        counts[: len(target)] += target[:, None] == np.arange(len(train.classes))
    return [counts[: len(target)].argmax(axis=1) for target in test.targets]


def compute_frame_accuracy(
    predict: Callable[[Dataset, Dataset], Iterable[np.ndarray]], folds: Sequence[Sequence[Dataset]]
) -> float:
    predicted = np.concatenate([labels for train, test in folds for labels in predict(train, test)])
    targets = np.concatenate([target for _, test in folds for target in test.targets])
    return float((predicted == targets)[targets != IGNORED].mean())


def run_benchmarks() -> list[Measurement]:
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as directory:
        overrides = "tasks.speech.streams=[face]", f"splits.folds={FOLD_COUNT}"
        study = create_recipe_study(Path(directory) / "study", "grid", *overrides)
        uncropped_folds = [load_fold(study, "speech", fold=fold) for fold in range(FOLD_COUNT)]
    folds = [[crop_clips(dataset, rng) for dataset in fold] for fold in uncropped_folds]
    uncropped_accuracy = compute_frame_accuracy(predict_from_frame_index, uncropped_folds)
    return [
        Measurement.from_values(
            "GRID speech against silence, face alone, cropped clips, blstm",
            compute_frame_accuracy(predict_with_blstm, folds),
            f"the frame number (uncropped {uncropped_accuracy:.3f})",
            compute_frame_accuracy(predict_from_frame_index, folds),
            "frame accuracy",
        )
    ]
