"""The steps between a stream's extracted features and the input of a model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.errors import InputError
from polycue.preprocessing.columns import ColumnSchema, find_common_schema
from polycue.preprocessing.learned_transform import LearnedTransform
from polycue.preprocessing.pca import (
    apply_projection,
    compute_subject_statistics,
    create_missing_track,
    fit_projection,
    get_input_names,
    normalize_track,
)
from polycue.track import Track

type TrackLoader = Callable[[str], Track | None]
"""Loads a recording's track by ID; None if the recording has none."""

type TrainingSelector = Callable[[TrackLoader], Iterable[Track]]
"""Given a loader, yields the training tracks, each cut to its training range."""


@dataclass(frozen=True)
class LazyTrack:
    """One recording's extracted features for one stream. They are loaded on demand, so that
    memory use does not grow with the size of the unreduced features of a study."""

    origin: str
    """The file or recording to name in an error message."""
    schema: ColumnSchema
    load: Callable[[], Track | None]
    """Returns None if the track has no valid frame."""

    @classmethod
    def from_track(cls, track: Track, *, origin: str, joint_names: Sequence[str] = ()) -> Self:
        """Wrap a track that is already in memory."""
        return cls(origin, ColumnSchema(track.names, tuple(joint_names)), lambda: track)


@dataclass(frozen=True)
class LabeledTracks:
    """The training data of a supervised transform."""

    tracks: Sequence[Track]
    targets: Sequence[Array]
    """For each track, a (T,) array of class indices; negative for a frame without a label."""


@dataclass(frozen=True)
class FeaturePipeline:
    """Column matching, a learned transform, subject normalisation and PCA for one stream.

    Every step but column matching is optional. `fit` returns a new, fitted pipeline.
    """

    stream_name: str
    learned_transform: LearnedTransform | None = None
    schema: ColumnSchema = field(default_factory=ColumnSchema)
    """The expected columns, after the learned transform if there is one. Its names are empty if
    the pipeline is not fitted, or if no training recording has the stream."""
    transform_state: State = field(default_factory=dict)
    projection: State = field(default_factory=dict)
    """Empty if the features stay in the units of the data."""

    @property
    def output_names(self) -> tuple[str, ...]:
        """The column names of the tracks that `transform` returns."""
        if not self.projection:
            return self.schema.names
        return apply_projection(self.projection, create_missing_track(self.projection)).names

    def fit(
        self,
        recordings: Mapping[str, LazyTrack],
        *,
        components: int | None = None,
        select_training: TrainingSelector | None = None,
        subjects: Mapping[str, str] | None = None,
        labeled: LabeledTracks | None = None,
    ) -> Self:
        """Fit every step.

        Parameters
        ----------
        recordings
            Extracted features by recording ID. All of them, held-out ones too, must have the same
            columns, in any order. The most frequent order is used.
        components
            The PCA components for each descriptor. With None, only the columns are matched, and
            the pipeline must have no learned transform.
        select_training
            Selects the data that the learned transform and the PCA are fitted on; by default all.
        subjects
            The subject of each recording ID, to standardise within each subject before the PCA.
        labeled
            What a supervised transform is fitted on, instead of `select_training`.

        Returns
        -------
        FeaturePipeline
            The fitted pipeline.
        """
        return self._fit_steps(recordings, components, select_training, subjects, labeled)[0]

    def transform(
        self, recordings: Mapping[str, LazyTrack], *, subjects: Mapping[str, str] | None = None
    ) -> dict[str, Track]:
        """Apply every step. The parameters are as in `fit`.

        Returns
        -------
        dict
            Tracks with the columns `output_names`, by recording ID. Empty if no training
            recording has the stream.

        Raises
        ------
        InputError
            If a recording's columns cannot be reordered to `schema`.
        """
        if not self.schema.names:
            return {}
        return self._project_tracks(recordings, self._create_loader(recordings, subjects))

    def fit_transform(
        self,
        recordings: Mapping[str, LazyTrack],
        *,
        components: int | None = None,
        select_training: TrainingSelector | None = None,
        subjects: Mapping[str, str] | None = None,
        labeled: LabeledTracks | None = None,
    ) -> tuple[Self, dict[str, Track]]:
        """Return the results of `fit` and `transform`, computing subject statistics only once."""
        fitted, load = self._fit_steps(recordings, components, select_training, subjects, labeled)
        return fitted, fitted._project_tracks(recordings, load) if fitted.schema.names else {}

    def export_state(self) -> State:
        """Return the fitted arrays, as `load_state` takes them."""
        transform_state = add_key_prefix("transform", self.transform_state)
        return transform_state | add_key_prefix("projection", self.projection)

    def load_state(
        self, state: State, *, output_names: Sequence[str], joint_names: Sequence[str]
    ) -> Self:
        """Restore a fitted pipeline from its `export_state()`, `output_names` and joint names."""
        projection = select_key_prefix("projection", state)
        names = get_input_names(projection) if projection else tuple(output_names)
        return replace(
            self,
            schema=ColumnSchema(names, tuple(joint_names)),
            transform_state=select_key_prefix("transform", state),
            projection=projection,
        )

    def _fit_steps(
        self,
        recordings: Mapping[str, LazyTrack],
        components: int | None,
        select_training: TrainingSelector | None,
        subjects: Mapping[str, str] | None,
        labeled: LabeledTracks | None,
    ) -> tuple[Self, TrackLoader]:
        """Return the fitted pipeline, and a loader of the input of its projection."""
        select = select_training or (lambda load: filter(None, map(load, recordings)))
        schema = find_common_schema({key: lazy.schema for key, lazy in recordings.items()})
        pipeline = replace(self, schema=schema, transform_state={}, projection={})
        if self.learned_transform:
            if labeled:
                state = self.learned_transform.fit(labeled.tracks, labeled.targets)
            else:
                load = replace(pipeline, learned_transform=None)._create_loader(recordings, None)
                state = self.learned_transform.fit(list(select(load)))
            # The transform's output columns are known only once it has been applied.
            pipeline = replace(pipeline, schema=replace(schema, names=()), transform_state=state)
        load = pipeline._create_loader(recordings, subjects)
        if components is None:
            return pipeline, load
        projection = fit_projection(select(load), components=components)
        schema = replace(schema, names=get_input_names(projection) if projection else ())
        return replace(pipeline, schema=schema, projection=projection), load

    def _create_loader(
        self, recordings: Mapping[str, LazyTrack], subjects: Mapping[str, str] | None
    ) -> TrackLoader:
        """Create a loader that applies every step before the projection."""

        def load(recording_id: str) -> Track | None:
            lazy_track = recordings.get(recording_id)
            return self._load_track(lazy_track) if lazy_track else None

        return _add_subject_normalization(load, subjects) if subjects else load

    def _load_track(self, lazy_track: LazyTrack) -> Track | None:
        """Load a track, apply the learned transform, and reorder the columns to `schema`."""
        if self.learned_transform and not self.transform_state:
            return None
        if not (track := lazy_track.load()):
            return None
        if self.learned_transform:
            track = self.learned_transform.apply(self.transform_state, track)
        if not self.schema.names:
            return track
        if mismatch := replace(lazy_track.schema, names=track.names).describe_mismatch(self.schema):
            raise InputError(
                f"{lazy_track.origin}: its columns are not those that {self.stream_name} was "
                f"trained on ({mismatch})"
            )
        return track.reorder_columns(self.schema.names)

    def _project_tracks(self, recording_ids: Iterable[str], load: TrackLoader) -> dict[str, Track]:
        return {
            recording_id: apply_projection(self.projection, track) if self.projection else track
            for recording_id in recording_ids
            if (track := load(recording_id))
        }


def _add_subject_normalization(load: TrackLoader, subjects: Mapping[str, str]) -> TrackLoader:
    ids_by_subject = defaultdict(list)
    for recording_id, subject in subjects.items():
        ids_by_subject[subject].append(recording_id)
    statistics = {
        subject: compute_subject_statistics(filter(None, map(load, recording_ids)))
        for subject, recording_ids in ids_by_subject.items()
    }

    def load_normalized(recording_id: str) -> Track | None:
        track = load(recording_id)
        return normalize_track(track, statistics[subjects[recording_id]]) if track else None

    return load_normalized
