"""The stream kinds `body` and `crop`: a person's pose, and the whole image without alignment."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pydantic import Field

from polycue.errors import InputError
from polycue.features.extractors import MOTION_BLOCKS
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.base import DescriptorSpec, StreamContext, StreamInput
from polycue.streams.people import build_people_steps, iter_person_chunks, select_people_inputs
from polycue.streams.skeleton.descriptors import FRAME_INTERVAL, SKELETON_DESCRIPTORS
from polycue.streams.steps import Step
from polycue.streams.video import VideoKind, convert_track_to_float16
from polycue.track import Frames, Track

if TYPE_CHECKING:
    from polycue.corpus.model_files import ModelFile

POSE_DESCRIPTORS = SKELETON_DESCRIPTORS | {
    "measures": DescriptorSpec(
        "polycue.features.body_measures:compute_body_measures", FRAME_INTERVAL
    )
}


class ImageKind(VideoKind):
    """Descriptors of the whole image, resized to one size whatever its resolution."""

    descriptor_specs = {
        "pixels": DescriptorSpec("polycue.streams.image_descriptors:create_pixel_extractor"),
        "hog": DescriptorSpec("polycue.streams.image_descriptors:create_hog_extractor"),
        "edges": DescriptorSpec("polycue.streams.image_descriptors:create_edge_extractor"),
        "flow": DescriptorSpec("polycue.streams.image_descriptors:create_flow_extractor"),
        "phases": DescriptorSpec(
            "polycue.features.phases:create_body_phase_extractor", blocks=MOTION_BLOCKS
        ),
    }

    descriptors: list[str] = Field(default=["pixels", "hog"], min_length=1)
    """Any of pixels, hog, edges, flow and phases."""
    width: int = Field(default=96, ge=16, le=640)
    """The width to which images are resized."""
    height: int = Field(default=72, ge=16, le=640)
    """The height to which images are resized."""
    pixel_step: int = Field(default=6, ge=1, le=16)
    """The factor by which the image is reduced further for `pixels`."""

    def extract(self, stream_input: StreamInput) -> Iterator[Track]:
        from polycue.media.images import resize_image
        from polycue.media.video import chunk_frames, read_images

        stream, size = stream_input.stream, (self.width, self.height)

        def read_resized_frames() -> Iterator[Frames]:
            images = read_images(
                stream_input.source, rate=stream.rate, variable=stream.variable, track=stream.track
            )
            return chunk_frames((time, resize_image(image, size), True) for time, image in images)

        chunks = self.extract_descriptors(read_resized_frames, stream_input)
        return map(convert_track_to_float16, chunks)


class CropKind(ImageKind):
    """Descriptors of video that is already cropped to a region, such as the lips."""

    width: int = Field(default=64, ge=16, le=640)
    """The width to which images are resized."""
    height: int = Field(default=48, ge=16, le=640)
    """The height to which images are resized."""
    pixel_step: int = Field(default=2, ge=1, le=16)
    """The factor by which the image is reduced further for `pixels`."""


class BodyKind(ImageKind):
    """Descriptors of one person's pose, and of the whole image."""

    option_names = ImageKind.option_names | {"person", "hands", "partner", "transform"}
    input_kinds = {"partner": "body"}
    transform_names = frozenset({"pose84", "pose183"})
    descriptor_specs = {**ImageKind.descriptor_specs, **POSE_DESCRIPTORS}

    descriptors: list[str] = Field(default=["pixels", "hog"], min_length=1)
    """Of the pose: measures, or any of a skeleton's. Of the image: pixels, hog, edges, flow and
    phases."""
    min_confidence: float = Field(default=0.0, ge=0, lt=1)
    """A joint up to this confidence is missing; at 0, only one outside the frame is."""

    def build_source_steps(self, source: Source, context: StreamContext) -> dict[str, Step]:
        steps, stream = super().build_source_steps(source, context), context.stream
        if self._list_pose_blocks(stream):
            return steps | build_people_steps(source, context, "body", hands=stream.hands)
        if stream.partner or stream.person != Stream.model_fields["person"].default:
            raise InputError(
                f"descriptors: {', '.join(self.descriptors)} describe the whole image, so `person` "
                "and `partner` have no effect. Add a descriptor of the pose, such as posture"
            )
        return steps

    def list_model_files(self, stream: Stream) -> list[ModelFile]:
        from polycue.vision.model_files import HAND_LANDMARKS, POSE_MODEL_FILES

        files = [*POSE_MODEL_FILES] + [HAND_LANDMARKS] * stream.hands
        return files if self._list_pose_blocks(stream) else []

    def select_inputs(
        self, steps: Mapping[str, Step], other_steps: Mapping[str, Mapping[str, Step]]
    ) -> dict[str, Step]:
        return select_people_inputs(steps, other_steps) if "people" in steps else {}

    def extract(self, stream_input: StreamInput) -> Iterator[Track]:
        if not (blocks := self._list_pose_blocks(stream_input.stream)):
            return super().extract(stream_input)
        from polycue.features.body_skeleton import Body
        from polycue.streams.body_pose import describe_pose
        from polycue.streams.chunk_joining import describe_with_context, join_chunked_tracks
        from polycue.streams.people_partner import add_partner_features

        tracks = describe_with_context(
            iter_person_chunks(stream_input, "body"),
            lambda chunk: describe_pose(Body(chunk, self.min_confidence), blocks),
            context_frames=1,
        )
        tracks = add_partner_features(tracks, stream_input)
        image_descriptors = [name for name in self.descriptors if name not in POSE_DESCRIPTORS]
        if not image_descriptors and not stream_input.stream.pretrained:
            return tracks
        image_kind = self.model_copy(update={"descriptors": image_descriptors})
        return join_chunked_tracks(ImageKind.extract(image_kind, stream_input), tracks)

    def get_block_names(self, stream: Stream) -> list[str]:
        extra_blocks = ["hands"] * stream.hands + ["partner"] * bool(stream.partner)
        return super().get_block_names(stream) + extra_blocks

    def _list_pose_blocks(self, stream: Stream) -> list[str]:
        names = [name for name in dict.fromkeys(self.descriptors) if name in POSE_DESCRIPTORS]
        return names + ["hands"] * stream.hands
