"""The `mmdcrbm` model. It imports torch only when it is fitted or scores clips."""

from collections.abc import Mapping, Sequence
from functools import partial

from polycue.arrays import Array, State
from polycue.models.base import Clip, Dataset, Model
from polycue.models.boltzmann.settings import MmdcrbmSettings
from polycue.models.late_fusion import compute_log_prior, score_jointly_if_complete


class Mmdcrbm(MmdcrbmSettings, Model):
    """A discriminative conditional RBM for each stream, under a fusion layer."""

    kinds = ("classify", "segment")
    per_stream = ("hidden", "history")
    cost = 15

    def fit_stream(self, data: Dataset, stream: str) -> State:
        from polycue.models.boltzmann import fitting

        return fitting.fit_stream(self.for_stream(stream), data, stream)

    def score_stream(self, state: State, clips: Sequence[Clip], stream: str) -> list[Array]:
        from polycue.models.boltzmann import fitting

        return fitting.score_clips(self, state, clips)

    def fit_fusion(self, data: Dataset, states: Mapping[str, State]) -> State:
        from polycue.models.boltzmann import fitting

        if len(states) == 1:
            return dict(*states.values())
        return fitting.fit_fusion(self, data, states) | {"prior": compute_log_prior(data)}

    def score_fused(
        self, fusion: State, states: Mapping[str, State], clips: Sequence[Clip]
    ) -> list[Array]:
        from polycue.models.boltzmann import fitting

        score_jointly = partial(fitting.score_clips, self, fusion)
        if self.objective == "hybrid" or len(states) == 1:
            return score_jointly(clips)
        # The paper's fusion layer is not trained with missing streams.
        return score_jointly_if_complete(score_jointly, self, fusion["prior"], states, clips)
