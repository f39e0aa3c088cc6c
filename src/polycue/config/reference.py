"""The reference of every parameter, generated from the schema."""

from collections.abc import Iterator
from itertools import chain
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from polycue.config.params import AUTO, SECTIONS, GeneralSettings
from polycue.config.template import format_inline_yaml, get_docstring_summary
from polycue.experiments.registry import EXPERIMENTS
from polycue.models.ensemble.auto import AutoEnsemble
from polycue.models.registry import MODELS
from polycue.settings import Settings, Stream
from polycue.streams.base import StreamKind
from polycue.streams.registry import STREAM_KINDS
from polycue.tasks.registry import TASKS

BOUND_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def render_reference(prefix: str = "") -> str:
    """Return Markdown with a table for each group of parameters whose key starts with `prefix`."""
    schemas: dict[str, type[Settings]] = {
        "top level": GeneralSettings,
        **SECTIONS,
        "streams.NAME": Stream,
        **{f"features.{name}": resolve_name(path) for name, path in STREAM_KINDS.items()},
        **{f"tasks.NAME, kind {name}": resolve_name(path) for name, path in TASKS.items()},
        **{f"models.{name}": resolve_name(path) for name, path in MODELS.items()},
        f"models.{AUTO}": AutoEnsemble,
        **{f"experiments.{name}": resolve_name(path) for name, path in EXPERIMENTS.items()},
    }
    tables = (_render_table(k, schema) for k, schema in schemas.items() if k.startswith(prefix))
    return "\n".join(chain(["# Parameters", ""], *tables))


def _render_table(key: str, schema: type[Settings]) -> Iterator[str]:
    yield from (f"## {key}", "", get_docstring_summary(schema), "")
    if schema is Stream:
        yield from (f"Kinds: {_format_names(list(STREAM_KINDS))}.", "")
    if issubclass(schema, StreamKind):
        yield f"Descriptors: {_format_names(list(schema.descriptor_specs))}."
        yield f"Further keys under `streams.NAME`: {_format_names(sorted(schema.option_names))}."
        yield ""
    if schema.model_fields:
        yield from ("| key | default | allowed | meaning |", "|---|---|---|---|")
        yield from (*_render_rows(schema, ""), "")


def _format_names(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _render_rows(schema: type[Settings], prefix: str) -> Iterator[str]:
    for name, field in schema.model_fields.items():
        if isinstance(field.default, Settings):
            yield from _render_rows(type(field.default), f"{name}.")
            continue
        default = (
            "required"
            if field.is_required()
            else f"`{format_inline_yaml(field.get_default(call_default_factory=True))}`"
        )
        meaning = " ".join((field.description or "").split()).replace("|", "\\|")
        yield f"| `{prefix}{name}` | {default} | {_format_allowed_values(field)} | {meaning} |"


def _format_allowed_values(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(constraint, bound):g}"
        for constraint in field.metadata
        for bound, sign in BOUND_SIGNS.items()
        if getattr(constraint, bound, None) is not None
    ]
    return ", ".join([*_list_choices(field.annotation), *bounds])


def _list_choices(annotation: Any) -> list[str]:
    annotation = getattr(annotation, "__value__", annotation)  # a `type` alias
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for argument in get_args(annotation) for choice in _list_choices(argument)]
