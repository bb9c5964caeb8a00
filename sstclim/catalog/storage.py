"""From where a header puts a variable to the storage that the reader threads understand."""

from __future__ import annotations

import math

from sstclim.catalog.header import RawStorage, pack
from sstclim.model import Chunked, Contiguous, Layout


def find_storage(layout: Layout, raw: RawStorage) -> Contiguous | Chunked | None:
    if raw is None:
        return None
    if len(raw) == 2:
        return _contiguous(layout, *raw)
    shape, filters, fill, index = raw
    return Chunked(shape, filters, fill or _missing_value(layout), index)


def _contiguous(layout: Layout, start: int, record_bytes: int) -> Contiguous | None:
    """None unless the cells of a step follow each other, row by row."""
    item = int(layout.decoding.dtype[2])
    strides = [item * math.prod(layout.shape[at + 1 :]) for at in range(len(layout.shape))]
    if record_bytes:
        strides[0] = record_bytes
    sizes, stride = dict(zip(layout.axes, layout.shape)), dict(zip(layout.axes, strides))
    rows, cols = sizes.get("y", 1), sizes.get("x", 1)
    if (cols > 1 and stride["x"] != item) or (rows > 1 and stride["y"] != cols * item):
        return None
    step_bytes = stride["t"] if sizes.get("t", 1) > 1 else rows * cols * item
    return Contiguous(start + layout.level * stride.get("z", 0), step_bytes)


def _missing_value(layout: Layout) -> bytes:
    """With filling turned off, an unwritten chunk has no values at all: it must not read as 0."""
    dtype, missing = layout.decoding.dtype, layout.decoding.missing
    if dtype[1] == "f":
        return pack(dtype, math.nan)
    # A 64-bit mark has been rounded to float64, which may have lifted it out of its type.
    greatest = 256 ** int(dtype[2]) // (2 if dtype[1] == "i" else 1) - 1
    return pack(dtype, min(missing[0], greatest) if missing else 0)
