"""The module that implements each value of `streams.<name>.transform`."""

from polycue.preprocessing.learned_transform import LearnedTransform
from polycue.settings import Stream

TRANSFORMS = {
    "pose84": "polycue.features.pose",
    "pose183": "polycue.features.pose",
    "learned_audio": "polycue.preprocessing.learned_audio",
}

SUPERVISED_TRANSFORMS = frozenset({"learned_audio"})
"""The transforms that are trained on a task's labels. Only these use the seed."""


def create_learned_transform(stream: Stream, *, seed: int = 0) -> LearnedTransform | None:
    """Create the transform that `stream` selects, or return None if it selects none.

    The result holds only the settings that the transform reads, since it is part of a cache key.
    """
    if stream.transform is None:
        return None
    return LearnedTransform(
        TRANSFORMS[stream.transform],
        Stream(**stream.model_dump(include={"kind", "layout", "transform"}, exclude_none=True)),
        seed if stream.transform in SUPERVISED_TRANSFORMS else 0,
    )
