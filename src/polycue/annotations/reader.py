"""Recognise and read an annotation file of any format."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from polycue.annotations.annotation_file import AnnotationFile, RecordingKey
from polycue.annotations.columns import is_generic_name
from polycue.annotations.elan import parse_elan
from polycue.annotations.layout import PREDICTIONS
from polycue.annotations.praat import BINARY_SIGNATURE, parse_textgrid
from polycue.annotations.review import read_json_checksums
from polycue.annotations.rttm import RTTM_TIER, parse_rttm
from polycue.annotations.subtitles import parse_subtitles
from polycue.annotations.table import SAMPLE_ROWS, find_layout, read_annotation_table
from polycue.errors import InputError
from polycue.media.formats import get_file_format
from polycue.media.tables.decoding import EncodingError, read_head, read_text
from polycue.media.tables.delimited import detect_delimiter, parse_rows, read_sheets
from polycue.media.tables.workbook import is_workbook
from polycue.records import Segment

MAX_FILE_BYTES = 100 * 2**20
MAX_DETECTED_WORKBOOK_BYTES = 2**21
"""A larger workbook is taken for a signal without being opened, unless it is named as labels."""
FORMAT_BY_SUFFIX = {
    ".eaf": "ELAN",
    ".textgrid": "TextGrid",
    ".srt": "SRT",
    ".vtt": "WebVTT",
    ".rttm": "RTTM",
}


class TextOptions(NamedTuple):
    """The settings of these names in the section `dataset`."""

    encoding: str | None = None
    date_order: str | None = None


def detect_annotation_format(path: Path) -> str | None:
    """Return the name of the file's annotation format; None for a signal or an unreadable file.

    A text table or a workbook is recognised by its first rows, and any other file by its suffix.
    """
    if get_file_format(path.name) != "table":
        return FORMAT_BY_SUFFIX.get(path.suffix.lower())
    try:
        if not is_workbook(path):
            # Any single-byte encoding will do, since the names of the columns are mostly ASCII.
            text = read_head(path, "latin_1")[0]
            sheets = [list(islice(parse_rows(text, detect_delimiter(text), path), SAMPLE_ROWS))]
        elif path.stat().st_size <= MAX_DETECTED_WORKBOOK_BYTES or is_generic_name(path.stem):
            sheets = list(read_sheets(path).values())
        else:
            return None
    except InputError, OSError:
        return None
    layouts = (find_layout(rows, path) for rows in sheets)
    return next((layout.format_name for layout in layouts if layout and layout.is_certain), None)


def list_recording_names(path: Path) -> list[str]:
    """Return the distinct names by which a file assigns its rows to recordings.

    The result is empty if the file names none, or is unreadable.
    """
    try:
        keys = read_annotation_file(path, TextOptions("latin_1", "day_first")).groups
    except InputError:
        return []
    # A column of ids may number the rows, so one that never repeats names no recording.
    if all(len(segments) == 1 for segments in keys.values()):
        return list(
            dict.fromkeys(filter(None, (next(filter(None, k._replace(id="")), "") for k in keys)))
        )
    return list(dict.fromkeys(filter(None, (next(filter(None, key), "") for key in keys))))


def read_annotation_file(path: Path, options: TextOptions | None = None) -> AnnotationFile:
    """Read the timed labels in a file. Its suffix selects the format; any other is a table.

    Returns
    -------
    AnnotationFile
        All its labels, confirmed or not. Its `problems` name the rows that gave no segment.

    Raises
    ------
    InputError
        If the file cannot be read or parsed, or exceeds `MAX_FILE_BYTES`.
    """
    options = options or TextOptions()
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(f"{path}: exceeds the limit of 100 MiB for an annotation file")
        if not size and path.suffix.lower() in (".txt", ".srt", ".rttm"):
            # These formats are saved so if nothing was labelled.
            marker = Segment(0, 0, "", RTTM_TIER if path.suffix.lower() == ".rttm" else "")
            return AnnotationFile("empty file", {RecordingKey(): [marker]})
        file = _parse_file(path, options)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except EncodingError as error:
        raise InputError(f"{error}, under `dataset`") from None
    if not file.checksums and file.format_name in ("ELAN", "TextGrid", PREDICTIONS):
        file.checksums = read_json_checksums(path)
    return file


def _parse_file(path: Path, options: TextOptions) -> AnnotationFile:
    match FORMAT_BY_SUFFIX.get(path.suffix.lower()):
        case "ELAN":
            if b"<ANNOTATION_DOCUMENT" not in (data := path.read_bytes()):
                read_text(path)  # Names the cause if it is a Git LFS pointer or an HTML page.
            return parse_elan(data, path)
        case "TextGrid":
            is_binary = (data := path.read_bytes()).startswith(BINARY_SIGNATURE)
            return parse_textgrid(data if is_binary else read_text(path, options.encoding), path)
        case "SRT" | "WebVTT":
            return parse_subtitles(read_text(path, options.encoding), path)
        case "RTTM":
            return parse_rttm(read_text(path, options.encoding), path)
    return read_annotation_table(path, encoding=options.encoding, date_order=options.date_order)
