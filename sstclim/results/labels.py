"""How a result is recognised on the disk: as sstclim's own, of some kind, and of a certain job."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Collection
from typing import Any, BinaryIO, NamedTuple

from sstclim.core.files import HDF5_SIGNATURE, LIBRARY_LOCK, digest, writing
from sstclim.core.outputs import Draft, Kind

FINGERPRINT, SKIPPED = "sstclim_fingerprint", "sstclim_skipped"

# The kinds of result. All but a baseline name theirs in the attribute `sstclim_product`.
BASELINE, EVENTS, YEARLY, CATEGORIES = "baseline", "events", "yearly", "categories"
ANOMALY, DHW = "anomaly", "dhw"
EXTRACT = "extract"
OBJECTS, TRACKS, LABELS = "objects", "tracks", "labels"
RMSE = "errors"  # a report of `sstclim validate`
AREA, TREND = "area", "trend"
DATA = "data"  # no result

_TRACES = (b"sstclim_format", b"-day windows, ")  # the second lies near the start of a baseline
_NANOSECONDS = 10**9


class Fingerprint(NamedTuple):
    """Three digests, by which a later run can tell whether a result still holds."""

    settings: str
    inputs: str
    excluded: str  # the files that proved bad while being read

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def job(self) -> str:
        """What results share that differ only in the bad files that they leave out."""
        return digest(self.settings, self.inputs)


OWN_SERIES = Fingerprint("series", "", "")  # the stamp of any table of one cell
OWN_LAYERS = Fingerprint("layers", "", "")  # and of any whose last columns are those of layers


class Label(NamedTuple):
    """What a NetCDF result, or a shard's part of any result, says of itself."""

    product: str  # empty if the file is too damaged to say
    fingerprint: Fingerprint | None = None
    skipped: tuple[str, ...] = ()  # the paths behind the fingerprint's last digest
    compress: int = 0


def label_attributes(fingerprint: Fingerprint, skipped: Collection[str]) -> dict[str, str]:
    attributes = {FINGERPRINT: str(fingerprint)}
    if skipped:
        attributes[SKIPPED] = json.dumps(sorted(skipped))
    return attributes


def label_line(fingerprint: Fingerprint, skipped: Collection[str]) -> bytes:
    """The first line of a part of a table, which has no attributes."""
    return json.dumps(label_attributes(fingerprint, skipped)).encode() + b"\n"


def read_label(raw: BinaryIO) -> Label | None:
    """Returns None for a file that sstclim did not write. Text is left at its second line."""
    start = raw.read(len(HDF5_SIGNATURE))
    raw.seek(0)
    if start != HDF5_SIGNATURE:
        try:
            return _label_of(json.loads(raw.readline(1 << 24)))
        except (ValueError, TypeError, AttributeError, RecursionError):
            return None

    import h5py

    try:
        # Through Python's file, without HDF5's own lock: Lustre often has none.
        with LIBRARY_LOCK, h5py.File(raw, "r") as file:
            # The NetCDF library signs its files, and xarray and CDO copy our attributes into them.
            if "sstclim_format" not in file.attrs or "_NCProperties" in file.attrs:
                return None
            names = {"sstclim_product", FINGERPRINT, SKIPPED}.intersection(file.attrs)
            label = _label_of({name: file.attrs[name] for name in names})
            compress = file["seas"].compression_opts if "seas" in file else 0
            return label._replace(compress=compress or 0)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, AttributeError):
        raw.seek(0)
        header = raw.read(1 << 20)
        is_ours = any(trace in header for trace in _TRACES) and b"_NCProperties" not in header
        return Label("") if is_ours else None


def _label_of(attributes: dict[str, Any]) -> Label:
    texts = {name: os.fsdecode(value) for name, value in attributes.items()}
    fingerprint = Fingerprint(*texts[FINGERPRINT].split("-")) if FINGERPRINT in texts else None
    skipped = tuple(json.loads(texts.get(SKIPPED, "[]")))
    return Label(texts.get("sstclim_product", BASELINE), fingerprint, skipped)


def label_at(path: str) -> Label | None:
    try:
        with open(path, "rb", opener=_without_waiting) as raw:
            return read_label(raw)
    except OSError:
        return None


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # for the writer of a pipe


def result_kind(noun: str, product: str, heading: bytes = b"", needs_mark: bool = False) -> Kind:
    """The kind of a NetCDF product. If it may be CSV too, `heading` matches its first line.

    A table that `needs_mark` must also be unchanged since it was stamped with OWN_SERIES.
    """

    def recognise(raw: BinaryIO) -> object:
        if raw.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
            raw.seek(0)
            if is_table_of_layers(os.fstat(raw.fileno())):
                return heading and re.match(heading + b",", raw.readline(1 << 16))
            if needs_mark and not _is_stamped(os.fstat(raw.fileno()), OWN_SERIES):
                return None
            return heading and re.fullmatch(heading + rb"\n", raw.readline(1 << 16))
        raw.seek(0)
        label = read_label(raw)
        return label if label and label.product in (product, "") else None

    return Kind(noun, recognise, endings=(".nc", ".csv") if heading else (".nc",))


def stamp(draft: Draft, fingerprint: Fingerprint) -> None:
    """Marks a finished table, which has no place for a label, in the nanoseconds of its time."""
    now = time.time_ns()
    marked = now - (now - _stamp_of(fingerprint)) % _NANOSECONDS
    with writing(draft.output.path):
        os.utime(draft.descriptor, ns=(now, marked))


def holds_result(path: str, fingerprint: Fingerprint, compress: int = 0) -> bool:
    """Whether the file is the finished result with this fingerprint."""
    label = label_at(path)
    if label:
        return (label.fingerprint, label.compress) == (fingerprint, compress)
    return os.path.isfile(path) and _is_stamped(os.stat(path), fingerprint)


def is_table_of_layers(status: os.stat_result) -> bool:
    return _is_stamped(status, OWN_LAYERS)


def _is_stamped(status: os.stat_result, fingerprint: Fingerprint) -> bool:
    return status.st_mtime_ns % _NANOSECONDS == _stamp_of(fingerprint)


def _stamp_of(fingerprint: Fingerprint) -> int:
    """Gives a stamp's nanoseconds. They are never 0, as on a file system of whole seconds."""
    return 1 + int(digest(*fingerprint), 16) % (_NANOSECONDS - 1)
