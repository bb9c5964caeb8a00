"""What the labels of a DataArray mean: its dates, its cells and its units."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import cftime
import numpy as np
import xarray
from numpy.typing import NDArray

from sstclim.catalog import axes, times, units, variables
from sstclim.catalog.header import Attribute, Variable
from sstclim.config import Region
from sstclim.days import Calendar
from sstclim.errors import InputError
from sstclim.model import CELSIUS, Grid
from sstclim.plan.region import select

_TEMPERATURE_NAMES = ("", "data", "temp", "temperature")


class Dates(NamedTuple):
    dim: Hashable
    calendar: Calendar
    steps: dict[int, tuple[int, ...]]  # by day


class Meaning(NamedTuple):
    units: str  # of the result
    offset: float | None  # to add to the values; None if only their size can tell


def as_variable(array: xarray.DataArray) -> Variable:
    """As the catalog would see it in a file."""
    texts = {
        key: Attribute("S", v.encode()) for key, v in array.attrs.items() if isinstance(v, str)
    }
    dims = tuple(map(str, array.dims))
    return Variable("" if array.name is None else str(array.name), "f8", array.shape, dims, texts)


def find_dates(array: xarray.DataArray, subject: str) -> Dates:
    dated = [c for c in array.coords.values() if c.ndim == 1 and c.size and _holds_dates(c)]
    dated = [c for c in dated if c.name in array.dims] or dated
    if len({coordinate.dims for coordinate in dated}) != 1:
        raise InputError(
            f"{subject} needs one dimension with dates, and has {len(dated)}. "
            "Open it with decode_times=True, or assign it a time coordinate."
        )
    time = dated[0]
    if time.isnull().any():
        raise InputError(f"{subject} has steps without a time. Drop them.")
    calendar = times.CALENDARS.get(time.dt.calendar)
    if calendar is None:
        raise InputError(
            f"{subject} has the {time.dt.calendar} calendar. Use convert_calendar first."
        )
    stamps = time.values
    if len(np.unique(stamps)) < len(stamps):
        raise InputError(f"{subject} has two steps with the same time. Use drop_duplicates first.")
    parts = np.transpose([time.dt.year, time.dt.month, time.dt.day]).tolist()
    steps: dict[int, tuple[int, ...]] = {}
    for step in np.argsort(stamps).tolist():
        try:
            day = calendar.day(*parts[step])
        except ValueError:
            raise InputError(
                f"{subject} has the date {stamps[step]}, which is out of range."
            ) from None
        steps[day] = (*steps.get(day, ()), step)
    if len(steps) > 2 and times.is_monthly(list(steps)):
        raise InputError(f"{subject} holds monthly data. {times.USE_DAILY}")
    return Dates(time.dims[0], calendar, steps)


def _holds_dates(coordinate: xarray.DataArray) -> bool:
    if coordinate.dtype == object:
        return isinstance(coordinate.values[0], cftime.datetime)
    return bool(coordinate.dtype.kind == "M")


def choose_cells(
    array: xarray.DataArray, time: Hashable, level: int | None, region: Region | None, subject: str
) -> xarray.DataArray:
    """The level and the region. A depth axis of length one is dropped, as it is from files."""
    coords = [c for c in array.coords.values() if time not in c.dims]
    lat = next((c for c in coords if axes.is_latitude(as_variable(c))), None)
    lon = next((c for c in coords if axes.is_longitude(as_variable(c))), None)
    if lat is None or lon is None:
        if level is not None or region is not None:
            raise InputError(
                f"{subject} has no latitude and longitude. Select its cells with isel."
            )
        return array
    others = [dim for dim in array.dims if dim not in (time, *lat.dims, *lon.dims)]
    deep = [dim for dim in others if array.sizes[dim] > 1]
    picks: dict[Hashable, Any] = {dim: 0 for dim in others if dim not in deep}
    if level is not None:
        if len(deep) > 1 or level >= (array.sizes[deep[0]] if deep else 1):
            raise InputError(
                f"{subject} has no one axis with a level {level}. Select it with isel."
            )
        picks.update(dict.fromkeys(deep, level))
    if region is not None:
        curvilinear = lat.ndim == 2 and lat.dims == lon.dims
        if not curvilinear and not (lat.ndim == lon.ndim == 1 and lat.dims != lon.dims):
            raise InputError(f"{subject} is not on a grid, so it has no region. Select with isel.")
        y, x = lat.dims if curvilinear else (*lat.dims, *lon.dims)
        lats, lons = lat.values.ravel().tolist(), lon.values.ravel().tolist()
        (top, bottom, spans), _ = select(
            Grid(array.sizes[y], array.sizes[x], lats, lons, curvilinear), region
        )
        picks.update({y: slice(top, bottom), x: [col for span in spans for col in range(*span)]})
    return array.isel(picks)


def find_meaning(array: xarray.DataArray) -> Meaning:
    """From the labels alone, so that a lazy array stays lazy."""
    variable = as_variable(array)
    stated = units.stated_units(variable)
    if stated:
        return Meaning(stated.name, stated.shift)
    named = variables.is_sst(variable) or variable.name.lower() in _TEMPERATURE_NAMES
    return Meaning(CELSIUS, None) if named or units.is_kelvin(variable) else Meaning("", 0.0)


def offset_by_size(values: NDArray[Any], subject: str) -> float:
    """For a temperature, which is far from the one scale's range when it is in the other's."""
    finite = (step[np.isfinite(step)] for step in values)
    typical = next((float(np.median(step)) for step in finite if step.size), 0.0)
    if 200 <= typical <= 350:
        return -units.KELVIN_AT_0_C
    if abs(typical) > 60:
        raise InputError(
            f"{subject} has values near {typical:g}, which are neither °C nor kelvin. "
            "Set its `units` attribute."
        )
    return 0.0
