"""Tell a tier of comments or transcripts from a coding scheme."""

from collections import Counter
from collections.abc import Sequence

from polycue.media.names import split_words

COMMENT_WORDS = {"comment", "comments", "note", "notes", "remark", "remarks", "memo", "description"}
_TRANSCRIPT_WORDS = {"transcript", "transcription", "translation", "orthography"}


def is_free_text(tier: str, labels: Sequence[str]) -> bool:
    """Return whether a tier holds free text, which has no classes to learn.

    Parameters
    ----------
    tier
        The tier's name. One such as `Comments` or `Transcript` is free text unless its labels
        are a few that all recur, as musical notes do.
    labels
        All its non-empty labels in the corpus, with repetitions. Under any other name, they are
        free text if most occur once, and they are many or are phrases. Numbers are ratings.
    """
    counts = Counter(label.casefold() for label in labels)
    if not any(character.isalpha() for label in counts for character in label):
        return False
    unique_labels = [label for label, count in counts.items() if count == 1]
    words = set(split_words(tier))
    if words & (COMMENT_WORDS | _TRANSCRIPT_WORDS):
        return len(counts) < 2 or 10 * len(unique_labels) > len(labels) or "note" not in words
    phrase_count = sum(len(label.split()) >= 4 for label in unique_labels)
    is_mostly_unique = 2 * len(unique_labels) > len(labels)
    return is_mostly_unique and (len(unique_labels) >= 20 or 2 * phrase_count >= len(unique_labels))
