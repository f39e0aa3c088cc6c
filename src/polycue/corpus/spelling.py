"""Merge names and labels that differ only in case, spacing or Unicode form."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import permutations, zip_longest
from typing import Literal

from polycue.media.names import split_words
from polycue.records import Segment

MISSING_MARKERS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?"}
MAX_COMPARED_LABELS = 100
MIN_ALPHABET_SIZE = 10
"""A tier with this many labels of one or two characters is an alphabet, such as SAMPA."""
_DECIMAL_REGEX = re.compile(r"[-+]?(?:0|[1-9]\d*)\.\d*")


def compute_comparison_key(text: str) -> str:
    """Return a key that is equal for equivalent labels.

    Labels are equivalent if they differ only in case, spacing, Unicode form, a final full
    stop or trailing decimal zeros. `th` and `tʰ` differ, as do `007` and `7`.
    """
    key = _compute_name_key(text)
    return key.rstrip("0").removesuffix(".") if _DECIMAL_REGEX.fullmatch(key) else key


def _compute_name_key(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", "".join(map(_fold_character, text)))
    key = " ".join(text.casefold().split())
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def _fold_character(character: str) -> str:
    """Replace a typographic variant, such as a full-width letter. A superscript has a meaning."""
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>")):
        return character
    return "" if character in "\u200b\ufeff" else unicodedata.normalize("NFKC", character)


def _compute_symbol_key(text: str) -> str:
    return unicodedata.normalize("NFC", text) if len(text) <= 2 else compute_comparison_key(text)


def is_missing_marker(label: str) -> bool:
    """Return whether `label` is how a program writes a missing value, as R writes `NA`."""
    return label.casefold() in MISSING_MARKERS and label not in ("na", "Na")


def choose_spellings(
    texts: Iterable[str], *, context: str, kind: Literal["name", "label", "tier label"] = "label"
) -> tuple[dict[str, str], list[str]]:
    """Choose one spelling for each set of equivalent texts.

    The most frequent spelling is chosen; on a tie the plainer, shorter or lower-case one.

    Parameters
    ----------
    texts
        The values of a column or a tier, with repetitions.
    context
        The name of that column or tier, with which each note starts.
    kind
        Labels are compared by `compute_comparison_key`. In a name, digits are text, so that `7`
        and `7.0` differ. In a tier that is an alphabet, `S` and `s` differ.

    Returns
    -------
    spellings : dict
        The chosen spelling of each text.
    notes : list of str
        One message per set of texts that were merged.
    """
    counts = Counter(texts)
    get_key = _compute_name_key if kind == "name" else compute_comparison_key
    symbols = {text.casefold() for text in counts if len(text) <= 2 and not text.isdigit()}
    if kind == "tier label" and len(symbols) >= MIN_ALPHABET_SIZE:
        get_key = _compute_symbol_key
    variants_by_key = defaultdict(list)
    for text in counts:
        variants_by_key[get_key(text)].append(text)
    spellings, notes = {}, []
    for variants in variants_by_key.values():
        spelling = max(variants, key=lambda text: (counts[text], text.isascii(), -len(text), text))
        spellings.update(dict.fromkeys(variants, unicodedata.normalize("NFC", spelling)))
        if len(variants) > 1:
            replaced = ", ".join(repr(text) for text in sorted(variants) if text != spelling)
            notes.append(f"{context}: {replaced} read as {spelling!r}")
    return spellings, notes


def suggest_merges(labels: Iterable[str], *, context: str) -> list[str]:
    """Return a note for each rare label that looks like a slip for a more frequent one."""
    counts = Counter(labels)
    if len(counts) > MAX_COMPARED_LABELS:
        return []
    return [
        f"{context}: {rare!r} is rare, and resembles {other!r}. If they are one class, add "
        f"`labels: {{{rare!r}: {other!r}}}` to the task in params.yaml"
        for rare, other in permutations(counts, 2)
        if counts[rare] < min(3, counts[other]) and _differ_in_spelling(rare, other)
    ]


def _differ_in_spelling(first: str, second: str) -> bool:
    """Return whether the labels differ in one word only, by its ending or by a few letters."""
    first_words, second_words = split_words(first[:100]), split_words(second[:100])
    pairs = [sorted(pair, key=len) for pair in zip_longest(first_words, second_words, fillvalue="")]
    if len(pairs := [pair for pair in pairs if pair[0] != pair[1]]) != 1:
        return False
    ((shorter, longer),) = pairs
    is_similar = longer.startswith(shorter) or SequenceMatcher(None, shorter, longer).ratio() >= 0.8
    return is_similar and len(shorter) >= 4 and longer.isalpha()


def normalize_labels(
    segments_by_id: Mapping[str, list[Segment]],
) -> tuple[dict[str, list[Segment]], list[str]]:
    """Apply `choose_spellings` to the tier names, and to each tier's labels, of a whole corpus.

    Returns
    -------
    segments_by_id : dict
        Each recording's segments, in their order.
    notes : list of str
        One message per set of names or labels that were merged.
    """
    all_segments = [segment for segments in segments_by_id.values() for segment in segments]
    tier_spellings, notes = choose_spellings(
        (segment.tier for segment in all_segments), context="tier", kind="name"
    )
    labels_by_tier, label_spellings = defaultdict(list), {}
    for segment in all_segments:
        labels_by_tier[tier_spellings[segment.tier]].append(segment.label)
    for tier, labels in labels_by_tier.items():
        label_spellings[tier], label_notes = choose_spellings(
            labels, context=f"tier {tier}", kind="tier label"
        )
        notes += label_notes
        notes += suggest_merges(
            map(label_spellings[tier].__getitem__, labels), context=f"tier {tier}"
        )

    def normalize_segment(segment: Segment) -> Segment:
        tier = tier_spellings[segment.tier]
        label = label_spellings[tier][segment.label]
        is_unchanged = (tier, label) == (segment.tier, segment.label)
        return segment if is_unchanged else replace(segment, tier=tier, label=label)

    normalized = {
        recording_id: list(map(normalize_segment, segments))
        for recording_id, segments in segments_by_id.items()
    }
    return normalized, notes
