"""Reads through the NetCDF library the files that the native readers cannot, one slab at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import netCDF4
import numpy as np

from sstclim import _native
from sstclim.errors import BadFileError
from sstclim.library_lock import LIBRARY_LOCK
from sstclim.model import Coding, DataFile, Selection
from sstclim.read.forms import array_form

SLAB_BYTES = 16 << 20


class Slab(NamedTuple):
    input: _native.Input
    days: list[int]  # indexes into the days asked for


@contextlib.contextmanager
def _variable(file: DataFile) -> Iterator[Any]:
    try:
        status = os.stat(file.path)
        if (status.st_size, status.st_mtime_ns) != (file.size, file.mtime_ns):
            raise BadFileError(file.path, "changed during the run")
        with LIBRARY_LOCK, netCDF4.Dataset(file.path) as dataset:
            variable = dataset[file.layout.variable]
            variable.set_auto_maskandscale(False)
            if dataset.data_model.startswith("NETCDF4"):
                variable.set_var_chunk_cache(size=SLAB_BYTES)
            yield variable
        # The library gives zeros for the part of a NetCDF3 file that is cut off under it.
        if os.stat(file.path).st_size < file.size:
            raise BadFileError(file.path, "changed during the run")
    except BadFileError:
        raise
    except (OSError, RuntimeError, IndexError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadFileError(file.path, f"cannot be read ({reason})") from None


def chunk_shape(file: DataFile) -> tuple[int, ...] | None:
    with _variable(file) as variable:
        shape = variable.chunking()
    return tuple(shape) if isinstance(shape, list) else None


def slabs(
    file: DataFile, days: list[tuple[int, ...]], where: Selection, coding: Coding
) -> Iterator[Slab]:
    """Arrays that hold `where` at the time steps of these days."""
    layout = file.layout
    left, right = where.spans[0][0], where.spans[-1][1]
    step_bytes = (where.bottom - where.top) * (right - left) * int(layout.decoding.dtype[2:])
    with _variable(file) as variable:
        for first, end, members in _group(days, max(SLAB_BYTES // step_bytes, 1)):
            cuts = {"t": (first, end), "y": (where.top, where.bottom), "x": (left, right)}
            level = (layout.level, layout.level + 1)
            ranges = zip(layout.axes, layout.shape)
            index = [slice(*cuts.get(axis, level if size > 1 else (0, 1))) for axis, size in ranges]
            stored = np.asarray(variable[tuple(index)])
            stored = np.ascontiguousarray(stored, stored.dtype.newbyteorder("<"))
            decoding = dataclasses.replace(layout.decoding, dtype=f"<{layout.decoding.dtype[1:]}")
            shape = stored.shape if layout.axes else ()
            part = dataclasses.replace(layout, shape=shape, decoding=decoding, level=0)
            slab = _native.Input(array_form(part, coding), os.fsencode(file.path), -1, 0, 0)
            slab.set_memory(stored, (first, where.top, left))
            yield Slab(slab, members)


def _group(days: list[tuple[int, ...]], most: int) -> list[tuple[int, int, list[int]]]:
    """Ranges of time steps that hold whole days, and at most `most` steps where they can."""
    groups: list[tuple[int, int, list[int]]] = []
    for index in sorted(range(len(days)), key=lambda index: min(days[index])):
        low, high = min(days[index]), max(days[index]) + 1
        if groups and low <= groups[-1][1] and high - groups[-1][0] <= most:
            first, end, members = groups[-1]
            members.append(index)
            groups[-1] = (first, max(end, high), members)
        else:
            groups.append((low, high, [index]))
    return groups
