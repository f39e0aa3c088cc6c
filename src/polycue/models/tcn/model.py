"""The `tcn` model."""

from collections.abc import Mapping, Sequence

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset, Model
from polycue.models.tcn.settings import TcnSettings


class Tcn(TcnSettings, Model):
    """A temporal convolutional network for each stream, and another that combines the streams."""

    kinds = ("classify", "regress", "segment")
    reads_pooled_columns = False
    uses_effort = True
    cost = 15

    def fit_stream(self, data: Dataset, stream: str) -> State:
        from polycue.models.tcn import fitting

        return fitting.fit_encoder(self, data, stream)

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        return self.score_fused({}, {stream: state}, clips)

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        from polycue.models.tcn import fitting

        return fitting.fit_fusion(self, data, states) if len(states) > 1 else {}

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        from polycue.models.tcn import scoring

        return scoring.score_clips(fusion, states, clips)
