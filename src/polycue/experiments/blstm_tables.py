"""Tables 1 to 4 of Sun et al. 2017, for each stream of each segment task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from pydantic import Field

from polycue.errors import InputError
from polycue.evaluation.results import FUSED
from polycue.experiments.base import Experiment, Variant, VariantResults, list_task_names
from polycue.export.table import write_table
from polycue.models.blstm.settings import ClassifierSettings
from polycue.settings import Stream
from polycue.streams.registry import STREAM_KINDS

LAYER_ROWS = {"BLSTM(1)": "layer1", "BLSTM(2)": "layer2", "BLSTM(1+2)": "both"}
CLASSIFIER_ROWS = {"Softmax": "softmax", "SVM": "svm", "RF": "random_forest"}


@dataclass(frozen=True)
class _Cell:
    """One cell of a table."""

    table: str
    row: str
    column: str
    overrides: dict[str, Any]
    """The `blstm` settings that differ from the paper's best model."""


class BlstmTables(Experiment):
    """Compares BLSTM layers by descriptor, classifiers by feature level, and the fusion levels."""

    tasks: list[str] | None = Field(default=None, min_length=1)
    """The segment tasks to tabulate; by default all."""
    metric: Literal["accuracy", "macro_f1", "macro_jaccard", "jaccard", "f1_50", "edit"] = (
        "accuracy"
    )
    """The metric in the tables' cells."""

    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        segment_tasks = list_task_names(params, "segment")
        if not segment_tasks:
            raise InputError("experiments.blstm_tables: the study has no task of the kind segment")
        if unknown_tasks := [name for name in self.tasks or () if name not in segment_tasks]:
            raise InputError(
                f"experiments.blstm_tables.tasks: {', '.join(unknown_tasks)} is not among the "
                f"segment tasks ({', '.join(segment_tasks)})"
            )
        best_settings = ClassifierSettings().model_dump(exclude={"fusion_c"})
        best_settings["networks"] = "per_descriptor"
        return [
            Variant(
                task_name,
                {"table": cell.table, "stream": stream, "row": cell.row, "column": cell.column},
                {f"tasks.{task_name}.models": ["blstm"], f"tasks.{task_name}.streams": [stream]}
                | {
                    f"models.blstm.{key}": value
                    for key, value in (best_settings | cell.overrides).items()
                },
            )
            for task_name in self.tasks or segment_tasks
            for stream in params["tasks"][task_name].get("streams") or params["streams"]
            for cell in _generate_cells(_get_block_names(params, stream))
        ]

    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        tables: dict[str, dict[tuple[str, ...], dict[str, Any]]] = defaultdict(dict)
        for variant, task in results:
            labels = variant.labels
            key_cells = {"task": variant.task, "stream": labels["stream"], "method": labels["row"]}
            row = tables[labels["table"]].setdefault(tuple(key_cells.values()), key_cells)
            row[labels["column"]] = task.evaluations["blstm"][FUSED].metrics[self.metric]
        for name, rows in tables.items():
            columns = dict.fromkeys(column for row in rows.values() for column in row)
            header = sorted(columns, key=lambda column: column.startswith("ALL"))
            write_table(list(rows.values()), output_directory / f"{name}.csv", header=header)


def _generate_cells(block_names: Sequence[str]) -> Iterator[_Cell]:
    columns: dict[str, dict[str, Any]] = {
        name: {"fusion_descriptors": [name]} for name in block_names
    }
    columns |= {"ALL(before)": {"networks": "joint"}, "ALL(after)": {}}
    for row, layer in LAYER_ROWS.items():
        row_overrides = {"fusion_features": layer, "fusion_classifier": "softmax"}
        for column, column_overrides in columns.items():
            yield _Cell("tables_1_2_layers", row, column, row_overrides | column_overrides)
    for row, classifier in CLASSIFIER_ROWS.items():
        for column, features in (("ALL(low level)", "low"), ("ALL(high level)", "both")):
            overrides = {"fusion_features": features, "fusion_classifier": classifier}
            yield _Cell("table_3_classifiers", row, column, overrides)
    for level in ("feature", "decision"):
        yield _Cell("table_4_fusion", "SVM", f"{level} level", {"fusion_level": level})


def _get_block_names(params: Mapping[str, Any], stream_name: str) -> list[str]:
    """Return a stream's descriptor blocks, each of which gets its own network.

    The list is empty if the blocks depend on the data, as they do after a learned transform.
    """
    stream = Stream(**params["streams"][stream_name])
    if stream.transform:
        return []
    kind_class = resolve_name(STREAM_KINDS[stream.kind])
    return kind_class(**params["features"].get(stream.kind, {})).get_block_names(stream)
