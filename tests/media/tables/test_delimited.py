import openpyxl
import pytest

from polycue.errors import InputError
from polycue.media.tables.decoding import MAX_FILE_BYTES
from polycue.media.tables.delimited import read_table, read_text

REFERENCE_CSV = "subject,label,age\n007,café,1.5\n7,NA,2\n"
EXPECTED_COLUMNS = [["007", "7"], ["café", "NA"], ["1.5", "2"]]
VARIANTS = {
    "semicolons": REFERENCE_CSV.replace(",", ";").encode(),
    "tabs": REFERENCE_CSV.replace(",", "\t").encode(),
    "bom": REFERENCE_CSV.encode("utf-8-sig"),
    "windows": REFERENCE_CSV.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": REFERENCE_CSV.replace(",", "\t").encode("utf-16"),
    "carriage returns": REFERENCE_CSV.replace("\n", "\r").encode(),
    "empty rows": REFERENCE_CSV.replace("\n", "\n\n,,\n").encode(),
    "title": f"Pilot study, spring\nsubject list\n\n{REFERENCE_CSV}".encode(),
    "sep line": ("sep=;\n" + REFERENCE_CSV.replace(",", ";")).encode(),
    "padded header": REFERENCE_CSV.replace("subject,", "Subject , ").encode(),
    "trailing delimiters": REFERENCE_CSV.replace("\n", ",,\n").encode(),
    "repeated header": REFERENCE_CSV.replace("7,NA", "subject,label,age\n7,NA").encode(),
}
WINDOWS_1252_CHARACTERS = bytes(range(128, 256)).decode("cp1252", errors="ignore")


def read_columns(path):
    table = read_table(path, required=("subject",))
    return [table.get_column(name) for name in ("subject", "label", "age")]


@pytest.mark.parametrize("variant", VARIANTS)
def test_table_is_independent_of_dialect_and_encoding(tmp_path, variant):
    (tmp_path / "t.csv").write_bytes(VARIANTS[variant])
    assert read_columns(tmp_path / "t.csv") == EXPECTED_COLUMNS


@pytest.mark.parametrize(
    ("encoding", "bom"),
    [
        ("utf-8", ""),
        ("utf-8", "\ufeff"),
        ("utf-16-le", "\ufeff"),
        ("utf-16-be", "\ufeff"),
        ("cp1252", ""),
    ],
)
@pytest.mark.parametrize("template", ["label\n{}5\n", "{},b\n", "# coding: cp1252\nMüller,{}\n"])
def test_short_text_decodes_exactly_in_every_documented_encoding(tmp_path, template, encoding, bom):
    path = tmp_path / "t.csv"
    for character in WINDOWS_1252_CHARACTERS:
        expected = template.format(character)
        path.write_bytes((bom + expected).encode(encoding))
        assert read_text(path) == expected


@pytest.mark.parametrize("text", ["subject,label\nИра,улыбка\n", "subject,label\n1,да\n"])
def test_cyrillic_is_asked_for_and_then_read(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode("cp1251"))
    with pytest.raises(InputError, match="`encoding: cp1251`"):
        read_text(path)
    for encoding in ("cp1251", "utf-8"):
        path.write_bytes(text.encode(encoding))
        assert read_text(path, "windows-1251") == text


def test_workbook_cells_are_read_as_displayed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    for row in (["Study"], [], ["Subject", "label", "age"], [7, "café", 1.5], [7, "NA", 2]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "t.xlsx")
    assert read_columns(tmp_path / "t.xlsx") == EXPECTED_COLUMNS


def test_row_numbers_are_line_numbers(tmp_path):
    (tmp_path / "t.csv").write_text('Title\n\nsubject,note\na,"two\nlines"\n\nb,\n')
    table = read_table(tmp_path / "t.csv", required=("subject",))
    assert [row_number for row_number, _ in table.rows] == [4, 7]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"person,label\na,b\n", "no column named subject"),
        (b"subject,label,Label\na,b,c\n", "2 columns are named label"),
        (b"subject,label\na,big, wide smile\n", "row 2: 3 cells under 2 columns"),
        (b'subject,label\na,"smile\nb,frown\nc,frown\n', "row 2: a quotation mark"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"PK\3\4\0\0", "not a text file"),
        ("subject\nFrançois\n".encode("mac_roman"), "save it as CSV in UTF-8"),
    ],
)
def test_invalid_table_error_names_file_and_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        read_columns(tmp_path / "t.csv")


def test_table_above_size_limit_is_rejected(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="2 GiB"):
        read_columns(tmp_path / "t.csv")
