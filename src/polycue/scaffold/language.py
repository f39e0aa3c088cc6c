"""Gives a new study's speech a voice descriptor, and `speech` and `text` streams."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from polycue.config.params import resolve_stream_kind
from polycue.corpus.hub_models import fetch_model_info, find_cached_revision, has_cached_weights
from polycue.errors import InputError
from polycue.media.formats import is_media_file
from polycue.plan.study import Study, select_sources
from polycue.records import Source
from polycue.scaffold.speech_content import contains_speech
from polycue.streams.audio.speech import DEFAULT_SPEECH_MODEL
from polycue.streams.text.kind import DEFAULT_SENTENCE_MODEL, ENGLISH_SENTENCE_MODEL

RECOGNIZER_KEY = "features.text.recognizer"
VOICE_DESCRIPTORS = ["spectral_balance"]


def choose_language_streams(
    study: Study, overrides: Mapping[str, Any], log: Callable[[str], None]
) -> dict[str, Any]:
    """Return values by dotted key that add those streams, or complete a text stream of `study`.

    No model is downloaded. A model that is unavailable is left out, so the study still runs.
    `overrides` and `log` are as in `choose_features`.
    """
    params = study.params
    if "streams" in overrides or any(task.kind == "forecast" for task in params.tasks.values()):
        return {}
    kinds = {name: stream.kind for name, stream in params.streams.items()}
    takes_new_streams = any(task.streams is None for task in params.tasks.values())
    audio_names = [
        name
        for name, stream in params.streams.items()
        if stream.kind == "audio"
        and takes_new_streams
        and contains_speech(_list_sources(study, name), stream)
    ]
    chooser = _StreamChooser(study, overrides, log)
    if audio_names and "descriptors" not in (audio := params.features["audio"]).model_fields_set:
        chooser.choices["features.audio.descriptors"] = audio.descriptors + VOICE_DESCRIPTORS
    for name in audio_names:
        if "speech" not in kinds.values() and not params.streams[name].pretrained:
            chooser.add_speech_stream(chooser.name_stream("speech", name, audio_names), name)
        if "text" not in kinds.values():
            chooser.add_text_stream(chooser.name_stream("text", name, audio_names), name)
    text_names = [name for name in kinds if kinds[name] == "text"]
    for name in text_names:
        is_transcript = len(audio_names) == len(text_names) == 1
        chooser.complete_text_stream(name, audio_names[0] if is_transcript else None)
    chooser.report_choices()
    return chooser.choices


def _list_sources(study: Study, name: str) -> list[Source]:
    return [s for r in study.corpus.recordings if (s := select_sources(study, r).get(name))]


@dataclass
class _StreamChooser:
    study: Study
    overrides: Mapping[str, Any]
    log: Callable[[str], None]
    choices: dict[str, Any] = field(default_factory=dict)
    pinned_names: dict[str, str | None] = field(default_factory=dict)
    """By model id: `<id>@<commit>`, or None if it is unavailable."""
    missed_gains: list[str] = field(default_factory=list)

    def name_stream(self, kind: str, audio_name: str, audio_names: list[str]) -> str:
        is_free = len(audio_names) == 1 and kind not in self.study.params.streams
        return kind if is_free else f"{audio_name}_{kind}"

    def add_speech_stream(self, name: str, audio_name: str) -> None:
        if self.overrides.get(key := f"streams.{name}", {}) is None:
            return
        if model := self._choose_model(f"{key}.pretrained", DEFAULT_SPEECH_MODEL, key):
            options = self._link_audio(audio_name)
            self.choices[key] = {"kind": "speech", **options, "pretrained": model}
            self.log(f"{audio_name} holds speech, so the stream {name} encodes how it is spoken.")
        else:
            self.missed_gains.append("a speech encoder, which tells emotion and manner better")

    def add_text_stream(self, name: str, audio_name: str) -> None:
        if self.overrides.get(key := f"streams.{name}", {}) is None:
            return
        if self._choose_recognizer(key):
            self.choices[key] = {"kind": "text", **self._link_audio(audio_name)}
            self.log(
                f"The stream {name} transcribes {audio_name}, on this machine. Transcripts are "
                f"personal data; to make none, delete streams.{name} from params.yaml."
            )
            self._choose_sentence_encoder(key)

    def complete_text_stream(self, name: str, audio_name: str | None) -> None:
        """Whisper transcribes the recordings of `audio_name` for which the stream has no text."""
        key, stream = f"streams.{name}", self.study.params.streams[name]
        audio_count = sum(is_media_file(s.path.name) for s in _list_sources(self.study, name))
        is_user_defined = key in self.overrides or f"{key}.kind" in self.overrides
        if audio_count:
            if model := self._choose_model(RECOGNIZER_KEY, DEFAULT_SPEECH_MODEL, None):
                self.choices[RECOGNIZER_KEY] = model
        elif audio_name and not is_user_defined and self._choose_recognizer(None):
            options = self._link_audio(audio_name) | {"transcript": stream.column or name}
            self.choices |= {f"{key}.{option}": value for option, value in options.items()}
            sources = (select_sources(self.study, r) for r in self.study.corpus.recordings)
            audio_count = sum(audio_name in each and name not in each for each in sources)
        if audio_count:
            recognizer = self.choices.get(RECOGNIZER_KEY, DEFAULT_SPEECH_MODEL).partition("@")[0]
            self.log(
                f"The stream {name} has no text for {audio_count} of the recordings, so "
                f"{recognizer} transcribes their audio, on this machine."
            )
        encoder = resolve_stream_kind(self.study.params, name).get_encoder_name(stream)
        if not is_user_defined:
            self._choose_sentence_encoder(key)
        elif encoder == DEFAULT_SENTENCE_MODEL:
            self._choose_model(f"{key}.pretrained", DEFAULT_SENTENCE_MODEL, None)  # announces it

    def report_choices(self) -> None:
        if not self.missed_gains:
            return
        cause = (
            "The Hugging Face hub cannot be reached. With a connection"
            if find_spec("transformers")
            else "The extra `pretrained` is not installed. After `pip install transformers`"
        )
        gains = "; and ".join(dict.fromkeys(self.missed_gains))
        self.log(f"{cause}, a new study would gain {gains}. This one runs without.")

    def _link_audio(self, audio_name: str) -> dict[str, Any]:
        params = self.study.params
        stream = params.streams[audio_name]
        options = stream.model_dump(include={"channel", "track"}, exclude_none=True)
        return {"column": (params.dataset.recipe and stream.column) or audio_name, **options}

    def _choose_recognizer(self, stream_key: str | None) -> bool:
        if model := self._choose_model(RECOGNIZER_KEY, DEFAULT_SPEECH_MODEL, stream_key):
            self.choices[RECOGNIZER_KEY] = model
        else:
            self.missed_gains.append("transcripts, for labels that lie in the words")
        return bool(model)

    def _choose_sentence_encoder(self, key: str) -> None:
        descriptors = self.overrides.get(f"{key}.descriptors") or self.overrides.get(
            "features.text.descriptors", ["sentence"]
        )
        if isinstance(descriptors, list) and "sentence" not in descriptors:
            return
        is_english = str(self.overrides.get(f"{key}.language")).casefold() in ("en", "english")
        default = ENGLISH_SENTENCE_MODEL if is_english else DEFAULT_SENTENCE_MODEL
        if model := self._choose_model(f"{key}.pretrained", default, None):
            self.choices[f"{key}.pretrained"] = model
        else:
            self.choices[f"{key}.descriptors"] = ["words"]
            self.missed_gains.append(
                "a sentence encoder, which tells meaning beyond the words used"
            )

    def _choose_model(self, key: str, default: str, stream_key: str | None) -> str | None:
        """Return the user's value of `key`, or else `default` pinned; None if it is unavailable.

        A stream that the user gave options to, under `stream_key`, is never left out.
        """
        if key in self.overrides:
            return str(self.overrides[key])
        if default not in self.pinned_names:
            self.pinned_names[default] = self._pin_model(default)
        is_requested = stream_key and any(k.startswith(f"{stream_key}.") for k in self.overrides)
        return self.pinned_names[default] or (default if is_requested else None)

    def _pin_model(self, model_id: str) -> str | None:
        if not find_spec("transformers"):
            return None
        revision = find_cached_revision(model_id)
        if revision and has_cached_weights(model_id, revision):
            self.log(f"The model {model_id} is on this machine already, so it needs no download.")
            return f"{model_id}@{revision}"
        try:
            info = fetch_model_info(model_id)
        except InputError:
            return None
        self.log(
            f"The first run will download {model_id} ({info.format_size()}) from Hugging Face."
        )
        return f"{model_id}@{info.revision}"
