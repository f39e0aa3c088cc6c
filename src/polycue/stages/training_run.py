"""The data of one training run, and the stored form of the models that are trained on it."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod
from pathlib import Path

import numpy as np

from polycue.archive import Artifact, read_arrays, read_header
from polycue.arrays import Array, State, add_key_prefix
from polycue.models.base import Clip, Dataset
from polycue.stages.examples import deserialize_example
from polycue.stages.time_base import read_time_bases
from polycue.tasks.base import Example, Task
from polycue.tasks.clips import extract_clip
from polycue.track import Track
from polycue.track_archive import read_tracks

type ClipScores = list[Array | None]
"""One entry for each held-out example; None if it has none of the model's streams."""


class TrainingRun:
    """The training and held-out examples of one run, with their clips.

    Parameters
    ----------
    examples, time_bases
        The artifacts of `build_examples` and `collect_extents`.
    tracks
        By stream name: an artifact of the reduce stage, or tracks by recording ID.
    """

    def __init__(
        self,
        task: Task,
        examples: Path,
        time_bases: Path,
        tracks: Mapping[str, Path | Mapping[str, Track]],
    ) -> None:
        self.task = task
        header, time_bases_by_id = read_header(examples), read_time_bases(time_bases)
        tracks_by_stream = {
            stream: read_tracks(source) if isinstance(source, Path) else source
            for stream, source in tracks.items()
        }

        def build_clip(example: Example) -> Clip:
            aligned_tracks = {
                stream: time_bases_by_id[example.recording].align_track(stream, track)
                for stream, tracks_by_id in tracks_by_stream.items()
                if (track := tracks_by_id.get(example.recording))
            }
            return extract_clip(aligned_tracks, example.start, example.end, rate=header["rate"])

        self.training_examples = list(map(deserialize_example, header["train"]))
        self.training_clips = list(map(build_clip, self.training_examples))
        self.held_out_examples = list(map(deserialize_example, header["held_out"]))
        self.held_out_clips = list(map(build_clip, self.held_out_examples))

    def build_training_dataset(self, streams: Sequence[str] | None = None) -> Dataset:
        """Build the training data.

        With `streams`, keep only those streams and the clips that have any of them. The classes
        are always those of the complete training data.
        """
        if not self.training_examples:
            return Dataset(self.task.kind, [], [])
        dataset = self.task.build_dataset(self.training_examples, self.training_clips)
        return dataset if streams is None else dataset.select_streams(streams)


def build_model_artifact(
    state: State | None, scores: Mapping[tuple[str, ...], ClipScores]
) -> Artifact:
    """Store a model's `state` (None without training data) and its `scores` by set of streams."""
    arrays = add_key_prefix("state", state or {})
    for index, clip_scores in enumerate(scores.values()):
        # The scores are flattened, since a forecast's width depends on the streams of its clip.
        available = [entry for entry in clip_scores if entry is not None]
        arrays |= add_key_prefix(
            f"scores/{index}",
            {
                "scored": np.array([entry is not None for entry in clip_scores], bool),
                "shapes": np.array([entry.shape for entry in available], int),
                "values": np.concatenate([entry.ravel() for entry in available] or [np.empty(0)]),
            },
        )
    return Artifact({"fitted": state is not None, "inputs": list(scores)}, arrays.items())


def read_state(path: Path) -> State | None:
    """Read the state that `build_model_artifact` stored."""
    return read_arrays(path, "state/") if read_header(path)["fitted"] else None


def read_states(paths: Mapping[str, Path]) -> dict[str, State]:
    """Read unimodal states by stream name, omitting streams without training data."""
    return {name: state for name, path in paths.items() if (state := read_state(path)) is not None}


def read_scores(path: Path) -> dict[tuple[str, ...], ClipScores]:
    """Read the scores that `build_model_artifact` stored."""
    arrays, scores = read_arrays(path, "scores/"), {}
    for index, streams in enumerate(read_header(path)["inputs"]):
        shapes = arrays[f"{index}/shapes"].tolist()
        chunks = np.split(arrays[f"{index}/values"], list(accumulate(map(prod, shapes))))
        available = map(np.reshape, chunks[:-1], shapes, strict=True)
        scores[tuple(streams)] = [
            next(available) if is_scored else None for is_scored in arrays[f"{index}/scored"]
        ]
    return scores
