"""The subject, label and other fields of a recording, from its path."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from polycue.errors import InputError
from polycue.media.formats import get_file_format
from polycue.media.names import split_words

type RecordingKey = tuple[str, ...]
"""The path components that all files of one recording have in common."""

MAX_PATTERN_FIELDS = 8
PATTERN_ADVICE = (
    "pass --pattern with the parts of a file's name, such as '{subject}_{label}_{take}' or "
    "'{subject}/{stream}', or write a recordings.csv"
)
_SUBJECT_WORDS = "sub|subj|subject|participant|person|speaker|spk|actor|user|pp|patient|child"
_SUBJECT_REGEX = re.compile(
    rf"(?<![a-z0-9])(?:(?P<word>{_SUBJECT_WORDS})|p|s)[-_ ]?(?P<number>\d+)", re.IGNORECASE
)
_OTHER_SUBJECT_REGEX = re.compile(
    r"(?<![a-z0-9])(?:id|pid|sbj|vp|proband|infant|dyad|animal|mouse|rat)[-_ ]?\d+", re.IGNORECASE
)
"""Used only for a path that has no match of `_SUBJECT_REGEX`."""
_OCCASION_REGEX = re.compile(
    r"(?:(?:ses|session|visit|day|week|wave|trial|run|take|rep|block|time|t)[-_ ]?)?[\d_-]*\d",
    re.IGNORECASE,
)
"""A directory such as `session2` or `2024-03-01`. A bare number may be a class."""
_DATE_SUFFIX_REGEX = re.compile(r"(?<=.)[-_ ]\d{4}-\d\d-\d\d[-_ .\d]*$")
"""What apps such as Sensor Logger and phyphox append to a recording's name."""


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return a regular expression for the end of a path, with a group for each `{field}`."""
    pattern = pattern.replace("\\", "/")
    if get_file_format(pattern):
        pattern = pattern.rpartition(".")[0]
    tokens = re.split(r"\{([A-Za-z]\w*)\}", pattern, flags=re.ASCII)  # text and fields alternate
    fields = [field.casefold() for field in tokens[1::2]]
    if (
        "subject" not in fields
        or len(set(fields)) < len(fields)
        or len(fields) > MAX_PATTERN_FIELDS
    ):
        raise InputError(
            f"pattern {pattern}: needs {{subject}}, and up to {MAX_PATTERN_FIELDS} fields, "
            "each once"
        )
    tokens[::2] = [re.escape(text).replace(r"\*", "[^/]*") for text in tokens[::2]]
    # Only `label` is greedy: it is the most likely to contain the separator, as in `thumbs_up`.
    tokens[1::2] = [f"(?P<{name}>[^/]+{'' if name == 'label' else '?'})" for name in fields]
    return re.compile("(?:.*/)?" + "".join(tokens))


def infer_fields(keys: Collection[RecordingKey]) -> dict[RecordingKey, dict[str, str]]:
    """Find the subject in any component of each key, and other fields in its directory names.

    A key that names no subject is omitted. Raises `InputError` if the subject is unclear.
    """
    subjects = {key: subject for key in keys if (subject := _find_subject(key))}
    common_names = set.intersection(*(set(key[:-1]) for key in subjects)) if subjects else set()
    fields_by_key = {}
    for key, subject in subjects.items():
        # The last directory gives the label, so those that all paths have, as `exports`, go first.
        names = sorted(key[:-1], key=lambda name: name not in common_names)
        fields_by_key[key] = {"subject": subject} | _infer_directory_fields(names, subject)
    _check_spellings({fields["subject"] for fields in fields_by_key.values()})
    labels = {fields.get("label") for fields in fields_by_key.values()}
    if len(labels) == 1 and len({fields["subject"] for fields in fields_by_key.values()}) > 1:
        for fields in fields_by_key.values():  # a directory that holds everything is no class
            fields.pop("label", None)
    return fields_by_key


def _find_subject(key: RecordingKey) -> str | None:
    """A whole word, as in `subject3`, is preferred to a letter, as in `s3` or `p3`."""
    matches = [match for part in key for match in _SUBJECT_REGEX.finditer(part)]
    matches = [match for match in matches if match["word"]] or matches
    matches = matches or [match for part in key for match in _OTHER_SUBJECT_REGEX.finditer(part)]
    candidates = {_normalize_subject(match[0]): match[0] for match in reversed(matches)}
    if len(candidates) > 1:
        last, first = list(candidates.values())[:2]
        options = [
            "/".join(key).replace(chosen, "{subject}", 1).replace(other, "*")
            for chosen, other in ((first, last), (last, first))
        ]
        raise InputError(
            f"{'/'.join(key)}: is the subject {first} or {last}? Pass --pattern with {{subject}} "
            f"in its position, as in '{options[0]}' or '{options[1]}', and {{label}} in that of "
            "any class"
        )
    return next(iter(candidates.values()), None)


def _normalize_subject(subject: str) -> str:
    return re.sub(r"[-_ ]?0*(?=\d+$)", "", subject.casefold())


def _check_spellings(subjects: Collection[str]) -> None:
    spellings = defaultdict(set)
    for subject in subjects:
        spellings[_normalize_subject(subject)].add(subject.casefold())
    for first, *others in map(sorted, spellings.values()):
        if others:
            raise InputError(
                f"are the subjects {first} and {others[0]} one person? If so, spell them alike in "
                f"a recordings.csv. If not, {PATTERN_ADVICE}"
            )


def _infer_directory_fields(directory_names: Sequence[str], subject: str) -> dict[str, str]:
    fields = {}
    for name in directory_names:
        if split_words(name) in (["train"], ["validation"], ["val"], ["test"]):
            fields["split"] = name
        elif _OCCASION_REGEX.fullmatch(name) and not (name.isdigit() and len(name) < 6):
            fields["session"] = name
        elif not (_SUBJECT_REGEX.search(name) or subject in name):
            fields["label"] = _DATE_SUFFIX_REGEX.sub("", name)
    return fields
