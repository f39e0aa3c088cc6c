import re
from dataclasses import replace
from pkgutil import resolve_name

import pytest

from polycue.corpus.recipes.registry import RECIPES
from polycue.evaluation.results import Disagreement, StreamMethod
from polycue.models.registry import MODELS
from polycue.preprocessing.registry import TRANSFORMS
from polycue.report.citations import load_descriptions, load_references, resolve_citations
from polycue.report.methods import describe_methods, find_descriptor_phrase
from polycue.report.redaction import redact_path, redact_paths_in_text
from polycue.streams.registry import STREAM_KINDS
from tests.report.synthetic_results import make_study_results


def test_every_descriptor_model_and_recipe_has_a_description():
    """Add what is missing to report/templates/descriptions.toml."""
    kinds = {name: resolve_name(path) for name, path in STREAM_KINDS.items()}
    missing = [
        f"{name}.{descriptor}"
        for name, kind in kinds.items()
        for descriptor in [*kind.descriptor_specs, *TRANSFORMS, *{"partner"} & kind.option_names]
        if not find_descriptor_phrase(name, descriptor)
    ]
    missing += MODELS.keys() - load_descriptions()["models"].keys()
    missing += RECIPES.keys() - load_descriptions()["recipes"].keys()
    assert missing == []


def test_every_citation_has_a_complete_entry():
    phrases = [text for section in load_descriptions().values() for text in section.values()]
    assert "@" not in resolve_citations(" ".join(phrases))[0]
    for key, entry in load_references().items():
        assert entry.count("{") == entry.count("}")
        assert {"author", "title"} <= set(re.findall(r"^  (\w+) = ", entry, re.M))
        assert re.fullmatch(r"\([^{}\\]+\)", resolve_citations(f"[@{key}]")[0])


def test_methods_state_what_ran_and_cite_only_that():
    results = make_study_results(subject_count=5, recordings_per_subject=4, frame_count=20)
    splits = {"protocol": "kfold", "train_used": 1, "subject_dependent": False}
    params = results.params | {"splits": splits, "dataset": {"recipe": "ravdess"}}
    params["reduce"] = {"components": 32, "per_subject": False}
    streams = [
        StreamMethod("face", "face", "face_mesh", ("expression",), components=32),
        StreamMethod("audio", "speech", None, ("layers",), "/home/someone/whisper-tiny"),
    ]
    tasks = {
        "emotion": replace(
            results.tasks["emotion"], fold_count=4, disagreement=Disagreement(2, 22, 3)
        )
    }
    methods = describe_methods(replace(results, params=params, streams=streams, tasks=tasks))
    text = " ".join(methods.paragraphs)
    for expected in [
        "20 recordings of 5 subjects from RAVDESS (Livingstone & Russo, 2018)",
        "…/whisper-tiny (Radford et al., 2023)",
        "4-fold cross-validation, with no subject in both",
        "In “face”, a descriptor with more than 32 columns",
        "There were 3 coders",
        "support vector machine",
        "polycue 0.1.0",
    ]:
        assert expected in text
    keys = set(re.findall(r"^@\w+\{(\w+),", methods.bibtex, re.M))
    assert {"livingstone2018", "wu2023", "grishchenko2023", "radford2023", "cortes1995"} <= keys
    assert keys.isdisjoint({"davis1980", "mcgraw1996", "breiman2001"})
    assert not re.search("person0|p00|someone|circularly", text)


@pytest.mark.parametrize(
    "directory", ["/home/someone/", "C:\\Users\\someone\\", "../../someone/", "~/someone/"]
)
def test_directories_are_redacted(directory):
    assert redact_path(f"{directory}my study") == "…/my study"
    assert redact_paths_in_text(f"see {directory}a.csv, row 2") == "see …/a.csv, row 2"


def test_relative_paths_and_labels_are_not_redacted():
    text = "raw/p1/a.csv has look/away, /a/ and 3 km/h"
    assert redact_paths_in_text(text) == redact_path(text) == text


@pytest.mark.parametrize(("models", "expected"), [(["auto"], True), (["auto", "svm"], False)])
def test_methods_mention_short_trials_only_if_auto_chose_the_models(models, expected):
    results = make_study_results(subject_count=5, recordings_per_subject=4, frame_count=20)
    task = results.tasks["emotion"]
    evaluations = {"auto": task.evaluations["svm"], **task.evaluations}
    results = replace(
        results,
        params=results.params | {"tasks": {"emotion": {"models": models}}},
        tasks={"emotion": replace(task, evaluations=evaluations, validation={"auto": 0.5})},
    )
    assert ("short trial" in " ".join(describe_methods(results).paragraphs)) == expected
