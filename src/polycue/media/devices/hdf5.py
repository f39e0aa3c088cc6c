"""HDF5 files of poses, through `h5py`: DeepLabCut's tables, and SLEAP's analyses and projects."""

import json
import pickle
import pickletools
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices import deeplabcut, sleap
from polycue.media.devices.limits import check_value_count, report_damaged_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

FORMAT_NAME = "HDF5"
SIGNATURE = re.compile("\x89HDF\r\n")
_LITERAL_OPCODE_PATTERN = re.compile(
    r"PROTO|FRAME|STOP|MARK|MEMOIZE|APPENDS?|(EMPTY_)?(LIST|TUPLE[123]?)"
    r"|(SHORT_|LONG_)?(BIN)?(PUT|GET|UNICODE|STRING)"
)
"""The pickle instructions that build lists and tuples of strings. None imports or calls code."""


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read each individual. The file's contents tell which tool wrote it."""
    if not find_spec("h5py"):
        raise InputError(f"{path}: HDF5 files need h5py; run `pip install 'polycue[hdf5]'`")
    import h5py

    with report_damaged_file(path, FORMAT_NAME), h5py.File(path, "r") as file:
        for name in file:
            if "pandas_type" in (group := _open_member(file, name)).attrs:
                return deeplabcut.convert_table(*_read_data_frame(group), stream, path)
        if "node_names" in file:
            return sleap.convert_instances(_read_sleap_analysis(file), stream, path)
        if "pred_points" in file:
            return sleap.convert_instances(_read_sleap_project(file), stream, path)
        raise InputError(
            f"{path}: an HDF5 file of neither DeepLabCut nor SLEAP; save its array as .npy"
        )


def _open_member(group: Any, name: str) -> Any:
    """Return a group or dataset. Raise `ValueError` if it is stored in another file."""
    import h5py

    if not isinstance(group.get(name, h5py.HardLink(), getlink=True), h5py.HardLink):
        raise ValueError(f"{name} is a link")
    member = group[name]
    if isinstance(member, h5py.Dataset) and (member.external or member.is_virtual):
        raise ValueError(f"{name} is stored in another file")
    return member


def _read_array(group: Any, name: str, field: str | None = None) -> Array:
    """Read a dataset, or one field of it. A table may also be a group with a dataset per field."""
    member = _open_member(group, name)
    if field and not hasattr(member, "dtype"):
        return _read_array(member, field)
    check_value_count(member.size * member.dtype.itemsize // 8, Path(group.file.filename))
    return np.asarray(member[field] if field else member[()])


def _read_strings(group: Any, name: str) -> list[str]:
    return [bytes(text).decode() for text in _read_array(group, name)]


def _read_data_frame(group: Any) -> tuple[list[tuple[str, ...]], Array, Array]:
    """Return the columns, values and index of a pandas table, in the table or the fixed format."""
    columns: list[tuple[str, ...]] = []
    blocks = []
    if "table" in group:
        table, index = _open_member(group, "table"), _read_array(group, "table", "index")
        for field in table.dtype.names[1:]:
            columns += _load_string_tuples(bytes(table.attrs[f"{field}_kind"]))
            blocks.append(_read_array(group, "table", field))
    else:
        index = _read_array(group, "axis1")
        for block in (f"block{number}" for number in range(group.attrs["nblocks"])):
            levels = [
                np.array(_read_strings(group, f"{block}_items_level{level}"), object)[
                    _read_array(group, f"{block}_items_label{level}")
                ]
                for level in range(group.attrs[f"{block}_items_nlevels"])
            ]
            columns += zip(*levels, strict=True)
            blocks.append(_read_array(group, f"{block}_values"))
    return columns, np.hstack(blocks).astype(float), index.astype(float)


def _load_string_tuples(data: bytes) -> list[tuple[str, ...]]:
    """Load the pickled column names of a pandas table, after verifying that they are literals."""
    for opcode, argument, _ in pickletools.genops(data):
        is_oversized = isinstance(argument, int) and argument > len(data)
        if is_oversized or not _LITERAL_OPCODE_PATTERN.fullmatch(opcode.name):
            raise ValueError(f"its column names hold the pickle instruction {opcode.name}")
    columns = pickle.loads(data)
    if not all(isinstance(c, tuple) and all(isinstance(s, str) for s in c) for c in columns):
        raise ValueError("its columns have no scorers, body parts and coordinates")
    return list(columns)


def _read_sleap_analysis(file: Any) -> sleap.Instances:
    """Read dense arrays, whose axes are in MATLAB's order unless the attribute `dims` says so."""
    tracks, scores = _read_array(file, "tracks"), _read_array(file, "point_scores")
    axes = ["track", "xy", "node", "frame"]
    if "dims" in file["tracks"].attrs:
        axes = json.loads(file["tracks"].attrs["dims"])
    elif not file.attrs.get("transpose", True):
        axes = ["frame", "node", "xy", "track"]
    order = [axes.index(axis) for axis in ("frame", "track", "node", "xy")]
    position = tracks.transpose(order)
    scores = np.expand_dims(scores, order[-1]).transpose(order)[..., 0]
    frames, track_indices = np.nonzero(np.isfinite(position).any(axis=(2, 3)))
    track_names = _read_strings(file, "track_names")
    return sleap.Instances(
        _read_strings(file, "node_names"),
        track_names,
        track_indices if track_names else np.full(len(frames), -1),
        frames,
        position[frames, track_indices],
        scores[frames, track_indices],
    )


def _read_sleap_project(file: Any) -> sleap.Instances:
    """Read the predicted instances of a .slp file, and those that a person placed."""
    path = file.filename
    metadata = json.loads(_open_member(file, "metadata").attrs["json"])
    videos = np.unique(_read_array(file, "frames", "video"))
    if len(videos) > 1 or len(metadata["skeletons"]) != 1:
        raise InputError(f"{path}: holds several videos or skeletons; export each as an analysis")
    (skeleton,) = metadata["skeletons"]
    nodes = skeleton.get("nx_graph", skeleton)["nodes"]
    node_names = [metadata["nodes"][node["id"]]["name"] for node in nodes]
    types, starts, frame_ids, tracks = (
        _read_array(file, "instances", field).astype(int)
        for field in ("instance_type", "point_id_start", "frame_id", "track")
    )
    check_value_count(3 * len(types) * len(nodes), Path(path))
    position = np.full((len(types), len(nodes), 2), np.nan)
    scores = np.full(position.shape[:2], np.nan)
    for instance_type, table in enumerate(("points", "pred_points")):
        if (is_selected := types == instance_type).any():
            rows = np.add.outer(starts[is_selected], range(len(nodes)))
            x, y, visible = (_read_array(file, table, key)[rows] for key in ("x", "y", "visible"))
            position[is_selected] = np.where(visible[..., None], np.stack([x, y], -1), np.nan)
            if table == "pred_points":
                scores[is_selected] = _read_array(file, table, "score")[rows]
    descriptions = [json.loads(text) for text in _read_strings(file, "videos_json")]
    rate = descriptions[0].get("backend", {}).get("fps") if len(descriptions) == 1 else None
    return sleap.Instances(
        node_names,
        [json.loads(text)[1] for text in _read_strings(file, "tracks_json")],
        tracks,
        _read_array(file, "frames", "frame_idx").astype(int)[frame_ids],
        position,
        scores,
        float(rate) if rate else None,
    )
