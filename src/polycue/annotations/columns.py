"""Recognise the columns of an annotation table by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from polycue.annotations.free_text import COMMENT_WORDS
from polycue.media.names import SECONDS_PER_UNIT, split_words

_TIME_WORDS = {
    "start": "start started starts onset begin beginning from tmin xmin beginn anfang début départ "
    "inicio",
    "end": "end ended ends stop finish until to tmax xmax ende fin",
    "offset": "offset",
    "duration": "duration dur length dauer durée duración",
    "time": "time timestamp datetime",
}
_ROLE_BY_TIME_WORD = {word: role for role, words in _TIME_WORDS.items() for word in words.split()}
_BOUNDARY_PAIRS = ("in", "out"), ("entry", "exit")
"""Names of a start and an end only if both occur."""
_FRAME_WORDS = {"frame", "frames", "ff", "pal"}
_TIME_QUALIFIERS = {
    *SECONDS_PER_UNIT,
    *_FRAME_WORDS,
    *("date", "t", "stamp", "in", "at", "utc", "unix", "epoch", "relative", "idx", "index"),
    *("h", "hh", "m", "mm", "ss", "sss", "sf", "hmsf", "temps", "de", "zeit"),
    *("event", "bout", "segment", "behavior", "behaviour", "activity", "label", "video"),
}
_NAMES = {
    "tier": "tier, tier name, tier id, task, layer, dimension",
    "annotator": "annotator, coder, rater, observer, coded by, rated by, scorer, labeler, labeller",
    "recording": "recording, observation, record, rec",
    "file": "file, filename, video, media file, media, clip, audio, audio file, video file, path, "
    "filepath, movie, wav, datei, fichier",
    "subject": "subject, participant, person, actor, speaker, pid, subj",
    "session": "session, trial, visit",
    "id": "id",
    "status": "status, behavior type, event type",
    "rate": "fps, frame rate, framerate",
    "date": "date, start date",
    "label": "label, trial type, annotation, behavior, behaviour, activity, class, action, event, "
    "code, labels, classes, annotations, behaviors, behaviours, activities, actions, events, "
    "verhalten, comportement",
}
"""For each role, the names of its column in order of preference."""
_NAME_RANKS = {
    name: (role, rank)
    for role, names in _NAMES.items()
    for rank, name in enumerate(names.split(", "))
}
_NAME_QUALIFIERS = {"name", "id", "path", "number", "no", "code", "label", "type", "initials"}
_GENERIC_NAMES = {
    *("label", "labels", "annotation", "annotations", "class", "classes", "code", "codes"),
    *("value", "text", "type", "name", "event", "events", "timed", "file", "sheet", "tabelle"),
    *("eaf", "elan", "textgrid", "praat", "audacity", "boris", "srt", "vtt", "csv"),
}
_AUXILIARY_WORDS = {*COMMENT_WORDS, "confidence", "certainty", "score", "unnamed", "row", "index"}
_AUXILIARY_WORDS |= {"selection", "view"}  # Raven's.


@dataclass(frozen=True)
class Columns:
    """The meaning of a table's columns, as indices."""

    roles: dict[str, int]
    """By role: those of `_TIME_WORDS` and `_NAMES`, except `offset`, which is `end`."""
    others: list[int] = field(default_factory=list)
    """The columns without a role, except for further ones of times."""

    @property
    def has_intervals(self) -> bool:
        return "start" in self.roles and bool({"end", "duration"} & self.roles.keys())


def match_columns(header: Sequence[str]) -> Columns:
    """Assign roles to the names in `header`. Of several columns for a role, the best gets it."""
    ranked: dict[str, list[tuple[int, int]]] = {}
    others = []
    for index, name in enumerate(header):
        words = split_words(re.sub(r"(?i)^(start|end|stop|begin)(time|zeit)", r"\1 \2", name))
        if match := _match_name(words) or _match_time_name(words):
            ranked.setdefault(match[0], []).append((match[1], index))
        else:
            others.append(index)
    roles = {role: min(candidates)[1] for role, candidates in ranked.items()}
    keys = [name.casefold() for name in header]
    for pair in _BOUNDARY_PAIRS:
        if set(pair) <= set(keys) and "start" not in roles:
            roles["start"], roles["end"] = map(keys.index, pair)
            others = [index for index in others if keys[index] not in pair]
    others += [index for _, index in ranked.get("label", ()) if index != roles["label"]]
    for role, synonym in (("end", "offset"), ("start", "time")):
        if synonym in roles:
            roles.setdefault(role, roles.pop(synonym))
    return Columns(roles, sorted(others))


def _match_name(words: Sequence[str]) -> tuple[str, int] | None:
    """Match a name such as `Coder`, `Video file name` or `behaviour_code`."""
    if match := _NAME_RANKS.get(" ".join(words)):
        return match
    if words and words[-1] in _NAME_QUALIFIERS and (match := _NAME_RANKS.get(" ".join(words[:-1]))):
        is_number = match[0] == "label" and words[-1] in ("id", "number", "no")
        return None if is_number else (match[0], match[1] + 100)
    return None


def _match_time_name(words: Sequence[str]) -> tuple[str, int] | None:
    """Match a name such as `Onset (s)`. A bare name ranks first, and frames rank last."""
    roles = {_ROLE_BY_TIME_WORD[word] for word in words if word in _ROLE_BY_TIME_WORD}
    roles = roles - {"time"} or roles
    if len(roles) != 1 or not all(w in _TIME_QUALIFIERS or w in _ROLE_BY_TIME_WORD for w in words):
        return None
    is_imprecise = bool(_FRAME_WORDS.intersection(words)) or words[-1] == "date"
    return roles.pop(), 2 if is_imprecise else int(len(words) > 1)


def counts_frames(name: str) -> bool:
    """Return whether the time column `name` holds frame numbers or time codes."""
    return bool(_FRAME_WORDS.intersection(split_words(name)))


def is_auxiliary_name(name: str) -> bool:
    """Return whether the column `name` holds comments or numbering, and so no labels."""
    words = set(split_words(name))
    return not words or bool(words & _AUXILIARY_WORDS)


def is_generic_name(name: str) -> bool:
    """Return whether `name` says nothing about a coding scheme, as `labels` and `coder_b` do."""
    words = [word.rstrip("0123456789") for word in split_words(name)]
    names_coder = any(_NAME_RANKS.get(word, ("",))[0] == "annotator" for word in words)
    return names_coder or all(not word or word in _GENERIC_NAMES for word in words)
