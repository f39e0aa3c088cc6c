import numpy as np
import pytest

from polycue import archive
from polycue.archive import Artifact, read_header, write_artifact
from polycue.errors import InputError

ARTIFACT = Artifact({"a": 1}, [("x/y", np.arange(3))])


def test_equal_artifacts_have_equal_bytes_and_load_without_pickle(tmp_path):
    for name in "ab":
        write_artifact(ARTIFACT, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert np.load(tmp_path / "a", allow_pickle=False)["x/y"].tolist() == [0, 1, 2]


def test_object_array_is_rejected_and_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        write_artifact(Artifact({}, [("x", np.array([{}]))]), tmp_path / "a")
    assert list(tmp_path.iterdir()) == []


def test_newer_format_version_is_rejected(tmp_path, monkeypatch):
    write_artifact(ARTIFACT, tmp_path / "a")
    monkeypatch.setattr(archive, "FORMAT_VERSION", 1)
    with pytest.raises(InputError, match=r"format version 2, but .* version 1.* newer polycue"):
        read_header(tmp_path / "a")
