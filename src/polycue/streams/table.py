"""The base of the kinds that read tables and arrays."""

from collections.abc import Iterator, Mapping

from polycue.streams.base import TABLE_OPTIONS, StreamInput, StreamKind
from polycue.streams.steps import Step
from polycue.track import Track, stack_features


class TableKind(StreamKind):
    """A kind whose descriptors are computed from the table that ingest parsed.

    Unless `extract` is overridden, a descriptor is a function `(table, settings) -> Track`. The
    table's columns are named `signal/<column>`, and the result keeps its times.
    """

    file_formats = frozenset({"table", "array"})
    ingest_function = "polycue.streams.ingest.table:ingest_table"
    option_names = TABLE_OPTIONS

    def select_inputs(
        self, steps: Mapping[str, Step], other_steps: Mapping[str, Mapping[str, Step]]
    ) -> dict[str, Step]:
        other_tables = {option: other["ingest"] for option, other in other_steps.items()}
        return {"table": steps["ingest"], **other_tables}

    def extract(self, stream_input: StreamInput) -> Iterator[Track]:
        table = Track.from_arrays(stream_input.inputs["table"])
        specs = [self.descriptor_specs[name] for name in dict.fromkeys(self.descriptors)]
        yield stack_features([spec.load_function()(table, self) for spec in specs])
