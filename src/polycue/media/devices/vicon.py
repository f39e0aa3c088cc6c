"""ASCII exports of Vicon's Nexus and Tracker.

Each section has a title, a rate, the names of its objects, the components of each, and units.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from polycue.errors import InputError
from polycue.media.devices.channels import deduplicate_names, select_part
from polycue.media.devices.individuals import split_markers
from polycue.media.devices.text_file import TextFile, open_text_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "Vicon"
_TITLES = "Trajectories|Devices|Model Outputs|Segments|Joints|Objects|Events|Gait Cycle Parameters"
SIGNATURE = re.compile(
    rf'\s*"?({_TITLES})"?[,;\t]*[\r\n]+("?[\d.]+"?[,;\t]*[\r\n]|"?Subject"?[,;\t]"?Context)'
)
_TITLE_PATTERN = re.compile(rf'^"?({_TITLES})"?[,;\t]*$', re.MULTILINE)
_POSE_COMPONENTS = {
    **{f"T{axis}": f"pos_{axis.lower()}" for axis in "XYZ"},
    **{f"R{axis}": f"rot_{axis.lower()}" for axis in "XYZW"},
}


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the section that `stream.variable` names; by default Trajectories, or the only one."""
    text = open_text_file(path, stream.encoding).text
    titles = list(_TITLE_PATTERN.finditer(text))
    ends = [*(title.start() for title in titles[1:]), len(text)]
    sections = {
        title[1]: slice(title.start(), end)
        for title, end in zip(titles, ends, strict=False)
        if title[1] not in ("Events", "Gait Cycle Parameters")
    }
    index, omitted = select_part(list(sections), stream, path, default="Trajectories")
    title, span = list(sections.items())[index]
    file = TextFile(path, text[span], row_offset=text.count("\n", 0, span.start))
    component_row = file.find_row("Frame")
    if component_row < 3 or len(file.rows[component_row]) < 3:
        raise InputError(f"{path}: the section {title} lacks its rate, names or components")
    rate = file.parse_positive_number("".join(file.rows[1][:1]), 1)
    components = file.rows[component_row]
    labels = [*file.rows[component_row - 1], *[""] * len(components)][: len(components)]
    for column in range(1, len(labels)):  # A label stands above its object's first component.
        labels[column] = labels[column] or labels[column - 1]
    has_units = not any(row[0][:1].isdigit() for row in file.rows[component_row + 1 :][:1] if row)
    table = file.parse_numbers(component_row + 1 + has_units, components)

    # A device can have several subframes in each of the cameras' frames, which count from 1.
    subframes = np.nan_to_num(table[:, 1])
    frames = (table[:, 0] - 1) * (subframes.max(initial=0) + 1) + subframes
    template = Samples(f"Vicon {title}", [], table, frames=frames, rate=rate, omitted=omitted)
    if title == "Trajectories":
        starts = [i for i in range(len(components)) if components[i : i + 3] == ["X", "Y", "Z"]]
        if not starts:
            raise InputError(f"{path}: the section {title} has no X, Y and Z columns")
        position = table[:, np.add.outer(starts, range(3))]
        return split_markers(template, [labels[start] for start in starts], position, stream)
    columns = [index for index in range(2, len(components)) if components[index]]
    subjects = {labels[index].partition(":")[0] for index in columns}
    names = []
    for index in columns:
        label = re.sub(r"^Global Angle (\(\w+\) )?", "", labels[index])
        label = label.rpartition(":")[2] if len(subjects) == 1 or title == "Objects" else label
        names.append(f"{label}_{_POSE_COMPONENTS.get(components[index], components[index])}")
    return [replace(template, names=deduplicate_names(names), values=table[:, columns])]
