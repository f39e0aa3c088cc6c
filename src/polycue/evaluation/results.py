"""The results of a finished study, and the artifacts that they are loaded from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from polycue.evaluation.coding import TaskCodings
from polycue.evaluation.predictions import EvaluationResult
from polycue.models.base import TaskKind
from polycue.records import Recording
from polycue.track import Track

FUSED = "fused"
"""The input name of a model that is given all streams. Any other input name is a stream's."""
MAX_SIGNAL_COUNT = 3
"""The features that are drawn under a timeline."""


@dataclass(frozen=True)
class RecordingInfo:
    """The metadata of one recording."""

    subject: str
    group: str
    duration: float
    """In seconds."""
    columns: Mapping[str, str]
    """Its further columns in recordings.csv."""
    coverage: Mapping[str, float]
    """By stream: the fraction of the duration that was measured, averaged over the channels."""
    is_labelled: bool = True
    """Whether it has labels for any task."""


@dataclass(frozen=True)
class StreamMethod:
    """What was done to one stream. `step` and `descriptors` are keys of descriptions.toml."""

    name: str
    kind: str
    step: str | None
    descriptors: tuple[str, ...]
    encoder: str | None = None
    recognizer: str | None = None
    """The model that transcribed it."""
    function: str | None = None
    baseline: str | None = None
    """The last two as under `streams` in params.yaml."""
    components: int | None = None
    """The most principal components of a descriptor; None if no descriptor was reduced."""


class Disagreement(NamedTuple):
    """The numbers of frames or examples on which the coders tie, of coded ones, and of coders."""

    tied_count: int
    coded_count: int
    coder_count: int


@dataclass(frozen=True)
class TaskResults:
    """The results of one task."""

    kind: TaskKind
    primary_metric: str
    protocol: str
    """A sentence that describes how the data was split."""
    evaluations: Mapping[str, Mapping[str, EvaluationResult]]
    """Held-out results by model, then by input name."""
    subsets: Mapping[str, Mapping[str, float]]
    """The fused model's primary metric by model, then by subset of the streams, as in `a + b`."""
    validation: Mapping[str, float]
    """The fused model's primary metric on validation data, by model; empty without such data."""
    baselines: Mapping[str, EvaluationResult] = field(default_factory=dict)
    """The held-out results of each guess from the timing alone, such as `duration`."""
    summary: Sequence[str] = ()
    """Lines that say what the task was trained on."""
    codings: TaskCodings | None = None
    """None unless the task's labels have times."""
    disagreement: Disagreement | None = None
    """None with a single coder."""
    fold_count: int = 1
    probe_tables: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The linear probe's `importance` and `learning_curve`, if it was trained."""
    load_signals: Callable[[str], Mapping[str, Track]] | None = None
    """Given a recording's id, returns the features to draw, as one-column tracks by title."""


@dataclass(frozen=True)
class StudyResults:
    """The results of all tasks, with the parameters and library versions that produced them."""

    tasks: Mapping[str, TaskResults]
    recordings: Mapping[str, RecordingInfo]
    params: Mapping[str, Any]
    versions: Mapping[str, str]
    notes: tuple[str, ...]
    """Caveats for the reader: normalised labels, missing streams, per-subject normalisation."""
    synthetic: bool
    """Whether the recordings are the generated demo."""
    is_external: bool = False
    """Whether the models were trained elsewhere, and only evaluated on these recordings."""
    streams: Sequence[StreamMethod] = ()

    def has_screened_members(self, task_name: str) -> bool:
        """Return whether `auto` chose the task's models, so that some may be trained briefly."""
        task, settings = self.tasks[task_name], self.params.get("tasks", {}).get(task_name, {})
        return settings.get("models") == ["auto"] and task.kind != "forecast"


@dataclass(frozen=True)
class TaskArtifacts[Reference]:
    """The inputs of a `TaskResults`. `Reference` is a unit in the plan, and a path in a stage."""

    kind: TaskKind
    primary_metric: str
    protocol: str
    evaluations: Mapping[str, Reference]
    """The artifact of `polycue.stages.evaluate.evaluate_model`, by model."""
    check: Reference
    """The artifact of `polycue.stages.examples.validate_task`."""
    baselines: Reference | None = None
    """The artifact of `polycue.stages.baselines.evaluate_baselines`."""
    codings: Reference | None = None
    """The artifact of `polycue.stages.codings.store_codings`."""
    probe: Reference | None = None
    """The artifact of `polycue.stages.probe.run_probe`."""
    features: Mapping[str, Mapping[str, Reference]] = field(default_factory=dict)
    """The signals to draw under timelines: by stream, then by recording id."""
    time_bases: Reference | None = None
    fold_count: int = 1


@dataclass(frozen=True)
class StudyArtifacts[Reference]:
    """The inputs of a `StudyResults`. `Reference` is a unit in the plan, and a path in a stage."""

    tasks: Mapping[str, TaskArtifacts[Reference]]
    recordings: Sequence[Recording]
    time_bases: Reference
    features: Mapping[str, Mapping[str, Reference]]
    """By stream, then by recording id."""
    labelled_ids: Sequence[str]
    """The recordings that have labels for any task."""
    params: Mapping[str, Any]
    versions: Mapping[str, str]
    notes: Sequence[str]
    """The corpus's caveats for the reader."""
    streams: Sequence[StreamMethod] = ()
