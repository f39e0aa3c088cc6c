"""Reads shapes and text back from rendered figures."""

import re
from xml.etree import ElementTree

from polycue.report.plotting import render_svg

PIXELS_PER_POINT = 96 / 72


def parse_figure(figure):
    return ElementTree.fromstring(render_svg(figure, identifier="test"))


def list_texts(svg):
    return [element.text for element in svg.iterfind(".//{*}text")]


def list_tooltips(svg):
    return [element.text for element in svg.iterfind(".//{*}title")]


def list_rectangles(svg):
    """Return the (tooltip, left, top, width) of each rectangle that has a tooltip, in pixels."""
    rectangles = []
    for group in svg.iterfind(".//{*}title/.."):
        numbers = re.findall(r"-?[\d.]+", group.find("{*}path").get("d"))
        coordinates = [float(number) * PIXELS_PER_POINT for number in numbers]
        x, y = coordinates[::2], coordinates[1::2]
        rectangles.append((group[0].text, round(min(x)), round(min(y)), round(max(x) - min(x))))
    return rectangles
