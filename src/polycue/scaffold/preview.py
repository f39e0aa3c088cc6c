"""What `init` says about a new study: how a sample of its files was understood."""

from pathlib import Path

from polycue.errors import InputError
from polycue.plan.stream_summary import describe_streams, probe_recordings
from polycue.plan.study import open_study

MAX_PROBED_RECORDINGS = 12


def preview_study(root: Path) -> list[str]:
    """Return a summary of the streams of evenly spaced recordings, and their files' problems."""
    problems: list[str] = []
    try:
        study = open_study(root, problems=problems)
    except InputError as error:
        return ["Before a run:", *str(error).splitlines()]
    recordings = study.corpus.recordings
    sample = recordings[:: -(-len(recordings) // MAX_PROBED_RECORDINGS) or 1]
    lines = list(describe_streams(study, probe_recordings(study, sample, problems)))
    if lines and len(sample) < len(recordings):
        lines.insert(0, f"In {len(sample)} of the {len(recordings)} recordings:")
    lines += study.corpus.notes
    return [*lines, "Before a run:", *dict.fromkeys(problems)] if problems else lines
