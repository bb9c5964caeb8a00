"""The front end for NetCDF files. It reads their headers natively, on many threads.

A Zarr store has the same variables and attributes, so it comes this way too.
"""

from __future__ import annotations

import dataclasses
import enum
import itertools
import math
import os
import sys
from array import array
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from sstclim import _headers
from sstclim.core.addresses import is_store
from sstclim.core.errors import BadFileError, InputError, ResourceError, cannot_read, show_bytes
from sstclim.core.grid import Grid
from sstclim.core.storage import Companion, Contiguous, DataFile, InStore, Layout
from sstclim.inputs.clocks import find_clock
from sstclim.inputs.contents import Contents
from sstclim.inputs.decoding import decode
from sstclim.inputs.geometries import Geometry, find_geometry
from sstclim.inputs.levels import ERA5_NOTE, Choice, Level, are_era5_versions, choose_level
from sstclim.inputs.listing import claims_data
from sstclim.inputs.netcdf_header import (
    IS_INPUT,
    OWN_OUTPUT,
    Form,
    RawStorage,
    RawVariable,
    find_form,
    find_layers,
    find_levels,
    find_storage,
    flag_layout,
    has_ragged_dimension,
    make_variable,
    not_netcdf,
    truncated,
)
from sstclim.inputs.netcdf_library import (
    Names,
    as_texts,
    find_valid_values,
    opened,
    read_coordinates,
    read_names,
    read_variables,
)
from sstclim.inputs.netcdf_trials import stop_trials, try_opening
from sstclim.inputs.reader import along, shares_chunks
from sstclim.inputs.sampling import SAMPLED_VALUES, glance
from sstclim.inputs.times import Times
from sstclim.inputs.variables import ATTRIBUTES, Refusal, Variable, Wanted, choose_variable
from sstclim.machine.limits import resident_bytes
from sstclim.machine.resources import Resources

_FILES_PER_THREAD = 64  # in a batch; errors and interrupts are noticed between batches
_CURVILINEAR_BYTES = 40  # a cell, for a thread that inflates and compares a file's coordinates
# Smaller indexes of chunks are read in any case, so that the plan can say just what the job needs.
_SMALL_INDEX_BYTES = 16 << 20
_ORDINARY_JOB_BYTES = 512 << 20


class _Reading(NamedTuple):
    """What one file holds beyond its form."""

    form: Form
    size: int
    mtime_ns: int
    descriptor: int
    storages: tuple[RawStorage, ...]  # of the field, and then of `form.flags`
    values: tuple[bytes, ...]  # of `form.coordinates`, as stored
    time_units: bytes  # apart from the form, since many archives give each file its own epoch


class _Place(NamedTuple):
    """What follows from a form and its coordinates in space."""

    grid: Grid
    choice: Choice
    layout: Layout  # at the chosen level
    fallback: Layout | None  # at the level that fills its gaps
    flags: tuple[Layout, ...]
    kept_flags: tuple[int, ...]
    runs: dict[RawStorage, Contiguous]  # that its files have been found to have


class _Verdict(enum.Enum):
    OWN_OUTPUT = enum.auto()
    NEEDS_LIBRARY = enum.auto()


class NetcdfFiles:
    """Works out each distinct header once. It owns the descriptors that it leaves open."""

    def __init__(
        self,
        wanted: Wanted,
        threads: int,
        keep_open: int,
        resources: Resources | None,
        file_count: int,
    ) -> None:
        self._wanted, self._variable = wanted, wanted.variable
        self._threads = max(threads, 1)
        self._resources, self._file_count = resources, file_count
        self._index_room = max(resources.room(), _SMALL_INDEX_BYTES) if resources else sys.maxsize
        self._native = _headers.Reader(
            ATTRIBUTES,
            OWN_OUTPUT,
            IS_INPUT,
            _find_libdeflate,
            keep_open,
            min(self._index_room, sys.maxsize),
        )
        self._reading_thread = ThreadPoolExecutor(1, "headers")
        self._meanings: list[Form | Refusal | _Verdict] = []  # by the native reader's token
        self._places: dict[tuple[object, ...], _Place] = {}
        self._names: dict[Form, Names] = {}  # of the layers, in the latest file that was asked
        self._grids: dict[tuple[object, ...], Grid] = {}

    def close(self) -> None:
        self._reading_thread.shutdown(cancel_futures=True)
        self._native.close()
        stop_trials()

    def read(self, paths: Sequence[str]) -> Iterator[Contents | BadFileError]:
        for are_stores, some in itertools.groupby(paths, is_store):
            read = self._read_stores if are_stores else self._read_files
            yield from read(list(some))

    def _read_stores(self, paths: Sequence[str]) -> Iterator[Contents | BadFileError]:
        for path in paths:
            try:
                if contents := self._from_store(path):
                    yield contents
            except Refusal as refusal:
                raise InputError(f"{path} {refusal}") from None
            except BadFileError as error:
                yield error

    def _read_files(self, paths: Sequence[str]) -> Iterator[Contents | BadFileError]:
        """The next batch's headers are read while those of one are interpreted."""
        size = _FILES_PER_THREAD * self._threads
        ahead = None
        for start in range(0, len(paths), size):
            batch, following = paths[start : start + size], paths[start + size : start + 2 * size]
            results = ahead.result() if ahead else self._read_headers(batch)
            if following:
                ahead = self._reading_thread.submit(self._read_headers, following)
            for path, result in zip(batch, results):
                try:
                    if isinstance(result, tuple):
                        contents = self._after_success(path, *result)
                    else:
                        contents = self._after_failure(path, result)
                    if contents is not None:
                        yield contents
                except Refusal as refusal:
                    raise InputError(f"{path} {refusal}") from None
                except BadFileError as error:
                    yield error

    def _read_headers(self, paths: Sequence[str]) -> list[Any]:
        encoding, errors = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
        encoded = [path.encode(encoding, errors) for path in paths]
        return self._native.read(encoded, self._threads, self._on_new_header)

    def _on_new_header(
        self, raw: tuple[RawVariable, ...], own_output: bool
    ) -> tuple[int, list[bytes], list[bytes], bytes]:
        """Tells the native reader a token for the header, and which variables to fetch."""
        variables = {variable.name: variable for variable in map(make_variable, raw)}
        meaning: Form | Geometry | Refusal | _Verdict
        try:
            meaning = _Verdict.OWN_OUTPUT if own_output else self._find_form(variables)
        except Refusal as refusal:
            meaning = refusal.with_traceback(None)
        if isinstance(meaning, Geometry) or (
            isinstance(meaning, Form) and has_ragged_dimension(meaning)
        ):
            meaning = _Verdict.NEEDS_LIBRARY
        self._meanings.append(meaning)
        token = len(self._meanings) - 1
        if not isinstance(meaning, Form):
            return token, [], [], b""
        fields = [_as_bytes(each.name) for each in (meaning.field, *meaning.flags)]
        coordinates = list(map(_as_bytes, meaning.coordinate_names))
        _, _, time, *_ = coordinates
        return token, fields, coordinates, time

    def _find_form(self, variables: dict[str, Variable]) -> Form | Geometry:
        field = choose_variable(variables, self._variable)
        form = find_geometry(field, variables) or find_form(field, variables, self._wanted)
        self._variable = field.name  # the first file chooses for all
        if self._resources and isinstance(form, Form) and form.is_curvilinear:
            room = self._resources.memory // 4 // (_CURVILINEAR_BYTES * form.rows * form.cols)
            self._threads = max(min(self._threads, room), 1)
        return form

    def _after_success(self, path: str, token: int, *found: Any) -> Contents | None:
        meaning = self._meanings[token]
        if isinstance(meaning, Form):
            return self._describe(path, _Reading(meaning, *found))
        if isinstance(meaning, Refusal):
            raise meaning
        if meaning is _Verdict.NEEDS_LIBRARY:
            size, mtime_ns, *_ = found
            return self._through_library(path, size, mtime_ns)
        return None

    def _after_failure(self, path: str, failure: _headers.Failure) -> Contents | None:
        if failure.kind == "unsupported":
            return self._through_library(path, failure.size, failure.mtime_ns)
        if failure.kind == "no_room":
            raise self._too_many_chunks(path, failure.number)
        if failure.kind == "truncated":
            raise truncated(path, failure.size, failure.number)
        if failure.kind == "damaged":
            raise BadFileError(path, f"is damaged ({failure.detail.decode()})")
        if failure.kind == "system":
            raise cannot_read(path, OSError(failure.number, os.strerror(failure.number)))
        if claims_data(path):
            raise not_netcdf(path, failure.detail)
        return None

    def _too_many_chunks(self, path: str, index_bytes: int) -> ResourceError:
        """The advice takes the other files to be like this one."""
        assert self._resources
        needed = max(resident_bytes() + index_bytes, self._resources.memory + 1)
        advised = needed + index_bytes * (self._file_count - 1) + _ORDINARY_JOB_BYTES
        return ResourceError(
            f"The input has too many chunks to list: those of {path} take "
            f"{show_bytes(index_bytes)}. {self._resources.shortage(needed, advised)}"
        )

    def _through_library(self, path: str, size: int, mtime_ns: int) -> Contents | None:
        with opened(path) as dataset:
            variables = read_variables(dataset)
            if variables is None:
                return None
            form = self._find_form(variables)
            if isinstance(form, Geometry):
                from sstclim.inputs.netcdf_tables import read_table

                return read_table(path, (size, mtime_ns), dataset, variables, form, self._wanted)
            values = read_coordinates(dataset, form)
        storages = (None,) * (1 + len(form.flags))
        reading = _Reading(form, size, mtime_ns, -1, storages, values, form.time_units)
        return self._describe(path, reading)

    def _from_store(self, path: str) -> Contents | None:
        from sstclim.inputs.netcdf_tables import read_table
        from sstclim.inputs.zarr_stores import ZarrStore

        store = ZarrStore(path)
        variables = store.describe()
        if variables is None:
            return None
        form = self._find_form(variables)
        if isinstance(form, Geometry):
            return read_table(path, store.status(variables), store, variables, form, self._wanted)
        if has_ragged_dimension(form):
            raise BadFileError(path, f"has coordinates of another length than {form.field.name}")
        for name in filter(None, form.coordinate_names):
            store.confirm(store.variables[name])
        values = read_coordinates(store, form)
        fields = [each.name for each in (form.field, *form.flags)]
        status = store.status(fields, (*values, form.time_units))
        reading = _Reading(form, *status, -1, (None,), values, form.time_units)
        return self._describe(path, reading, store)

    def _describe(self, path: str, reading: _Reading, store: Any = None) -> Contents:
        form, size, mtime_ns, descriptor, raw_storages, values, time_units = reading
        lat, lon, stamps, bounds, levels, *labels = values
        if store:
            self._names[form] = tuple(as_texts(store.variables[v.name][...]) for v in form.names)
        elif form.names and (self._wanted.every_level or form not in self._names):
            self._names[form] = read_names(path, size, mtime_ns, *(v.name for v in form.names))
        key = form, lat, lon, levels, tuple(labels), self._names.get(form, ())
        place = self._places.get(key)
        if place is None:
            place = self._places[key] = self._find_place(*key)
        if 0 in form.layout.shape:
            raise BadFileError(path, "has no time steps")
        times = _find_times(path, form, time_units, stamps, bounds)

        layout, raw = place.layout, raw_storages[0]
        is_run = raw is not None and len(raw) == 2
        storage = (is_run and place.runs.get(raw)) or find_storage(layout, raw)
        if isinstance(storage, Contiguous):
            place.runs[raw] = storage
        companions: tuple[Companion, ...] = ()
        if place.fallback or place.flags:
            companions = _find_companions(place, raw, raw_storages[1:])
            if not all(each.storage for each in companions):
                storage = None
        file = DataFile(path, size, mtime_ns, layout, storage, descriptor, companions)
        if store:
            file = _in_store(file, place, store)
        elif storage is None:
            # Storage that only the library can read may be no more than a damaged header.
            try_opening(path)
        return Contents(
            file, form.field, place.grid, times, _sample, form.notes, place.choice, form.namings
        )

    def _find_place(
        self,
        form: Form,
        lat: bytes,
        lon: bytes,
        stored_levels: bytes,
        labels: Sequence[bytes],
        names: Names,
    ) -> _Place:
        layers, shared = find_layers(form, labels, names)
        levels, several = find_levels(form, layers, stored_levels, lat, lon)
        fallback = None
        if are_era5_versions(" ".join(form.deep), len(levels), self._wanted):
            final = [level.label for level in levels].index(min(level.label for level in levels))
            choice = choose_level(form.field.name, [Level()], self._wanted, several)
            choice = choice._replace(number=final, notes=(ERA5_NOTE,))
            fallback = dataclasses.replace(form.layout, level=1 - final)
        else:
            choice = choose_level(form.field.name, levels, self._wanted, several).among(layers)
            choice = choice._replace(layer=choice.layer.within(shared))
        grid, number = self._find_grid(form, lat, lon), choice.number
        if form.has_stations:
            grid = Grid(1, 1, grid.lat[number : number + 1], grid.lon[number : number + 1])
        layout = dataclasses.replace(form.layout, level=number) if number else form.layout
        flags = tuple(flag_layout(form, each, number) for each in form.flags)
        return _Place(grid, choice, layout, fallback, flags, self._wanted.keep_flags, {})

    def _find_grid(self, form: Form, lat: bytes, lon: bytes) -> Grid:
        if form.lat is None or form.lon is None:
            return Grid(1, 1, array("d", [math.nan]), array("d", [math.nan]))
        # Where each file has its own packing, and so its own form, this saves decoding the grid.
        key = lat, lon, *((axis.variable.shape, axis.decoding) for axis in (form.lat, form.lon))
        if key not in self._grids:
            lats, lons = decode(form.lat.decoding, lat), decode(form.lon.decoding, lon)
            self._grids[key] = Grid(form.rows, form.cols, lats, lons, form.is_curvilinear)
        return self._grids[key]


def locate_field(path: str, name: str, room: int) -> tuple[Variable, RawStorage] | None:
    """Says where a variable of one file lies.

    It gives None if only the library can read it, as when its index of chunks exceeds the `room`.
    """
    variables: dict[str, Variable] = {}

    def request(
        raw: tuple[RawVariable, ...], _: bool
    ) -> tuple[int, list[bytes], list[bytes], bytes]:
        variables.update((each.name, each) for each in map(make_variable, raw))
        return 0, [_as_bytes(name)] if name in variables else [], [], b""

    # A mark that is its own exemption lets the reader go on into a result of sstclim.
    reader = _headers.Reader(ATTRIBUTES, OWN_OUTPUT, OWN_OUTPUT, _find_libdeflate, 0, room)
    (result,) = reader.read([os.fsencode(path)], 1, request)
    if isinstance(result, tuple):
        return (variables[name], result[4][0]) if name in variables else None
    if result.kind == "truncated":  # the library would give zeros for the rest of a NetCDF3 file
        raise truncated(path, result.size, result.number)
    return None


def _find_times(path: str, form: Form, units: bytes, stamps: bytes, bounds: bytes) -> Times | None:
    if form.time is None:
        return None
    clock = find_clock(units, form.calendar_name)
    try:
        numbers = decode(form.time.decoding, stamps)
        instants = clock.instants(numbers)
    except (ValueError, OverflowError):
        raise BadFileError(path, "has a time step without a date") from None
    if not instants:
        raise BadFileError(path, "has no time steps")
    if form.bounds:
        try:
            if form.bounds_units:
                clock = find_clock(form.bounds_units, form.calendar_name)
            ends = clock.instants(decode(form.bounds.decoding, bounds))
            return Times(form.calendar_name, instants, ends, numbers, units)
        except (Refusal, ValueError, OverflowError):
            pass  # bounds that were never filled in say nothing
    return Times(form.calendar_name, instants, (), numbers, units)


def _find_companions(
    place: _Place, raw: RawStorage, raw_flags: Sequence[RawStorage]
) -> tuple[Companion, ...]:
    if place.fallback:
        return (Companion(place.fallback, find_storage(place.fallback, raw)),)
    cells_and_steps = along(place.layout, place.layout.shape, 1)
    companions = []
    for layout, its_raw in zip(place.flags, raw_flags):
        # Only the library repeats a flag along the dimensions that it lacks.
        is_whole = along(layout, layout.shape, 1) == cells_and_steps
        storage = find_storage(layout, its_raw) if is_whole else None
        companions.append(Companion(layout, storage, place.kept_flags))
    return tuple(companions)


def _in_store(file: DataFile, place: _Place, store: Any) -> DataFile:
    def storage(layout: Layout) -> InStore:
        array = store.variables[layout.variable]
        chunks = InStore(array.chunks, array, store)
        if shares_chunks(layout, chunks):
            array.share_chunks(file.size, file.mtime_ns)
        return chunks

    companions = tuple(Companion(each, storage(each), place.kept_flags) for each in place.flags)
    if place.fallback:
        companions = (Companion(place.fallback, storage(place.fallback)),)
    return file._replace(storage=storage(file.layout), companions=companions)


def _sample(file: DataFile) -> list[float]:
    """Takes a glance, and then searches the file if need be."""
    if values := glance(file):
        return values
    stored = find_valid_values(file, SAMPLED_VALUES)
    return list(filter(math.isfinite, decode(file.layout.decoding, stored)))


def _as_bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _find_libdeflate() -> bytes:
    from sstclim.machine.libdeflate import library_path

    return os.fsencode(library_path())
