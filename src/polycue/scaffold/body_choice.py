"""Whether the `body` streams of a new study describe the pose or the whole image."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from polycue.config.params import Params
from polycue.errors import InputError
from polycue.records import Corpus
from polycue.scaffold.video_content import sample_images

POSE_DESCRIPTORS = ["posture", "speeds", "sides", "angles", "symmetric", "measures"]
IMAGE_DESCRIPTORS = ["pixels", "edges", "flow"]
KEY = "features.body.descriptors"
MIN_IMAGE_SIDE = 100
"""In pixels. A smaller video has no pose to find, and is not worth a download."""


def choose_body_descriptors(
    params: Params, corpus: Corpus, log: Callable[[str], None]
) -> dict[str, Any]:
    """Return `features.body.descriptors`: the pose, unless the videos or this machine rule it out.

    A study without a `body` stream gets the pose too, for a stream that is added later.
    """
    if "body" in params.features and "descriptors" in params.features["body"].model_fields_set:
        return {}
    choices: dict[str, Any] = {KEY: POSE_DESCRIPTORS}
    for name, stream in params.streams.items():
        if stream.kind != "body" or stream.descriptors or stream.transform:
            continue
        paths = [
            record.sources[name].path for record in corpus.recordings if name in record.sources
        ]
        if reason := _find_obstacle(paths):
            log(
                f"Stream {name} describes the whole image, not the pose: {reason}. To use the "
                f"pose, remove streams.{name}.descriptors from params.yaml."
            )
            choices[f"streams.{name}.descriptors"] = IMAGE_DESCRIPTORS
        elif any(
            task.kind == "forecast" and name in params.get_task_streams(task)
            for task in params.tasks.values()
        ):
            choices[f"streams.{name}.descriptors"] = ["positions"]
        else:
            log(f"Stream {name} describes the person's pose.")
    return choices


def _find_obstacle(paths: Sequence[Path]) -> str | None:
    """Return why the files at `paths` give no pose; None if a sampled frame shows a person."""
    from polycue.media.video_sampling import LazyFrame
    from polycue.vision.pose.estimator import PoseEstimator

    if not paths:
        return None
    try:
        for image in sample_images(paths, "rgb"):
            frame = LazyFrame.from_rgb(0, image)
            if min(frame.width, frame.height) >= MIN_IMAGE_SIDE and PoseEstimator().estimate(frame):
                return None
    except InputError as error:
        return str(error)
    return "no person was found in a sample of its frames"
