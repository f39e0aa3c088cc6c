import math

import pytest

from polycue.media.tables.numeric import detect_decimal_separator, parse_number, parse_seconds


@pytest.mark.parametrize("text", ["83.5", "83,5", "1:23.5", "00:01:23.500", "0:01:23,5", " 83.5 "])
def test_parse_seconds_accepts_numbers_and_clock_times(text):
    assert parse_seconds(text) == 83.5


@pytest.mark.parametrize(
    ("text", "other_cells", "expected"),
    [
        ("1,250", ["0,5"], 1.25),
        ("1,250", ["0.5"], 1250),
        ("1.250", ["0,5"], 1250),
        ("1.250", ["0,5", "0.5"], 1.25),
    ],
)
def test_other_cells_determine_ambiguous_separator(text, other_cells, expected):
    assert parse_number(text, detect_decimal_separator([*other_cells, text])) == expected


def test_ambiguous_comma_is_rejected_without_other_evidence():
    with pytest.raises(ValueError, match="decimal or a thousands comma"):
        parse_number("1,250", detect_decimal_separator(["1,250", "3"]))


def test_parse_number_accepts_unicode_minus_and_digit_groups():
    assert parse_number("−1 250,5") == -1250.5


def test_missing_value_parses_as_nan():
    assert math.isnan(parse_number("N/A"))
