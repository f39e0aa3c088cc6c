"""Tell the part of a file's path that names its stream from the part that names its recording."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from polycue.corpus.path_fields import RecordingKey
from polycue.media.formats import get_file_format
from polycue.media.names import split_words

COLUMN_BY_FORMAT = {"video": "face", "image": "face", "audio": "audio"}
STREAM_WORDS = frozenset(
    re.findall(
        r"\w+",
        """video videos face body depth lips audio wav skeleton mocap pose keypoints tracker signal
        signals wrist ankle chest thigh imu acc accel accelerometer gyro gyroscope mag magnetometer
        gravity orientation barometer eda gsr ecg ekg emg eeg eog bvp ppg hr ibi rr temp
        temperature resp respiration physio gaze pupil""",
    )
)
"""A directory of one of these names, or a file's name that ends in one, names a stream."""
ANNOTATION_WORDS = frozenset(
    ("annotation", "annotations", "elan", "textgrid", "textgrids", "events", "labels", "coding")
)
_SITE = "(?:wrist|ankle|thigh|shank)"
_SENSOR = "(?:acc(?:el(?:erometer|eration)?)?|gyro(?:scope)?|mag(?:netometer)?|imu)"
_PHRASE_REGEX = re.compile(
    rf"""(?:(?P<rest>.+?)[-_ .])??(?P<phrase>
        (?:(?:left|right)[-_ ]?{_SITE}|{_SITE}[-_ ]?(?:left|right))(?:[-_ ]?{_SENSOR})?
        |(?:{_SITE}|chest|total|linear|watch)[-_ ]?{_SENSOR}
        |{_SENSOR}[-_ ]?uncalibrated
        |(?:gaze|pupil)_positions
        |00B[0-9A-F]{{5}}  # The serial number of an Xsens MTw.
    )""",
    re.I | re.X,
)
"""A stream's name of several words, at the end of a file's name."""
_LAST_WORD_REGEX = re.compile(r"(?:(?P<rest>.+)[-_ .])?(?P<word>[^\W\d_]+)")


def split_stream_paths(
    channels: Mapping[Path, tuple[str, ...]],
) -> dict[Path, tuple[RecordingKey, str]]:
    """Return the recording's key and the manifest's column for each relative path.

    `channels` has each table's channel names. The last word of a file's name names its stream if
    it is in `STREAM_WORDS`, follows a dot (`p01.body.avi`), or goes with channels of its own.
    """
    words = STREAM_WORDS | _find_words_with_own_channels(channels)
    return {path: _split_stream_path(path, words) for path in channels}


def split_annotation_path(path: Path) -> RecordingKey:
    """Return the key of the recording that the relative `path` of an annotation file names."""
    key, _ = _split_stream_path(path, STREAM_WORDS | ANNOTATION_WORDS)
    return key


def _find_words_with_own_channels(channels: Mapping[Path, tuple[str, ...]]) -> set[str]:
    """`p01/walk.csv` and `p01/run.csv` have the same channels, and two devices' files do not."""
    channel_sets, counts = defaultdict(set), Counter[str]()
    for path, names in channels.items():
        if names and (match := _LAST_WORD_REGEX.fullmatch(path.stem)):
            channel_sets[match["word"].casefold()].add(frozenset(names))
            counts[match["word"].casefold()] += 1
    return {
        word
        for word, own in channel_sets.items()
        if counts[word] > 1
        and len(channel_sets) > 1
        and all(own.isdisjoint(other) for name, other in channel_sets.items() if name != word)
    }


def _split_stream_path(path: Path, words: frozenset[str]) -> tuple[RecordingKey, str]:
    file_format = get_file_format(path.name)
    stem = path.stem if file_format else path.name  # a directory of frames has no suffix
    key = [name for name in path.parts[:-1] if name.casefold() not in words]
    tags = [name.casefold() for name in path.parts[:-1] if name.casefold() in words]
    match = _LAST_WORD_REGEX.fullmatch(stem)
    if phrase := _PHRASE_REGEX.fullmatch(stem):
        text = phrase["phrase"]
        name = f"imu_{text.casefold()}" if text[0] == "0" else "_".join(split_words(text))
        stem, tags = phrase["rest"], [name, *tags]
    elif match and match["rest"] and stem[match.end("rest")] == ".":
        stem, tags = match["rest"], [match["word"], *tags]
    elif match and match["word"].casefold() in words:
        stem, tags = match["rest"], [match["word"].casefold(), *tags]
    column = COLUMN_BY_FORMAT.get(file_format or "image", "signal")
    if file_format != "audio":
        column = next((tag for tag in tags if not tag.startswith("video")), column)
    return (*key, *filter(None, [stem])), column
