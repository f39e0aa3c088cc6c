import matplotlib
import numpy as np
import pytest

from polycue.report.charts import (
    MAX_CLASS_COUNT,
    MAX_POINT_COUNT,
    ScoreRow,
    plot_confusion_matrix,
    plot_ratings,
    plot_scores,
)
from polycue.report.plotting import render_svg
from tests.report.svg_parsing import list_rectangles, list_texts, list_tooltips, parse_figure


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", [r"$\undefined$", "$x^2$", '<a href="b">&amp;', "_a", "嬉しい"])
def test_label_is_rendered_verbatim(label):
    svg = parse_figure(plot_scores([ScoreRow(label, 0.5)], "accuracy", reference_levels={}))
    assert label in list_texts(svg)
    assert list_tooltips(svg) == [label]
    assert not svg.findall(".//{*}a")


def test_long_label_is_elided_but_complete_in_tooltip():
    label = "a" * 30 + "b" * 30
    svg = parse_figure(plot_scores([ScoreRow(label, 0.5)], "accuracy", reference_levels={}))
    assert "a" * 17 + "…" + "b" * 16 in list_texts(svg)
    assert list_tooltips(svg) == [label]


def test_score_axis_spans_intervals_and_reference_levels():
    rows = [ScoreRow("a", 1.0), ScoreRow("b", 2.0, (1.5, 7.5))]
    (axes,) = plot_scores(rows, "mae", reference_levels={"median": 9.0}).axes
    intervals, points = axes.collections
    assert intervals.get_segments()[0].tolist() == [[1.5, 1], [7.5, 1]]
    assert points.get_offsets().tolist() == [[1, 0], [2, 1]]
    assert axes.get_xlim() == (0, 10)


def test_confusion_matrix_has_true_classes_in_rows():
    figure = plot_confusion_matrix(["a", "b"], np.array([[3, 1], [0, 2]]))
    cells = {tooltip: (x, y) for tooltip, x, y, _ in list_rectangles(parse_figure(figure))}
    assert cells == {
        "a predicted as a: 3 (75%)": (37, 37),
        "a predicted as b: 1 (25%)": (89, 37),
        "b predicted as b: 2 (100%)": (89, 89),
    }


def test_confusion_matrix_keeps_most_frequent_classes():
    names = [f"class {index}" for index in range(MAX_CLASS_COUNT + 5)]
    figure = plot_confusion_matrix(names, np.diag(np.arange(1, len(names) + 1)))
    assert set(names) & set(list_texts(parse_figure(figure))) == set(names[5:])


def test_rating_plot_has_bounded_point_count():
    ratings = np.linspace(1, 9, 10 * MAX_POINT_COUNT)
    (points,) = plot_ratings(ratings, ratings).axes[0].collections
    assert len(points.get_offsets()) == MAX_POINT_COUNT


def test_svg_is_independent_of_user_matplotlib_settings():
    def render_chart():
        return render_svg(plot_ratings(np.arange(3.0), np.ones(3)), identifier="ratings")

    expected = render_chart()
    with matplotlib.rc_context({"lines.dashed_pattern": (9, 9), "savefig.bbox": "tight"}):
        assert render_chart() == expected
