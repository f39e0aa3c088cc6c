import weakref

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.preprocessing.columns import ColumnSchema
from polycue.preprocessing.feature_pipeline import FeaturePipeline, LazyTrack
from polycue.preprocessing.registry import create_learned_transform
from polycue.settings import Stream
from polycue.track import Track, build_block_names

XY, YX = ("s/x", "s/y"), ("s/y", "s/x")


def make_track(values, names=XY):
    values = np.asarray(values, np.float32)
    return Track(np.arange(len(values)) / 10, values, np.ones(len(values), bool), names)


def make_input(values, names=XY, joint_names=()):
    return LazyTrack.from_track(make_track(values, names), origin="a.csv", joint_names=joint_names)


def test_fit_reorders_columns_to_most_frequent_order():
    recordings = {
        "a": make_input([[2, 1]], YX),
        "b": make_input([[1, 2]]),
        "c": make_input([[1, 2]]),
    }

    pipeline, tracks = FeaturePipeline("wrist").fit_transform(recordings)

    assert pipeline.output_names == tracks["a"].names == XY
    assert tracks["a"].values.tolist() == [[1, 2]]


def test_fit_error_names_recordings_with_other_columns():
    recordings = dict.fromkeys("abc", make_input([[1, 2]]))
    recordings |= dict.fromkeys("de", make_input([[1, 2]], ("s/x", "s/z")))
    message = r"recording d \(and 1 more\) has other columns than recording a: s/y, s/z"
    with pytest.raises(InputError, match=message):
        FeaturePipeline("wrist").fit(recordings)


@pytest.mark.parametrize(
    ("names", "joint_names", "reason"),
    [
        (("s/x", "s/z"), ("hip", "hand"), "s/y, s/z"),
        (("s/x", "s/y", "s/x"), ("hip", "hand"), "a name is repeated"),
        (XY, ("hand", "hip"), "joints are in another order"),
    ],
)
def test_transform_error_names_file_and_mismatch(names, joint_names, reason):
    pipeline = FeaturePipeline("wrist").fit({"a": make_input([[1, 2]], XY, ("hip", "hand"))})
    with pytest.raises(InputError, match=rf"a\.csv: .* wrist was trained on .*{reason}"):
        pipeline.transform({"b": make_input([[0] * len(names)], names, joint_names)})


def test_projection_is_fitted_on_selected_training_tracks_only():
    recordings = {"train": make_input([[0, 0], [2, 4]]), "test": make_input([[11, 12]])}
    pipeline = FeaturePipeline("wrist").fit(
        recordings, components=4, select_training=lambda load: [load("train")]
    )
    assert pipeline.transform(recordings)["test"].values.tolist() == [[10, 5]]


def test_subject_normalization_removes_offset_and_scale_of_each_subject():
    recordings = {"a": make_input([[0, 0], [2, 4]]), "b": make_input([[50, 10], [70, 11]])}
    _, tracks = FeaturePipeline("wrist").fit_transform(
        recordings, components=4, subjects={"a": "p1", "b": "p2"}
    )
    assert tracks["a"].values.tolist() == tracks["b"].values.tolist() == [[-1, -1], [1, 1]]


def test_stream_without_training_data_has_no_output():
    recordings = {"test": make_input([[1, 2]])}
    pipeline, tracks = FeaturePipeline("wrist").fit_transform(
        recordings, components=4, select_training=lambda load: []
    )
    assert (pipeline.output_names, tracks, pipeline.transform(recordings)) == ((), {}, {})


def test_restored_pipeline_with_learned_transform_gives_identical_output():
    rng, names = np.random.default_rng(0), build_block_names("positions", 60)
    recordings = {key: make_input(rng.normal(size=(20, 60)), names) for key in "ab"}
    stream = Stream(kind="skeleton", layout="kinect_v1", transform="pose84")
    unfitted = FeaturePipeline("body", create_learned_transform(stream))
    fitted, expected = unfitted.fit_transform(recordings, components=3)

    restored = unfitted.load_state(
        fitted.export_state(), output_names=fitted.output_names, joint_names=()
    )

    actual = restored.transform(recordings)["b"]
    assert actual.names == restored.output_names and "distances/pc0" in actual.names
    np.testing.assert_array_equal(actual.values, expected["b"].values)


def test_number_of_loaded_tracks_is_independent_of_recording_count():
    references, live_counts = [], []

    def load_track():
        track = make_track([[0, 1], [2, 5]])
        references.append(weakref.ref(track.values))
        live_counts.append(sum(reference() is not None for reference in references))
        return track

    recordings = {str(i): LazyTrack("", ColumnSchema(XY), load_track) for i in range(20)}
    FeaturePipeline("wrist").fit_transform(recordings, components=4)

    assert max(live_counts) <= 3
