"""A study as DataFrames, and with code of its own."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import polycue
from polycue.errors import InputError
from polycue.export.dataframes import read_result_table
from polycue.export.table import write_table
from polycue.models.custom import Custom
from polycue.plan.pipeline import plan_study
from polycue.plan.study import open_study
from polycue.plan.user_code import locate_code
from polycue.user_code import UserCode
from tests.coding.test_loop import compute_in_process, write_study  # noqa: F401
from tests.predictor.trained_models import train_study

OWN_CODE = """
import lab_constants
from sklearn.linear_model import LogisticRegression

class Classifier(LogisticRegression):
    pass

def compute_speed(table):
    return table[["time"]].assign(speed=table["gx"].diff().abs() * lab_constants.GAIN)
"""


@pytest.fixture
def own_study(tmp_path):
    write_study(tmp_path, {"kind": "classify"}, {"protocol": "column"}, extra_count=12)
    (tmp_path / "lab_code.py").write_text(OWN_CODE)
    (tmp_path / "lab_constants.py").write_text("GAIN = 2")
    tree = json.loads((tmp_path / "params.yaml").read_text())
    tree["streams"]["gyro"]["function"] = "lab_code.py:compute_speed"
    tree["tasks"]["move"]["models"] = ["custom"]
    tree["models"] = {"custom": {"estimator": "lab_code:Classifier", "parameters": {"alpha": 0.1}}}
    (tmp_path / "params.yaml").write_text(json.dumps(tree))
    return tmp_path


def test_tables_have_ids_times_and_folds(tmp_path):
    write_study(tmp_path, {"kind": "segment"}, {"protocol": "leave_one_out"})
    study = polycue.Study(str(tmp_path))
    features, raw = study.load_features(recordings=["p1_a"]), pd.read_csv(tmp_path / "p1_a.csv")
    assert list(features) == ["recording", "subject", "fold", "time", "gx", "gy", "gz"]
    np.testing.assert_allclose(features[list(raw)], raw, atol=1e-6)
    folds = {"p0": 0, "p1": 1, "p2": 2, "q0": 0, "q1": 0}
    predictions, measures = study.load_predictions(), study.load_measures()
    for table in (features, predictions, measures):
        assert (table["subject"].map(folds) == table["fold"]).all()
    assert predictions.query("subject == 'q0'")["truth"].isna().all()
    assert measures.query("source == 'coder'")["duration_s"].tolist() == [2] * 10
    train, _ = polycue.load_fold(str(tmp_path), "move")
    assert max(map(len, map(repr, (study, train, train.clips[0])))) < 120
    with pytest.raises(InputError, match="did you mean gyro"):
        study.load_features("giro")


def test_result_tables_keep_codes_and_formula_like_text(tmp_path):
    rows = [
        {"subject": "1", "zip": "00123", "age": "21", "=note": "-control", "quote": "'tis"},
        {"subject": "2", "zip": "4500", "age": None, "=note": "NA", "quote": None},
    ]
    write_table(rows, tmp_path / "table.csv")
    table = read_result_table(tmp_path / "table.csv")
    assert table.iloc[0].to_dict() == rows[0] | {"age": 21}
    assert table.iloc[1].dropna().tolist() == ["2", "4500", "NA"]


def test_own_code_runs_and_is_part_of_the_key(own_study):
    def compute_keys():
        graph = plan_study(open_study(own_study)).graph
        return [graph.compute_fingerprint(stage) for stage in ("ingest", "features", "unimodal")]

    speed = pd.read_csv(own_study / "p0_a.csv")["gx"].diff().abs()
    keys = compute_keys()
    (own_study / "lab_code.py").write_text(f"# A comment.\n{OWN_CODE}")
    assert compute_keys() == keys
    for gain in (2, 3):
        (own_study / "lab_constants.py").write_text(f"GAIN = {gain}")
        features = polycue.Study(own_study).load_features(recordings="p0_a")
        np.testing.assert_allclose(features["custom/speed"], gain * speed, atol=1e-5)
    assert [old == new for old, new in zip(keys, compute_keys(), strict=True)] == [
        True,
        False,
        False,
    ]
    (own_study / "lab_constants.py").write_text("GAIN = None")
    with pytest.raises(InputError, match=r"compute_speed \(lab_code.py, line 10\): TypeError"):
        polycue.Study(own_study).load_features()


def test_a_saved_model_imports_only_the_code_that_is_allowed(own_study, monkeypatch):
    path = train_study(own_study, json.loads((own_study / "params.yaml").read_text()))
    monkeypatch.delitem(sys.modules, "lab_code")
    with pytest.raises(InputError, match=r"--allow-code lab_code\.py"):
        polycue.load(path)
    assert "lab_code" not in sys.modules
    model = polycue.load(path, allow_code=[own_study / "lab_code.py"])
    labels = [model.predict(own_study / f"{id_}.csv")["move"][0].label for id_ in ("q0_a", "q1_a")]
    assert labels == ["slow", "fast"]
    (own_study / "lab_constants.py").write_text("GAIN = 5")
    with pytest.raises(InputError, match="has changed since the model was trained"):
        polycue.load(path, allow_code=[own_study / "lab_code.py"])


def test_a_stored_estimator_cannot_call_a_function_of_its_choice(tmp_path):
    x, y = np.arange(8.0).reshape(4, 2), [0, 0, 1, 1]
    model = Custom(estimator=locate_code(UserCode("sklearn.linear_model:Ridge"), tmp_path))

    def score_estimator(estimator):
        content = np.frombuffer(skops.io.dumps(estimator), np.uint8)
        return model.score_vectors({"estimator": content, "class_count": np.array(2)}, x)

    classifier = LogisticRegression().fit(x, y)
    np.testing.assert_allclose(
        np.exp(score_estimator(classifier)), classifier.predict_proba(x), 1e-3
    )
    with pytest.raises(InputError, match=r"json\.dumps, which polycue does not load"):
        score_estimator(make_pipeline(FunctionTransformer(json.dumps), classifier))
