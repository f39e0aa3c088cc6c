"""The parameters under `features.face`, and the steps and extraction that they control."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from polycue.features.extractors import MOTION_BLOCKS
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.base import DescriptorSpec, StreamContext, StreamInput
from polycue.streams.people import build_people_steps, iter_person_chunks, select_people_inputs
from polycue.streams.steps import SharedDecoding, Step
from polycue.streams.video import VideoKind, convert_track_to_float16
from polycue.track import Track

if TYPE_CHECKING:
    from polycue.corpus.model_files import ModelFile

NETWORK_DESCRIPTORS = {
    "expression": DescriptorSpec("polycue.features.face_measures:get_expression_columns"),
    "head_pose": DescriptorSpec("polycue.features.face_measures:compute_head_pose_columns"),
    "gaze": DescriptorSpec("polycue.features.face_measures:get_gaze_columns"),
    "landmarks": DescriptorSpec("polycue.features.face_measures:compute_landmark_columns"),
}
"""Functions of a `PersonChunk` of the face estimator. The other descriptors read aligned crops."""


class FaceKind(VideoKind):
    """Descriptors of the aligned face, and of its landmarks, head pose, gaze and expression."""

    ingest_function = "polycue.streams.face.ingest:ingest_face_video"
    option_names = VideoKind.option_names | {"person", "face"}
    input_kinds = {"face": "face"}
    descriptor_specs = {
        "pixels": DescriptorSpec("polycue.streams.face.descriptors:create_pixel_extractor"),
        "hog": DescriptorSpec("polycue.streams.face.descriptors:create_hog_extractor"),
        "lip_pixels": DescriptorSpec("polycue.streams.face.descriptors:create_lip_pixel_extractor"),
        "lip_hog": DescriptorSpec("polycue.streams.face.descriptors:create_lip_hog_extractor"),
        "edges": DescriptorSpec("polycue.streams.face.descriptors:create_edge_extractor"),
        "lip_flow": DescriptorSpec("polycue.streams.face.descriptors:create_lip_flow_extractor"),
        "head": DescriptorSpec("polycue.features.head_motion:create_head_extractor"),
        "phases": DescriptorSpec(
            "polycue.features.phases:create_phase_extractor",
            blocks=("splbp", "spdct", "sphog", *MOTION_BLOCKS),
        ),
        "pyramids": DescriptorSpec(
            "polycue.features.pyramids:create_pyramid_extractor", blocks=("plbp", "pdct", "phog")
        ),
        **NETWORK_DESCRIPTORS,
    }

    descriptors: list[str] = Field(default=["hog", "lip_pixels", "lip_hog", "head"], min_length=1)
    """Of the aligned crop: pixels, hog, edges, lip_pixels, lip_hog, lip_flow, head, phases and
    pyramids. From the face networks: expression, head_pose, gaze and landmarks."""
    pixel_size: int = Field(default=24, ge=4, le=200)
    """The side to which the face is resized for `pixels`."""
    hog_size: int = Field(default=64, ge=32, le=256)
    """The side to which the face is resized for `hog` and `edges`, and the mouth's width for
    `lip_flow`. `lip_hog` uses half of it."""
    lip_size: int = Field(default=16, ge=4, le=96)
    """The width to which the mouth is resized for `lip_pixels`."""

    def uses_networks(self, stream: Stream) -> bool:
        """Return whether the face estimator finds the person of `stream`, and frames its crops."""
        descriptors = stream.descriptors or self.descriptors
        return stream.person.isdecimal() or any(name in NETWORK_DESCRIPTORS for name in descriptors)

    def list_model_files(self, stream: Stream) -> list[ModelFile]:
        from polycue.vision.face_mesh.layout import MODEL_FILES

        return list(MODEL_FILES) if self.uses_networks(stream) else []

    def build_source_steps(self, source: Source, context: StreamContext) -> dict[str, Step]:
        steps = super().build_source_steps(source, context)
        if self.uses_networks(context.stream):
            people_steps = build_people_steps(source, context, "face")
            function = "polycue.streams.face.landmark_alignment:align_by_landmarks"
            framing = {"crop_size": context.face.size, "offset": source.offset}
            alignment = Step("align", function, people_steps | framing)
            return steps | people_steps | {"alignment": alignment}
        arguments = {
            "source": source,
            "stream": context.reader_options.model_copy(update={"person": context.stream.person}),
            # The detector's file is keyed by its content, not by its path.
            "settings": context.face.model_copy(update={"model": None}),
            "weights": context.detector_weights,
            "ingest": steps["ingest"],
        }
        alignment = Step("align", "polycue.streams.face.alignment:align_face", arguments)
        return steps | {"alignment": alignment}

    def select_inputs(
        self, steps: Mapping[str, Step], other_steps: Mapping[str, Mapping[str, Step]]
    ) -> dict[str, Step]:
        inputs = {"alignment": other_steps.get("face", steps)["alignment"]}
        return inputs | select_people_inputs(steps, {}) if "people" in steps else inputs

    def build_feature_step(
        self, source: Source, context: StreamContext, ingest: Step, inputs: Mapping[str, Step]
    ) -> Step:
        step = super().build_feature_step(source, context, ingest, inputs)
        # An encoder stays in the features stage, whose jobs request the memory that it needs.
        if context.stream.face or context.encoder or "people" in inputs:
            return step
        function = "polycue.streams.face.shared_decoding:extract_and_align"
        sharing = SharedDecoding(inputs["alignment"], function, {"kind": self})
        return replace(step, shared_decoding=sharing)

    def extract(self, stream_input: StreamInput) -> Iterator[Track]:
        specs = {n: NETWORK_DESCRIPTORS[n] for n in self.descriptors if n in NETWORK_DESCRIPTORS}
        if not specs:
            return self._describe_crops(stream_input)
        from polycue.streams.chunk_joining import join_chunked_tracks
        from polycue.streams.face.network_descriptors import describe_face_chunks

        tracks = describe_face_chunks(iter_person_chunks(stream_input, "face"), specs)
        crop_descriptors = [name for name in self.descriptors if name not in specs]
        if not crop_descriptors and not stream_input.stream.pretrained:
            return tracks
        crop_kind = self.model_copy(update={"descriptors": crop_descriptors})
        return join_chunked_tracks(crop_kind._describe_crops(stream_input), tracks)

    def _describe_crops(self, stream_input: StreamInput) -> Iterator[Track]:
        from polycue.face.alignment import Alignment
        from polycue.face.crops import crops
        from polycue.features.head_motion import fill_head_columns

        source, stream = stream_input.source, stream_input.stream
        alignment = Alignment.from_arrays(stream_input.inputs["alignment"])
        if not alignment.valid.any():
            return iter(())
        read_faces = partial(
            crops, source, alignment, rate=stream.rate, variable=stream.variable, track=stream.track
        )
        chunks = self.extract_descriptors(read_faces, stream_input)
        return fill_head_columns(map(convert_track_to_float16, chunks), alignment)
