from collections import Counter
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from polycue.annotations.validation import find_segment_problems
from polycue.corpus.recipes.registry import RECIPES
from polycue.corpus.splits import SplitSettings
from polycue.errors import InputError
from polycue.media.arrays import read_array
from polycue.records import Segment
from polycue.settings import Stream
from polycue.streams.probe import probe_source


def read_recordings(name, directory):
    return import_module(RECIPES[name]).read(directory).recordings


@pytest.mark.parametrize("name", RECIPES)
def test_recipe_has_valid_params_and_rejects_wrong_directory(name, tmp_path):
    params = import_module(RECIPES[name]).PARAMS
    assert [Stream(**stream) for stream in params["streams"].values()]
    SplitSettings(**params["splits"])
    with pytest.raises(InputError, match="contains no file named like"):
        read_recordings(name, tmp_path)
    with pytest.raises(InputError, match="no such directory"):
        read_recordings(name, tmp_path / "absent")


def test_javanese_emotion_parses_file_name(touch_files):
    (recording,) = read_recordings(
        "javanese_emotion", touch_files("clips/03-02-06_01.mp4", "._03-02-06_01.mp4")
    )
    assert (recording.subject, recording.columns) == ("03", {"emotion": "anger", "sentence": "02"})


def test_avletters_reads_images_in_fortran_order(touch_files):
    directory = touch_files("Lips/B3_Anya-lips.mat", "Audio/mfcc/Clean/B3_Anya.mfcc")
    images = np.random.default_rng(0).integers(0, 256, (2, 60, 80))
    columns = np.column_stack([image.ravel("F") for image in images])
    savemat(directory / "Lips/B3_Anya-lips.mat", {"vid": columns * 1.0, "siz": [60, 80, 2]})
    (recording,) = read_recordings("avletters", directory)
    assert (recording.subject, recording.split, recording.columns, len(recording.sources)) == (
        "Anya",
        "test",
        {"letter": "B"},
        2,
    )
    assert_array_equal(read_array(recording.sources["lips"]), images)


def test_utd_mhad_puts_time_first(touch_files):
    directory = touch_files("a27_s2_t1_inertial.mat", "a27_s2_t1_depth.mat")
    joints = np.arange(240.0).reshape(20, 3, 4)
    savemat(directory / "a27_s2_t1_skeleton.mat", {"d_skel": joints})
    (recording,) = read_recordings("utd_mhad", directory)
    assert (recording.split, recording.columns, len(recording.sources)) == (
        "test",
        {"action": "squat"},
        3,
    )
    assert_array_equal(read_array(recording.sources["skeleton"])[1], joints[:, :, 1])


def test_gesture_phase_reads_one_frame_per_row(tmp_path):
    header = ",".join(f"c{index}" for index in range(18)) + ",timestamp,phase\n"
    rows = ("5,Rest", "40000,Preparação", "40033,Preparation")
    (tmp_path / "b1_raw.csv").write_text(header + "".join("1," * 18 + row + "\n" for row in rows))
    (recording,) = read_recordings("gesture_phase", tmp_path)
    assert recording.subject == "b"
    assert recording.segments == (
        Segment(0, 1 / 30, "Rest", "phase"),
        Segment(1 / 30, 0.1, "Preparation", "phase"),
    )
    assert read_array(recording.sources["skeleton"]).shape == (3, 6, 3)


def test_precog_reads_label_0_as_background(tmp_path):
    (tmp_path / "Seq2_11.csv").write_text(
        "names\n" + "".join("1 2 3;" * 20 + f"{n}\n" for n in "077")
    )
    (recording,) = read_recordings("precog", tmp_path)
    assert (recording.subject, recording.split) == ("11", "train")
    assert recording.segments == (
        Segment(0, 1 / 30, "", "action"),
        Segment(1 / 30, 0.1, "7", "action"),
    )
    assert_array_equal(read_array(recording.sources["skeleton"]), np.tile([1, 2, 3], (3, 20, 1)))


def test_grid_reads_word_and_speech_tiers(touch_files):
    directory = touch_files("s1/bbaf2n.mpg", "s2/bbaf2n.mpg", "alignments/s1/bbaf2n.align")
    (directory / "alignments/s1/bbaf2n.align").write_text(
        "0 25000 sil\n25000 37500 bin\n37500 50000 blue\n"
    )
    timed, untimed = read_recordings("grid", directory)
    assert [(s.start, s.end, s.label, s.tier) for s in timed.segments if s.label] == [
        *[(1, 1.5, "bin", "word"), (1.5, 2, "blue", "word"), (1, 2, "speech", "speech")]
    ]
    assert (untimed.id, untimed.segments) == ("s2_bbaf2n", ())


def test_grid_pairs_misnamed_alignment_directories_by_sentences(touch_files):
    sentences = {"s5": "abx", "s6": "cdx", "s7": "efx", "s8": "ghi"}
    directory_names = {"s5": "s6", "s6": "s7", "s7": "s5"}
    directory = touch_files(*(f"{s}/{name}.mpg" for s in sentences for name in sentences[s]))
    for speaker, directory_name in directory_names.items():
        for name in sentences[speaker]:
            path = f"alignments/{directory_name}/{name}.ALIGN"
            (touch_files(path) / path).write_text(f"0 25000 {speaker}\n")
    for recording in read_recordings("grid", directory):
        words = [segment.label for segment in recording.segments if segment.tier == "word"]
        assert words == [recording.subject] * (recording.subject in directory_names)


def test_grid_rejects_two_equally_matching_alignment_directories(touch_files):
    directory = touch_files("s5/a.mpg", "alignments/s6/a.align", "alignments/s7/a.align")
    with pytest.raises(InputError, match="both have the sentences of s5"):
        read_recordings("grid", directory)


def test_crema_d_omits_faulty_clips(touch_files):
    directory = touch_files("1076_MTI_SAD_XX.wav", "1064_IEO_DIS_MD.flv", "1076_MTI_ANG_XX.wav")
    corpus = import_module(RECIPES["crema_d"]).read(directory)
    assert [recording.id for recording in corpus.recordings] == ["1076_MTI_ANG_XX"]
    assert len(corpus.notes) == 2


def test_chalearn_reads_published_layout(touch_files):
    names = [f"Sample{n}/Sample{n}_skeleton.csv" for n in ("0001", "0471", "0701")]
    directory = touch_files(
        *names, "Sample0001/Sample0001_audio.wav", "Sample0001/Sample0001_color.mp4"
    )
    values = np.arange(40 * 180).reshape(40, 180)
    np.savetxt(directory / names[0], values, fmt="%d", delimiter=",")
    (directory / "Sample0001/Sample0001_data.csv").write_text("40,20,4000\n")
    (directory / "Sample0001/Sample0001_labels.csv").write_text("20,11,20\n1,20,30\n")
    train, validation, test = read_recordings("chalearn", directory)
    assert (train.split, validation.split, test.split) == ("train", "validation", "test")
    assert set(train.sources) == {"skeleton", "audio", "body"}
    assert [(s.start, s.end, s.label) for s in train.segments] == [
        *[(0, 0.5, ""), (0.5, 1, "sonostufo"), (1, 1.5, "vattene"), (1.5, 2, "")]
    ]
    assert read_array(train.sources["skeleton"])[0, 1].tolist() == [9, 10, 11]


def test_ravdess_merges_modalities_into_one_recording(touch_files):
    recording_id = "01-06-02-02-01-12"
    directory = touch_files(
        f"A/01-{recording_id}.mp4",
        f"A/02-{recording_id}.mp4",
        f"B/03-{recording_id}.wav",
        f"C/03-{recording_id}.wav",
    )
    (recording,) = read_recordings("ravdess", directory)
    assert (recording.subject, recording.columns["emotion"], recording.columns["intensity"]) == (
        "12",
        "fearful",
        "strong",
    )
    assert {source.path.name for source in recording.sources.values()} == {f"01-{recording_id}.mp4"}


def test_crema_d_prefers_wav_audio(touch_files):
    name = "1001_IEO_SAD_HI"
    (recording,) = read_recordings(
        "crema_d",
        touch_files(f"VideoFlash/{name}.flv", f"AudioWAV/{name}.wav", f"AudioMP3/{name}.mp3"),
    )
    assert (recording.subject, recording.columns["emotion"], recording.columns["level"]) == (
        "1001",
        "sad",
        "high",
    )
    assert [source.path.suffix for source in recording.sources.values()] == [".flv", ".wav"]


@pytest.mark.parametrize(
    ("name", "recording_count", "subject_count", "class_count", "test_count"),
    [
        ("javanese_emotion", 240, 10, 6, 0),
        ("avletters", 780, 10, 26, 260),
        ("utd_mhad", 861, 8, 27, 430),
        ("gesture_phase", 7, 3, 5, 0),
        ("precog", 72, 12, 8, 36),
        ("grid", 59, 1, None, 0),
        ("vr_tracker", 1, 1, 0, 0),
    ],
)
def test_real_data_has_expected_counts_and_valid_segments(
    real_data, name, recording_count, subject_count, class_count, test_count
):
    recordings, params = (
        read_recordings(name, real_data / name),
        import_module(RECIPES[name]).PARAMS,
    )
    assert len(recordings) == recording_count
    assert len({recording.subject for recording in recordings}) == subject_count
    assert Counter(recording.split for recording in recordings)["test"] == test_count
    task = next(iter(params["tasks"]))
    labels = {recording.columns.get(task) for recording in recordings}
    labels |= {s.label for recording in recordings for s in recording.segments}
    assert class_count in (None, len(labels - {"", None}))
    assert not [
        problem for recording in recordings for problem in find_segment_problems(recording.segments)
    ]
    for stream, options in params["streams"].items():
        end = probe_source(recordings[0].sources[stream], Stream(**options)).end
        assert end > max((segment.end for segment in recordings[0].segments), default=0.5) - 0.05
