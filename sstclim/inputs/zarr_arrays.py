"""One array of a Zarr store, as a variable. The package zarr decodes its chunks, one at a time."""

from __future__ import annotations

import base64
import contextlib
import functools
import itertools
import json
import math
import os
import re
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Optional

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.core.errors import BadFileError, InputError, SstclimError
from sstclim.inputs.decoding import is_number, make_attributes
from sstclim.inputs.variables import ATTRIBUTES, Variable, is_coordinate, is_latitude, is_longitude
from sstclim.inputs.zarr_objects import Folder, Remote
from sstclim.machine.threads import in_order

if TYPE_CHECKING:
    from sstclim.inputs.zarr_library import Opened

FETCHES_AT_ONCE = 16  # of small objects, such as metadata

_CACHED_INDEXES = 32  # of shards
_BLOSC_SIZE = struct.Struct("<12xI")
_TIME_UNITS = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_TIME_UNITS.update(ms="milliseconds", us="microseconds", ns="nanoseconds")

Document = dict[str, Any]
Box = tuple[slice, ...]
Fetch = Callable[[str, int, Optional[int]], Optional[bytes]]  # as `Folder.get`


class ZarrArray:
    """Indexed by slices, it gives numbers as they are stored, but always little-endian."""

    def __init__(
        self, objects: Folder | Remote, name: str, document: Document, attributes: Document
    ) -> None:
        self.objects, self.name = objects, name
        self.document, self.attributes = document, attributes
        self.format: int = document["zarr_format"]
        self.shape = tuple(map(int, document["shape"]))
        if self.format == 2:
            self._object_shape = self.chunks = tuple(document["chunks"])
            codecs = [each["id"] for each in (document["compressor"],) if each]
        else:
            grid, first = document["chunk_grid"]["configuration"], document["codecs"][0]
            self._object_shape = self.chunks = tuple(grid["chunk_shape"])
            codecs = [each["name"] for each in document["codecs"]]
            if first["name"] == "sharding_indexed":
                self.chunks = tuple(first["configuration"]["chunk_shape"])
        if len(self.chunks) != len(self.shape) or min(self.chunks, default=1) < 1:
            raise ValueError("its chunks do not fit its shape")
        self.is_sharded = self.chunks != self._object_shape
        self._is_blosc = bool(codecs) and codecs[-1].endswith("blosc")
        self._stored_type = _stored_type(document)
        self.variable = self._describe()
        self.has_absent_chunks = False  # since it was last confirmed
        self.bytes_read = 0
        self._opened: Opened | None = None
        self._shared_as: tuple[bytes, int, int] | None = None
        self._index = functools.lru_cache(_CACHED_INDEXES)(objects.get)

    def _describe(self) -> Variable:
        given, stored = dict(self.attributes), self._stored_type
        names = self.document.get("dimension_names") or given.get("_ARRAY_DIMENSIONS") or ()
        dtype = ""
        if stored.kind == "M" and (unit := _TIME_UNITS.get(np.datetime_data(stored)[0])):
            dtype = "<i8"
            given.update(units=f"{unit} since 1970-01-01", calendar="proleptic_gregorian")
        elif stored.str[1:] == "f2":
            dtype = "<f4"
        elif is_number(stored.str):
            dtype = stored.newbyteorder("<").str
        if not dtype or len(names) != len(self.shape) or not all(names):
            dtype = dtype if not self.shape else ""

        def variable() -> Variable:
            typed = {key: _typed(key, given[key], dtype) for key in ATTRIBUTES if key in given}
            dimensions = tuple(map(str, names))[: len(self.shape)]
            return Variable(self.name, dtype, self.shape, dimensions, make_attributes(typed))

        # xarray keeps _FillValue there. But 0 is also zarr's default, and the equator is no gap.
        fill = self.document.get("fill_value")
        if self.format == 2 and fill is not None and (fill or not is_coordinate(variable())):
            given.setdefault("_FillValue", fill)
        return variable()

    @property
    def lacks_dimensions(self) -> bool:
        return is_number(self._stored_type.str) and not self.variable.dtype

    @property
    def fill(self) -> Any:
        """Gives the number in an absent chunk."""
        fill = self.open().fill_value
        return 0 if fill is None else fill

    @property
    def object_counts(self) -> list[int]:
        return [-(-size // each) for size, each in zip(self.shape, self._object_shape)]

    def key_of(self, place: Sequence[int]) -> str:
        """Names the chunk or shard at a place among `object_counts`."""
        words, separator = list(map(str, place)), self.document.get("dimension_separator") or "."
        if self.format == 3:
            encoding = self.document["chunk_key_encoding"]
            is_default = encoding["name"] == "default"
            words = ["c", *words] if is_default else words
            usual = "/" if is_default else "."
            separator = encoding.get("configuration", {}).get("separator", usual)
        return f"{self.name}/{separator.join(words) or 0}"

    def __getitem__(self, box: Any) -> NDArray[Any]:
        """Any thread may call this. `...` stands for all."""
        if box is ...:
            box = (slice(None),) * len(self.shape)
        box = tuple(slice(*each.indices(size)[:2]) for each, size in zip(box, self.shape))
        self.open()
        # Small chunks mostly cost the wait for them. A coordinate may have one for each day.
        threads = FETCHES_AT_ONCE if math.prod(self.chunks) < 1 << 16 else 1
        values = self._joined(box, lambda parts: in_order(self._decode, parts, threads, threads))
        return self._without_fill(values) if self.has_absent_chunks else values

    def _without_fill(self, values: NDArray[Any]) -> NDArray[Any]:
        """An axis has no value twice, so a fill of 0 that repeats is no equator or meridian."""
        variable = self.variable
        is_axis = variable.dimensions == (self.name,) and values.dtype.kind == "f"
        if not (is_axis and (is_latitude(variable) or is_longitude(variable))):
            return values
        is_fill = values == self.fill
        return np.where(is_fill, np.nan, values) if is_fill.sum() > 1 else values

    def read(self, box: Box) -> NDArray[Any]:
        """Does the same on the calling thread, which must not be running an event loop."""
        return self._joined(box, lambda parts: map(self._decode, parts))

    def _joined(
        self, box: Box, decode: Callable[[list[Box]], Iterator[NDArray[Any]]]
    ) -> NDArray[Any]:
        parts = list(itertools.product(*map(cut_at_edges, box, self.chunks)))
        if len(parts) == 1:
            (whole,) = decode(parts)
            return whole
        whole = np.empty(_shape_of(box), self.variable.dtype or object)
        for part, values in zip(parts, decode(parts)):
            whole[_within(part, box)] = values
        return whole if self.variable.dtype else np.array(whole.tolist())

    def share_chunks(self, size: int, digest: int) -> None:
        """Lets its chunks be kept for other layers' runs, which find the same `status`."""
        self._shared_as = os.fsencode(f"{self.objects.path}/{self.name}"), size, digest

    def _decode(self, part: Box) -> NDArray[Any]:
        """Gives a part of one chunk."""
        if not (self._shared_as and _native.room_for_chunks()):
            return self._decode_afresh(part)
        number, chunk = 0, []
        for each, side, size in zip(part, self.chunks, self.shape):
            place = each.start // side
            number = number * -(-size // side) + place
            chunk.append(slice(place * side, min((place + 1) * side, size)))
        values = self._kept_chunk((*self._shared_as, number), tuple(chunk))
        # A copy, since a view would hold the whole chunk in memory.
        return values[_within(part, chunk)].copy()

    def _kept_chunk(self, key: tuple[bytes, int, int, int], chunk: Box) -> NDArray[Any]:
        """An absent chunk is kept as no bytes, so that every layer learns of its absence."""
        shape, fill = _shape_of(chunk), np.array(self.fill).astype(self.variable.dtype)
        kept = _native.find_chunk(key)
        if kept is None:
            values = np.ascontiguousarray(self._decode_afresh(chunk))
            bits = f"u{fill.itemsize}"
            is_absent = self.has_absent_chunks and (values.view(bits) == fill.view(bits)).all()
            _native.offer_chunk(key, b"" if is_absent else values.ravel().view(np.uint8))
            return values
        if not kept.size:
            self.has_absent_chunks = True
            return np.broadcast_to(fill, shape)
        return np.frombuffer(kept, fill.dtype).reshape(shape)

    def _decode_afresh(self, part: Box) -> NDArray[Any]:
        opened = self.open()
        try:
            values = np.asarray(opened.read(part))
        except (SstclimError, MemoryError):
            raise
        except Exception:  # each codec has its own kinds
            place = [each.start // size for each, size in zip(part, self._object_shape)]
            raise self._damaged(self.key_of(place)) from None
        if self.variable.dtype:
            return values.astype(self.variable.dtype, copy=False)
        return values if values.dtype.kind in "SU" else np.array(values.tolist())

    def _damaged(self, key: str) -> BadFileError:
        return BadFileError(self.objects.path, f"has a damaged chunk, {key}")

    def _fetch(self, key: str, start: int, end: int | None) -> bytes | None:
        get = self._index if start < 0 else self.objects.get
        content = get(key, start, end)
        if content is None:
            if start > 0:  # the shard's index has just been read
                raise BadFileError(self.objects.path, "changed during the run")
            self.has_absent_chunks = True
            return None
        expected = -start if start < 0 else end and end - start
        if self._is_blosc and not expected:  # Blosc would read past the end of a truncated chunk
            (expected,) = _BLOSC_SIZE.unpack_from(content)
        if len(content) < (expected or 1):
            raise self._damaged(key)
        self.bytes_read += len(content)
        return content

    def open(self) -> Opened:
        """The first call changes the filters of warnings, so it comes before any threads start."""
        self._opened = self._opened or self._open()
        return self._opened

    def _open(self) -> Opened:
        from sstclim.inputs.zarr_library import open_array

        document = self.document
        try:
            if re.search(r'"(id|name)": "(numcodecs\.)?pickle"', json.dumps(document)):
                raise ValueError("it is pickled, and could run any code")
            if self.format == 2 and document.get("fill_value") is None and self.variable.dtype:
                document = {**document, "fill_value": 0}  # as zarr 3 assumes when it writes
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that other programs may lack a codec or type
                return open_array(self.name, document, self._fetch)
        except (ValueError, TypeError, LookupError, ImportError, NotImplementedError) as error:
            raise InputError(
                f"{self.objects.path} stores {self.name} in a way that zarr cannot read here "
                f"({error}). Install the codec or a newer zarr, or save the data again."
            ) from None


def cut_at_edges(extent: slice, step: int) -> list[slice]:
    edges = range(extent.start - extent.start % step, extent.stop, step)
    return [slice(max(edge, extent.start), min(edge + step, extent.stop)) for edge in edges]


def _shape_of(box: Box) -> list[int]:
    return [each.stop - each.start for each in box]


def _within(part: Box, whole: Sequence[slice]) -> Box:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, whole))


def _stored_type(document: Document) -> np.dtype[Any]:
    name = document.get("dtype") or document["data_type"]
    if isinstance(name, dict) and name.get("name") == "numpy.datetime64":
        name = "M8[{scale_factor}{unit}]".format(**name["configuration"])
    with contextlib.suppress(TypeError, ValueError):
        dtype: np.dtype[Any] = np.dtype(name if isinstance(name, str) else object)
        if dtype.kind != "M" or np.datetime_data(dtype)[1] == 1:
            return dtype
    return np.dtype(object)


def _typed(key: str, value: Any, dtype: str) -> Any:
    """JSON has lost the types of numbers. This gives them those that they would have in NetCDF."""
    if key == "_FillValue" and isinstance(value, str) and re.fullmatch(r"[\w+/]{11}=", value):
        return struct.unpack("<d", base64.b64decode(value))[0]  # xarray's float in format 3
    members = value if isinstance(value, list) else [value]
    if not all(type(each) in (int, float) for each in members):
        return " ".join(map(str, members)) if value is not None else None
    numbers = np.array(members)
    # A scale of 0.009999999776482582 was a float32, and means 0.01.
    narrow = "<f4" if numbers.dtype.kind == "f" else dtype if "i" in dtype else numbers.dtype
    with np.errstate(over="ignore"):
        narrowed = numbers.astype(narrow)
    return narrowed if np.array_equal(narrowed, numbers) else numbers
