"""Properties of `check` and the run, on seeded random studies of synthetic noise."""

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.export.table import write_table
from polycue.plan.check import check_study
from polycue.scaffold.study import create_study
from tests.random_studies import FAST_MODELS, create_random_study, run_in_process, write_noise


@pytest.mark.parametrize("first_seed", [0, 8, 16])
def test_study_that_check_accepts_runs_to_the_end(tmp_path, first_seed):
    run_count = 0
    for seed in range(first_seed, first_seed + 8):
        try:
            root = create_random_study(tmp_path / str(seed), seed)
            check_study(root)
        except InputError:
            continue
        assert run_in_process(root)["task"], f"seed {seed}"
        run_count += 1
    assert run_count >= 3


@pytest.mark.parametrize(("seed", "model"), [(0, "svm"), (1, "random_forest"), (2, "auto")])
def test_labels_independent_of_the_signals_score_at_chance(tmp_path, seed, model):
    """Subjects differ in level and in their mix of classes, and the classes in duration."""
    rng, rows = np.random.default_rng(seed), []
    for subject in range(8):
        level, share = rng.normal(), rng.uniform(0.3, 0.8)
        for take in range(15):
            label = "long" if rng.random() < share else "short"
            row = {"subject": f"p{subject}", "label": label}
            seconds = {"long": 4, "short": 2}[label] * rng.uniform(0.9, 1.1)
            for stream, rate in (("wrist", 25), ("belt", 4)):
                row[stream] = f"{stream}/p{subject}_{take}.csv"
                path = tmp_path / "raw" / row[stream]
                write_noise(path, rng, seconds=seconds, rate=rate, width=2, level=level)
            rows.append(row)
    write_table(rows, tmp_path / "raw" / "recordings.csv")
    overrides = {"tasks.label.models": [model], "models": FAST_MODELS, "splits.folds": 2}
    overrides["evaluate.final_model"] = False
    create_study(tmp_path / "s", data_path=tmp_path / "raw", overrides=overrides, log=print)

    metrics = run_in_process(tmp_path / "s")["label"][model]

    counts = np.unique([row["label"] for row in rows], return_counts=True)[1]
    standard_error = 0.25 * np.sqrt(np.sum(1 / counts))
    for scores in metrics.values():
        assert scores["balanced_accuracy"] == pytest.approx(0.5, abs=3 * standard_error)
