"""The European Data Format, with EDF+ and BioSemi's 24-bit BDF, through `edfio`."""

import re
from datetime import UTC, date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.media.devices.channels import deduplicate_names, select_channels
from polycue.media.devices.limits import check_value_count, report_damaged_file
from polycue.media.tables.samples import Samples
from polycue.settings import Stream

if TYPE_CHECKING:
    from edfio import Bdf, Edf

FORMAT_NAME = "EDF or BDF"
SIGNATURE = re.compile(r"BIOSEMI|0 {7}[^\r\n]{0,160}?(?:[ \d]\d[.:][ \d]\d[.:][ \dy]{2}){2}")
_ANONYMIZED_DATE = date(1985, 1, 1)


def read_samples(path: Path, stream: Stream) -> list[Samples]:
    """Read the signals in their physical units, on the times of the fastest.

    Each sample of a slower signal is in the nearest row, and its other rows are NaN.
    """
    import edfio

    with report_damaged_file(path, FORMAT_NAME):
        with path.open("rb") as file:
            header = file.read(256)
        is_bdf = header.startswith(b"\xff")
        if is_bdf:  # It is decoded at once, whereas an EDF file is memory-mapped.
            check_value_count(path.stat().st_size // 3, path)
        edf = (edfio.read_bdf if is_bdf else edfio.read_edf)(path, header_encoding="latin-1")
        record_count, stated_count = edf.num_data_records, int(header[236:244])
        if record_count < stated_count:
            raise InputError(f"{path}: truncated to {record_count} of {stated_count} data records")
        names = deduplicate_names(signal.label for signal in edf.signals)
        indices, omitted = select_channels(names, stream)
        signals = [edf.signals[index] for index in indices]
        if not signals or not edf.data_record_duration > 0:
            raise InputError(f"{path}: holds no signals, only annotations or triggers")
        rows_per_record = max(signal.samples_per_data_record for signal in signals)
        check_value_count(record_count * rows_per_record * len(signals), path)
        values = np.full((record_count, rows_per_record, len(signals)), np.nan, np.float32)
        for column, signal in enumerate(signals):
            count = signal.samples_per_data_record
            rows = np.rint(np.arange(count) * (rows_per_record / count)).astype(int)
            values[:, rows, column] = signal.data.reshape(record_count, count)
        rate = rows_per_record / edf.data_record_duration
        times = None
        if edf.reserved.endswith("+D") and record_count:
            times = np.add.outer(
                _read_record_onsets(edf), np.arange(rows_per_record) / rate
            ).ravel()
        return [
            Samples(
                "BDF" if is_bdf else "EDF",
                [names[index] for index in indices],
                values.reshape(-1, len(signals)),
                times,
                rate=rate,
                clock_start=_read_clock_start(edf),
                omitted=omitted,
            )
        ]


def _read_record_onsets(edf: Edf | Bdf) -> Array:
    """Return the seconds from the first data record to each, in a file with interruptions."""
    # `edfio` has no public access to the annotation that starts each record.
    records = edf._timekeeping_signal.digital.reshape(edf.num_data_records, -1)
    onsets = np.array([float(record.tobytes().partition(b"\x14")[0]) for record in records])
    return np.asarray(onsets - onsets[0])


def _read_clock_start(edf: Edf | Bdf) -> float | None:
    """Return the start in Unix seconds, as if in UTC; None if it is anonymised or malformed."""
    try:
        start = edf.startdatetime
    except ValueError:
        return None
    return None if start.date() == _ANONYMIZED_DATE else start.replace(tzinfo=UTC).timestamp()
