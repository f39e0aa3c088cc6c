import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

import polycue
from polycue.archive import read_arrays, read_header

RELEASED_MODEL = Path(__file__).parents[1] / "released" / "format_1" / "all_kinds_model.zip"


def test_save_after_load_reproduces_format_1(tmp_path):
    with zipfile.ZipFile(RELEASED_MODEL) as archive:
        path = Path(archive.extract("results/model.npz", tmp_path))
    expected_header = read_header(path)

    predictor = polycue.load(path)

    assert predictor.tasks.keys() == expected_header["tasks"].keys()
    for name, trained_task in predictor.tasks.items():
        header, arrays = trained_task.save()
        expected_arrays = read_arrays(path, f"tasks/{name}/")
        assert asdict(header) == expected_header["tasks"][name]
        assert list(arrays) == list(expected_arrays)
        np.testing.assert_equal(arrays, expected_arrays)
