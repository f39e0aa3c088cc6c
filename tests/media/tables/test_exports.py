"""Synthetic values in the layouts that devices and programs write: 40 rows at 50 Hz."""

import os
import random
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycue.errors import InputError
from polycue.media.tables.probe import detect_signal_channels
from polycue.media.tables.signal_table import compute_track_extent
from polycue.media.tables.signals import read_signal
from polycue.records import Source
from polycue.settings import Stream

MUTANT_COUNT = int(os.environ.get("POLYCUE_FUZZ_ROUNDS", 120)) // 12
INSERTIONS = [
    *(bytes([byte]) for byte in b',;\t"\n\r :.-/#%(0\0\xff'),
    *(b"nan", b"inf", b"1e308", b"-1e308", b"1e-320", b"9" * 400, b"true", b"2024-13-45", b"\n\n"),
    *(b",frame", b",person", b",sensor", b",success", b",T", b"time", "²٣é".encode()),
]
ROW_COUNT = 40
TIMES = np.arange(ROW_COUNT) / 50
VALUES = np.random.default_rng(0).normal(2, 1, (ROW_COUNT, 2)).round(4)
START = datetime(2025, 3, 14, 13, 5, 9)
UNIX_START = 1_741_957_509

# Each export has its lines above the data, a format of a data row, and its channels.
EXPORTS = {
    "xsens": (
        "// General information:\n//  Update Rate: 50.0Hz\n//  Filter Profile: human (46.1)\n"
        "PacketCounter\tSampleTimeFine\tAcc_X\tAcc_Y",
        "{short}\t\t{a}\t{b}",
        ("Acc_X", "Acc_Y"),
    ),
    "xsens dot": (
        "sep=,\nDeviceTag:,left\nPacketCounter,SampleTimeFine,Acc_X,Acc_Y,",
        "{i}, {timer}, {a}, {b}, ",
        ("Acc_X", "Acc_Y"),
    ),
    "shimmer": (
        "S9\tS9\tS9\nTimestamp\tGSR\tPPG\nCAL\tCAL\tCAL\nmSecs\tkOhms\tmVolts",
        "{ms}\t{a}\t{b}",
        ("GSR", "PPG"),
    ),
    "polar": (
        "Phone timestamp;sensor timestamp [ns];X [mg];Y [mg]",
        "{moment:%Y-%m-%dT%H:%M:%S.%f};{polar};{a};{b}",
        ("X [mg]", "Y [mg]"),
    ),
    "phyphox": (
        '"Time (s)","Pressure (hPa)","Tilt (°)"',
        "{s:.9E},{a:.9E},{b:.9E}",
        ("Pressure (hPa)", "Tilt (°)"),
    ),
    "openbci": (
        "%OpenBCI Raw EEG Data\n%Number of channels = 2\n%Sample Rate = 50 Hz\n"
        "Sample Index, EXG Channel 0, EXG Channel 1, Timestamp, Timestamp (Formatted)",
        "{byte}, {a}, {b}, {batch}, {moment:%Y-%m-%d %H:%M:%S}",
        ("EXG Channel 0", "EXG Channel 1"),
    ),
    "opensignals": (
        '# OpenSignals Text File Format\n# {"mac": {"column": ["nSeq", "A1", "A2"], '
        '"sync interval": 2, "sampling rate": 50, "label": ["A1", "A2"]}}\n# EndOfHeader',
        "{nibble}\t{a}\t{b}\t",
        ("A1", "A2"),
    ),
    "biopac": (
        "rest.acq\n20 msec/sample\n2 channels\nEDA100C\nmicrosiemens\nRSP100C\nVolts\n"
        f"CH1\tCH2\t\n{ROW_COUNT}\t{ROW_COUNT}\t",
        "{a}\t{b}\t",
        ("CH1", "CH2"),
    ),
    "biopac with times": (
        "rest.acq\n20 msec/sample\nmilliSec,CH1,CH2,\n,40 samples,40 samples,",
        "{ms},{a},{b},",
        ("CH1", "CH2"),
    ),
    "biopac in minutes": (
        f"rest.acq\n20 msec/sample\nmin\tCH1\tCH2\t\n\t{ROW_COUNT}\t{ROW_COUNT}\t",
        "{minutes}\t{a}\t{b}\t",
        ("CH1", "CH2"),
    ),
    "labview": (
        "Channels\t2\t\nY_Unit_Label\tVolts\tVolts\nX_Dimension\tTime\tTime\nX0\t0\t0\n"
        "Delta_X\t0.02\t0.02\n***End_of_Header***\t\t\nX_Value\tForce\tAngle\tComment",
        "{s}\t{a}\t{b}",
        ("Force", "Angle"),
    ),
    "vector cells": ("time,gaze", '{s},"({a}, {b})"', ("gaze_x", "gaze_y")),
    "event values": ("time,x,y,MarkerValueInt,FIXID,y_true", "{s},{a},{b},7,{stage},1", ("x", "y")),
    "labchart": (
        "Interval=\t0.02 s\nTimeFormat=\tStartOfBlock\nChannelTitle=\tPulse\tBelt\n"
        "Range=\t10.000 V\t10.000 V",
        "{s}\t{a}\t{b}",
        ("Pulse", "Belt"),
    ),
    "geneactiv": (
        "Device Type,GENEActiv\nMeasurement Frequency,50.0 Hz\nSubject Code,4\nUnits,g",
        "{moment:%Y-%m-%d %H:%M:%S}:{milli:03},{a},{b}",
        ("1", "2"),
    ),
    "axivity": ("", "{moment:%Y-%m-%d %H:%M:%S.%f},{a},{b}", ("1", "2")),
    "muse": (
        "TimeStamp,RAW_TP9,RAW_AF7,Elements\n2025-03-14 13:05:08.990,,,/muse/event/connected",
        "{moment:%Y-%m-%d %H:%M:%S.%f},{a},{b}",
        ("RAW_TP9", "RAW_AF7"),
    ),
    "tobii": (
        "Recording timestamp\tSensor\tParticipant name\tRecording date\tRecording start time\t"
        "Recording duration\tEvent\tGaze point X\tPupil diameter left\tEye movement type index\n"
        "0\t\tP1\t3/4/2025\t13:05:09.000\t800\tRecordingStart\t\t\t",
        "{us}\tEye Tracker\tP1\t3/4/2025\t13:05:09.000\t800\t\t{a}\t{b}\t{stage}",
        ("Gaze point X", "Pupil diameter left"),
    ),
    "euroc": ("#timestamp [ns],w_x,w_y", "{ns},{a},{b}", ("w_x", "w_y")),
    "ros": ("secs,nsecs,u,v", "{unix:.0f},{nano},{a},{b}", None),
    "date and time": (
        "Date,Time,left,right",
        "{moment:%d/%m/%Y},{moment:%H:%M:%S.%f},{a},{b}",
        ("left", "right"),
    ),
    "american date": (
        "when,left,right",
        "{moment:%m/%d/%y %I:%M:%S.%f %p},{a},{b}",
        ("left", "right"),
    ),
    "calendar columns": (
        "Year,Month,Day,Hour,Minute,Seconds,left,right",
        "{moment:%Y,%m,%d,%H,%M,%S.%f},{a},{b}",
        ("left", "right"),
    ),
    "clock and milliseconds": (
        "time,ms,left,right",
        "{late:%H:%M:%S},{late_milli},{a},{b}",
        ("left", "right"),
    ),
    "excel serial date": ("Date,left,right", "{serial:.11f},{a},{b}", ("left", "right")),
    "matlab timetable": ("Time,left,right", "{s} sec,{a},{b}", ("left", "right")),
    "pandas timedelta": (",left,right", "0 days 00:00:{s:09.6f},{a},{b}", ("left", "right")),
    "pandas column levels": (",acc,acc\n,x,y\ntime,,", "{s},{a},{b}", ("x", "y")),
    "r write.table": ('"time" "left" "right"', '"{n}" {s} {a} {b}', ("left", "right")),
    "r write.csv2": ('"";"time";"left";"right"', '"{n}";{s:n};{a:n};{b:n}', ("left", "right")),
    "numpy savetxt": ("# time left right", "{s:.8e} {a:.8e} {b:.8e}", ("left", "right")),
    "units row": ("Time,Force,Angle\nms,N,deg", "{ms},{a},{b}", ("Force", "Angle")),
    "units in cells": ("Time,hr,spo2", "{ms} ms,{a} bpm,{b}%", ("hr", "spo2")),
    "german": ("Zeit [ms];Kraft;Weg", "{ms};{a:n};{b:n}", ("Kraft", "Weg")),
    "increments": ("delta_time,left,right", "{step},{a},{b}", ("left", "right")),
    "increments and clock": ("delta_time,time,T,y", "0.02,{s},{a},{b}", ("T", "y")),
    "semicolons in a cell": ("time,x,y,tags", "{s},{a},{b},a;b", ("x", "y")),
    "no header": ("", "{s},{a},{b}", ("1", "2")),
    "metadata table": ("Subject,Age,Rate\n4,30,50\n\ntime,x,y", "{s},{a},{b}", ("x", "y")),
    "leaks": (
        "time,x,class,activity_id,PacketCounter,host_time,y,Activity,Paket,rx,trigger",
        "{s},{a},2,{stage},{short},{unix},{b},{stage},{n},{uptime},0",
        ("x", "y"),
    ),
}
DATED_EXPORTS = {"openbci", "geneactiv", "axivity", "muse", "euroc", "date and time", "leaks"}
DATED_EXPORTS |= {"american date", "calendar columns", "excel serial date", "polar"}


class Number(float):
    """A float whose format `n` has a decimal comma."""

    def __format__(self, spec):
        return str(self).replace(".", ",") if spec == "n" else super().__format__(spec)


def format_row(template, i):
    moment, late = (START + timedelta(milliseconds=20 * i + delay) for delay in (0, 600))
    return template.format(
        i=i,
        n=i + 1,
        a=Number(VALUES[i, 0]),
        b=Number(VALUES[i, 1]),
        s=Number(i / 50),
        ms=20 * i,
        minutes=i / 3000,
        us=20_000 * i,
        ns=UNIX_START * 10**9 + 20_000_000 * i,
        step=0.02 if i else 0,
        unix=UNIX_START + (i + 30) // 50 if "{nano}" in template else UNIX_START + i / 50,
        nano=(i + 30) % 50 * 20_000_000,
        batch=UNIX_START + i // 10 / 5,
        uptime=81_000 + 20 * i + i % 2,
        timer=(2**32 - 300_000 + 20_000 * i) % 2**32,
        polar=795_000_000 * 10**9 + 20_000_000 * i,
        serial=25_569 + (UNIX_START + i / 50) / 86_400,
        moment=moment,
        milli=moment.microsecond // 1000,
        late=late,
        late_milli=late.microsecond // 1000,
        short=(65_520 + i) % 65_536,
        byte=(240 + i) % 256,
        nibble=i % 16,
        stage=1 + i // 25,
    )


@pytest.mark.parametrize("name", EXPORTS)
def test_export_gives_its_channels_and_times(read_rows, name):
    head, template, channel_names = EXPORTS[name]
    table = read_rows(head, *(format_row(template, i) for i in range(ROW_COUNT)))
    assert table.names == (channel_names or ("u", "v"))
    assert_allclose(table.values, VALUES)
    assert_allclose(table.times, TIMES, atol=2e-6)
    if name in DATED_EXPORTS:
        assert table.clock_start == pytest.approx(UNIX_START, abs=0.5)


def test_summary_names_everything_that_is_left_out(read_rows):
    table = read_rows(
        "Logger 7",
        "time,x,class,note",
        *((i / 10, "#VALUE!" if i == 2 else i * i, 1, "ok") for i in range(6)),
        "# battery low",
        "time,x,class,note",
        (0.6, 1, 1, "ok", 0.7),
        "End of data",
    )
    assert table.summary.omitted == {
        "row 1": "metadata above the table",
        "row 9": "a comment",
        "row 10": "repeats the header",
        "row 11": "more than 4 cells",
        "row 12": "no time in time",
        "cells of x": "text, such as '#VALUE!', in row 5",
        "class": "an identifier, a class or a code",
        "note": "text",
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", EXPORTS)
def test_corrupted_export_is_rejected_or_valid(tmp_path, name):
    head, template, _ = EXPORTS[name]
    data = "\n".join([head, *(format_row(template, i) for i in range(12))]).encode()
    source, rng = Source(tmp_path / "s.csv"), random.Random(name)
    for _ in range(MUTANT_COUNT):
        mutant = bytearray(data)
        for _ in range(rng.randint(1, 4)):
            position, start = rng.randrange(len(mutant) + 1), rng.randrange(len(data))
            replacement = rng.choice([b"", data[start : start + 40], *rng.choices(INSERTIONS, k=3)])
            mutant[position : position + rng.choice([0, 1, 3, 12, 60, 999])] = replacement
        source.path.write_bytes(mutant)
        detect_signal_channels(source.path)
        with suppress(InputError):
            track = read_signal(source, Stream(kind="signal", rate=rng.choice([None, 50])))
            assert np.isfinite(track.values).all() and np.isfinite(track.times).all()
            assert (np.diff(track.times) > 0).all()
            assert compute_track_extent(track).end >= track.times[-1]
