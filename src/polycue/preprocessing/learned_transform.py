"""The interface to the features that `streams.<name>.transform` selects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

from polycue.arrays import Array, State
from polycue.settings import Stream
from polycue.track import Track


@dataclass(frozen=True)
class LearnedTransform:
    """A feature that is fitted on training data and replaces a stream's descriptors.

    The implementation is named and not imported, so that it enters the cache keys of only the
    streams that use it.
    """

    module: str
    """The import path of a module with the functions `fit` and `apply`."""
    stream: Stream
    seed: int = 0

    def fit(self, tracks: Sequence[Track], targets: Sequence[Array] | None = None) -> State:
        """Fit on `tracks`. A supervised transform also needs `targets`: for each track, a class
        index for each frame. The state is empty if there are no tracks."""
        if not tracks:
            return {}
        return dict(resolve_name(self.module).fit(tracks, targets, self.stream, self.seed))

    def apply(self, state: State, track: Track) -> Track:
        """Compute the feature for every frame of `track`."""
        return resolve_name(self.module).apply(state, track, self.stream)
