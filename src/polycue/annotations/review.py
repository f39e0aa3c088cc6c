"""Tell a model's unconfirmed predictions from a coder's labels.

`predict` writes a checksum of each prediction into its files. Saving a file again in ELAN, Praat or
a spreadsheet program keeps the checksums valid, whereas any correction invalidates one.
"""

import json
import math
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from polycue.records import Segment
from polycue.text import replace_control_characters

MAX_UNEDITED_COUNT = 10
"""With more unedited predictions after a tier's last correction, its coder may have stopped."""
MAX_JSON_BYTES = 2**24
_EMPTY_CHECKSUM = "none"
"""The checksum of a tier in which nothing was predicted."""


@dataclass
class Review:
    """The result of `select_confirmed_segments`."""

    segments: list[Segment] = field(default_factory=list)
    unconfirmed_tiers: list[str] = field(default_factory=list)
    """The tiers that were left out, because nobody corrected them."""
    partial_tiers: list[str] = field(default_factory=list)
    """The tiers that were left out after their last correction."""
    undecidable_tiers: list[str] = field(default_factory=list)
    """The predicted tiers that were left out because no checksum shows a correction."""


def compute_checksums(segments: Sequence[Segment]) -> list[str]:
    """Return a checksum for each of one tier's labelled `segments`, in their order.

    It covers the label, the times in milliseconds, the preceding segment's start and whether one
    follows, so that a deletion changes a checksum too. No segments give one constant checksum.
    """
    fields = [
        (round(segment.start * 1000), round(segment.end * 1000), _normalize_label(segment.label))
        for segment in segments
    ]
    checksums, previous_start = [""] * len(fields), None
    for rank, index in enumerate(sorted(range(len(fields)), key=fields.__getitem__), 1):
        content = json.dumps([*fields[index], previous_start, rank == len(fields)])
        # The letter keeps a spreadsheet program from parsing the checksum as a number.
        checksums[index] = f"c{sha256(content.encode()).hexdigest()[:10]}"
        previous_start = fields[index][0]
    return checksums or [_EMPTY_CHECKSUM]


def _normalize_label(label: str) -> str:
    """Remove the differences that saving a file can introduce, such as `1` for `1.0`."""
    with suppress(ValueError):
        return f"{float(label):.4g}"
    return " ".join(replace_control_characters(label).casefold().split())


def read_json_checksums(path: Path) -> frozenset[str]:
    """Return the checksums of the predictions in the JSON file that `predict` wrote beside `path`.

    This recognises files that hold no checksums. Without a JSON file, the result is empty.
    """
    json_path = path.with_suffix(".json")
    with suppress(
        OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError
    ):
        if json_path.stat().st_size <= MAX_JSON_BYTES:
            checksums = []
            for task in json.loads(json_path.read_bytes())["tasks"].values():
                rows = [row for row in task["predictions"] if row["label"]]
                segments = [Segment(row["start"], row["end"], row["label"]) for row in rows]
                checksums += compute_checksums(segments)
            return frozenset(checksums)
    return frozenset()


def select_confirmed_segments(
    segments: Sequence[Segment], checksums: Container[str], *, is_confirmed: bool | None = None
) -> Review:
    """Keep those of one recording's `segments` that a coder made or reviewed.

    Parameters
    ----------
    segments
        The content of one file. A `confidence` marks a prediction that has no checksum.
    checksums
        Those of the predictions that were written to the file.
    is_confirmed
        The user's statement that the file was, or was not, reviewed. Without one, a tier counts
        as reviewed if it has a correction.
    """
    segments_by_tier = defaultdict(list)
    for segment in segments:
        segments_by_tier[segment.tier].append(segment)
    review = Review()
    for tier, tier_segments in segments_by_tier.items():
        labelled = sorted((s for s in tier_segments if s.label), key=lambda s: (s.start, s.end))
        is_unedited = [False]
        if checksums and all(math.isfinite((s.start + s.end) * 1000) for s in labelled):
            is_unedited = [checksum in checksums for checksum in compute_checksums(labelled)]
        has_checksum = any(is_unedited)
        if not has_checksum:
            is_unedited = [s.confidence is not None for s in labelled or tier_segments]
        if any(is_unedited) and not is_confirmed:
            if all(is_unedited) or is_confirmed is False:
                is_decided = has_checksum or is_confirmed is False
                (review.unconfirmed_tiers if is_decided else review.undecidable_tiers).append(tier)
                continue
            unedited_count = is_unedited[::-1].index(False)
            if MAX_UNEDITED_COUNT < unedited_count < len(labelled):
                reviewed = labelled[:-unedited_count]
                end = min(max(s.end for s in reviewed), labelled[-unedited_count].start)
                tier_segments = [
                    replace(reviewed[0], end=max(end, reviewed[0].start), label=""),
                    *reviewed,
                ]
                review.partial_tiers.append(tier)
        review.segments += (
            segment if segment.confidence is None else replace(segment, confidence=None)
            for segment in tier_segments
        )
    return review
