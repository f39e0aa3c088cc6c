"""The methods text of a paper, from the study as it ran."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polycue.corpus.splits import describe_sample
from polycue.evaluation.breakdown import name_row_unit, select_primary_model
from polycue.evaluation.conclusion import BASELINE_TITLES, join_phrases
from polycue.evaluation.permutation import PERMUTATION_COUNT
from polycue.evaluation.predictions import factorize
from polycue.evaluation.results import FUSED, StreamMethod, StudyResults, TaskResults
from polycue.evaluation.statistics import MIN_GROUP_COUNT, RESAMPLE_COUNT
from polycue.report.citations import load_descriptions, resolve_citations
from polycue.report.redaction import redact_path

_METRIC_TITLES = {
    "balanced_accuracy": "balanced accuracy",
    "macro_jaccard": "the Jaccard index of true and predicted time, averaged over classes",
    "mae": "the mean absolute error",
}
_SOFTWARE = {
    "polycue": "polycue {} [@polycue]",
    "snakemake": "Snakemake {} [@molder2021]",
    "scikit-learn": "scikit-learn {} [@pedregosa2011]",
    "torch": "PyTorch {} [@paszke2019]",
}


@dataclass(frozen=True)
class Methods:
    """Plain text that names no recording or subject, and the BibTeX of what it cites."""

    paragraphs: list[str]
    bibtex: str


def describe_methods(results: StudyResults) -> Methods:
    """Describe the data, features, tasks, splits, models, statistics and software of `results`."""
    paragraphs = [
        _describe_data(results),
        *(_describe_task(results, name) for name in results.tasks),
        _describe_statistics(results),
    ]
    text, bibtex = resolve_citations("\n".join(" ".join(sentences) for sentences in paragraphs))
    return Methods(text.splitlines(), bibtex)


def find_descriptor_phrase(kind: str, name: str) -> str | None:
    """Return the description of the descriptor `name` of the stream kind `kind`, if it has one."""
    phrases = load_descriptions()["descriptors"]
    return phrases.get(f"{kind}.{name}", phrases.get(name))


def _describe_data(results: StudyResults) -> Iterator[str]:
    params, recordings = results.params, results.recordings.values()
    recipe = None if results.is_external else params.get("dataset", {}).get("recipe")
    origin = f" from {load_descriptions()['recipes'].get(recipe, recipe)}" if recipe else ""
    labelled = [recording.subject for recording in recordings if recording.is_labelled]
    yield (
        f"We analysed {describe_sample([recording.subject for recording in recordings])}{origin}, "
        f"{sum(recording.duration for recording in recordings) / 60:.1f} minutes in all."
    )
    if len(labelled) < len(recordings):
        yield f"Labels were available for {describe_sample(labelled)}."
    yield from map(_describe_stream, results.streams)
    if results.streams and any(task.kind != "forecast" for task in results.tasks.values()):
        if params["reduce"]["per_subject"]:
            yield "Features were first standardised within each subject, held-out ones included."
        yield "Features were standardised with the training data's means and standard deviations."
        yield from _describe_reduction(results.streams)
    if (snr := params.get("evaluate", {}).get("audio_snr")) is not None and not results.is_external:
        yield f"White noise was added to held-out audio, at a signal-to-noise ratio of {snr:g} dB."


def _describe_reduction(streams: Sequence[StreamMethod]) -> Iterator[str]:
    for count in sorted({stream.components for stream in streams if stream.components}):
        names = dict.fromkeys(f"“{item.name}”" for item in streams if item.components == count)
        yield (
            f"In {join_phrases(list(names))}, a descriptor with more than {count} columns was "
            "reduced to at most that many principal components of the training data."
        )


def _describe_stream(stream: StreamMethod) -> str:
    step = load_descriptions()["steps"][stream.step] if stream.step else ""
    if stream.recognizer:
        step += f" with {_describe_encoder(stream.recognizer)}"
    features = [find_descriptor_phrase(stream.kind, name) or name for name in stream.descriptors]
    encoder_phrase = stream.encoder and _describe_encoder(stream.encoder)
    if encoder_phrase and stream.kind not in ("speech", "text"):
        features, encoder_phrase = [*features, f"the embeddings of {encoder_phrase}"], None
    lead = f"{step}. The" if step else "the"
    text = f"In the stream “{stream.name}”, {lead} features were {_join_long_phrases(features)}."
    if encoder_phrase:
        text += f" The encoder was {encoder_phrase}."
    if stream.function:
        text += f" The study's own function {stream.function} then transformed them."
    if stream.baseline:
        text += (
            f" They were expressed as changes from each person's mean in the “{stream.baseline}” "
            "period, which was neither trained on nor scored."
        )
    return text


def _describe_encoder(name: str) -> str:
    model, _, commit = str(redact_path(name)).partition("@")
    papers = load_descriptions()["encoders"]
    citation = next((f" {paper}" for key, paper in papers.items() if key in model.lower()), "")
    return f"{model}{f' at revision {commit[:10]}' if commit else ''}{citation}"


def _describe_task(results: StudyResults, name: str) -> Iterator[str]:
    task, settings = results.tasks[name], results.params.get("tasks", {}).get(name, {})
    model = select_primary_model(task)
    rows = task.evaluations[model][FUSED].predictions.select_scored()
    streams = [f"“{key}”" for key in task.evaluations[model] if key != FUSED]
    inputs = f" from {join_phrases(streams)}" if streams else ""
    yield f"The task “{name}” {_describe_goal(task, settings, len(set(rows.truth)))}{inputs}."
    yield from _describe_coders(task)
    if ignored := [f"“{label}”" for label in settings.get("ignore") or ()]:
        yield f"What was labelled {join_phrases(ignored, 'or')} was neither trained on nor scored."
    phrases = dict(load_descriptions()["models"])
    if estimator := results.params.get("models", {}).get("custom", {}).get("estimator"):
        phrases["custom"] += f" ({estimator})"
    members = [phrases.get(key, key) for key in task.evaluations if key != "auto"]
    yield f"The model{'s were' if len(members) > 1 else ' was'} {_join_long_phrases(members)}."
    if model == "auto":
        yield phrases["auto"]
        if task.validation and results.has_screened_members(name):
            yield (
                "A model that was clearly behind the linear model after a short trial on "
                "validation data was trained only as briefly as in that trial."
            )
    elif len(members) > 1:
        reason = "did best on validation data" if task.validation else "was listed first"
        yield f"We report {phrases.get(model, model)}, which {reason}."
    if settings.get("decoder") == "viterbi":
        yield "Frame scores were decoded into segments with the Viterbi algorithm [@viterbi1967]."
    yield task.protocol if results.is_external else _describe_split(results.params, task)
    subjects = [results.recordings[key].subject for key in factorize(rows.recording)[0].tolist()]
    unit = name_row_unit(task.kind, rows)
    yield (
        f"The primary score was {_METRIC_TITLES[task.primary_metric]}, on {len(rows):,} held-out "
        f"{unit} in {describe_sample(subjects)}."
    )


def _describe_coders(task: TaskResults) -> Iterator[str]:
    if not task.disagreement:
        return
    tied_count, coded_count, coder_count = task.disagreement
    yield f"There were {coder_count} coders."
    if task.kind == "regress":
        yield "Where several gave a rating, their mean was used."
        return
    unit = "frames" if task.kind == "segment" else "examples"
    yield (
        f"Where several gave a label, the majority's was used; {tied_count:,} of {coded_count:,} "
        f"coded {unit} were left out as ties."
    )
    if "coder_kappa" in (metrics := next(iter(task.evaluations.values()))[FUSED].metrics):
        yield f"The coders agreed at κ = {metrics['coder_kappa']:.2f} [@cohen1960]."


def _describe_goal(task: TaskResults, settings: Mapping[str, Any], class_count: int) -> str:
    if task.kind == "forecast":
        horizons = [str(horizon) for horizon in settings.get("horizons", ())] or ["several"]
        return f"forecast the features {join_phrases(horizons)} samples ahead"
    if task.kind == "segment":
        rows = next(iter(task.evaluations.values()))[FUSED].predictions
        seconds = np.max(rows.end - rows.start, initial=0)
        rate = f"at {1 / seconds:.4g} Hz, " if seconds else ""
        return f"labelled every frame ({rate}{class_count} classes)"
    example = "annotated segment" if settings.get("tier") else "recording"
    if window := settings.get("window"):
        step = f", one every {settings['step']:g} s," if settings.get("step") else ""
        example = f"window of {window:g} s{step}"
    target = "a rating" if task.kind == "regress" else f"one of {class_count} classes"
    return f"predicted {target} for each {example}"


def _describe_split(params: Mapping[str, Any], task: TaskResults) -> str:
    if not (splits := params.get("splits")):
        return task.protocol
    used = f", using {splits['train_used']:.0%} of the training data" * (splits["train_used"] < 1)
    if splits["protocol"] == "time":
        return (
            f"Models were trained on the first {splits['train_share']:.0%} of each recording and "
            f"tested on the rest{used}."
        )
    design = {
        "kfold": f"by {task.fold_count}-fold cross-validation",
        "leave_one_out": f"by leave-one-out cross-validation in {task.fold_count} folds",
        "column": "on a predefined test set",
    }[splits["protocol"]]
    overlap = "the same subjects" if splits["subject_dependent"] else "no subject"
    return f"Models were tested {design}, with {overlap} in both training and test data{used}."


def _describe_statistics(results: StudyResults) -> Iterator[str]:
    tasks = results.tasks.values()
    tables = [next(iter(t.evaluations.values()))[FUSED].predictions.select_scored() for t in tasks]
    scored_ids = [set(rows.recording) for rows in tables]
    scored_groups = [{results.recordings[key].group for key in ids} for ids in scored_ids]
    if any(len(groups) >= MIN_GROUP_COUNT for groups in scored_groups):
        is_grouped = any(info.group != info.subject for info in results.recordings.values())
        yield (
            f"Confidence intervals came from {RESAMPLE_COUNT:,} bootstrap resamples of the "
            f"held-out {'groups of subjects' if is_grouped else 'subjects'} [@efron1979]."
        )
    if labelled_tasks := [task for task in tasks if task.kind != "forecast"]:
        names = dict.fromkeys(["constant", *(key for task in tasks for key in task.baselines)])
        has_sequences = any(
            task.kind != "forecast" and len(rows) > len(ids)
            for task, rows, ids in zip(tasks, tables, scored_ids, strict=True)
        )
        shifting = " and shifted labels circularly within a recording" * has_sequences
        widening = "; its null distribution was widened by √2 to allow for cross-validation"
        yield (
            f"Scores were compared with {join_phrases([BASELINE_TITLES[key] for key in names])}. "
            f"A two-sided test against chance used {PERMUTATION_COUNT:,} permutations of the "
            f"held-out labels, which kept subjects together [@winkler2015]{shifting}"
            f"{widening * any(task.fold_count > 1 for task in labelled_tasks)}."
        )
    if any(task.kind == "forecast" for task in tasks):
        yield f"Forecasts were compared with {BASELINE_TITLES['persistence']}."
    if any(task.codings for task in tasks):
        yield (
            "Each behaviour's duration, bout count, mean bout and latency were compared between "
            "model and coder by the intraclass correlation for absolute agreement of single "
            "measures, ICC(A,1) [@mcgraw1996], and by limits of agreement [@bland1986]; frames "
            "were compared by κ [@cohen1960]."
        )
    if any(task.probe_tables for task in tasks):
        yield (
            "Feature importance and the learning curve came from a separate ridge regression "
            "[@hoerl1970] on summary statistics of each feature; importance was the growth of its "
            "held-out error when a feature was held at its mean."
        )
    versions = results.versions
    if software := [
        text.format(versions[key]) for key, text in _SOFTWARE.items() if key in versions
    ]:
        yield f"The analysis used {join_phrases(software)}."


def _join_long_phrases(phrases: Sequence[str]) -> str:
    """As `join_phrases`, but with semicolons if a phrase is itself a list."""
    if len(phrases) > 1 and any(", " in phrase or " and " in phrase for phrase in phrases):
        return f"{'; '.join(phrases[:-1])}{';' if len(phrases) > 2 else ','} and {phrases[-1]}"
    return join_phrases(phrases)
