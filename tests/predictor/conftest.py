import pytest

from tests.predictor.trained_models import train_model

BOUTS = ["", "", "slow", "slow", "", "", "fast", "fast"] * 3 + ["", ""]
SEGMENT_TASK = {"kind": "segment", "models": ["random_forest"]}


@pytest.fixture(scope="session")
def clip_model(build_once):
    """The task `label` classifies three-second recordings as slow or fast."""
    labels = {
        f"p{i}_{label}{k}": [label] * 3
        for i in range(4)
        for label in ("slow", "fast")
        for k in range(2)
    }
    tasks = {"label": {"kind": "classify", "models": ["random_forest"]}}
    return build_once("clip_model", lambda root: train_model(root, labels, tasks)).root


@pytest.fixture(scope="session")
def long_model(build_once):
    """`move` segments a long recording, and `bout` classifies the segments of the same tier."""
    labels = {f"p{index}_1": BOUTS for index in range(4)}
    tasks = {"move": SEGMENT_TASK, "bout": {"kind": "classify", "tier": "move", "models": ["svm"]}}
    return build_once("long_model", lambda root: train_model(root, labels, tasks)).root


@pytest.fixture
def per_subject_model(tmp_path):
    """Trained on one long recording of each person."""
    labels = {f"p{index}_1": BOUTS for index in range(3)}
    return train_model(
        tmp_path / "study", labels, {"move": SEGMENT_TASK}, reduce={"per_subject": True}
    )
