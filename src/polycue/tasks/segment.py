"""The `segment` task: a label for every frame of an uncut recording."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from polycue.arrays import Array, State
from polycue.corpus.spelling import compute_comparison_key
from polycue.evaluation.agreement import evaluate_coders
from polycue.evaluation.classification import tabulate_class_metrics
from polycue.evaluation.points import match_points
from polycue.evaluation.predictions import (
    EvaluationResult,
    PredictionTable,
    concatenate_predictions,
    repeat_text,
)
from polycue.evaluation.segmentation import compute_segmentation_metrics
from polycue.models.base import Clip, Dataset
from polycue.records import Recording
from polycue.tasks import frame_decoding
from polycue.tasks.base import Example, FoldScores, PreparedLabels
from polycue.tasks.class_weights import compute_confidences
from polycue.tasks.frame_dataset import build_frame_dataset, encode_frame_labels
from polycue.tasks.frame_labels import FrameLabels, rasterize_labels
from polycue.tasks.labeled import IGNORE_LABEL, LabeledTask
from polycue.tasks.segment_labels import prepare_segment_labels
from polycue.tasks.time_base import TimeBase

DEFAULT_EVIDENCE_SECONDS = 0.05


class SegmentTask(LabeledTask):
    """When things happen: timed segments and point events, learnt from one tier of annotations."""

    default_members: ClassVar[tuple[str, ...]] = ("tcn", "blstm", "extra_trees", "logistic")
    default_ignore: ClassVar[tuple[str, ...]] = (IGNORE_LABEL,)
    primary_metric: ClassVar[str] = "macro_jaccard"
    evaluation_fields: ClassVar[tuple[str, ...]] = (
        "decoder",
        "evidence",
        "smoothing",
        "window",
        "tolerance",
    )

    kind: Literal["segment"] = "segment"
    tier: str | None = None
    """The tier of annotations to learn; by default the task's name."""
    annotator: str | None = None
    """Learn from this coder alone; by default from each frame's majority, with ties left out."""
    ignore: list[str] | None = None
    """Labels whose time is neither trained on nor scored; by default `ignore`, in lower case."""
    background: str = Field(default="background", min_length=1)
    """The class of coded time without a label. Jaccard and the segmental scores leave it out."""
    coded: Literal["auto", "whole", "annotated", "sampled"] = "auto"
    """The time a coder watched: as the annotations show, all of it, from their first annotation to
    their last, or only each cluster of annotations."""
    rate: float | None = Field(default=None, gt=0, le=1000)
    """Labelled frames per second; by default as the slowest stream that resolves the labels."""
    balanced: bool | None = None
    """Give every class the same weight in training. By default rare classes get some more weight;
    with false, none."""
    decoder: Literal["viterbi", "window"] = "viterbi"
    """How scores become labels: with learnt transitions and durations, or a scanning window."""
    evidence: float | None = Field(default=None, gt=0, le=60)
    """For viterbi: the seconds that count as one observation; more gives fewer segments. By default
    0.05 for each frame in a step of the models, and for `auto` then tuned on training subjects."""
    smoothing: float = Field(default=0.5, ge=0, le=1)
    """For viterbi: the weight of uniform transitions; 1 ignores the learnt order of the labels."""
    window: float = Field(default=0.5, ge=0, le=600)
    """For the window decoder: its width in seconds; 0 labels each frame alone."""
    tolerance: float = Field(default=0.5, gt=0, le=600)
    """The seconds by which a predicted point event, or the onset of a bout, may miss the annotated
    one and still match."""

    def resolve_defaults(self, name: str) -> Self:
        return self.model_copy(update={"tier": self.tier or name})

    def select_labels(self, recording: Recording) -> Recording:
        segments = tuple(
            segment
            for segment in recording.segments
            if segment.tier == self.tier and self.annotator in (None, segment.annotator)
        )
        return replace(recording, columns={}, segments=segments)

    def get_reserved_classes(self) -> dict[str, str]:
        background = {compute_comparison_key(self.background): self.background}
        return background | super().get_reserved_classes() | {"": self.background}

    def list_named_labels(self) -> list[tuple[str, str]]:
        return [*super().list_named_labels(), ("background", self.background)]

    def prepare_labels(
        self, recordings: Sequence[Recording], time_bases: Mapping[str, TimeBase]
    ) -> PreparedLabels:
        """Also mark the coded time with segments of an empty label, and find the layers."""
        prepared = super().prepare_labels(recordings, time_bases)
        classes = {k: v for item in recordings for k, v in self.resolve_classes(item).items()}
        return prepare_segment_labels(prepared, time_bases, classes, self.coded, self.background)

    def build_examples(self, recording: Recording, start: float, end: float) -> list[Example]:
        return [Example(recording.id, recording.group, start, end, segments=recording.segments)]

    def compute_frame_labels(self, example: Example, clip: Clip) -> FrameLabels:
        """Return the classes at the midpoint of each frame of `clip`."""
        labels = {segment.label for segment in example.segments}
        return rasterize_labels(
            example.segments,
            {label: self.resolve_class(label) for label in labels},
            example.layers,
            example.start + clip.times + 0.5 / clip.rate,
            background=self.background,
        )

    def count_targets(self, example: Example, rate: float) -> Counter[str]:
        """Count frames. The background is the coded time that has no class in any layer."""
        clip = Clip({}, example.end - example.start, rate)
        return self.compute_frame_labels(example, clip).count_frames(len(clip.times))

    def encode_target(self, example: Example, clip: Clip, classes: Sequence[str]) -> Array:
        labels = self.compute_frame_labels(example, clip)
        return encode_frame_labels(labels, classes, example.layers)

    def build_dataset(self, examples: Sequence[Example], clips: Sequence[Clip]) -> Dataset:
        labels = [self.compute_frame_labels(*pair) for pair in zip(examples, clips, strict=True)]
        return build_frame_dataset(examples, clips, labels, balanced=self.balanced)

    def fit_decoder(self, dataset: Dataset) -> State:
        return frame_decoding.fit_frame_decoder(dataset)

    def decode_scores(
        self, decoder: State, example: Example, clip: Clip, scores: Array | None
    ) -> PredictionTable:
        layers = frame_decoding.split_layer_scores(decoder, scores)
        labels = self.compute_frame_labels(example, clip)
        # An example without labels has no layers.
        codes = np.resize(labels.consensus, (len(layers), len(clip.times)))
        is_measured = frame_decoding.find_measured_frames(clip)
        return concatenate_predictions(
            [
                self._decode_layer(*layer, example, clip.rate, labels.names[row], is_measured)
                for layer, row in zip(layers, codes, strict=True)
            ]
        )

    def compute_metrics(self, predictions: PredictionTable) -> dict[str, float]:
        return compute_segmentation_metrics(predictions, background=self.background)

    def evaluate_folds(self, folds: Sequence[FoldScores]) -> EvaluationResult:
        """Add the table `classes` and, with several annotators, `coders` and `coder_*` metrics."""
        result = super().evaluate_folds(folds)
        tables = {"classes": tabulate_class_metrics(result.predictions)}
        comparisons, first_row, layer_count = [], 0, 1
        for fold in folds:
            for example, clip, _ in fold.iterate_examples():
                layer_count = max(layer_count, len(example.layers))
                labels = self.compute_frame_labels(example, clip)
                rows = slice(first_row, first_row := first_row + len(labels.consensus))
                by_annotator = {k: labels.names[v] for k, v in labels.by_annotator.items()}
                comparisons.append((by_annotator, result.predictions.predicted[rows]))
        metrics, coders = evaluate_coders(
            comparisons, background=self.background, layer_count=layer_count
        )
        tables |= {"coders": coders} if coders else {}
        return EvaluationResult(result.metrics | metrics, result.predictions, tables)

    def has_tunable_decoder(self, decoder: State) -> bool:
        """Return whether `decoder` is a Viterbi decoder of one layer, and `evidence` is not set."""
        return self.decoder == "viterbi" and self.evidence is None and "layer_count" not in decoder

    def decode_path(self, decoder: State, scores: Array, *, rate: float) -> Array:
        """Convert one layer's (T, classes) `scores`, at `rate` Hz, to (T,) class indices."""
        from polycue.models.decoding import decode_scanning_window, decode_strided

        if decoder.get("point_radius", 0):
            return frame_decoding.decode_points(
                decoder, scores, rate=rate, background=self.background
            )
        if self.decoder == "window":
            return decode_scanning_window(scores, radius=int(self.window * rate / 2))
        stride = int(decoder.get("stride", 1))
        evidence = self.evidence or stride * DEFAULT_EVIDENCE_SECONDS
        weight = min(1.0, stride / (evidence * rate))
        if "score_factor" in decoder:
            weight *= float(decoder["score_factor"])
            log_prior = np.log(decoder["prior"] * decoder.get("weights", 1))
            scores = scores - decoder["prior_exponent"] * log_prior
        return decode_strided(weight * scores, decoder, stride=stride, smoothing=self.smoothing)

    def _decode_layer(
        self,
        decoder: State,
        scores: Array | None,
        example: Example,
        rate: float,
        targets: Array,
        is_measured: Array,
    ) -> PredictionTable:
        frame_count, has_points = len(targets), bool(decoder.get("point_radius", 0))
        decode_path = partial(self.decode_path, rate=rate)
        if scores is None:
            scores = np.tile(np.log(decoder["prior"]), (frame_count, 1))
            path = np.where(is_measured, scores.argmax(axis=1), frame_decoding.NO_LABEL)
            decoder = {"classes": decoder["classes"]}
        else:
            path = frame_decoding.decode_measured_frames(decoder, scores, is_measured, decode_path)
        predicted = np.array([*decoder["classes"].tolist(), ""], object)[path]
        boundaries = example.start + np.arange(frame_count + 1) / rate
        starts, ends = boundaries[:-1], boundaries[1:]
        if has_points:
            tolerance = max(1, round(self.tolerance * rate))
            targets = match_points(
                targets, predicted, background=self.background, tolerance=tolerance
            )
            is_event = np.any([(x != "") & (x != self.background) for x in (targets, predicted)], 0)
            starts, ends = (np.where(is_event, (starts + ends) / 2, x) for x in (starts, ends))
        return PredictionTable(
            repeat_text(example.recording, frame_count),
            starts,
            ends,
            targets,
            predicted,
            compute_confidences(decoder, scores, path),
            np.where(targets == "", np.nan, targets != predicted),
        ).clear_predictions(~is_measured)
