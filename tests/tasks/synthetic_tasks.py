"""Synthetic recordings in memory, and a task's training and evaluation without the pipeline."""

import numpy as np

from polycue.corpus.splits import RecordingRange, SplitSettings
from polycue.models.base import Clip
from polycue.models.layered import LayeredModel
from polycue.records import Extent, Recording, Segment
from polycue.tasks.base import FoldScores
from polycue.tasks.clips import extract_clip
from polycue.tasks.time_base import compute_time_base
from polycue.tasks.validation import check_task
from polycue.track import Track


def make_clip(duration, rate=1.0, valid=True):
    times = np.arange(round(duration * rate)) / rate
    track = Track(times, np.zeros((len(times), 1)), np.broadcast_to(valid, len(times)), ("s/x",))
    return Clip({"s": track}, duration, rate)


def make_recordings(annotations):
    """One recording and subject for each list of (start, end, label) on the tier `t`."""
    return [
        Recording(
            f"r{i:02}",
            f"p{i:02}",
            f"p{i:02}",
            {},
            segments=tuple(Segment(*row, "t") for row in rows),
        )
        for i, rows in enumerate(annotations)
    ]


def make_time_bases(recordings, duration):
    time_base = compute_time_base({"s": Extent(0, duration, 10)}, stretch=False)
    return {recording.id: time_base for recording in recordings}


def run_check(task, recordings, duration, **splits):
    task = task.resolve_defaults("t")
    selected = [task.select_labels(recording) for recording in recordings]
    time_bases = make_time_bases(recordings, duration)
    return check_task("t", task, selected, time_bases, 10.0, SplitSettings(**splits))


def cut_examples(task, recordings, duration):
    time_bases = make_time_bases(recordings, duration)
    prepared = task.prepare_labels([task.select_labels(r) for r in recordings], time_bases)
    assert not prepared.problems
    return [
        example
        for recording in prepared.recordings
        for example in task.cut_examples(
            recording, time_bases, RecordingRange(recording.id), prepared.layers
        )
    ]


def simulate_track(recording, duration, channels, *, strength=4.0, rate=10.0):
    """Unit noise, raised by `strength` in each label's channel; for a point, within 0.15 s."""
    times = np.arange(round(duration * rate)) / rate
    values = np.random.default_rng(int(recording.id[1:])).normal(size=(len(times), len(channels)))
    for segment in recording.segments:
        margin = 0.15 * (segment.start == segment.end)
        rows = (times + 0.5 / rate >= segment.start - margin) & (
            times + 0.5 / rate < segment.end + margin
        )
        if segment.label in channels:
            values[rows, channels.index(segment.label)] += strength
    names = tuple(f"s/{name}" for name in channels)
    return Track(times, values.astype(np.float32), np.ones(len(times), bool), names)


def train_and_evaluate(task, model, recordings, duration, channels, *, train_count, **signal):
    """Train on the first `train_count` recordings, and evaluate on the others."""
    task, model = task.resolve_defaults("t"), LayeredModel(model)
    tracks = {r.id: simulate_track(r, duration, channels, **signal) for r in recordings}
    training_ids = {recording.id for recording in recordings[:train_count]}
    examples = cut_examples(task, recordings, duration)
    train = [example for example in examples if example.recording in training_ids]
    held_out = [example for example in examples if example.recording not in training_ids]
    train_clips, clips = (
        [extract_clip({"s": tracks[e.recording]}, e.start, e.end, rate=10.0) for e in side]
        for side in (train, held_out)
    )
    dataset = task.build_dataset(train, train_clips)
    states = {"s": model.fit_stream(dataset, "s")}
    scores = model.score_fused(model.fit_fusion(dataset, states), states, clips)
    return task.evaluate_folds([FoldScores(task.fit_decoder(dataset), held_out, clips, scores, {})])
