"""The `blstm` model."""

from collections.abc import Mapping, Sequence

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset, Model
from polycue.models.blstm.settings import BlstmSettings


class Blstm(BlstmSettings, Model):
    """Sun et al.'s two-layer bidirectional LSTMs on a window around each frame, followed by a
    classifier. The `fusion_*` keys affect only the fused result; the result for each single stream
    always uses the paper's best classifier."""

    kinds = ("segment", "classify")
    reads_pooled_columns = False
    uses_effort = True
    cost = 10

    def fit_stream(self, data: Dataset, stream: str) -> State:
        from polycue.models.blstm import fitting

        return fitting.fit_stream(data, stream, self)

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        return self.score_fused({}, {stream: state}, clips)

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        from polycue.models.blstm import fitting

        return fitting.fit_fusion(data, states, self)

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        from polycue.models.blstm import scoring

        return scoring.score_clips(fusion, states, clips, self)
