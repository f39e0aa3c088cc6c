"""dvc.yaml matches the graph of units, and the units' keys cover the code that runs."""

import subprocess
import sys

import numpy as np
import pytest

from polycue.assets import ASSET_DIRECTORY
from polycue.config.files import read_params_tree
from polycue.config.validate import validate_params
from polycue.models.base import Clip
from polycue.plan.code_hash import find_imported_modules
from polycue.plan.pipeline import plan_study
from polycue.plan.study import open_study
from polycue.plan.units import EVALUATION_MODULES, STAGES
from polycue.records import Recording, Segment
from polycue.tasks.registry import TASKS
from polycue.track import Track


@pytest.fixture(scope="module")
def demo_graph(tmp_path_factory):
    params = validate_params(read_params_tree(ASSET_DIRECTORY / "params.yaml"))
    return plan_study(open_study(tmp_path_factory.mktemp("demo"), params)).graph


def test_dvc_stages_match_the_graph(demo_graph):
    stages = read_params_tree(ASSET_DIRECTORY / "dvc.yaml")["stages"]
    assert list(stages) == ["fingerprint", *STAGES, "save"]
    for index, name in enumerate(STAGES):
        assert stages[name]["cmd"] == f"polycue up-to-date {name} || snakemake {name}"
        previous_stage = [f"data/{stage}" for stage in STAGES[:index][-1:]]
        assert stages[name]["deps"] == [f"data/fingerprints/{name}", *previous_stage]
        assert {f"data/{name}": {"persist": True}} in stages[name]["outs"]
    for unit in demo_graph.units.values():
        assert all(
            STAGES.index(dependency.stage) <= STAGES.index(unit.stage)
            for dependency in unit.dependencies
        )


def test_dvc_versions_every_result(finished_study):
    stages = read_params_tree(ASSET_DIRECTORY / "dvc.yaml")["stages"].values()
    outs = [
        name for s in stages for out in s.get("outs", []) + s.get("metrics", []) for name in out
    ]
    outs += [out["path"] for out in read_params_tree(ASSET_DIRECTORY / "files.dvc")["outs"]]
    declared = {name.removeprefix("results/") for name in outs if "results" in name}
    written = {path.name for path in (finished_study.root / "results").iterdir()}
    assert declared == {name for name in written if not name.startswith(".")} - {"timings.json"}


@pytest.mark.parametrize(
    ("module", "first_stage"),
    [
        ("face.registration", "align"),
        ("features.appearance", "features"),
        ("features.audio", "features"),
        ("preprocessing.pca", "reduce"),
        ("models.nn.training", "unimodal"),
        ("models.ensemble.auto", "evaluate"),
        ("report.page", "report"),
    ],
)
def test_module_is_first_keyed_in_its_own_stage(demo_graph, module, first_stage):
    stage_modules = {(unit.stage, unit.modules) for unit in demo_graph.units.values()}
    stages = {
        stage
        for stage, modules in stage_modules
        if f"polycue.{module}" in find_imported_modules(modules)
    }
    assert min(stages, key=STAGES.index) == first_stage


@pytest.mark.parametrize("kind", TASKS)
def test_training_never_calls_the_modules_excluded_from_its_keys(kind):
    tree = {"dataset": {"path": "."}, "streams": {"s": {"kind": "signal"}}}
    task = validate_params(tree | {"tasks": {"t": {"kind": kind}}}).tasks["t"]
    segments = tuple(Segment(t, t + 1, str(t), "t", coder) for t in (0, 1) for coder in "ab")
    track = Track(np.arange(20) / 10, np.ones((20, 1), np.float32), np.ones(20, bool), ("s/x",))
    called_modules = set()
    sys.setprofile(lambda frame, *_: called_modules.add(frame.f_globals.get("__name__", "")))
    try:
        recording = task.select_labels(Recording("r", "p", "p", {}, "", {"t": "1"}, segments))
        examples = task.build_examples(recording, 0, 2)
        task.build_dataset(examples, [Clip({"s": track}, 2, 10)] * len(examples))
    finally:
        sys.setprofile(None)
    assert f"polycue.tasks.{kind}" in called_modules
    assert not [module for module in called_modules if module.startswith(EVALUATION_MODULES)]


def test_planning_imports_nothing_heavy():
    code = (
        "import sys, polycue.runner.launch, polycue.config.reference as r; r.render_reference(); "
    )
    imported_modules = subprocess.check_output(
        [sys.executable, "-c", f"{code}print(*sys.modules)"], text=True
    )
    heavy_modules = {"torch", "sklearn", "scipy", "librosa", "numba", "cv2", "av", "matplotlib"}
    assert not heavy_modules & set(imported_modules.split())
