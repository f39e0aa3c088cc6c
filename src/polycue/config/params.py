"""The schema of params.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, Literal

from pydantic import Field

from polycue.corpus.demo.script import DemoSettings
from polycue.corpus.splits import SplitSettings
from polycue.experiments.base import Experiment
from polycue.face.settings import FaceSettings
from polycue.models.base import Model
from polycue.models.ensemble.auto import AutoEnsemble
from polycue.preprocessing.pca import ReduceSettings
from polycue.preprocessing.registry import TRANSFORMS
from polycue.settings import Settings, Stream
from polycue.streams.base import StreamKind
from polycue.tasks.base import Task

AUTO = "auto"
DEMO = "demo"


class GeneralSettings(Settings):
    """The parameters at the top level."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds every model. The splits do not depend on it."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where networks train, and encoders run. Results on a GPU differ slightly from the CPU's."""


class DatasetSettings(Settings):
    """Where the recordings are."""

    recipe: str | None = None
    """A public data set's recipe, `demo`, or null for a directory with recordings.csv."""
    path: str | None = None
    """The data's directory, or its recordings.csv; relative to the study."""
    stretch: bool = False
    """The streams share no clock: stretch each to the first stream's length."""
    wall_clock: bool = True
    """Place files against each other by their clock times; false starts them all together."""
    encoding: str | None = None
    """The text encoding of recordings.csv and the annotations, where it cannot be told."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read a date such as 01/02/2024 in the annotations."""
    demo: DemoSettings = DemoSettings()
    """The size of the synthetic demo."""


class EvaluateSettings(Settings):
    """What is made once the models are scored."""

    final_model: bool = True
    """Also train on all the data, and save results/model.npz for `polycue predict`."""
    audio_snr: float | None = Field(default=None, ge=-40, le=100)
    """Score held-out audio with white noise added at this many dB; training stays clean."""


class ReportSettings(Settings):
    """What results/report.html shows."""

    faces: bool = False
    """Show participants' aligned faces. The page then holds their images."""


class CacheSettings(Settings):
    """The store of finished work, in .polycue/."""

    spare_gb: float = Field(default=5.0, ge=0)
    """How much to keep of artifacts that the current parameters do not use."""


SECTIONS: dict[str, type[Settings]] = {
    "dataset": DatasetSettings,
    "face": FaceSettings,
    "splits": SplitSettings,
    "reduce": ReduceSettings,
    "evaluate": EvaluateSettings,
    "report": ReportSettings,
    "cache": CacheSettings,
}


@dataclass(frozen=True)
class Params:
    """A study's validated parameters. `features` and `models` hold all that the study uses."""

    general: GeneralSettings
    dataset: DatasetSettings
    streams: Mapping[str, Stream]
    face: FaceSettings
    features: Mapping[str, StreamKind]
    splits: SplitSettings
    reduce: ReduceSettings
    tasks: Mapping[str, Task]
    models: Mapping[str, Model]
    auto: AutoEnsemble
    """Written under `models`, though it trains nothing itself."""
    evaluate: EvaluateSettings
    report: ReportSettings
    experiments: Mapping[str, Experiment]
    cache: CacheSettings

    def get_task_streams(self, task: Task) -> list[str]:
        """Return the names of the streams that `task` uses."""
        return task.streams or list(self.streams)

    def resolve_for_task(self, task: Task) -> Params:
        """Return the parameters that the features of `task` are computed with.

        They are `self`, unless a forecast takes a kind's `forecast_descriptors`.
        """
        overrides = {
            name: kind.model_copy(update={"descriptors": list(kind.forecast_descriptors)})
            for name, kind in self.features.items()
            if task.kind == "forecast" and kind.forecast_descriptors
        }
        return replace(self, features={**self.features, **overrides}) if overrides else self

    def to_tree(self, *excluded_sections: str) -> dict[str, Any]:
        """Return the content of params.yaml, with every default filled in."""
        tree = self.general.model_dump(mode="json")
        for name, section in vars(self).items():
            if isinstance(section, Mapping):
                tree[name] = {k: entry.model_dump(mode="json") for k, entry in section.items()}
            else:
                tree[name] = section.model_dump(mode="json")
        tree["models"][AUTO] = tree.pop(AUTO)
        excluded = {"general", *excluded_sections}
        return {name: value for name, value in tree.items() if name not in excluded}


def list_trained_models(task: Task) -> list[str]:
    """Return the models that `task` trains: those it lists, or for `auto` alone its members.

    A forecast's `auto` always has its default members; the other forecasters are baselines.
    """
    names = [name for name in task.models if name != AUTO]
    if not names or (task.kind == "forecast" and AUTO in task.models):
        names += task.default_members
    return list(dict.fromkeys(names))


def resolve_stream_kind(params: Params, name: str) -> StreamKind:
    """Return the kind of the stream `name`, with the descriptors that it or its transform needs."""
    stream = params.streams[name]
    kind = params.features[stream.kind]
    required = resolve_name(TRANSFORMS[stream.transform]).NEEDS if stream.transform else None
    descriptors = list(required or stream.descriptors or kind.descriptors)
    return kind.model_copy(update={"descriptors": descriptors})
