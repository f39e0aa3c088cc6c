"""Small annotation files, written without the code that reads them."""

import openpyxl


def format_aligned(key, start_slot, end_slot, text):
    return (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{key}" TIME_SLOT_REF1="ts{start_slot}" '
        f'TIME_SLOT_REF2="ts{end_slot}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
    )


def format_dependent(key, parent, text, previous=""):
    previous = previous and f'PREVIOUS_ANNOTATION="a{previous}"'
    return (
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a{key}" ANNOTATION_REF="a{parent}" '
        f"{previous}><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
    )


ELAN_TEXT = f"""<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/room.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a%20b.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="2000"/>
</HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="1000"/>
<TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="1500"/>
<TIME_SLOT TIME_SLOT_ID="ts3"/>
<TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="3000"/>
</TIME_ORDER>
<TIER TIER_ID="gesture" ANNOTATOR="Ann">{format_aligned(1, 1, 4, "wave &amp; smile")}</TIER>
<TIER TIER_ID="gesture 2" ANNOTATOR="Bo">{format_aligned(2, 2, 4, "wave")}</TIER>
<TIER TIER_ID="parts" PARENT_REF="hand">
{format_dependent(7, 5, "down", "6")}{format_dependent(6, 5, "up")}</TIER>
<TIER TIER_ID="phase" PARENT_REF="gesture">
{format_aligned(3, 1, 3, "onset")}{format_aligned(4, 3, 4, "apex")}
</TIER>
<TIER TIER_ID="hand" PARENT_REF="gesture">{format_dependent(5, 1, "left")}</TIER>
</ANNOTATION_DOCUMENT>
"""
TEXTGRID_TEXT = '''File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 3
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "word"
        xmin = 0
        xmax = 3
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 1.25
            text = ""
        intervals [2]:
            xmin = 1.25
            xmax = 3
            text = "café ""x"""
    item [2]:
        class = "TextTier"
        name = "beat"
        xmin = 0
        xmax = 3
        points: size = 1
        points [1]:
            number = 2
            mark = "x"
'''


def write_example_elan(directory):
    """Write a.eaf: two coders, two media with time origins, and each kind of dependent tier."""
    path = directory / "a.eaf"
    path.write_text(ELAN_TEXT, encoding="utf-8")
    return path


def write_example_textgrid(directory):
    """Write a.TextGrid: an interval tier `word` and a point tier."""
    path = directory / "a.TextGrid"
    path.write_text(TEXTGRID_TEXT, encoding="utf-8")
    return path


def format_elan(tiers, *, header="", units="milliseconds", tier_attributes=None):
    """Return a document with the `tiers`, given as lists of (start, end, label) by name."""
    slots, elements = [], []
    for name, annotations in tiers.items():
        aligned = []
        for start, end, label in annotations:
            slots += [start, end]
            aligned.append(format_aligned(len(slots), len(slots) - 1, len(slots), label))
        attributes = (tier_attributes or {}).get(name, "")
        elements.append(f'<TIER TIER_ID="{name}" {attributes}>{"".join(aligned)}</TIER>')
    time_order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="ts{number}" TIME_VALUE="{time}"/>'
        for number, time in enumerate(slots, 1)
    )
    return (
        f'<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="{units}">{header}</HEADER>'
        f"<TIME_ORDER>{time_order}</TIME_ORDER>{''.join(elements)}</ANNOTATION_DOCUMENT>"
    )


def write_workbook(path, sheets):
    """Write the rows of each of `sheets`, given by name."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def list_intervals(segments, *fields):
    """Return sorted (start, end, label) tuples, each followed by the named `fields`."""
    return sorted(
        (segment.start, segment.end, segment.label, *(getattr(segment, name) for name in fields))
        for segment in segments
    )
