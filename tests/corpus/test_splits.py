import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polycue.corpus.splits import RecordingRange, SplitSettings, make_folds, merge_groups
from polycue.errors import InputError
from polycue.records import Recording


def make_recordings(*rows):
    """Each row is (subject, group) or (subject, group, split)."""
    return [Recording(f"r{i}", *row[:2], {}, *row[2:]) for i, row in enumerate(rows)]


def get_ids(ranges):
    return [recording_range.recording for recording_range in ranges]


def make_labelled_folds(corpus, **options):
    return make_folds(corpus, {recording.id for recording in corpus}, SplitSettings(**options))


def test_kfold_assigns_sorted_subjects_round_robin():
    corpus = make_recordings(*[(subject, subject) for subject in "edcba"])
    assert [get_ids(fold.test.held_out) for fold in make_labelled_folds(corpus, folds=2)] == [
        ["r0", "r2", "r4"],
        ["r1", "r3"],
    ]
    assert (
        len(make_labelled_folds(corpus, protocol="leave_one_out"))
        == len(make_labelled_folds(corpus, folds=9))
        == 5
    )


def test_groups_with_common_subject_are_merged():
    corpus = make_recordings(("ann", "d1"), ("bo", "d1"), ("bo", "d2"), ("cy", "d2"), ("di", "d3"))
    assert list(merge_groups(corpus).values()) == ["d1"] * 4 + ["d3"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.sampled_from("abcdefghijklmnop")] * 2, st.booleans()), max_size=14),
    st.sampled_from(["kfold", "leave_one_out"]),
    st.sampled_from([0.3, 1.0]),
)
def test_train_and_held_out_never_share_subject_or_group(rows, protocol, train_used):
    rows += [("y", "y", True), ("z", "z", True)]
    corpus = make_recordings(*[row[:2] for row in rows])
    by_id = {recording.id: recording for recording in corpus}
    labelled_ids = {recording.id for recording, row in zip(corpus, rows, strict=True) if row[2]}
    folds = make_folds(
        corpus, labelled_ids, SplitSettings(protocol=protocol, folds=3, train_used=train_used)
    )
    assert sorted(id_ for fold in folds for id_ in get_ids(fold.test.held_out)) == sorted(by_id)
    for fold in folds:
        for partition in filter(None, (fold.test, fold.validation)):
            assert partition.train and set(get_ids(partition.train)) <= labelled_ids
            for field in ("subject", "group"):
                train, held_out = (
                    {getattr(by_id[id_], field) for id_ in get_ids(ranges)}
                    for ranges in (partition.train, partition.held_out)
                )
                assert not train & held_out
        if fold.validation:
            assert {*fold.validation.train, *fold.validation.held_out} == set(fold.test.train)


def test_column_protocol_follows_split_column():
    corpus = make_recordings(("a", "a", "train"), ("b", "b", "validation"), ("c", "c", "test"))
    (fold,) = make_labelled_folds(corpus, protocol="column")
    assert (get_ids(fold.test.train), get_ids(fold.test.held_out)) == (["r0", "r1"], ["r2"])
    assert (get_ids(fold.validation.train), get_ids(fold.validation.held_out)) == (["r0"], ["r1"])


def test_subject_in_two_splits_requires_subject_dependent():
    corpus = make_recordings(("a", "a", "train"), ("a", "a", "test"))
    with pytest.raises(InputError, match="a is in both test and train"):
        make_labelled_folds(corpus, protocol="column")
    (fold,) = make_labelled_folds(corpus, protocol="column", subject_dependent=True)
    assert get_ids(fold.test.held_out) == ["r1"]


def test_single_subject_error_suggests_subject_dependent():
    with pytest.raises(InputError, match=r"splits\.subject_dependent: true"):
        make_labelled_folds(make_recordings(("a", "a"), ("a", "a")))


def test_time_protocol_holds_out_end_of_recording():
    (fold,) = make_labelled_folds(make_recordings(("a", "a")), protocol="time", train_share=0.5)
    assert (fold.test.train, fold.test.held_out) == (
        (RecordingRange("r0", 0, 0.5),),
        (RecordingRange("r0", 0.5, 1),),
    )
    assert fold.validation.held_out == (RecordingRange("r0", 0.4, 0.5),)
