"""Choose the descriptors of a new study's face streams."""

from collections.abc import Callable
from typing import Any

from polycue.config.params import Params
from polycue.errors import InputError
from polycue.records import Corpus
from polycue.vision.face_mesh.layout import MODEL_FILES
from polycue.vision.litert import is_litert_installed

KEY = "features.face.descriptors"
CROP_DESCRIPTORS = ["edges", "lip_pixels", "lip_flow", "head"]
NETWORK_DESCRIPTORS = ["expression", "head_pose", "gaze"]


def choose_face_descriptors(
    params: Params, corpus: Corpus, log: Callable[[str], None]
) -> dict[str, Any]:
    """Choose `features.face.descriptors`, with `NETWORK_DESCRIPTORS` if those are available.

    A study whose `face.detector` is `cascade` has asked for no download, and is left as it is.
    """
    if (
        not any(s.kind == "face" and not s.descriptors for s in params.streams.values())
        or "descriptors" in params.features["face"].model_fields_set
        or params.face.detector == "cascade"
    ):
        return {}
    names = ", ".join(NETWORK_DESCRIPTORS)
    try:
        if not is_litert_installed():
            raise InputError("the package ai-edge-litert is not installed")
        for model_file in MODEL_FILES:
            model_file.fetch_path()
    except InputError as error:
        log(
            f"Faces are described by their pixels alone: {error}. Then add {names} to "
            f"{KEY}, which usually raises accuracy."
        )
        return {KEY: CROP_DESCRIPTORS}
    log(f"Faces: {names} come from MediaPipe's face networks (4 MB, downloaded once).")
    return {KEY: CROP_DESCRIPTORS + NETWORK_DESCRIPTORS}
