"""The input and the stored form of a `FeaturePipeline` in the pipeline's artifacts."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from polycue.archive import Artifact, read_arrays, read_header
from polycue.preprocessing.columns import ColumnSchema
from polycue.preprocessing.feature_pipeline import FeaturePipeline, LazyTrack
from polycue.track import Track
from polycue.track_archive import pack_tracks, read_track


def open_features(features: Mapping[str, Path]) -> dict[str, LazyTrack]:
    """Read the headers of one stream's features artifacts, which are keyed by recording ID.

    A recording without a valid frame is omitted.
    """
    return {
        recording_id: LazyTrack(
            f"recording {recording_id}",
            ColumnSchema(tuple(header["names"]), tuple(header["joints"])),
            partial(read_track, path),
        )
        for recording_id, path in features.items()
        if (header := read_header(path))["valid"]
    }


def build_pipeline_artifact(pipeline: FeaturePipeline, tracks: Mapping[str, Track]) -> Artifact:
    """Store a fitted pipeline with its output, which `read_tracks` reads."""
    return pack_tracks(tracks, pipeline.export_state(), pipeline.schema.joint_names)


def read_fitted_pipeline(pipeline: FeaturePipeline, path: Path) -> FeaturePipeline:
    """Return `pipeline` with the fitted state that `build_pipeline_artifact` stored at `path`."""
    header = read_header(path)
    return pipeline.load_state(
        read_arrays(path, "state/"), output_names=header["names"], joint_names=header["joints"]
    )
