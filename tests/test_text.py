import pytest

from polycue.text import escape_file_name


@pytest.mark.parametrize(
    ("text", "expected"),
    [("é $x.csv", "é $x.csv"), ("a/b", "a%2Fb"), ("..", "%2E."), ("%", "%25")],
)
def test_escape_file_name_encodes_only_unsafe_characters(text, expected):
    assert escape_file_name(text) == expected
