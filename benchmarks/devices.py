"""A GPU beside the CPU: `python -m benchmarks.devices [--speech FILE]`.

Runs each model and pretrained encoder that uses `device: cuda` twice on the GPU and once on one CPU
thread. Prints the wall seconds of the last two runs, whether the GPU runs are identical, and how
they compare with the CPU's. Models train on synthetic clips, and are always scored on the CPU.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from polycue.arrays import Array, State
from polycue.features.audio_chunks import split_audio_chunks
from polycue.features.encoder_loading import load_encoder
from polycue.features.language.sentences import embed_sentences
from polycue.features.language.speech_layers import CHUNK_FRAME_COUNT, compute_layer_statistics
from polycue.features.language.transcription import load_recognizer, transcribe_speech
from polycue.features.pretrained import SAMPLE_RATE, create_image_encoder_extractor, encode_speech
from polycue.media.audio import read_audio
from polycue.models.base import Clip, Dataset, TaskKind
from polycue.models.registry import MODELS
from polycue.models.wrapping import wrap_model
from polycue.records import Source
from polycue.track import Frames, Track, build_block_names

MODEL_SETTINGS: list[tuple[str, dict[str, str]]] = [
    ("tcn", {}),
    ("blstm", {}),
    ("mmdcrbm", {}),
    ("mmdcrbm", {"objective": "paper"}),
]
STREAMS, CLASSES = ("a", "b"), ("x", "y", "z")
CLIP_COUNT, FRAME_COUNT, WIDTH, RATE = 200, 90, 32, 30
AUDIO_SECONDS, IMAGE_COUNT, SENTENCE_COUNT = 60, 100, 500
RECOGNIZER = "openai/whisper-tiny"


def build_dataset(kind: TaskKind, seed: int) -> Dataset:
    """Build clips of smooth noise in which the target is the frequency of a weak oscillation."""
    rng, times = np.random.default_rng(seed), np.arange(FRAME_COUNT) / RATE
    clips, targets = [], []
    for _ in range(CLIP_COUNT):
        target = rng.integers(len(CLASSES), size=3 if kind == "segment" else 1)
        labels = target.repeat(FRAME_COUNT // len(target))
        wave = np.sin(2 * np.pi * (1 + labels) * times + rng.uniform(0, 7))[:, None]
        tracks = {}
        for stream in STREAMS:
            values = 2.6 * gaussian_filter1d(rng.normal(size=(FRAME_COUNT, WIDTH)), 2, axis=0)
            values = (values + 0.4 * wave).astype(np.float32)
            tracks[stream] = Track(times, values, times >= 0, build_block_names("x", WIDTH))
        clips.append(Clip(tracks, FRAME_COUNT / RATE, RATE))
        targets.append({"segment": labels, "regress": target.astype(float)}.get(kind, target))
    groups = [str(index % 10) for index in range(CLIP_COUNT)]
    return Dataset(kind, clips, targets, () if kind == "regress" else CLASSES, groups)


def train_model(
    name: str, settings: dict[str, str], kind: TaskKind, device: str
) -> tuple[list[State], float, float]:
    """Return the fitted states, the wall seconds of training, and the score on new clips.

    The score is the accuracy, or Pearson's r for `regress`.
    """
    model = wrap_model(resolve_name(MODELS[name])(**settings))
    data, start = replace(build_dataset(kind, 0), device=device), time.perf_counter()
    states = {stream: model.fit_stream(data.select_streams([stream]), stream) for stream in STREAMS}
    fusion = model.fit_fusion(data, states)
    seconds, test = time.perf_counter() - start, build_dataset(kind, 1)
    outputs = np.concatenate(model.score_fused(fusion, states, test.clips))
    targets = np.concatenate(test.targets)
    if kind == "regress":
        score = np.corrcoef(outputs[:, 0], targets)[0, 1]
    else:
        score = (outputs.argmax(axis=1) == targets).mean()
    return [fusion, *states.values()], seconds, float(score)


def compare_model(name: str, settings: dict[str, str], kind: TaskKind) -> str:
    """Return the table row of the model `name` with `settings`, for the task `kind`."""
    first_states, _, _ = train_model(name, settings, kind, "cuda")
    states, gpu_seconds, gpu_score = train_model(name, settings, kind, "cuda")
    _, cpu_seconds, cpu_score = train_model(name, settings, kind, "cpu")
    pairs = zip(first_states, states, strict=True)
    is_identical = all(a[key].tobytes() == b[key].tobytes() for a, b in pairs for key in a)
    title = ", ".join([f"`{name}`", *(f"`{key}: {value}`" for key, value in settings.items())])
    comparison = f"`{kind}` | {cpu_score:.3f} | {gpu_score:.3f}"
    return format_row(title, comparison, cpu_seconds, gpu_seconds, is_identical)


def draw_audio(seconds: float) -> Array:
    return np.random.default_rng(0).normal(0, 0.1, int(seconds * SAMPLE_RATE)).astype(np.float32)


def encode_layers(name: str, device: str, count: int) -> Array:
    """Return the `speech` stream's features of `count` seconds of noise."""
    encoder = load_encoder(name, "AutoFeatureExtractor", None, device)
    chunks = split_audio_chunks([(0.0, draw_audio(count))], frame_count=CHUNK_FRAME_COUNT)
    return np.vstack([track.values for track in compute_layer_statistics(encoder, chunks)])


def encode_audio(name: str, device: str, count: int) -> Array:
    """Return the `audio` stream's `pretrained` block of `count` seconds of noise."""
    return encode_speech(name, draw_audio(count), 0.0, device=device).values


def encode_images(name: str, device: str, count: int) -> Array:
    """Return the `pretrained` block of `count` images of smooth noise."""
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(count, 96, 96)), (0, 2, 2))
    images = (128 + 200 * noise).clip(0, 255).astype(np.uint8)
    frames = Frames(np.arange(float(count)), images, np.ones(count, bool))
    return create_image_encoder_extractor(name, device=device)(frames).values


def encode_sentences(name: str, device: str, count: int) -> Array:
    """Return the embeddings of `count` texts of 3 to 22 words."""
    rng, words = np.random.default_rng(0), __doc__.split()
    texts = [" ".join(rng.choice(words, 3 + index % 20)) for index in range(count)]
    return embed_sentences(load_encoder(name, "AutoTokenizer", None, device), texts)


ENCODER_CASES = [
    ("openai/whisper-base", encode_layers, AUDIO_SECONDS, "s, as `speech`"),
    ("facebook/wav2vec2-base-960h", encode_audio, AUDIO_SECONDS, "s, as `audio`"),
    ("facebook/dinov2-small", encode_images, IMAGE_COUNT, "images"),
    ("microsoft/resnet-50", encode_images, IMAGE_COUNT, "images"),
    ("sentence-transformers/all-MiniLM-L6-v2", encode_sentences, SENTENCE_COUNT, "sentences"),
]


def run_on_devices[T](run: Callable[[str], T]) -> tuple[list[T], list[float]]:
    """Call `run` with the devices cuda, cuda and cpu. Return the results and the wall seconds."""
    results, seconds = [], []
    for device in ("cuda", "cuda", "cpu"):
        start = time.perf_counter()
        results.append(run(device))
        seconds.append(time.perf_counter() - start)
    return results, seconds


def compare_encoder(
    name: str, encode: Callable[[str, str, int], Array], count: int, unit: str
) -> str:
    """Return the table row of the encoder `name`, with the RMS difference over the CPU's RMS."""
    encode(name, "cpu", 1)  # so that loading is not timed
    (first, gpu, cpu), seconds = run_on_devices(lambda device: encode(name, device, count))
    error = np.linalg.norm(np.float64(gpu) - cpu) / np.linalg.norm(np.float64(cpu))
    comparison = f"{count} {unit} | {error:.0e}"
    return format_row(f"`{name}`", comparison, seconds[2], seconds[1], np.array_equal(first, gpu))


def compare_transcripts(blocks: list[tuple[float, Array]]) -> str:
    """Return the table row of transcribing the audio `blocks` of `read_audio`."""
    load_recognizer(RECOGNIZER, None, "cpu")
    (first, gpu, cpu), seconds = run_on_devices(
        lambda device: (
            transcribe_speech(
                load_recognizer(RECOGNIZER, None, device), partial(iter, blocks)
            ).words
        )
    )
    duration = sum(len(samples) for _, samples in blocks) / SAMPLE_RATE
    comparison = (
        f"{duration:.0f} s, transcribed | {len(set(cpu) - set(gpu))} of {len(cpu)} timed words"
    )
    return format_row(f"`{RECOGNIZER}`", comparison, seconds[2], seconds[1], first == gpu)


def format_row(
    title: str, comparison: str, cpu_seconds: float, gpu_seconds: float, is_identical: bool
) -> str:
    identical = "yes" if is_identical else "no"
    return f"| {title} | {comparison} | {cpu_seconds:.2f} | {gpu_seconds:.2f} | {identical} |"


def print_header(*titles: str) -> None:
    titles += ("CPU s", "GPU s", "GPU runs identical")
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, help="a recording of speech to transcribe")
    speech_path = parser.parse_args().speech
    torch.set_num_threads(1)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print_header("encoder", "input", "difference from the CPU")
    for case in ENCODER_CASES:
        print(compare_encoder(*case), flush=True)
    if speech_path:
        print(compare_transcripts(list(read_audio(Source(speech_path)))), flush=True)
    print_header("model", "task", "CPU score", "GPU score")
    for name, settings in MODEL_SETTINGS:
        for kind in resolve_name(MODELS[name]).kinds:
            print(compare_model(name, settings, kind), flush=True)


if __name__ == "__main__":
    main()
