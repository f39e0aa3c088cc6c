import numpy as np
import pytest

from polycue.models.base import Clip
from polycue.tasks.segment import SegmentTask
from tests.tasks.synthetic_tasks import cut_examples, make_recordings, run_check


def compute_frame_labels(annotations, duration, **settings):
    """Return (recordings, frames) labels at 1 Hz."""
    task = SegmentTask(**settings).resolve_defaults("t")
    examples = cut_examples(task, make_recordings(annotations), duration)
    labels = [task.compute_frame_labels(example, Clip({}, duration, 1.0)) for example in examples]
    return np.array([item.names[item.consensus] for item in labels])


def draw_events(seed, start, end, *, draw_gap=lambda rng: rng.uniform(2, 6)):
    rng, rows = np.random.default_rng(seed), []
    while (start := start + draw_gap(rng)) + 2 <= end:
        rows.append((start, start := start + 2, str(rng.choice(["nod", "shake"]))))
    return rows


def draw_states(seed, start, end):
    rng, rows = np.random.default_rng(seed), []
    while start < end:
        label = ["sit", "stand", "lie"][(len(rows) + seed) % 3]
        rows.append((start, start := min(end, start + rng.uniform(5, 12)), label))
    return rows


@pytest.mark.parametrize(
    "annotations",
    [
        [[(start, start + 2, "wave")] for start in (3, 15, 8, 11)],
        [[(2, 4, label)] for label in ("wave", "point", "wave")],
        [[(2, 17, "run")], [(0, 14, "run")], [(1, 15, "run")]],
        [[(t, t + 1, "raise"), (t + 1, t + 2, "hold"), (t + 2, t + 3, "drop")] for t in (4, 9, 6)],
        [[(3, 5, "wave"), (7, 9, "wave")]] * 3,
        [[(t, t, "clap")] for t in (3, 9, 14)],
    ],
    ids=["scattered", "same_time", "long_bout", "phases", "two_events", "points"],
)
def test_time_around_few_events_is_background(annotations):
    labels = compute_frame_labels(annotations, 20)
    assert (labels != "").all()
    assert (labels[:, -1] == "background").all()


def test_events_throughout_recordings_leave_little_time_uncoded():
    events = [draw_events(s, 0, 300, draw_gap=lambda rng: rng.exponential(12)) for s in range(8)]
    assert (compute_frame_labels(events, 300) == "").mean() < 0.03


@pytest.mark.parametrize("draw", [draw_events, draw_states])
@pytest.mark.parametrize(("start", "end"), [(0, 40), (0, 70), (40, 80)])
def test_time_outside_coded_part_is_uncoded(draw, start, end):
    labels = compute_frame_labels([draw(seed, start, end) for seed in range(6)], 120)
    assert (labels[:, :start] == "").all()
    assert (labels[:, end:] == "").all()
    assert (labels[:, start + 6 : end - 8] != "").all()


def test_one_pass_through_long_states_is_no_event():
    states = [(8, 20, "sit"), (20, 32, "stand"), (32, 44, "lie")]
    assert "background" not in compute_frame_labels([states] * 4, 90)


def test_partly_coded_recording_among_complete_ones_keeps_its_rest_uncoded():
    labels = compute_frame_labels([draw_events(s, 0, 120 if s else 40) for s in range(6)], 120)
    assert (labels[0, 40:] == "").all()
    assert (labels[1:] != "").all()


@pytest.mark.parametrize("period", [50, 100])
def test_time_between_exhaustively_coded_windows_is_uncoded(period):
    starts = range(0, 300, period)
    windows = [[row for t in starts for row in draw_states(s + t, t, t + 30)] for s in range(4)]
    labels = compute_frame_labels(windows, 300)
    assert ((labels != "") == (np.arange(300) % period < 30)).all()
    assert "background" not in labels


def test_clustered_events_get_question_that_coded_sampled_answers():
    clusters = [[r for t in (0, 100, 200) for r in draw_events(s + t, t, t + 30)] for s in range(4)]
    (problem,) = run_check(SegmentTask(), make_recordings(clusters), 300).problems
    assert problem.startswith("task t: ")
    assert "`coded: sampled`" in problem

    labels = compute_frame_labels(clusters, 300, coded="sampled")
    assert (labels[:, np.arange(300) % 100 >= 30] == "").all()
    assert "background" in labels


def test_windows_at_shared_times_are_found_among_irregular_gaps():
    def draw_gap(rng):
        return rng.exponential(8)

    starts = range(0, 480, 120)
    windows = [
        [row for t in starts for row in draw_events(s + t, t, t + 60, draw_gap=draw_gap)]
        for s in range(6)
    ]
    (problem,) = run_check(SegmentTask(), make_recordings(windows), 480).problems
    assert "`coded: sampled`" in problem
    labels = compute_frame_labels(windows, 480, coded="sampled")
    assert (labels[:, np.arange(480) % 120 >= 60] == "").all()


def test_time_between_windows_that_mostly_hold_one_state_is_uncoded():
    windows = [[(0, 20, "sit"), (90, 110, "lie"), (180, 200, "sit")]] * 4
    (problem,) = run_check(SegmentTask(), make_recordings(windows), 270).problems
    assert "`coded: sampled`" in problem
    assert "background" not in compute_frame_labels(windows, 270, coded="sampled")

    windows.append([(0, 7, "sit"), (7, 20, "lie"), (90, 110, "lie")])
    assert "background" not in compute_frame_labels(windows, 270)


def test_single_early_event_in_long_recordings_gets_question():
    recordings = make_recordings([[(t, t + 2, "wave")] for t in (10, 40, 25)])
    (problem,) = run_check(SegmentTask(), recordings, 900).problems
    assert "`coded: whole`" in problem
    assert not run_check(SegmentTask(coded="whole"), recordings, 900).problems


def test_empty_labels_mark_coded_windows():
    windows = [(1, 4, ""), (2, 3, "cry"), (7, 9, "")]
    (labels,) = compute_frame_labels([windows], 10, background="_")
    assert labels.tolist() == ["", "_", "cry", "_", "", "", "", "_", "_", ""]


def test_coded_recording_without_event_is_background_and_unannotated_one_is_not():
    labels = compute_frame_labels([[(3, 5, "wave")], [(12, 14, "wave")], [(0, 0, "")], []], 20)
    assert set(labels[2]) == {"background"}
    assert set(labels[3]) == {""}


def test_slivers_between_rough_states_are_no_class():
    rough = [[(0, 4.4, "walk"), (4.6, 9, "fall")], [(0, 3.3, "stand"), (3.6, 9, "fall")]]
    assert "background" not in compute_frame_labels(rough, 10)
