"""The front end for arrays, which needs no xarray.

An array's archive is made from its labels, so that a lazy array stays lazy. It is given the values
later: in memory or, if memory cannot hold them, in a temporary file.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.files import Scratch, write_array, writing
from sstclim.core.grid import Grid
from sstclim.core.storage import Contiguous, DataFile, Decoding, InMemory, Layout, Source, Units
from sstclim.inputs.archive import Archive, archive_of
from sstclim.inputs.contents import Contents
from sstclim.inputs.decoding import find_full_decoding, valid_numbers
from sstclim.inputs.levels import Choice
from sstclim.inputs.sampling import check_header
from sstclim.inputs.times import Times
from sstclim.inputs.units import in_units, judge_units
from sstclim.inputs.variables import Variable, refusals_about

if TYPE_CHECKING:
    import xarray

# xarray takes these out of the attributes when it applies them.
_ENCODING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_SEARCHED_VALUES = 1 << 16  # at a time, for a sample
_SAMPLED_VALUES = 2048
_GLANCE_STRIDE = 32  # cells
_BOX_SHARE = 1 / 16  # of the free memory
_MOST_BOX_BYTES = 256 << 20


class Picking(NamedTuple):
    """How an array's values were picked from its source, and how its steps become days."""

    choice: Choice = Choice()
    notes: tuple[str, ...] = ()
    daily_stat: str = "mean"


_PLAIN = Picking()


def subject_of(variable: Variable) -> str:
    """Gives what stands for an array in messages, as a path does for a file."""
    return f"The array {variable.name}"


def row_of_cells(count: int) -> Grid:
    """Gives a grid for cells whose places do not matter."""
    return Grid(1, count, (), ())


def array_archive(
    variable: Variable,
    times: Times,
    grid: Grid,
    pieces: Iterable[NDArray[Any]] = (),
    picking: Picking = _PLAIN,
) -> Archive:
    """Makes an archive without values. `pieces` of them are looked at if the units are in doubt."""
    decoding = Decoding(variable.dtype)
    notes: tuple[str, ...] = ()
    # On a decoded array, a valid range may be left over from other units, so it is not applied.
    if any(key in variable.attributes for key in _ENCODING):
        with refusals_about(subject_of(variable)):
            decoding, notes = find_full_decoding(variable)
    layout = Layout(variable.name, (len(times.instants), grid.rows, grid.cols), "tyx", decoding)
    file = DataFile(subject_of(variable), 0, 0, layout, None)
    contents = Contents(
        file,
        variable,
        grid,
        times,
        lambda _: sample_of(pieces, decoding),
        (*notes, *picking.notes),
        picking.choice,
        has_values=False,
    )
    return archive_of(contents, picking.daily_stat)


def needs_values_for_units(archive: Archive) -> bool:
    return _file(archive).layout.units is None


def readable(archive: Archive, values: NDArray[Any]) -> NDArray[Any]:
    """Gives the array's numbers in a type that the readers know."""
    return _readable(values, _file(archive).layout.decoding)


def has_value(source: Source, numbers: NDArray[Any]) -> bool:
    """Says whether one step of an array is anything but missing. A few cells mostly tell."""
    decoding = source.file.layout.decoding
    cells = np.atleast_1d(numbers)
    few = cells[(slice(None, None, _GLANCE_STRIDE),) * cells.ndim]
    return any(valid_numbers(decoding, _readable(each, decoding)).size for each in (few, cells))


def with_values(archive: Archive, variable: Variable, values: NDArray[Any]) -> Archive:
    """Gives an archive its `values[step, cell]`."""
    values = np.ascontiguousarray(readable(archive, values))
    file = _holding(archive, len(values), values.dtype.str)._replace(storage=InMemory(values))
    pieces = (values[steps] for steps in steps_to_sample(*values.shape))
    return _with_file(archive, variable, file, lambda: sample_of(pieces, file.layout.decoding))


def with_spooled_values(
    archive: Archive,
    variable: Variable,
    array: xarray.DataArray,
    dims: Sequence[Hashable],
    room: int,
    scratch: Scratch,
) -> Archive:
    """Copies a lazy array into a temporary file in the order of `dims`, of which time is first.

    The file is then read as any other, and each of the array's chunks is computed only once.
    """
    shape = [array.sizes[dim] for dim in dims]
    most = int(min(_BOX_SHARE * room, _MOST_BOX_BYTES)) // array.dtype.itemsize
    order = [array.dims.index(dim) for dim in dims]
    descriptor, decoding = scratch.descriptor(), _file(archive).layout.decoding
    sample: list[float] = []
    for box in _boxes([_edges(array, dim) for dim in dims], most):
        # Transposed after it is loaded: xarray's lazy transpose is slow.
        values = array.variable.isel(dict(zip(dims, box))).values.transpose(order)
        values = np.ascontiguousarray(_readable(values, decoding))
        if not sample:
            pieces = (values[steps] for steps in steps_to_sample(len(values), values[0].size))
            sample = sample_of(pieces, decoding)
        with writing(scratch.name):
            _write_box(descriptor, values, [each.start for each in box], shape)
    storage = Contiguous(0, archive.grid.cells * values.itemsize)
    file = _holding(archive, shape[0], values.dtype.str)
    file = file._replace(storage=storage, descriptor=descriptor)
    return _with_file(archive, variable, file, lambda: sample)


def steps_to_sample(steps: int, cells: int) -> list[slice]:
    """Cuts an array's time steps into pieces, to be searched for values one after another."""
    count = math.ceil(_SEARCHED_VALUES / max(cells, 1))
    return [slice(first, first + count) for first in range(0, steps, count)]


def _file(archive: Archive) -> DataFile:
    return next(iter(archive.sources.values())).file


def _holding(archive: Archive, steps: int, dtype: str) -> DataFile:
    """Describes the array as it is held, which may be a part of it, and in another type."""
    file = _file(archive)
    decoding = dataclasses.replace(file.layout.decoding, dtype=dtype)
    shape = steps, archive.grid.rows, archive.grid.cols
    return file._replace(layout=dataclasses.replace(file.layout, shape=shape, decoding=decoding))


def _with_file(
    archive: Archive, variable: Variable, file: DataFile, sample: Callable[[], Sequence[float]]
) -> Archive:
    units = file.layout.units
    if units is None and (units := judge_units(variable, sample)):
        file = file._replace(layout=in_units(file.layout, units))
        notes = [units.note, *archive.notes] if units.note else archive.notes
        archive = dataclasses.replace(archive, units=units.name, notes=notes)
    own = in_units(file.layout, Units("", -units.shift)) if units else file.layout
    if note := check_header(
        file._replace(layout=own), variable, units or Units(""), lambda _: sample()
    ):
        archive = dataclasses.replace(archive, notes=[*archive.notes, note])
    sources = {day: Source(file, source.steps) for day, source in archive.sources.items()}
    return dataclasses.replace(archive, sources=sources)


def _readable(values: NDArray[Any], decoding: Decoding) -> NDArray[Any]:
    if decoding.dtype[1] == "u" and values.dtype.kind == "i":  # by its attribute _Unsigned
        values = values.view(values.dtype.str.replace("i", "u"))
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(values.mask, np.nan, values.data.astype(np.float64))
    elif values.dtype.kind not in "iu" and values.dtype.str[1:] not in ("f4", "f8"):
        values = values.astype(np.float64)
    return values


def sample_of(pieces: Iterable[NDArray[Any]], decoding: Decoding) -> list[float]:
    """Gives some valid values of the first piece that has any."""
    for piece in pieces:
        numbers = valid_numbers(decoding, _readable(piece, decoding))
        if numbers.size:
            some = numbers[:: math.ceil(numbers.size / _SAMPLED_VALUES)].tolist()
            return [number * decoding.scale + decoding.offset for number in some]
    return []


def _edges(array: xarray.DataArray, dim: Hashable) -> list[int]:
    """Gives the edges of Dask's chunks, or else of those in the array's file."""
    size = array.sizes[dim]
    if array.chunks is not None:
        return sorted({0, *itertools.accumulate(array.chunks[array.dims.index(dim)])})
    step = array.encoding.get("preferred_chunks", {}).get(dim, 1)
    return [*range(0, size, step if isinstance(step, int) else 1), size]


def _boxes(edges: list[list[int]], most: int) -> Iterator[tuple[slice, ...]]:
    """Joins chunks into boxes of up to `most` values, along the last axes first."""
    lengths = [int(np.diff(each).max()) for each in edges]
    cuts = []
    for axis in reversed(range(len(edges))):
        longest = max(most * lengths[axis] // math.prod(lengths), lengths[axis])
        kept = [0]
        for edge, following in zip(edges[axis][1:], edges[axis][2:]):
            if following - kept[-1] > longest:
                kept.append(edge)
        kept.append(edges[axis][-1])
        lengths[axis] = int(np.diff(kept).max())
        cuts.append([slice(*pair) for pair in zip(kept, kept[1:])])
    return itertools.product(*reversed(cuts))


def _write_box(descriptor: int, values: NDArray[Any], corner: list[int], shape: list[int]) -> None:
    """Writes each run of a box that is consecutive in the whole array."""
    split = max((axis for axis, size in enumerate(shape) if values.shape[axis] < size), default=0)
    strides = [math.prod(shape[axis + 1 :]) * values.itemsize for axis in range(len(shape))]
    offsets = np.array([sum(at * stride for at, stride in zip(corner, strides))])
    for size, stride in zip(values.shape[:split], strides):
        offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
    # Chunks of whole series make millions of short runs, so this loop is kept bare.
    for run, offset in zip(values.reshape(len(offsets), -1), offsets):
        if os.pwrite(descriptor, run.data, offset) < run.nbytes:
            write_array(descriptor, run, int(offset))
