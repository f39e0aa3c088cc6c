"""The three networks of the gesture forecasting paper, and the two that it proposes."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from polycue.arrays import State
from polycue.models.base import Dataset
from polycue.models.forecasting.base import Forecaster, ForecastFunction
from polycue.models.forecasting.history import History

if TYPE_CHECKING:
    from polycue.models.forecasting.networks import MemoryLayer


class NetworkForecaster(Forecaster):
    """One hidden layer of logistic units over a memory layer, which the subclass chooses."""

    cost: ClassVar[int] = 2

    hidden: int = Field(default=32, ge=1, le=4096)
    """Hidden units."""
    relative: bool = True
    """Whether the network predicts changes from velocities. If false, it predicts values from
    values, as in the paper."""
    epochs: int = Field(default=20, ge=1, le=100_000)
    """Passes over the training samples, or over 16,384 of them if there are more."""
    rate: float = Field(default=0.01, gt=0, le=1)
    """The peak learning rate."""

    @abstractmethod
    def build_memory_layer(self, feature_count: int) -> MemoryLayer:
        """Build the untrained memory layer for a history of `feature_count` features."""

    def fit_history(self, history: History, data: Dataset) -> State:
        from polycue.models.forecasting.network_training import fit_network
        from polycue.models.forecasting.networks import ForecastNetwork
        from polycue.models.nn.training import use_seed

        with use_seed(data.seed):
            memory = self.build_memory_layer(history.feature_count)
            network = ForecastNetwork(memory, self.hidden, data.horizons)
            return fit_network(network, history, epochs=self.epochs, learning_rate=self.rate)

    def build_forecast_function(self, state: State) -> ForecastFunction:
        from polycue.models.forecasting.networks import ForecastNetwork
        from polycue.models.nn.serialization import load_state

        memory = self.build_memory_layer(len(state["scale"]))
        network = ForecastNetwork(memory, self.hidden, state["horizons"].tolist())
        return load_state(network, state).forecast_changes


class SingleInputForecaster(NetworkForecaster):
    """A network whose only input is the latest sample."""

    def build_memory_layer(self, feature_count: int) -> MemoryLayer:
        from polycue.models.forecasting.networks import TappedDelayLine

        return TappedDelayLine(feature_count, [], self.relative)


class BufferedForecaster(NetworkForecaster):
    """A network whose input is a sliding window of the latest samples."""

    steps: int = Field(default=10, ge=1, le=256)
    """Samples in the window, including the current one."""

    def build_memory_layer(self, feature_count: int) -> MemoryLayer:
        from polycue.models.forecasting.networks import TappedDelayLine

        return TappedDelayLine(feature_count, range(1, self.steps), self.relative)


class SpacedForecaster(NetworkForecaster):
    """A network whose input samples are at widening intervals, to cover a longer past."""

    lags: list[Annotated[int, Field(ge=1, le=100_000)]] = Field(
        default=[1, 2, 3, 5, 8, 13, 21, 34, 55], min_length=1, max_length=256
    )
    """The past samples that are inputs besides the current one, counted back from it."""

    def build_memory_layer(self, feature_count: int) -> MemoryLayer:
        from polycue.models.forecasting.networks import TappedDelayLine

        return TappedDelayLine(feature_count, sorted(set(self.lags)), self.relative)


class ContextForecaster(NetworkForecaster):
    """A network with context units, each of which adds its previous activation to its input."""

    context: int = Field(default=48, ge=1, le=1024)
    """Context units."""

    def build_memory_layer(self, feature_count: int) -> MemoryLayer:
        from polycue.models.forecasting.networks import ContextLayer

        return ContextLayer(feature_count, self.context, self.relative)


class FocusedForecaster(NetworkForecaster):
    """Mozer's network, in which each context unit learns its own decay rate."""

    context: int = Field(default=48, ge=1, le=1024)
    """Context units."""

    def build_memory_layer(self, feature_count: int) -> MemoryLayer:
        from polycue.models.forecasting.networks import FocusedLayer

        return FocusedLayer(feature_count, self.context, self.relative)
