import numpy as np

from polycue.report.timeline import plot_timelines
from tests.report.svg_parsing import list_rectangles, parse_figure
from tests.report.synthetic_results import make_class_predictions


def render_segments(frames):
    rectangles = list_rectangles(parse_figure(plot_timelines({"r": frames})))
    return [(tooltip, left, width) for tooltip, left, _, width in rectangles if ":" in tooltip]


def test_timeline_draws_segments_to_scale_and_omits_uncoded_time():
    assert render_segments(make_class_predictions(["a", "", "b", "b"], "aaab")) == [
        ("a: 0.00 to 1.00 s", 72, 220),
        ("b: 2.00 to 4.00 s", 512, 440),
        ("a: 0.00 to 3.00 s", 72, 660),
        ("b: 3.00 to 4.00 s", 732, 220),
    ]


def test_timeline_of_one_hour_has_bounded_segment_count():
    random_labels = np.random.default_rng(0).choice(["a", "b"], 90_000)
    segments = render_segments(make_class_predictions("a" * 90_000, random_labels, rate=25))
    assert segments[0] == ("a: 0.00 to 3600.00 s", 72, 880)
    assert len(segments) < 1800
