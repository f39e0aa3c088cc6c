"""Scores against the level of noise added to the held-out audio."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from polycue.errors import InputError
from polycue.experiments.base import Experiment, Variant, VariantResults
from polycue.experiments.curves import write_curves


class NoiseSweep(Experiment):
    """Evaluates the models, trained on clean audio, on audio with added white noise."""

    snr: list[Annotated[float, Field(ge=-40, le=100)]] = Field([60, 30, 20, 10, 0], min_length=1)
    """Signal-to-noise ratios, in dB."""

    def build_variants(self, params: Mapping[str, Any]) -> list[Variant]:
        streams = params["streams"]
        variants = [
            Variant(task_name, {"snr": snr}, {"evaluate.audio_snr": snr})
            for task_name, task in params["tasks"].items()
            if task["kind"] != "forecast"
            and any(streams[name]["kind"] == "audio" for name in task["streams"] or streams)
            for snr in self.snr
        ]
        if not variants:
            raise InputError("noise: no task uses a stream of kind audio")
        return variants

    def write_summary(self, results: VariantResults, output_directory: Path) -> None:
        x_label = "signal-to-noise ratio (dB)"
        write_curves(results, output_directory, x_column="snr", x_label=x_label)
