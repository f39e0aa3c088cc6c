"""Downloads a study's pretrained networks once, before its workers need them."""

from polycue.config.params import resolve_stream_kind
from polycue.plan.encoder_check import fetch_encoders
from polycue.plan.study import Study

NETWORK_STAGES = ("align", "features")
"""The stages whose units may run a pretrained network."""


def fetch_networks(study: Study) -> None:
    """Download each network of `study` that is not on this machine."""
    for name, stream in study.params.streams.items():
        for model_file in resolve_stream_kind(study.params, name).list_model_files(stream):
            model_file.fetch_path()
    fetch_encoders(study)
