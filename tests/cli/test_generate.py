"""`polycue generate`, the presets and the grid search, through the real commands."""

import numpy as np
import pytest
from PIL import Image

from polycue.assets import ASSET_DIRECTORY
from polycue.config.files import merge_trees, read_params_tree
from polycue.config.validate import validate_params
from polycue.export.table import write_table
from tests.studies import init_study, read_csv_rows, write_signal, write_signals


@pytest.fixture(scope="module")
def sensor_study(build_once):
    def build_study(root):
        write_signals(root / "raw")
        settings = ["tasks.label.models=[mmdcrbm]", "models.mmdcrbm={epochs: 1, hidden: 4}"]
        settings += ["splits.folds=2", "experiments.grid_search={hidden: [2, 4], history: [1]}"]
        init_study(root, "--data", root / "raw", settings=settings).run("snakemake")

    return build_once("sensors", build_study)


def test_generation_error_is_below_hold_last_baseline(sensor_study, tmp_path):
    sensor_study.run(
        "polycue", "generate", "--errors", "--frames", 10, "--updates", 400, "--out", tmp_path
    )
    rows = [row for row in read_csv_rows(tmp_path / "window_errors.csv") if row["frames"] == "10"]
    assert {row["class"] for row in rows} == {"(all)", "slow", "fast"}
    assert all(float(row["generated"]) < float(row["hold_last"]) for row in rows)
    assert (tmp_path / "errors.wrist.png").exists()


def test_generate_imputes_and_marks_gap_and_missing_stream(sensor_study, tmp_path):
    write_signal(path := tmp_path / "new.csv", 1)
    lines = path.read_text().splitlines()
    lines[20:25] = [line.split(",")[0] + ",," for line in lines[20:25]]
    path.write_text("\n".join(lines))
    sensor_study.run("polycue", "generate", f"wrist={path}", "--updates", 20, "--out", tmp_path)
    wrist, ankle = (
        read_csv_rows(tmp_path / f"1_new.{stream}.csv") for stream in ("wrist", "ankle")
    )
    assert [i for i, row in enumerate(wrist) if float(row["generated"])] == list(range(19, 24))
    assert len(ankle) == 50 and all(float(row["generated"]) for row in ankle)
    assert "did you mean slow" in sensor_study.run(
        "polycue", "generate", "--label", "slw", fails=True
    )


def test_skeleton_sample_is_written_as_animation(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for index in range(8):
        body = np.arange(60) % 7 + 0.05 * rng.normal(size=(12, 60)).cumsum(0)
        np.save(tmp_path / f"{index}.npy", body)
        rows.append({"subject": index // 2, "label": "ab"[index % 2], "body": f"{index}.npy"})
    write_table(rows, tmp_path / "recordings.csv")
    stream_setting = "streams.body={kind: skeleton, rate: 30, layout: kinect_v1}"
    study = init_study(tmp_path / "s", "--data", tmp_path, settings=[stream_setting])
    study.run("polycue", "generate", "--label", "a", "--frames", 5, "--updates", 5)
    assert Image.open(study.root / "generated" / "a.body.gif").n_frames > 5


def test_grid_search_reports_held_out_score_only_for_best_point(sensor_study, tmp_path):
    study = sensor_study.copy(tmp_path / "s")
    assert "features" not in study.count_computed("snakemake", "grid_search")
    output_directory = study.root / "results" / "grid_search"
    scores, (best,) = (
        read_csv_rows(output_directory / "scores.csv"),
        read_csv_rows(output_directory / "best.csv"),
    )
    assert [row["hidden"] for row in scores] == ["2", "4"] and "held_out" not in scores[0]
    assert float(best["validation"]) == max(float(row["validation"]) for row in scores)
    assert (output_directory / "label.svg").exists()


@pytest.mark.parametrize(
    "path", sorted((ASSET_DIRECTORY / "presets").glob("*.yaml")), ids=lambda path: path.stem
)
def test_preset_is_valid_and_sets_model_parameters(path):
    preset = read_params_tree(path)
    streams = {"audio": {"kind": "audio"}} if "audio" in preset.get("streams", {}) else {}
    task = {
        "kind": "classify" if "streams" in preset else "forecast",
        "models": [*preset["models"]],
    }
    base = {"dataset": {"path": "."}, "streams": streams, "tasks": {"t": task}}
    params = validate_params(merge_trees(base, {"streams": {"a": {"kind": "signal"}}} | preset))
    for model, settings in preset["models"].items():
        assert settings.items() <= params.models[model].model_dump().items()
