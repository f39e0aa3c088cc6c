"""Reading params.yaml, and changing a tree of parameters."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError

from polycue.errors import InputError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 32
MAX_YAML_NODES = 100_000


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Parse `text` as DVC does, as YAML 1.2. `origin` names its file or flag in errors.

    `no` is a word, `1e-3` is a number, and a repeated key is an error.
    """
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"{origin}: is larger than the limit of {MAX_YAML_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_YAML_DEPTH
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _check_expanded_size(root, origin)
        return yaml.constructor.construct_document(root)
    except MaxDepthExceededError:
        raise InputError(f"{origin}: is nested deeper than the limit of {MAX_YAML_DEPTH}") from None
    except InputError:
        raise
    except ValueError as error:  # an impossible date
        raise InputError(f"{origin}: {error}; put the value in quotes") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{origin}, line {mark.line + 1}" if mark else origin
        cause = (
            getattr(error, "problem", None) or f"not UTF-8 text ({getattr(error, 'reason', '')})"
        )
        if "'\\t'" in cause:
            cause = "a tab is used to indent; use spaces"
        for line_number, line in enumerate(text.splitlines() if isinstance(text, bytes) else (), 1):
            if "\N{NO-BREAK SPACE}".encode() in line.partition(b"#")[0]:
                location = f"{origin}, line {line_number}"
                cause = "a no-break space; retype it as a space"
                break
        raise InputError(f"{location}: {cause}") from None


def _check_expanded_size(root: Node, origin: str) -> None:
    """An alias repeats a whole node, so a short file can expand exponentially, or without end."""
    pending, node_count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        node_count += 1
        if node_count > MAX_YAML_NODES or depth > MAX_YAML_DEPTH:
            raise InputError(
                f"{origin}: with its aliases expanded, exceeds the limit of {MAX_YAML_NODES:,} "
                f"values or of {MAX_YAML_DEPTH} levels"
            )
        if isinstance(node, MappingNode):
            pending += [(child, depth + 1) for pair in node.value for child in pair]
        elif isinstance(node, SequenceNode):
            pending += [(child, depth + 1) for child in node.value]


def read_params_tree(path: Path) -> dict[str, Any]:
    """Return the content of the YAML file at `path`, which must be a mapping."""
    if not path.is_file():
        raise InputError(
            f"there is no {path.name} in {path.parent.resolve()}. Go to a study's directory, or "
            "make one with `polycue init`"
        )
    tree = parse_yaml(path.read_bytes(), path.name)
    if not isinstance(tree, dict):
        raise InputError(f"{path.name}: should be keys with values, such as `seed: 0`")
    return tree


def merge_trees(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `base` with the nested mapping `overrides` merged in, key by key."""
    merged = deepcopy(dict(base))
    for key, value in overrides.items():
        is_nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge_trees(merged[key], value) if is_nested else deepcopy(value)
    return merged


def apply_overrides(tree: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `tree` with the value at each dotted key of `overrides` replaced."""
    result = deepcopy(dict(tree))
    for key, value in overrides.items():
        *parents, leaf = key.split(".")
        node = result
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[leaf] = deepcopy(value)
    return result


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the values by key of `KEY=VALUE` strings, whose values are YAML."""
    settings = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        settings[key.strip()] = parse_yaml(value, f"--set {key}")
    return settings
