"""Exports a study's transcripts, and transcribes the recordings that have none yet."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from polycue.annotations.transcript import Transcript
from polycue.archive import read_arrays
from polycue.errors import InputError
from polycue.export.receipts import write_outputs
from polycue.export.transcripts import write_transcript
from polycue.plan.corrected_transcripts import TRANSCRIPT_DIRECTORY, build_transcript_stem
from polycue.plan.git import exclude_names
from polycue.plan.pipeline import plan_study
from polycue.plan.recordings import add_streams
from polycue.plan.store import Store
from polycue.plan.study import open_study, select_sources
from polycue.runner.jobs import compute_required_units
from polycue.runner.locks import acquire_run_lock
from polycue.streams.ingest.extent import read_extent


def export_transcripts(root: Path) -> Iterator[Path]:
    """Write each of Whisper's transcripts to the study's transcripts/, and yield the paths.

    A recording with a transcript of the user's is skipped, so a corrected file stays as it is.
    """
    study = open_study(root)
    if not any(stream.kind == "text" for stream in study.params.streams.values()):
        raise InputError(
            "params.yaml: there is no text stream; add `text: {kind: text}` to streams"
        )
    directory, store = study.home / TRANSCRIPT_DIRECTORY, Store(study.root, study.home)
    with acquire_run_lock(study.root):
        graph = plan_study(study).graph
        streams = add_streams(graph, study)
        units = [unit for stream in streams.values() for unit in stream.transcripts.values()]
        compute_required_units(study, graph, units, store, name="transcripts")
        exclude_names(study.home, [TRANSCRIPT_DIRECTORY])  # The directory may be the user's.
        for recording in study.corpus.recordings:
            for name, source in select_sources(study, recording).items():
                unit = streams[name].transcripts.get(recording.id)
                if unit and (
                    extent := read_extent(store.get_path(streams[name].extents[recording.id]))
                ):
                    transcript = Transcript.from_arrays(read_arrays(store.get_path(unit)))
                    transcript = transcript.shift_times(-source.offset)
                    write = partial(
                        write_transcript, transcript, source.path, extent.end - source.offset
                    )
                    stem = directory / build_transcript_stem(recording.id, name)
                    yield from write_outputs(stem, [source.path], write)
