"""The Python names that the first release's manual shows still work as it describes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import polycue
from polycue.corpus.demo import drawing, render, script
from polycue.errors import InputError
from polycue.export.overlay import write_crops
from polycue.face.align import align
from polycue.face.crops import AlignedFaces, crops, mouths
from polycue.face.settings import FaceSettings
from polycue.predictor.outputs import write_prediction
from polycue.records import Source
from polycue.settings import Stream
from tests.released.test_format_1 import extract_fixture


def test_prediction_api(tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("study", tmp_path))
    model = polycue.load(".")
    prediction = model.predict(face="raw/s01_sad_1.face.mp4", wrist="raw/s01_sad_1.wrist.csv")

    (span,) = prediction["label"]
    assert (span.start, span.label) == (0, "sad")
    assert span.end > 0.8
    assert span.confidence == pytest.approx(np.exp(prediction.answers["label"].scores).max())
    assert len(prediction.answers["label"].rows) == 1
    track = prediction.reading.features("wrist")
    assert track.values.shape == (len(track.times), len(track.names))
    assert track.valid.all()
    for name in ("recordings.csv", "annotations.csv"):
        Path("raw", name).unlink()
    assert len(model.predict_all([model.read(take) for take in model.takes(["raw"])])) == 12
    write_prediction(model, prediction, Path("out/name"))
    assert "sad" in Path("out/name.csv").read_text()
    with pytest.raises(InputError, match="no such file"):
        model.predict("absent.mp4")


def test_face_and_demo_api(tmp_path):
    demo_settings = script.DemoSettings(seconds=1)
    render.render("s01_happy_1", tmp_path, demo_settings)
    frame_count = len(drawing.landmarks(script.take_of("s01_happy_1", demo_settings)))
    source, stream = Source(tmp_path / "s01_happy_1.face.mp4"), Stream(kind="face")
    face_settings = FaceSettings(detector="cascade")

    alignment = align(source, stream, face_settings)

    assert {len(alignment[name]) for name in ("times", "maps", "boxes", "valid")} == {frame_count}
    faces = np.concatenate([chunk.images[chunk.valid] for chunk in crops(source, alignment)])
    assert faces.shape == (frame_count, 200, 200)
    assert len(mouths(faces)) == frame_count
    aligned_faces = AlignedFaces(source, stream, face_settings)
    np.testing.assert_array_equal(np.concatenate([c.images for c in aligned_faces]), faces)
    np.testing.assert_array_equal(aligned_faces.alignment["maps"], alignment["maps"])
    write_crops(source, alignment, tmp_path / "crops.mp4")
    assert (tmp_path / "crops.mp4").stat().st_size


def test_package_exports_are_lazy():
    code = "import sys, polycue; assert 'numpy' not in sys.modules; from polycue import *; Track"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
