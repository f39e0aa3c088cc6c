"""Checks that every recording of a stream has the same feature columns."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from polycue.errors import raise_input_errors
from polycue.track import is_permutation

MAX_LISTED_COLUMNS = 6


@dataclass(frozen=True)
class ColumnSchema:
    """The feature columns of one stream."""

    names: tuple[str, ...] = ()
    joint_names: tuple[str, ...] = ()
    """For a skeleton: the columns of its file. Their order determines which joint is which, so
    unlike `names` they cannot be matched by reordering the features."""

    def describe_mismatch(self, expected: ColumnSchema) -> str | None:
        """Return why these columns cannot be reordered to `expected`, or None if they can."""
        if self.names != expected.names and not is_permutation(self.names, expected.names):
            unmatched = sorted(set(self.names) ^ set(expected.names))
            return ", ".join(unmatched[:MAX_LISTED_COLUMNS]) or "a name is repeated"
        if is_permutation(self.joint_names, expected.joint_names):
            return "its joints are in another order"
        return None


def find_common_schema(schemas: Mapping[str, ColumnSchema]) -> ColumnSchema:
    """Return the most frequent of `schemas`, which are keyed by recording ID.

    Raises
    ------
    InputError
        With one line for each schema that cannot be reordered to the most frequent one.
    """
    ids_by_schema = defaultdict(list)
    for recording_id, schema in schemas.items():
        ids_by_schema[schema].append(recording_id)
    common = max(ids_by_schema, key=lambda key: len(ids_by_schema[key]), default=ColumnSchema())
    problems = []
    for schema, (first_id, *other_ids) in ids_by_schema.items():
        if mismatch := schema.describe_mismatch(common):
            suffix = f" (and {len(other_ids)} more)" if other_ids else ""
            problems.append(
                f"recording {first_id}{suffix} has other columns than recording "
                f"{ids_by_schema[common][0]}: {mismatch}. "
                "List the columns to use, in order, under the stream's `columns`"
            )
    raise_input_errors(problems)
    return common
