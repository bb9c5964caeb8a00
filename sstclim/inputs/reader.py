"""Fills rows of the pool from an archive's sources.

The native readers do the work. They know only time, row and column, so each layout is first
described to them in those terms.
"""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from sstclim import _native
from sstclim.core.errors import InputError
from sstclim.core.grid import Cutout
from sstclim.core.storage import (
    DEFLATE,
    Chunked,
    Coding,
    Contiguous,
    DataFile,
    Decoding,
    InMemory,
    InStore,
    Layout,
    Source,
)
from sstclim.inputs.decoding import item_bytes
from sstclim.inputs.units import check_value
from sstclim.machine import libdeflate
from sstclim.machine.threads import MisfitError, Span, Team

Triple = tuple[int, int, int]

MEAN_CELLS = 1 << 17  # whose steps a thread averages at a time, unless a row or a chunk has more

_Day = tuple[int, Optional[_native.Input], Sequence[int]]  # its year's place, its file, its steps
_Row = tuple[memoryview, list[_Day]]


def along(layout: Layout, values: Sequence[int], default: int) -> Triple:
    """Picks the values for time, row and column from those for all dimensions."""
    by_axis = dict(zip(layout.axes, values))
    return by_axis.get("t", default), by_axis.get("y", default), by_axis.get("x", default)


def to_samples(decoding: Decoding, coding: Coding) -> tuple[float, float]:
    """Gives the scale and offset from a file's numbers to the pool's samples."""
    if coding.shift is not None:
        sign = math.copysign(1, decoding.scale)
        return sign, sign * coding.shift
    per_unit = 1 / coding.scale
    return decoding.scale * per_unit, decoding.offset * per_unit


def extreme_of(layout: Layout) -> int:
    """Says whether a day takes its greatest stored number (1), its least (-1) or their mean (0)."""
    extreme = {"mean": 0, "max": 1, "min": -1}[layout.daily_stat]
    return extreme if layout.decoding.scale > 0 else -extreme


def _contiguous_form(layout: Layout, coding: Coding) -> _native.Form:
    box = along(layout, layout.shape, 1)
    return _form(layout.decoding, coding, box, (0, box[2], 1), 0)


def array_form(layout: Layout, coding: Coding, step_numbers: int = 0) -> _native.Form:
    """Describes a whole variable that lies in row-major order, perhaps with padded steps."""
    strides = _strides(layout.shape)
    start = sum(place * stride for place, stride in zip(layout.level_places, strides))
    step, row, col = along(layout, strides, 1)
    box = along(layout, layout.shape, 1)
    return _form(layout.decoding, coding, box, (step_numbers or step, row, col), start)


class ChunkGeometry(NamedTuple):
    """Where the numbers of the chosen level lie. Each triple is for time, row and column."""

    box: Triple  # the extent of a chunk
    strides: Triple  # within a chunk, in numbers
    start: int
    index_strides: Triple  # within the file's index of chunks
    index_start: int
    chunk_bytes: int


def chunk_geometry(layout: Layout, storage: Chunked) -> ChunkGeometry:
    chunks, within = zip(*map(divmod, layout.level_places, storage.shape))
    strides = _strides(storage.shape)
    index_strides = _strides([-(-size // each) for size, each in zip(layout.shape, storage.shape)])
    return ChunkGeometry(
        along(layout, storage.shape, 1),
        along(layout, strides, 1),
        sum(at * stride for at, stride in zip(within, strides)),
        along(layout, index_strides, 0),
        sum(at * stride for at, stride in zip(chunks, index_strides)),
        chunk_bytes(layout, storage.shape),
    )


def _chunked_form(layout: Layout, coding: Coding, storage: Chunked) -> _native.Form:
    box, strides, start, index_strides, index_start, size = chunk_geometry(layout, storage)
    form = _form(layout.decoding, coding, box, strides, start)
    library = os.fsencode(libdeflate.library_path()) if DEFLATE in storage.filters else b""
    form.set_chunks(index_strides, index_start, size, storage.filters, storage.fill, library)
    if shares_chunks(layout, storage):
        form.share_chunks()
    return form


def layers_in_a_chunk(layout: Layout, storage: Chunked | InStore) -> int:
    sides = zip(layout.axes, layout.shape, storage.shape)
    return math.prod(min(size, side) for axis, size, side in sides if axis == "z")


def shares_chunks(layout: Layout, storage: Chunked | InStore) -> bool:
    """Says whether its chunks are worth keeping for the runs of other layers."""
    is_costly = isinstance(storage, InStore) or DEFLATE in storage.filters
    return is_costly and layers_in_a_chunk(layout, storage) > 1


def chunk_bytes(layout: Layout, shape: Sequence[int]) -> int:
    return math.prod(shape) * item_bytes(layout.decoding.dtype)


def _strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def missing_numbers(decoding: Decoding) -> list[float]:
    return sorted({value for value in decoding.missing if not math.isnan(value)})


def _form(
    decoding: Decoding, coding: Coding, box: Triple, strides: Triple, start: int
) -> _native.Form:
    missing = missing_numbers(decoding)
    scale, offset = to_samples(decoding, coding)
    low, high = decoding.valid_min, decoding.valid_max
    return _native.Form(
        decoding.dtype, coding.exact, scale, offset, low, high, missing, box, strides, start
    )


class Reader:
    """Reads days into slots of the pool, each of which has room for `years` of them."""

    def __init__(
        self, team: Team, sources: Mapping[int, Source], coding: Coding, years: int
    ) -> None:
        self._team, self._sources, self._coding, self._years = team, sources, coding, years
        self._forms: dict[object, _native.Form] = {}
        self._inputs: dict[str, _native.Input] = {}
        self._rows: dict[tuple[int, ...], tuple[list[_Day], list[tuple[int, Source]]]] = {}

    def start(self, where: Cutout, rows: list[tuple[memoryview, list[int]]]) -> _native.Job:
        """Begins to fill each slot with the cells `where` of its days, one a year."""
        return self._begin(where, rows)

    def read(self, where: Cutout, rows: list[tuple[memoryview, list[int]]]) -> None:
        """Fills the slots before it returns. It serves a look at the input, outside any job."""
        self.finish(self._begin(where, rows))

    def start_steps(
        self, where: Cutout, file: DataFile, slots: Sequence[memoryview], steps: Sequence[int]
    ) -> _native.Job:
        """Begins to fill each slot with one step of a file. Nothing is remembered of them."""
        if file.storage is None:
            wanted = [(slot, 0, Source(file, (step,))) for slot, step in zip(slots, steps)]
            self._read_through_library(where, wanted)
            return self._start(where, [])
        made = self.input(file)
        return self._start(
            where, [(slot, [(0, made, (step,))]) for slot, step in zip(slots, steps)]
        )

    def _begin(self, where: Cutout, rows: list[tuple[memoryview, list[int]]]) -> _native.Job:
        direct: list[_Row] = []
        by_file: dict[str, list[tuple[memoryview, int, Source]]] = {}
        for slot, days in rows:
            native, through_library = self._row(days)
            direct.append((slot, native))
            for year, source in through_library:
                by_file.setdefault(source.file.path, []).append((slot, year, source))
        job = self._start(where, direct)
        stores = [path for path, days in by_file.items() if days[0][2].file.storage]
        if stores:
            from sstclim.inputs.zarr_reader import StoreRead

            read = StoreRead(self._team, self._coding, self._years, where)
            with self._naming_misfits():
                read.fill([by_file.pop(path) for path in stores])
        for wanted in by_file.values():
            began = time.monotonic()
            self._read_through_library(where, wanted)
            if self._team.timeline is not None:
                self._team.timeline.append(Span("python", "library read", began, time.monotonic()))
        return job

    def finish(self, job: _native.Job) -> None:
        with self._naming_misfits():
            self._team.finish("read", job)

    def _start(self, where: Cutout, rows: list[_Row]) -> _native.Job:
        return self._team.start.read(self._coding.exact, self._years, *where, rows)

    def _row(self, days: list[int]) -> tuple[list[_Day], list[tuple[int, Source]]]:
        """Sorts days into those for the native readers and those for netCDF4 or zarr."""
        key = tuple(days)
        if key not in self._rows:
            native, through_library = self._rows[key] = [], []
            for year, day in enumerate(days):
                source = self._sources.get(day)
                if source is None:
                    native.append((year, None, ()))
                elif source.file.storage is None or isinstance(source.file.storage, InStore):
                    through_library.append((year, source))
                else:
                    native.append((year, self.input(source.file), source.steps))
        return self._rows[key]

    def input(self, file: DataFile) -> _native.Input:
        if file.path not in self._inputs:
            made = self._inputs[file.path] = self._new_input(file)
            made.set_extreme(extreme_of(file.layout))
            for layout, storage, kept_flags in file.companions:
                other = self._new_input(file._replace(layout=layout, storage=storage))
                made.add_companion(other, kept_flags)
        return self._inputs[file.path]

    def _new_input(self, file: DataFile) -> _native.Input:
        storage, path = file.storage, os.fsencode(file.path)
        made = _native.Input(self._form(file), path, file.descriptor, file.size, file.mtime_ns)
        if isinstance(storage, Contiguous):
            made.set_contiguous(*storage)
        elif isinstance(storage, Chunked):
            made.set_chunks(storage.index)
        elif isinstance(storage, InMemory):
            made.set_memory(storage.array, (0, 0, 0))
        return made

    def _form(self, file: DataFile) -> _native.Form:
        layout, storage = file.layout, file.storage
        key = (id(layout), storage[:3] if isinstance(storage, Chunked) else type(storage))
        if key not in self._forms:
            if isinstance(storage, Chunked):
                self._forms[key] = _chunked_form(layout, self._coding, storage)
            elif isinstance(storage, Contiguous):
                self._forms[key] = _contiguous_form(layout, self._coding)
            elif isinstance(storage, InMemory):
                self._forms[key] = array_form(layout, self._coding, storage.step_numbers)
        return self._forms[key]

    def _read_through_library(
        self, where: Cutout, wanted: list[tuple[memoryview, int, Source]]
    ) -> None:
        from sstclim.inputs import netcdf_library

        file, steps = wanted[0][2].file, [source.steps for _, _, source in wanted]
        with contextlib.closing(netcdf_library.slabs(file, steps, where, self._coding)) as slabs:
            for slab, part, cell, members in slabs:
                start = cell * self._years * self._coding.sample_bytes
                rows: list[_Row] = []
                for index, its_steps in members.items():
                    slot, year, _ = wanted[index]
                    rows.append((slot[start:], [(year, slab, its_steps)]))
                self.finish(self._start(part, rows))

    @contextlib.contextmanager
    def _naming_misfits(self) -> Iterator[None]:
        try:
            yield
        except MisfitError as misfit:
            file = next(f for f, _ in self._sources.values() if f.path == misfit.path)
            layout = file.layout
            value = misfit.number * layout.decoding.scale + layout.decoding.offset
            undeclared = "If it stands for missing data, declare it as _FillValue."
            if self._coding.exact or not math.isfinite(value):
                cause = f"which cannot be averaged. {undeclared}"
            else:
                check_value(file.path, layout.variable, layout.units, value)
                cause = (
                    f"which the int16 precision cannot hold. Pass --precision exact. {undeclared}"
                )
            raise InputError(f"{file.path} holds the value {value:.10g}, {cause}") from None
