"""The matplotlib style of all figures, and their conversion to SVG."""

import colorsys
import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polycue.text import replace_control_characters

TEXT_COLOR = "#1c2430"
MUTED_COLOR = "#5d6877"
GRID_COLOR = "#dde2e8"
ACCENT_COLOR = "#0b62a4"
ERROR_COLOR = "#c2410c"
CHARACTER_WIDTH = 7
"""A generous mean character width, in pixels. The viewer chooses the font, so the exact width of
a label is unknown when its margin is set."""
PIXELS_PER_INCH = 96
"""The size of a CSS pixel."""

_COLORBLIND_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7"),
    *("#56b4e9", "#d55e00", "#f0e442", "#5b4b8a"),
)
_RC_PARAMS: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "text.color": TEXT_COLOR,
    "axes.titlesize": "medium",
    "axes.labelcolor": MUTED_COLOR,
    "axes.edgecolor": MUTED_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED_COLOR,
    "ytick.color": MUTED_COLOR,
    "grid.color": GRID_COLOR,
    "legend.frameon": False,
}
_FONT_FAMILY = "Helvetica, Arial, sans-serif"
_XLINK_NAMESPACE = "http://www.w3.org/1999/xlink"
_FONT_DECLARATION = re.compile(r"font-family: [^;]*;? ?")
_EXCESS_DECIMALS = re.compile(r"(?<=\.\d\d)\d+")


@contextmanager
def use_plot_style() -> Iterator[None]:
    """Apply the project's style, as a context manager or a decorator.

    The user's matplotlibrc is ignored, and no text is parsed as mathtext.
    """
    with matplotlib.style.context(["default", _RC_PARAMS]):
        yield


def create_figure(width: float, height: float, *, constrained: bool = False) -> Figure:
    """Create a figure of `width` by `height` pixels.

    `constrained` selects matplotlib's constrained layout, which draws the figure a second time.
    """
    size = width / PIXELS_PER_INCH, height / PIXELS_PER_INCH
    return Figure(size, PIXELS_PER_INCH, layout="constrained" if constrained else None)


def add_axes(figure: Figure, *, left: float, top: float, width: float, height: float) -> Axes:
    """Add axes at a position in pixels from the figure's top left corner."""
    figure_width, figure_height = figure.bbox.size
    bottom = figure_height - top - height
    return figure.add_axes(
        (left / figure_width, bottom / figure_height, width / figure_width, height / figure_height)
    )


def get_category_color(index: int) -> str:
    """Return the hex colour of a category: eight colour-blind-safe colours, then spaced hues."""
    if index < len(_COLORBLIND_PALETTE):
        return _COLORBLIND_PALETTE[index]
    channels = colorsys.hls_to_rgb(index * 0.382 % 1, 0.35 + 0.15 * (index % 3), 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def format_label(text: str, max_length: int = 26) -> str:
    """Return `text` as one line of at most `max_length` characters, elided in the middle."""
    text = re.sub(r"[\r\n]", " ", text)
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


def render_svg(figure: Figure, *, identifier: str) -> Markup:
    """Render a figure as SVG that is valid both as a file and inside an HTML page.

    Text stays text, and equal figures give equal bytes. An artist's URL becomes its tooltip,
    since matplotlib has no other way to attach text to a shape.

    Parameters
    ----------
    figure
        Its label becomes the accessible name of the image.
    identifier
        Salts the element ids, so it must differ between the figures of one page.
    """
    buffer = io.StringIO()
    with (
        use_plot_style(),
        matplotlib.rc_context({"svg.hashsalt": identifier}),
        warnings.catch_warnings(),
    ):
        # The viewer draws the text with its own fonts; matplotlib's font only measures it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does")
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=metadata)
    root = ElementTree.fromstring(replace_control_characters(buffer.getvalue()))
    _remove_namespaces(root)
    _convert_links_to_tooltips(root)
    _minify_elements(root)
    _convert_styles_to_classes(root)
    root.attrib |= {
        "xmlns": "http://www.w3.org/2000/svg",
        "xmlns:xlink": _XLINK_NAMESPACE,
        "role": "img",
        "aria-label": str(figure.get_label()),
        "font-family": _FONT_FAMILY,
        "stroke-linejoin": "round",
    }
    return Markup(ElementTree.tostring(root, encoding="unicode") + "\n")


def write_svg(figure: Figure, path: Path) -> None:
    """Render a figure with `render_svg` and write it to `path`."""
    path.write_text(render_svg(figure, identifier=path.stem), encoding="utf-8", newline="\n")


def _remove_namespaces(root: ElementTree.Element) -> None:
    """Use literal names, because HTML parsers reject ElementTree's generated prefixes."""
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        if (target := element.attrib.pop(f"{{{_XLINK_NAMESPACE}}}href", None)) is not None:
            element.set("xlink:href", target)


def _convert_links_to_tooltips(root: ElementTree.Element) -> None:
    for link in root.findall(".//a"):
        title = ElementTree.Element("title")
        title.text = link.get("xlink:href")
        link.tag, link.attrib = "g", {}
        link.insert(0, title)


def _minify_elements(root: ElementTree.Element) -> None:
    """Remove indentation, excess decimals, null rotations and the groups' unreferenced ids."""
    for element in root.iter():
        element.tail = None
        if len(element):
            element.text = None
        if element.tag == "g":
            element.attrib.pop("id", None)
        if element.get("transform", "").startswith("rotate(-0 "):
            del element.attrib["transform"]
        for name in ("d", "x", "y"):
            if value := element.get(name):
                element.set(name, " ".join(_EXCESS_DECIMALS.sub("", value).split()))


def _convert_styles_to_classes(root: ElementTree.Element) -> None:
    """Store each distinct style once. A class is named by its content, since a style sheet in an
    inline SVG applies to the whole page."""
    class_names: dict[str, str] = {}
    for element in root.iter():
        if style := element.attrib.pop("style", None):
            if style not in class_names:
                class_names[style] = "s" + hashlib.sha256(style.encode()).hexdigest()[:8]
            element.set("class", class_names[style])
    rules = [
        f".{name}{{{_FONT_DECLARATION.sub('', style)}}}" for style, name in class_names.items()
    ]
    # A label must not hide the tooltip of the shape under it.
    root.findall("defs/style")[0].text = "".join(["text{pointer-events:none}", *rules])
