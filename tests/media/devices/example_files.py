"""Synthetic files in each device format, by file name. Their values follow simple formulas."""

import datetime
import io
import json
import pickle
import struct
import warnings

import numpy as np

START = datetime.datetime(2025, 3, 4, 9, 30, tzinfo=datetime.UTC)


def join_rows(*rows, delimiter=","):
    lines = (row if isinstance(row, str) else delimiter.join(map(str, row)) for row in rows)
    return "\n".join(lines) + "\n"


def build_actigraph(*rows, epoch="00:00:00"):
    return join_rows(
        "------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.4 Firmware v1.9.2 "
        "date format dd/MM/yyyy at 50 Hz  Filter Normal -----------",
        *("Serial Number: TEST1", "Start Time 09:30:00", "Start Date 04/03/2025"),
        *(f"Epoch Period (hh:mm:ss) {epoch}", "Download Time 12:00:00", "Download Date 05/03/2025"),
        *("Current Memory Address: 0", "Current Battery Voltage: 4.10     Mode = 12", "-" * 50),
        *rows,
    )


def build_optitrack(objects, rows, space="Global"):
    """`objects` holds (type, name, axes) with the axes of a rotation, then XYZ of a position."""
    columns = [
        (kind, name, "7", "Root", "Position" if index >= len(axes) - 3 else "Rotation", axis)
        for kind, name, axes in objects
        for index, axis in enumerate(axes)
    ]
    titles = [["", "Type", ""], ["", "Name", ""], ["", "ID", ""], ["", "Parent", ""], ["", "", ""]]
    titles.append(["Frame", "Time (Seconds)", "TimeCode"])
    return join_rows(
        "Format Version,1.24,Take Notes,,Capture Start Time,2025-03-04 09.30.00.000 AM,"
        f"Length Units,Millimeters,Coordinate Space,{space}",
        "",
        *(
            [*title, *cells]
            for title, cells in zip(titles, zip(*columns, strict=True), strict=True)
        ),
        *([frame, frame / 120, "09:30:00:00.00", *row] for frame, row in enumerate(rows)),
    )


def build_openface(*rows):
    """`rows` holds (frame, face_id, success, pose_Tx)."""
    return join_rows(
        "frame, face_id, timestamp, confidence, success, pose_Tx, pose_Tz, AU06_r",
        *([frame, face, (frame - 1) / 25, 0.9, ok, x, 600 - x, 1.5] for frame, face, ok, x in rows),
    )


def build_sleap(*rows):
    """`rows` holds (track, frame, x of the snout). The tail is 20 pixels to its right."""
    return join_rows(
        "track,frame_idx,instance.score,snout.x,snout.y,snout.score,tail.x,tail.y,tail.score",
        *([track, frame, 0.8, x, 7, 0.9, x + 20, 7, 0.7] for track, frame, x in rows),
    )


def build_edf(signal_type="Edf"):
    import edfio

    signal_class = getattr(edfio, f"{signal_type}Signal")
    signals = [
        signal_class(np.arange(3 * rate) / rate, rate, label=label, physical_range=(0, 3))
        for label, rate in (("ECG", 100), ("Resp", 8), ("Status", 100))
    ]
    recording = edfio.Recording(startdate=START.date())
    edf = getattr(edfio, signal_type)(
        signals, recording=recording, starttime=START.time(), annotations=()
    )
    return edf.to_bytes()


def build_xdf(streams):
    """`streams` maps each name to its rate, timestamps and channel labels."""

    def build_chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    data = b"XDF:" + build_chunk(1, b"<info><datetime>2025-03-04T10:30:00+0100</datetime></info>")
    for number, (name, (rate, times, labels)) in enumerate(streams.items()):
        channels = "".join(f"<channel><label>{label}</label></channel>" for label in labels)
        header = (
            f"<info><name>{name}</name><type>{name}Type</type><nominal_srate>{rate}</nominal_srate>"
            f"<channel_count>{len(labels)}</channel_count><channel_format>float32</channel_format>"
            f"<desc><channels>{channels}</channels></desc></info>"
        )
        samples = b"".join(
            struct.pack(f"<Bd{len(labels)}f", 8, time, *[index] * len(labels))
            for index, time in enumerate(times)
        )
        data += build_chunk(2, struct.pack("<I", number) + header.encode())
        data += build_chunk(3, struct.pack("<IBI", number, 4, len(times)) + samples)
    return data


def build_c3d():
    import c3d

    writer = c3d.Writer(point_rate=50, analog_rate=200)
    for frame in range(40):
        points = np.array([[frame, 2, 3, 0, 0], [4, 5, 6, -1 if frame == 3 else 0, 0]], np.float32)
        writer.add_frames((points, 4 * frame + np.arange(4, dtype=np.float32)[None]))
    writer.set_point_labels(["Ann:LWRA", "Ann:RWRA"])
    writer.set_analog_labels(["EMG1"])
    with io.BytesIO() as file, warnings.catch_warnings(action="ignore"):
        writer.write(file)
        return file.getvalue()


def build_hdf5(datasets, attributes=()):
    import h5py

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, data in datasets.items():
            file[name] = data
        for name, key, value in attributes:
            (file[name] if name in file else file.create_group(name)).attrs[key] = value
    return buffer.getvalue()


POSE_COLUMNS = [("net", part, name) for part in ("paw", "ear") for name in ("x", "y", "likelihood")]
POSE_VALUES = np.array([[frame, 5, 0.9, 8, 9, 0.1 if frame == 2 else 0.9] for frame in range(5)])


def build_deeplabcut_table(pickled_columns=None):
    """pandas' table format, in which DeepLabCut saves."""
    table = np.zeros(5, [("index", "i8"), ("values_block_0", "f8", (6,))])
    table["index"], table["values_block_0"] = range(5), POSE_VALUES
    columns = np.bytes_(pickled_columns or pickle.dumps(POSE_COLUMNS, protocol=0))
    attributes = [
        ("df", "pandas_type", "frame_table"),
        ("df/table", "values_block_0_kind", columns),
    ]
    return build_hdf5({"df/table": table}, attributes)


def build_deeplabcut_fixed():
    datasets = {"df/axis1": np.arange(5), "df/block0_values": POSE_VALUES}
    for level, names in enumerate(zip(*POSE_COLUMNS, strict=True)):
        names, labels = np.unique(np.array(names, "S"), return_inverse=True)
        datasets |= {
            f"df/block0_items_level{level}": names,
            f"df/block0_items_label{level}": labels,
        }
    attributes = {"pandas_type": "frame", "nblocks": 1, "block0_items_nlevels": 3}
    return build_hdf5(datasets, [("df", *item) for item in attributes.items()])


def build_sleap_analysis(dims=None):
    points = POSE_VALUES.reshape(5, 1, 2, 3)
    tracks, scores = points[..., :2], points[..., 2]
    if not dims:
        tracks, scores = tracks.transpose(1, 3, 2, 0), scores.transpose(1, 2, 0)
    names = {"node_names": np.array([b"paw", b"ear"]), "track_names": np.array([b"track_0"])}
    attributes = [("tracks", "dims", json.dumps(dims))] if dims else []
    return build_hdf5({"tracks": tracks, "point_scores": scores, **names}, attributes)


def build_sleap_project():
    x, y, score = POSE_VALUES.reshape(10, 3).T
    frames = np.arange(5, dtype="u8")
    metadata = {"skeletons": [{"nodes": [{"id": 1}, {"id": 0}]}]}
    metadata["nodes"] = [{"name": "ear"}, {"name": "paw"}]
    datasets = {
        "frames": np.rec.fromarrays([0 * frames, frames], names="video,frame_idx"),
        "instances": np.rec.fromarrays(
            [np.ones(5, "u1"), frames, np.full(5, -1), 2 * frames],
            names="instance_type,frame_id,track,point_id_start",
        ),
        "pred_points": np.rec.fromarrays([x, y, x >= 0, score], names="x,y,visible,score"),
        "tracks_json": np.zeros(0),
        "videos_json": np.array([b'{"backend": {}}']),
    }
    return build_hdf5(datasets, [("metadata", "json", json.dumps(metadata))])


TEXT_FILES = {
    "ACC.csv": join_rows([f"{START.timestamp():.6f}"] * 3, ["32.000000"] * 3, *[(1, -2, 64)] * 40),
    "IBI.csv": join_rows(f"{START.timestamp():.6f}, IBI", (12.5, 0.75), (13.25, 0.75), (14, 0.75)),
    "actigraph.csv": build_actigraph(*[(0.1, 0.2, 1)] * 4, (0, 0, 0), (0.1, 0.2, 1)),
    "motive.csv": build_optitrack(
        [
            ("Rigid Body", "Hat", "XYZWXYZ"),
            ("Marker", "Ann:Knee", "XYZ"),
            ("Marker", "Unlabeled 1041", "XYZ"),
        ],
        [(0, 0, 0, 1, 0, 0, 0, 4, 5, 6, 7, 8, 9), *[(0, 0.6, 0, 0.8, 1, 2, 3, 4, 5, 6)] * 3],
    ),
    "nexus.csv": join_rows(
        *("Events", "100", "Subject,Context,Name,Time (s),Description", "Ann,Left,Foot Off,1,", ""),
        *("Devices", "200", ",,Plate - Force,", "Frame,Sub Frame,Fx,Fz", ",,N,N"),
        *((51 + row // 2, row % 2, row, 700) for row in range(6)),
        *("", "Trajectories", "100", ",,Ann:LTOE,,,Bo:LTOE,,,*7,,,"),
        *("Frame,Sub Frame,X,Y,Z,X,Y,Z,X,Y,Z", ",,mm,mm,mm,mm,mm,mm,mm,mm,mm"),
        *("51,0,1,2,3,900,5,6,,,", "52,0,,,,901,5,6,7,8,9", "53,0,3,2,3,902,5,6,,,"),
    ),
    "walk.trc": join_rows(
        *("PathFileType\t4\t(X/Y/Z)\twalk.trc", "DataRate\tNumMarkers", "50\t2"),
        *("Frame#\tTime\tLKnee\t\t\tRKnee\t\t", "\t\tX1\tY1\tZ1\tX2\tY2\tZ2", ""),
        *((row + 1, row / 50, row, 2, 3, 4, 5, 6, "") for row in range(4)),
        delimiter="\t",
    ),
    "dlc.csv": join_rows(
        *zip(("scorer", "bodyparts", "coords"), *POSE_COLUMNS, strict=True),
        *((frame, *row) for frame, row in enumerate(POSE_VALUES)),
    ),
    "sleap.csv": build_sleap(*((f"track_{i}", t, 300 * i + t) for t in range(4) for i in (0, 1))),
    "openface.csv": build_openface(*((t, i, 1, 200 * i - 100) for t in (1, 2, 3) for i in (0, 1))),
    "smile.arff": join_rows(
        *("% made by hand", "@RELATION features", "@attribute name string"),
        *("@attribute frameTime numeric", "@attribute 'pcm energy' numeric"),
        *("@attribute class numeric", "@data", ""),
        *(("'a, b'", row / 100, "?" if row == 1 else row, 2) for row in range(4)),
    ),
    "gaze.asc": join_rows(
        *("** CONVERTED FROM gaze.edf using edfapi 4.2", "MSG\t7000 TRIALID 1"),
        *("SAMPLES\tGAZE\tRIGHT\tRATE\t 500.00", "7010\t  512.5\t  300.0\t  900.0\t..."),
        *(
            "SBLINK R 7012",
            "7012\t   .\t   .\t    0.0\t...",
            "7014\t  513.5\t  301.0\t  910.0\t...",
        ),
    ),
}
BINARY_BUILDERS = {
    "night.edf": build_edf,
    "night.bdf": lambda: build_edf("Bdf"),
    "session.xdf": lambda: build_xdf({"Belt": (10, 500 + np.arange(20) / 10, ["chest"])}),
    "gait.c3d": build_c3d,
    "dlc_table.h5": build_deeplabcut_table,
    "dlc_fixed.h5": build_deeplabcut_fixed,
    "analysis.h5": build_sleap_analysis,
    "standard.h5": lambda: build_sleap_analysis(["frame", "track", "node", "xy"]),
    "project.slp": build_sleap_project,
}


def build_example(name):
    return TEXT_FILES[name].encode() if name in TEXT_FILES else BINARY_BUILDERS[name]()
