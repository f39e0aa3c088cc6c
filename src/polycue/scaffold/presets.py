"""Applies a preset, whose streams may have other names in a study."""

from collections.abc import Mapping
from typing import Any

from polycue.assets import ASSET_DIRECTORY
from polycue.config.files import merge_trees, read_params_tree
from polycue.config.validate import suggest_nearest
from polycue.errors import InputError


def apply_preset(tree: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return the parameters `tree` with the values of `presets/<name>.yaml`.

    A stream of the preset that `tree` lacks is matched to the study's other streams of its kind,
    in order, if their number is the same. A `signal` can be matched to a `skeleton`, and the
    lips of a `face` to a `crop`.
    """
    paths = {path.stem: path for path in sorted((ASSET_DIRECTORY / "presets").glob("*.yaml"))}
    if name not in paths:
        raise InputError(f"--preset: {name} is unknown; {suggest_nearest(name, paths)}")
    preset = read_params_tree(paths[name])
    kinds = {stream["kind"] for stream in tree.get("streams", {}).values()}
    for stream in preset.get("streams", {}).values():
        if stream.get("kind") == "crop" and "crop" not in kinds and "face" in kinds:
            stream |= {"kind": "face", "descriptors": ["lip_pixels"]}
    new_names = _match_streams(preset.get("streams", {}), tree.get("streams", {}))
    renamed = {
        section: _rename_streams(preset[section], new_names)
        for section in ("streams", "tasks", "models")
        if section in preset
    }
    return merge_trees(tree, preset | renamed)


def _match_streams(
    preset_streams: Mapping[str, Any], study_streams: Mapping[str, Any]
) -> dict[str, str]:
    """Return the study's name for each stream of the preset that has another name there."""
    unmatched = {
        name: stream.get("kind", name)
        for name, stream in preset_streams.items()
        if name not in study_streams
    }
    new_names: dict[str, str] = {}
    for kind in set(unmatched.values()):
        names = [name for name in unmatched if unmatched[name] == kind]
        for study_kind in (kind, "signal") if kind == "skeleton" else (kind,):
            candidates = [
                name
                for name, stream in study_streams.items()
                if stream["kind"] == study_kind and name not in preset_streams
            ]
            if len(candidates) == len(names):
                new_names |= zip(names, candidates, strict=True)
                break
    return new_names


def _rename_streams(value: Any, new_names: Mapping[str, str]) -> Any:
    """Replace the names of streams where they are keys or items of lists."""
    if isinstance(value, Mapping):
        return {
            new_names.get(key, key): _rename_streams(item, new_names) for key, item in value.items()
        }
    return [new_names.get(item, item) for item in value] if isinstance(value, list) else value
