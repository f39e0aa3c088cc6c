"""The stream kind `depth`: images of distance, in which 0 means no measurement."""

from collections.abc import Iterator, Mapping
from functools import partial

from pydantic import Field

from polycue.streams.base import DescriptorSpec, StreamInput
from polycue.streams.body import ImageKind
from polycue.streams.steps import Step
from polycue.track import Track


class DepthKind(ImageKind):
    """Descriptors of a body's depth, cropped to where there are measurements, or of a face's
    depth, cropped with the alignment of the stream that `face` names."""

    option_names = frozenset({"rate", "variable", "track", "face"})
    input_kinds = {"face": "face"}
    descriptor_specs = {
        "dmm": DescriptorSpec("polycue.features.depth_maps:create_motion_map_extractor"),
        **ImageKind.descriptor_specs,
    }

    descriptors: list[str] = Field(default=["dmm", "hog"], min_length=1)
    """Any of dmm (depth motion maps with HOG), and those of `crop`, on the depth image."""
    width: int = Field(default=48, ge=16, le=640)
    """The width to which images are resized."""
    height: int = Field(default=48, ge=16, le=640)
    """The height to which images are resized."""
    pixel_step: int = Field(default=3, ge=1, le=16)
    """The factor by which the image is reduced further for `pixels`."""
    dmm_window: float = Field(default=1.0, gt=0, le=10)
    """Seconds of movement that a frame's depth motion maps sum."""
    face_range: float = Field(default=100, gt=0, le=65535)
    """The depth kept in front of and behind the middle of a face, in the sensor's unit (mm)."""

    def select_inputs(
        self, steps: Mapping[str, Step], other_steps: Mapping[str, Mapping[str, Step]]
    ) -> dict[str, Step]:
        return {"alignment": other_steps["face"]["alignment"]} if other_steps else {}

    def extract(self, stream_input: StreamInput) -> Iterator[Track]:
        from polycue.features import depth_maps

        source, stream, size = stream_input.source, stream_input.stream, (self.width, self.height)
        rate, variable = stream.rate, stream.variable
        if stream.face:
            from polycue.face.alignment import Alignment
            from polycue.face.crops import crops

            alignment = Alignment.from_arrays(stream_input.inputs["alignment"])
            read_depth = partial(
                crops,
                source,
                alignment,
                rate=rate,
                variable=variable,
                track=stream.track,
                depth=True,
            )
            compute_reliefs = partial(depth_maps.compute_face_reliefs, depth_range=self.face_range)
        else:
            from polycue.media.video import read_frames

            read_depth = partial(
                read_frames,
                source,
                rate=rate,
                variable=variable,
                track=stream.track,
                pixel_format="depth",
            )
            bounds = depth_maps.compute_depth_bounds(read_depth())
            compute_reliefs = partial(depth_maps.compute_body_reliefs, bounds=bounds)
        return self.extract_descriptors(
            lambda: (compute_reliefs(chunk, size=size) for chunk in read_depth())
        )
