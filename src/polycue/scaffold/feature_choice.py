"""The one place where `init` chooses a new study's features, beyond the defaults of each kind.

The defaults keep their meaning for stored studies, so stronger choices are written to params.yaml.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from polycue.config.files import apply_overrides
from polycue.config.params import Params
from polycue.config.validate import validate_params
from polycue.errors import InputError
from polycue.plan.study import Study, open_study
from polycue.scaffold.language import choose_language_streams

STRONG_DESCRIPTORS: dict[str, list[str]] = {"crop": ["pixels", "edges", "flow"]}
"""By kind: the value of `features.<kind>.descriptors`, whatever the files hold."""
CHOOSERS: list[str] = [
    "polycue.scaffold.body_choice:choose_body_descriptors",
    "polycue.scaffold.faces:choose_face_descriptors",
    "polycue.scaffold.sensors:choose_sensors",
]
"""For choices that depend on the files: `module:name` of a function `(params, corpus, log)` that
returns values by dotted key. `params` includes the user's values, which also replace the result."""


def choose_features(
    tree: Mapping[str, Any],
    directory: Path,
    dataset_path: Path,
    overrides: Mapping[str, Any],
    log: Callable[[str], None],
) -> dict[str, Any]:
    """Return `tree` with stronger descriptors, and with streams for any speech.

    Parameters
    ----------
    tree
        The parameters of a recipe, or those inferred from a manifest.
    directory, dataset_path
        The new study's directory, and the data's directory or table.
    overrides
        The user's values by dotted key. They are read here, and applied by the caller.
    log
        Receives a message for each choice that needs a download, or that is unavailable.
    """
    if not (study := _open_provisional_study(tree, directory, dataset_path, overrides)):
        return dict(tree)
    params = study.params
    choices: dict[str, Any] = {
        f"features.{name}.descriptors": STRONG_DESCRIPTORS[name]
        for name, kind in params.features.items()
        if name in STRONG_DESCRIPTORS
        and "descriptors" not in kind.model_fields_set
        and not _is_forecast(params, name)
    }
    for chooser in CHOOSERS:
        choices |= resolve_name(chooser)(params, study.corpus, log)
    return apply_overrides(tree, choices | choose_language_streams(study, overrides, log))


def _open_provisional_study(
    tree: Mapping[str, Any], directory: Path, dataset_path: Path, overrides: Mapping[str, Any]
) -> Study | None:
    """Open the study without those `overrides` that may name a stream that is yet to be added.

    Returns None for invalid parameters or data, which the caller's validation reports.
    """
    streams = apply_overrides(tree, overrides).get("streams")
    stream_items = streams.items() if isinstance(streams, Mapping) else ()
    complete = {name: s for name, s in stream_items if isinstance(s, Mapping) and "kind" in s}
    fixed = {"streams": complete, "dataset.path": str(dataset_path.absolute())}
    reading = {k: v for k, v in overrides.items() if k.startswith(("dataset", "features", "face"))}
    for candidate in (overrides, reading):
        try:
            params = validate_params(apply_overrides(apply_overrides(tree, candidate), fixed))
            return open_study(directory, params, problems=[], include_withdrawn=True)
        except InputError:
            continue
    return None


def _is_forecast(params: Params, kind_name: str) -> bool:
    """Return whether a forecast takes the descriptors of `kind_name`, which must then be causal."""
    return not params.features[kind_name].forecast_descriptors and any(
        params.streams[name].kind == kind_name
        for task in params.tasks.values()
        if task.kind == "forecast"
        for name in params.get_task_streams(task)
    )
