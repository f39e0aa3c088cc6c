"""Build the initial parameters of a new study."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from polycue.config.files import apply_overrides
from polycue.config.params import AUTO, DEMO, Params
from polycue.config.validate import validate_params
from polycue.errors import InputError
from polycue.face.weights import resolve_yunet_path
from polycue.scaffold.presets import apply_preset
from polycue.tasks.registry import TASKS

COMPARISON_MODELS = {
    "classify": ["mmdcrbm", "svm"],
    "forecast": ["persistence", "constant_velocity"],
}
"""By task kind: the models that a recipe or a preset trains besides `auto` and its members."""


def build_initial_params(
    tree: Mapping[str, Any],
    *,
    preset: str | None,
    overrides: Mapping[str, Any],
    log: Callable[[str], None],
) -> Params:
    """Apply a preset and the user's overrides to `tree`, choose defaults, and validate.

    A task that lists no `models` gets `auto` alone. In a study with a recipe or a preset it also
    gets the members of `auto` and `COMPARISON_MODELS`.

    Parameters
    ----------
    tree
        The parameters of a recipe, or those inferred from a manifest.
    preset
        The name of a file in `presets/`, whose values replace those of `tree`.
    overrides
        Values by dotted key, which replace those of both.
    log
        Receives a message that names the chosen face detector.
    """
    compares_models = bool(preset or tree.get("dataset", {}).get("recipe"))
    if preset:
        tree = apply_preset(tree, preset)
    tree = apply_overrides(tree, overrides)
    # `validate_params` reports a malformed task.
    with suppress(AttributeError, KeyError, TypeError):
        # `--set streams.text=null` leaves out a stream that `init` would choose.
        tree["streams"] = {name: s for name, s in tree["streams"].items() if s is not None}
        for task in tree["tasks"].values():
            other_models = _list_comparison_models(task["kind"]) if compares_models else []
            task.setdefault("models", [AUTO, *other_models])
    params = validate_params(tree)
    has_face_stream = any(stream.kind == "face" for stream in params.streams.values())
    if params.face.model:
        model_path = resolve_yunet_path(params.face.model).resolve()
        tree = apply_overrides(tree, {"face.model": str(model_path)})
    elif has_face_stream and "detector" not in params.face.model_fields_set:
        tree = apply_overrides(tree, {"face.detector": _choose_face_detector(params, log)})
    return validate_params(tree)


def _list_comparison_models(task_kind: str) -> list[str]:
    return [*resolve_name(TASKS[task_kind]).default_members, *COMPARISON_MODELS.get(task_kind, ())]


def _choose_face_detector(params: Params, log: Callable[[str], None]) -> str:
    if params.dataset.recipe == DEMO:
        log("Face detector: cascade, since the demo downloads nothing.")
        return "cascade"
    try:
        path = resolve_yunet_path(None)
    except InputError:
        log(
            "Face detector: cascade, since YuNet could not be downloaded. YuNet is better: name "
            "its file in face.model and set face.detector to yunet."
        )
        return "cascade"
    log(f"Face detector: yunet, the better of the two; its weights are in {path.parent}.")
    return "yunet"
