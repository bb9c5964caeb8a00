"""Describes layouts to the native readers, which know only time, row and column."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

from sstclim import _native, libdeflate
from sstclim.model import DEFLATE, Chunked, Coding, Decoding, Layout

Triple = tuple[int, int, int]

MEAN_CELLS = 1 << 17  # whose steps a thread averages at a time, unless a row or a chunk has more


def along(layout: Layout, values: Sequence[int], default: int) -> Triple:
    """Of one value a dimension, those of time, row and column."""
    by_axis = dict(zip(layout.axes, values))
    return by_axis.get("t", default), by_axis.get("y", default), by_axis.get("x", default)


def to_samples(decoding: Decoding, coding: Coding) -> tuple[float, float]:
    """The scale and offset from a file's numbers to the pool's samples."""
    if coding.shift is not None:
        sign = math.copysign(1, decoding.scale)
        return sign, sign * coding.shift
    per_unit = 1 / coding.scale
    return decoding.scale * per_unit, decoding.offset * per_unit


def contiguous_form(layout: Layout, coding: Coding) -> _native.Form:
    box = along(layout, layout.shape, 1)
    return _form(layout.decoding, coding, box, (0, box[2], 1), 0)


def array_form(layout: Layout, coding: Coding) -> _native.Form:
    """For the whole variable in row-major order."""
    return _box_form(layout, coding, layout.shape, _levels(layout))


def chunked_form(layout: Layout, coding: Coding, storage: Chunked) -> _native.Form:
    levels = _levels(layout)
    form = _box_form(layout, coding, storage.shape, [a % n for a, n in zip(levels, storage.shape)])
    strides = _strides([-(-size // each) for size, each in zip(layout.shape, storage.shape)])
    form.set_chunks(
        along(layout, strides, 0),
        sum(at // each * stride for at, each, stride in zip(levels, storage.shape, strides)),
        chunk_bytes(layout, storage.shape),
        storage.filters,
        storage.fill,
        os.fsencode(libdeflate.library_path()) if DEFLATE in storage.filters else b"",
    )
    return form


def chunk_bytes(layout: Layout, shape: Sequence[int]) -> int:
    return math.prod(shape) * int(layout.decoding.dtype[2:])


def _levels(layout: Layout) -> list[int]:
    """Where the data starts along each dimension."""
    held = zip(layout.axes, layout.shape)
    return [layout.level if axis == "z" and size > 1 else 0 for axis, size in held]


def _strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _box_form(layout: Layout, coding: Coding, shape: Sequence[int], at: list[int]) -> _native.Form:
    strides = _strides(shape)
    start = sum(place * stride for place, stride in zip(at, strides))
    box, steps = along(layout, shape, 1), along(layout, strides, 1)
    return _form(layout.decoding, coding, box, steps, start)


def _form(
    decoding: Decoding, coding: Coding, box: Triple, strides: Triple, start: int
) -> _native.Form:
    missing = sorted({value for value in decoding.missing if not math.isnan(value)})
    scale, offset = to_samples(decoding, coding)
    low, high = decoding.valid_min, decoding.valid_max
    return _native.Form(
        decoding.dtype, coding.exact, scale, offset, low, high, missing, box, strides, start
    )
