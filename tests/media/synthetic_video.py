"""Write small video files with known content, and draw synthetic faces for them."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from polycue.corpus.demo import drawing, script

AUDIO_RATE = 8000
CODEC_OPTIONS = {"libx264": {"crf": "10", "preset": "superfast"}, "libvpx": {"b": "2M"}}


def write_video(
    path,
    images,
    *,
    rate=25,
    times=None,
    codec="libx264",
    pixel_format="yuv420p",
    rotation=0,
    aspect=None,
    click=None,
    options=None,
):
    """Encode gray, RGB or uint16 depth `images`, and return `path`.

    `times` are frame timestamps in seconds. `aspect` is the sample aspect ratio. `click` adds 2 s
    of audio with one impulse, and is (start of the audio, time of the impulse) in seconds.
    `options` go to the container.
    """
    time_base = Fraction(1, 1000) if times is not None else 1 / Fraction(rate)
    timestamps = range(len(images)) if times is None else [round(1000 * time) for time in times]
    with av.open(path, "w", container_options=options or {}) as container:
        stream = container.add_stream(codec, rate, CODEC_OPTIONS.get(codec))
        encoder = stream.cctx
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.time_base, encoder.thread_count = pixel_format, time_base, 1
        if pixel_format == "gray":
            encoder.color_range = ColorRange.JPEG
        if aspect:
            encoder.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        if click:
            _write_click(container, *click)
        reformatter = VideoReformatter()
        for timestamp, image in zip(timestamps, images, strict=True):
            frame = reformatter.reformat(_to_video_frame(image), format=pixel_format, threads=1)
            frame.pts, frame.time_base = timestamp, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def _to_video_frame(image):
    if image.dtype == np.uint16:
        return av.VideoFrame.from_ndarray(image, format="gray16le")
    rgb = image if image.ndim == 3 else np.dstack([image] * 3)
    return av.VideoFrame.from_ndarray(rgb, format="rgb24")


def _write_click(container, audio_start, click_time):
    stream = container.add_stream("pcm_s16le", AUDIO_RATE)
    stream.cctx.layout = "mono"
    samples = np.zeros((1, 2 * AUDIO_RATE), np.int16)
    samples[0, round((click_time - audio_start) * AUDIO_RATE)] = 30000
    frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
    frame.sample_rate, frame.time_base = AUDIO_RATE, Fraction(1, AUDIO_RATE)
    frame.pts = round(audio_start * AUDIO_RATE)
    container.mux(stream.encode(frame) + stream.encode(None))


@cache
def draw_demo_face(subject=1):
    """Return a demo subject's gray frames (T, 240, 320) and true landmarks (T, 5, 2)."""
    recording = script.take_of(f"s{subject:02d}_happy_1", script.DemoSettings())
    frames = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in drawing.draw_face_frames(recording)]
    return np.array(frames), drawing.landmarks(recording)


def draw_scene(*people, shape=(200, 480)):
    """Draw heads on a plain background, back to front. A person is (subject, nose x, scale)."""
    image = np.full(shape, 110, np.uint8)
    for subject, x, scale in people:
        frames, landmarks = draw_demo_face(subject)
        head = frames[0][:222]
        nose = landmarks[0, 2] * scale
        transform = np.array([[scale, 0, x - nose[0]], [0, scale, shape[0] * 0.58 - nose[1]]])
        head_mask = np.zeros_like(head)
        hull = cv2.convexHull(cv2.findNonZero(np.uint8(head != head[0, 0])))
        cv2.fillConvexPoly(head_mask, hull, 1)
        mask = cv2.warpAffine(head_mask, transform, shape[::-1]) > 0
        image[mask] = cv2.warpAffine(head, transform, shape[::-1])[mask]
    return image
