"""What was done to each stream, for the methods text."""

from collections.abc import Mapping, Sequence

from polycue.config.params import Params
from polycue.corpus.manifest_text import TextSource
from polycue.evaluation.results import StreamMethod
from polycue.media.formats import is_media_file
from polycue.records import Source
from polycue.streams.audio.kind import VOICE_SPECS
from polycue.streams.body import POSE_DESCRIPTORS
from polycue.streams.face.kind import FaceKind
from polycue.streams.signal import SignalKind

type RecordingSources = Sequence[Mapping[str, Source]]
"""The files of each recording, by stream name."""


def list_stream_methods(params: Params, recordings: RecordingSources) -> list[StreamMethod]:
    """Describe each stream that a task uses; twice if a forecast gets other descriptors."""
    methods = [
        _describe_stream(params.resolve_for_task(task), name, recordings)
        for task in params.tasks.values()
        for name in params.get_task_streams(task)
    ]
    return list(dict.fromkeys(methods))


def _describe_stream(params: Params, name: str, recordings: RecordingSources) -> StreamMethod:
    stream = params.streams[name]
    kind = params.features[stream.kind]
    descriptors = list(stream.descriptors or kind.descriptors)
    if isinstance(kind, SignalKind):
        descriptors = kind.resolve_descriptors(stream).descriptors
    extras = ["hands"] * stream.hands + ["partner"] * bool(stream.partner)
    descriptors = [stream.transform] if stream.transform else [*descriptors, *extras]
    step: str | None = None
    recognizer = None
    if isinstance(kind, FaceKind):
        step = "face_mesh" if kind.uses_networks(stream) else params.face.detector
    elif stream.kind == "body" and (extras or POSE_DESCRIPTORS.keys() & descriptors):
        step = "pose"
    elif stream.kind == "audio" and (extras or VOICE_SPECS.keys() & descriptors):
        step = "voice_activity"
    elif stream.kind == "text" and _has_media_files(recordings, name):
        step, recognizer = "transcription", kind.get_recognizer_name()
    return StreamMethod(
        name,
        stream.kind,
        step,
        tuple(descriptors),
        kind.get_encoder_name(stream),
        recognizer,
        stream.function.reference if stream.function else None,
        stream.baseline,
        stream.components or params.reduce.components,
    )


def _has_media_files(recordings: RecordingSources, stream: str) -> bool:
    sources = (recording.get(stream) for recording in recordings)
    return any(
        source and not isinstance(source, TextSource) and is_media_file(source.path.name)
        for source in sources
    )
