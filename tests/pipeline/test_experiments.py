"""Experiments reuse the study's cache."""

import json

from tests.studies import read_csv_rows


def read_scores(study, experiment):
    return read_csv_rows(study.root / "results" / experiment / "scores.csv")


def test_experiments_compute_only_what_differs_from_the_study(study):
    study_accuracy = json.loads(study.read_metrics())["label"]["mmdcrbm"]["fused"][
        "balanced_accuracy"
    ]
    sweeps = {
        "seeds": {"count": 2},
        "learning_curve": {"shares": [0.6, 1]},
        "noise": {"snr": [-20]},
    }
    study.set_params({"experiments": sweeps})

    assert study.count_computed("snakemake", "seeds") == {
        "unimodal": 2,
        "fusion": 1,
        "evaluate": 1,
        "report": 1,
    }
    fused_rows = [row for row in read_scores(study, "seeds") if row["input"] == "fused"]
    assert [row["seed"] for row in fused_rows] == ["0", "1"] and float(
        fused_rows[0]["value"]
    ) == study_accuracy
    assert study.count_computed("snakemake", "seeds") == {}

    assert not study.count_computed("snakemake", "learning_curve").keys() & {"align", "features"}
    assert {row["share"] for row in read_scores(study, "learning_curve")} == {"0.6", "1"}
    assert (study.root / "results" / "learning_curve" / "label.svg").exists()

    computed = study.count_computed("snakemake", "noise")
    assert (computed["features"], computed["unimodal"]) == (12, 1)
    noise_scores = {row["input"]: float(row["value"]) for row in read_scores(study, "noise")}
    assert (
        noise_scores["face"]
        == json.loads(study.read_metrics())["label"]["mmdcrbm"]["face"]["balanced_accuracy"]
    )
    assert "Nothing to be done" in study.run("snakemake")
