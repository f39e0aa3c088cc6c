import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polycue.config.files import parse_yaml
from polycue.config.template import format_inline_yaml
from polycue.errors import InputError

ALIAS_LEVELS = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 14)
)


@pytest.mark.parametrize(
    "text",
    ["[" * 2000 + "]" * 2000, ALIAS_LEVELS, "a: &a [*a]", "#" * 2_000_000],
    ids=["nesting", "aliases", "cycle", "size"],
)
def test_yaml_past_a_limit_is_refused(text):
    with pytest.raises(InputError, match=r"params\.yaml: .*the limit of"):
        parse_yaml(text, "params.yaml")


def test_ordinary_aliases_are_expanded():
    assert parse_yaml("a: &a {b: 1e-3}\nc: {<<: *a}", "x")["c"] == {"b": 0.001}


TEXT = st.text("ab*:#{}[],'\" 1é", max_size=6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TEXT | st.lists(TEXT, max_size=2) | st.dictionaries(TEXT, TEXT, max_size=2))
def test_written_value_is_read_back(value):
    assert parse_yaml(f"key: {format_inline_yaml(value)}  # comment", "x") == {"key": value}
