"""Read numeric arrays from NumPy, MATLAB and HTK files, or through a recipe's reader."""

import re
import struct
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.formats import get_file_format
from polycue.media.names import is_time_name
from polycue.records import Source

HTK_SUFFIXES = (".htk", ".mfc", ".mfcc")
_HTK_HEADER = struct.Struct(">iihH")
_HTK_COMPRESSED_FLAG = 0o2000
_HTK_INTEGER_KINDS = (0, 5, 10)
"""WAVEFORM, IREFC and DISCRETE, which are stored as 16-bit integers."""
_RATE_NAME = re.compile(r"fs|fps|sr|srate|rate|(sampl(e|ing)|frame)_?(rate|freq(uency)?)", re.I)
_UNNAMED = ""
"""The variable name of the array in a format that stores no names."""


@dataclass(frozen=True)
class TimedArray:
    """An array, with its timestamps if the file has any."""

    values: Array
    timestamps: Array | None = None
    """(T,) in the file's unit, one for each entry of the first axis of `values`."""
    time_name: str = ""
    """The name of the timestamp variable, which may state the unit."""
    rate: float | None = None
    """The samples per second in a scalar variable such as `fs`."""
    other_names: tuple[str, ...] = ()
    """The arrays in the file that were not read."""


def is_array_source(source: Source) -> bool:
    """Return whether `source` is read by `read_array`."""
    return bool(source.reader) or get_file_format(source.path.name) == "array"


def read_array(source: Source, variable: str | None = None) -> Array:
    """Return the `values` of `read_timed_array`."""
    return read_timed_array(source, variable).values


def read_timed_array(source: Source, variable: str | None = None) -> TimedArray:
    """Read one numeric array and its timestamps. A .npy file is memory-mapped.

    Parameters
    ----------
    source
        The file, and optionally a recipe's reader for it.
    variable
        The array's name in a .npz or .mat file. Not needed if the file has only one array besides
        timestamps and scalars.

    Returns
    -------
    TimedArray
        The array in its stored dtype. If the file has a timestamp variable of the length of one
        axis, that axis is moved to the front.
    """
    path = source.path
    try:
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")
        with warnings.catch_warnings(action="ignore"):
            variables = _load_variables(source)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except NotImplementedError:
        raise InputError(f"{path}: not a supported format; in MATLAB, save with -v7") from None
    except Exception as error:  # The loaders propagate any error of zipfile, zlib and struct.
        cause = "it holds pickled objects" if "pickle" in str(error) else str(error)[:200]
        raise InputError(f"{path}: not a readable {path.suffix} file ({cause})") from None
    numeric = {name: array for name, array in variables.items() if array.dtype.kind in "biuf"}
    values = numeric[_select_variable(numeric, variable, path)]
    if not values.size:
        raise InputError(f"{path}: the array is empty")
    other_names = tuple(
        name
        for name, array in numeric.items()
        if array is not values and array.size > 1 and not is_time_name(name)
    )
    for name, timestamps in numeric.items():
        if is_time_name(name) and timestamps is not values and timestamps.size in values.shape:
            time_first = np.moveaxis(values, values.shape.index(timestamps.size), 0)
            return TimedArray(time_first, timestamps.ravel().astype(float), name, None, other_names)
    rates = (
        float(array.item())
        for name, array in numeric.items()
        if _RATE_NAME.fullmatch(name) and array.size == 1 and 1e-4 < array.item() < 1e7
    )
    return TimedArray(np.atleast_1d(values), rate=next(rates, None), other_names=other_names)


def _load_variables(source: Source) -> dict[str, Array]:
    path, suffix = source.path, source.path.suffix.lower()
    if source.reader:
        return {_UNNAMED: resolve_name(source.reader)(path)}
    if suffix in HTK_SUFFIXES:
        return _read_htk(path)
    if suffix == ".mat":
        from scipy.io import loadmat

        items = loadmat(path).items()
        return {name: np.asarray(value) for name, value in items if not name.startswith("__")}
    if suffix == ".npz":
        with path.open("rb") as file, np.load(file) as archive:
            return dict(archive)
    return {_UNNAMED: np.load(path, mmap_mode="r")}


def _select_variable(arrays: Mapping[str, Array], variable: str | None, path: Path) -> str:
    """Return `variable`, or else the only name that is neither timestamps nor a scalar."""
    if _UNNAMED in arrays:
        return _UNNAMED
    if variable and variable in arrays:
        return variable
    if not arrays:
        raise InputError(f"{path}: holds no array of numbers")
    data_names = [
        name for name, array in arrays.items() if array.size > 1 and not is_time_name(name)
    ]
    if variable is None and len(candidates := data_names or list(arrays)) == 1:
        return candidates[0]
    cause = f"has no array named {variable}" if variable else "holds several arrays"
    raise InputError(f"{path}: {cause}; set the stream's variable to one of {', '.join(arrays)}")


def _read_htk(path: Path) -> dict[str, Array]:
    """Read an HTK parameter file: a 12-byte header, then big-endian float32 or int16."""
    data = path.read_bytes()
    frame_count, period, frame_bytes, parameter_kind = _HTK_HEADER.unpack_from(data)
    body, body_bytes = data[_HTK_HEADER.size :], frame_count * frame_bytes
    # A 2-byte checksum may follow the frames.
    if min(frame_count, period, frame_bytes) <= 0 or len(body) - body_bytes not in (0, 2):
        raise InputError(f"{path}: truncated, or not an HTK file: its header and size disagree")
    if parameter_kind & _HTK_COMPRESSED_FLAG:
        scale, bias = np.frombuffer(body, ">f4", frame_bytes).reshape(2, -1)
        quantized = np.frombuffer(body, ">i2", body_bytes // 2).reshape(frame_count, -1)[4:]
        values = (quantized + bias) / scale
    elif parameter_kind & 0o77 in _HTK_INTEGER_KINDS:
        values = np.frombuffer(body, ">i2", body_bytes // 2).reshape(frame_count, -1)
    else:
        values = np.frombuffer(body, ">f4", body_bytes // 4).reshape(frame_count, -1)
    return {_UNNAMED: values.astype(np.float32), "time_s": np.arange(len(values)) * (period / 1e7)}
