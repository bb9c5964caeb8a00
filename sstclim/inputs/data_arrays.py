"""The front end for xarray. It reads a DataArray's labels: its name, its dates and its cells."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray
from numpy.typing import NDArray

from sstclim.config.settings import CommonSettings
from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError
from sstclim.core.files import Scratch
from sstclim.core.grid import Grid
from sstclim.core.storage import Source
from sstclim.inputs import arrays
from sstclim.inputs.archive import Archive
from sstclim.inputs.array_layers import (
    Others,
    as_variable,
    bounds_of,
    holds_dates,
    keep_flagged,
    one_instrument,
    one_level,
    only_where,
    others_beside,
    with_time_and_place,
)
from sstclim.inputs.axes import find_position
from sstclim.inputs.census import Census
from sstclim.inputs.choosing import Cells, Chosen, cells_of_grid
from sstclim.inputs.clocks import DAY, day_number
from sstclim.inputs.coordinates import Naming, Namings
from sstclim.inputs.data_frames import array_of_table
from sstclim.inputs.decoding import make_attributes
from sstclim.inputs.instruments import Track
from sstclim.inputs.measures import Stated, stated_areas
from sstclim.inputs.times import Times, out_of_range
from sstclim.inputs.variables import (
    Refusal,
    Variable,
    Wanted,
    choose_variable,
    may_be_temperature,
    refusals_about,
)
from sstclim.machine.limits import resident_bytes

_CENSUS_BYTES = 32 << 20  # that are loaded at a time
_LOADED_SHARE = 1 / 4  # of the free memory; it may be there twice, while it is joined or transposed


class Described(NamedTuple):
    array: xarray.DataArray  # the chosen cells of the chosen variable
    variable: Variable
    time: Hashable  # the dimension
    times: Times
    picking: arrays.Picking
    cells: Cells | None  # where they lie in the source, if the settings chose some


def describe(source: Any, settings: CommonSettings) -> Described:
    """`source` is xarray's or pandas'."""
    if isinstance(source, (xarray.DataArray, xarray.Dataset)):
        return _describe_array(source, settings)
    if settings.region or settings.point or settings.mask:
        raise InputError("A table is of one place. Leave out --region, --point and --mask.")
    array, times, picking = array_of_table(source, Wanted.of(settings))
    return Described(array, as_variable(array), "time", times, picking, None)


def _describe_array(
    source: xarray.DataArray | xarray.Dataset, settings: CommonSettings
) -> Described:
    array, wanted = choose_array(source, settings.variable), Wanted.of(settings)
    variable = as_variable(array)
    with refusals_about(arrays.subject_of(variable)):
        if array.dtype.kind not in "biuf":
            raise Refusal(f"holds {array.dtype}, and no real numbers. Convert it first.")
        cells, region = _choose_cells(array, source, settings)
        array = array.isel(region)
        others = others_beside(array, source.isel(region))
        array, notes = keep_flagged(array, others, wanted)
        choice = None
        try:
            if picked := one_instrument(array, others, wanted):
                array, others, choice = picked
        except Track:
            notes += (f"{variable.name} lies along a track, and is taken as one series.",)
        array = with_time_and_place(array, others)
        coordinate = _find_time(array)
        time = coordinate.dims[0]
        times, bounds_note = _with_bounds(_read_times(coordinate), coordinate, others)
        if choice is None:
            array, choice = one_level(array, time, find_places(array, time), wanted)
    picking = arrays.Picking(choice, (*notes, bounds_note), wanted.daily_stat)
    return Described(array, variable, time, times, picking, cells)


def archive_of_labels(described: Described) -> Archive:
    """Makes an archive without values or places.

    Of a Dask array it computes a sample only if neither its units nor its name say what it holds.
    """
    array, variable, time, times, picking, _ = described
    pieces: Iterable[NDArray[Any]] = ()
    if array.chunks is None or not may_be_temperature(variable):
        cuts = arrays.steps_to_sample(array.sizes[time], array.size // array.sizes[time])
        pieces = (array.variable.isel({time: steps}).values for steps in cuts)
    return arrays.array_archive(variable, times, arrays.row_of_cells(1), pieces, picking)


class ArrayCensus(Census):
    """Serves an archive of labels, by loading the steps that are asked about."""

    def __init__(self, described: Described) -> None:
        super().__init__()
        self._values, self._time = described.array.variable, described.time

    def days_with_values(self, sources: Mapping[int, Source], grid: Grid) -> set[int]:
        day_of = {step: day for day, source in sources.items() for step in source.steps}
        steps, found, axis = sorted(day_of), set(), self._values.dims.index(self._time)
        count = max(_CENSUS_BYTES * self._values.sizes[self._time] // (self._values.nbytes + 1), 1)
        for first in range(0, len(steps), count):
            some = steps[first : first + count]
            values = self._values.isel({self._time: indexer(some)}).values
            for step, numbers in zip(some, np.moveaxis(values, axis, 0)):
                if arrays.has_value(sources[day_of[step]], numbers):
                    found.add(day_of[step])
        return found


def open_array(
    source: Any,
    settings: CommonSettings,
    memory: int,
    scratch: Scratch,
) -> Archive:
    """Makes an archive with all values and places. It holds only the box of the chosen cells."""
    return open_described(describe(source, settings), source, memory, scratch)


def open_described(
    described: Described, source: xarray.DataArray | xarray.Dataset, memory: int, scratch: Scratch
) -> Archive:
    array, variable, time, times, picking, cells = described
    grid, space = grid_of(array, time, arrays.subject_of(variable))
    grid = cells.grid if cells else _with_measure(grid, array, source, time)
    archive = arrays.array_archive(variable, times, grid, picking=picking)
    archive.chosen = cells.chosen if cells else Chosen()
    archive.namings = _namings(array, time, grid, space)
    dims, room = [time, *space], memory - resident_bytes()
    is_lazy = array.chunks is not None or not getattr(array.variable, "_in_memory", True)
    if is_lazy and array.nbytes > _LOADED_SHARE * room:
        return arrays.with_spooled_values(archive, variable, array, dims, room, scratch)
    # Transposed after it is loaded: xarray's lazy transpose is slow.
    values = array.values.transpose([array.dims.index(dim) for dim in dims])
    return arrays.with_values(archive, variable, values.reshape(len(values), -1))


def _namings(array: xarray.DataArray, time: Hashable, grid: Grid, space: list[Hashable]) -> Namings:
    lat, lon = find_places(array, time)
    namings = Namings(Naming(str(_find_time(array).name), str(time)))
    if lat is None or lon is None:
        return namings
    rows, cols = (str(each.dims[0]) if each.ndim else "" for each in (lat, lon))
    if grid.curvilinear:
        *outer, cols = (str(dim) for dim in space if dim in lat.dims or dim in lon.dims)
        rows = outer[0] if len(outer) == 1 else ""
    return namings._replace(
        lat=Naming(str(lat.name), rows, lat.dtype.str[1:]),
        lon=Naming(str(lon.name), cols, lon.dtype.str[1:]),
    )


def choose_array(source: xarray.DataArray | xarray.Dataset, name: str | None) -> xarray.DataArray:
    if isinstance(source, xarray.DataArray):
        if name not in (None, str(source.name)):
            raise InputError(f"variable is {name}, but the array is {source.name}. Leave it out.")
        return source
    by_name = {str(key): array for key, array in source.data_vars.items()}
    with refusals_about("The Dataset"):
        chosen = choose_variable({key: as_variable(each) for key, each in by_name.items()}, name)
    return by_name[chosen.name]


def _find_time(array: xarray.DataArray) -> xarray.DataArray:
    along: list[xarray.DataArray] = [each for each in array.coords.values() if each.ndim == 1]
    # Others are looked at only if need be: they may be lazy.
    dated = [each for each in along if each.name in array.dims and holds_dates(each)]
    dated = dated or [each for each in along if holds_dates(each)]
    dims = list(dict.fromkeys(str(each.dims[0]) for each in dated))
    if not dims:
        raise Refusal(
            "has no dimension with dates. "
            "Open it with decode_times=True, or assign it a time coordinate."
        )
    if len(dims) > 1:
        raise Refusal(f"has dates along {' and '.join(dims)}. Select along all but one.")
    return dated[0]


def _read_times(coordinate: xarray.DataArray) -> Times:
    """Rounds to whole seconds, as the times of a file are."""
    if not coordinate.size:
        raise Refusal("has no time steps. Check how it was selected.")
    if zone := getattr(coordinate.dtype, "tz", None):
        raise Refusal(
            f"has times in the zone {zone}. Drop the zone: with "
            "tz_localize(None) for local days, or tz_convert(None) for days in UTC."
        )
    if coordinate.isnull().any():
        raise Refusal("has steps without a time. Drop them.")
    stamps = coordinate.values
    if stamps.dtype.kind == "M":
        milliseconds = stamps.astype("datetime64[ms]").astype(np.int64)
        epoch = Calendar.STANDARD.day(1970, 1, 1) * DAY
        return Times("proleptic_gregorian", ((milliseconds + 500) // 1000 + epoch).tolist())

    names = sorted({getattr(stamp, "calendar", "") or "other" for stamp in stamps})
    if len(names) > 1:
        raise Refusal(f"uses the {' and the '.join(names)} calendar. Use convert_calendar first.")
    try:
        return Times(names[0], [_instant(names[0], stamp) for stamp in stamps])
    except ValueError:
        raise out_of_range(names[0]) from None


def _with_bounds(times: Times, time: xarray.DataArray, others: Others) -> tuple[Times, str]:
    """Adds any bounds. Gives a note if some are named but absent, and could move the days."""
    bounds = bounds_of(time, others)
    if bounds is not None and not bounds.isnull().any():
        ends = xarray.DataArray(bounds.transpose(*time.dims, ...).values.ravel())
        if holds_dates(ends):
            return times._replace(bounds=_read_times(ends).instants), ""
    name = time.attrs.get("bounds") or time.encoding.get("bounds")
    if not name or name in others or any(instant % DAY for instant in times.instants):
        return times, ""
    return times, (
        f"The array lacks its time bounds {name}, so its midnight stamps date it. If they lie at "
        "the end of each day, pass the whole Dataset."
    )


def _instant(calendar_name: str, stamp: Any) -> int:
    second = stamp.second + 1 if stamp.microsecond >= 500_000 else stamp.second
    within_day: int = (stamp.hour * 60 + stamp.minute) * 60 + second
    return day_number(calendar_name, stamp.year, stamp.month, stamp.day) * DAY + within_day


def find_places(
    array: xarray.DataArray | xarray.Dataset, time: Hashable
) -> tuple[xarray.DataArray | None, xarray.DataArray | None]:
    """Finds the latitude and the longitude among the coordinates that do not depend on time."""
    coords = {str(key): each for key, each in array.coords.items() if time not in each.dims}
    dims = tuple(map(str, array.dims))
    field = Variable("", "<f8", (), dims, make_attributes({"coordinates": " ".join(coords)}))
    variables = {key: as_variable(each) for key, each in coords.items()}
    lat, lon = find_position(field, variables, most_dimensions=len(dims))
    return coords[lat.name] if lat else None, coords[lon.name] if lon else None


def _choose_cells(
    array: xarray.DataArray, source: xarray.DataArray | xarray.Dataset, settings: CommonSettings
) -> tuple[Cells | None, dict[Hashable, Any]]:
    """Gives the cells that the settings choose, and their box as `isel` takes it."""
    if not (settings.region or settings.point or settings.mask):
        return None, {}
    time = _find_time(array).dims[0]
    lat, lon = find_places(array, time)
    if lat is None or lon is None:
        raise Refusal("has no latitude and longitude. Select its cells with isel.")
    curvilinear = lat.ndim == 2 and lat.dims == lon.dims
    if not curvilinear and not (lat.ndim == lon.ndim == 1 and lat.dims != lon.dims):
        raise Refusal("is not on a grid, so it has no region. Select with isel or sel.")
    y, x = lat.dims if curvilinear else (*lat.dims, *lon.dims)
    lats, lons = lat.values.ravel().tolist(), lon.values.ravel().tolist()
    grid = Grid(array.sizes[y], array.sizes[x], lats, lons, curvilinear)
    cells = cells_of_grid(_with_measure(grid, array, source, time), settings)
    top, bottom, _ = cutout = cells.cutout
    return cells, {y: slice(top, bottom), x: indexer(cutout.columns)}


def _with_measure(
    grid: Grid, array: xarray.DataArray, source: xarray.DataArray | xarray.Dataset, time: Hashable
) -> Grid:
    """Lets a curvilinear grid find its areas beside the array, should they be needed."""
    lat, lon = find_places(array, time)
    if lat is None or lon is None or lat.ndim != 2 or lat.dims != lon.dims:
        return grid

    def stated(each: xarray.DataArray) -> Stated:
        return Stated(each.dims, {**each.encoding, **each.attrs}, each.to_numpy)

    def measure() -> Any:
        others = {name: stated(each) for name, each in others_beside(array, source).items()}
        return stated_areas(stated(array), stated(lat), stated(lon), others)

    return dataclasses.replace(grid, measure=measure)


def within_mask(described: Described) -> Described:
    """Makes the values missing that lie outside a mask."""
    array, cells = described.array, described.cells
    if not (cells and cells.chosen.inside):
        return described
    lat, lon = find_places(array, described.time)
    assert lat is not None
    assert lon is not None
    inside = np.frombuffer(cells.chosen.inside, bool).reshape(cells.grid.rows, cells.grid.cols)
    dims = tuple(dict.fromkeys((*lat.dims, *lon.dims)))
    return described._replace(array=only_where(array, xarray.Variable(dims, inside)))


def indexer(ascending: list[int]) -> slice | list[int]:
    """Gives a slice where one will do, since that copies nothing."""
    consecutive = ascending and ascending[-1] - ascending[0] + 1 == len(ascending)
    return slice(ascending[0], ascending[-1] + 1) if consecutive else ascending


def grid_of(array: xarray.DataArray, along: Hashable, subject: str) -> tuple[Grid, list[Hashable]]:
    """Gives the grid, and the dimensions that number its cells. Stations make one row."""
    lat, lon = find_places(array, along)
    dims = [dim for dim in array.dims if dim != along]
    if not array.size:
        raise InputError(f"{subject} has no cells. Check how it was selected.")
    placed = [] if lat is None or lon is None else list(dict.fromkeys((*lat.dims, *lon.dims)))
    others = [dim for dim in dims if dim not in placed]
    if lat is None or lon is None:
        cells = array.size // array.sizes[along]
        return Grid(1, cells, [math.nan] * cells, [math.nan] * cells, cells > 1), dims
    for dim in others:
        if array.sizes[dim] > 1:
            raise InputError(
                f"{subject} has {array.sizes[dim]} values along {dim} at each place, which a "
                "table of events could not tell apart. Select one with isel."
            )
    if not set(lat.dims) & set(lon.dims) and max(lat.ndim, lon.ndim) < 2:
        lats, lons = (np.ravel(each.values).tolist() for each in (lat, lon))
        return Grid(len(lats), len(lons), lats, lons), [*placed, *others]
    lats, lons = (
        each.transpose(*placed).values.ravel().tolist() for each in xarray.broadcast(lat, lon)
    )
    cols = array.sizes[placed[-1]]
    return Grid(len(lats) // cols, cols, lats, lons, True), [*placed, *others]
