"""Synthetic tables in the layouts of coding tools that have no reader of their own."""

import pytest

from polycue.annotations.reader import detect_annotation_format, read_annotation_file

TABLES = {
    "observer": "Time_Relative_sf,Duration_sf,Observation,Behavior,Event_Type\n"
    "65,25,o1,play,State start\n90,0,o1,play,State stop",
    "datavyu": "onset,offset,label\n00:01:05:000,00:01:30:000,play",
    "in and out": "Clip,In,Out,Action\na,65,90,play",
    "minutes with a full stop": "Start (mm.ss),End (mm.ss),Behavior\n1.05,1.3,play",
    "raven": "Selection,View,Channel,Begin Time (s),End Time (s),Low Freq (Hz),Call\n"
    "1,Spectrogram 1,1,65,90,2000,play",
}


@pytest.mark.parametrize("name", TABLES)
def test_table_gives_its_interval(tmp_path, name):
    (path := tmp_path / "coded.csv").write_text(TABLES[name] + "\n")
    assert detect_annotation_format(path)
    segments = read_annotation_file(path).segments
    assert [(s.start, s.end, s.label) for s in segments] == [(65, 90, "play")]
