"""Takes from an xarray object the values that a job means: by their flags, instrument and level.

It describes the object as a file's header would, and leaves each judgement to the code for files.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import cftime
import numpy as np
import xarray
from numpy.typing import NDArray

from sstclim.core.layer_axes import NOTES, PLACES, Labels, Layer, Layers, layer_in_table
from sstclim.inputs.axes import find_depth, find_position, find_time
from sstclim.inputs.decoding import is_number, make_attributes
from sstclim.inputs.flags import find_flags
from sstclim.inputs.geometries import find_geometry
from sstclim.inputs.instruments import choose_series
from sstclim.inputs.levels import (
    ERA5_NOTE,
    Choice,
    Level,
    are_era5_versions,
    choose_level,
    crossed_levels,
    labels_of,
    levels_of,
    placed,
    unlabelled_levels,
)
from sstclim.inputs.netcdf_library import as_texts
from sstclim.inputs.variables import ATTRIBUTES, CONTEST_NAME, Refusal, Variable, Wanted

_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}

Others = Mapping[str, xarray.DataArray]  # the variables beside an array, by name
Places = tuple["xarray.DataArray | None", "xarray.DataArray | None"]  # its latitude and longitude


def as_variable(array: xarray.DataArray) -> Variable:
    """Describes an array as a file's header would."""
    attributes = make_attributes({key: array.attrs.get(key) for key in ATTRIBUTES})
    name = CONTEST_NAME if array.name is None else str(array.name)
    dtype = array.dtype.str if isinstance(array.dtype, np.dtype) else ""
    dims = tuple(map(str, array.dims))
    return Variable(name, dtype if is_number(dtype) else "<f8", array.shape, dims, attributes)


def holds_dates(array: xarray.DataArray) -> bool:
    if array.dtype == object:
        return array.size > 0 and isinstance(
            array[(0,) * array.ndim].values.item(), cftime.datetime
        )
    return bool(array.dtype.kind == "M")


def others_beside(array: xarray.DataArray, source: xarray.DataArray | xarray.Dataset) -> Others:
    names = source.variables if isinstance(source, xarray.Dataset) else source.coords
    return {str(name): source[name] for name in names if name != array.name}


def _described(others: Others) -> dict[str, Variable]:
    """Restores what decoding has taken: that some variables are times, and others text."""
    variables = {}
    for name, each in others.items():
        variable = as_variable(each)
        if each.dtype.kind == "M" or (each.chunks is None and holds_dates(each)):
            units = make_attributes({"units": "seconds since 1970-01-01"})
            variable = variable._replace(attributes={**variable.attributes, **units})
        elif each.dtype.kind not in "biuf":
            variable = variable._replace(dtype="")
        variables[name] = variable
    return variables


def with_time_and_place(array: xarray.DataArray, others: Others) -> xarray.DataArray:
    """A Dataset may hold these beside the array, without calling them its coordinates."""
    field, variables = as_variable(array), _described(others)
    time = find_time(field, variables, most_dimensions=1)
    if time is None or time.name in array.coords:
        return array
    found = [each for each in (time, *find_position(field, variables, 2)) if each]
    fitting = [each.name for each in found if set(others[each.name].dims) <= set(array.dims)]
    return array.assign_coords({name: others[name].variable for name in fitting})


def bounds_of(time: xarray.DataArray, others: Others) -> xarray.DataArray | None:
    name = time.attrs.get("bounds") or time.encoding.get("bounds") or f"{time.name}_bnds"
    bounds = others.get(str(name))
    fits = bounds is not None and bounds.size == 2 * time.size and {*time.dims} <= {*bounds.dims}
    return bounds if fits else None


def keep_flagged(
    array: xarray.DataArray, others: Others, wanted: Wanted
) -> tuple[xarray.DataArray, tuple[str, ...]]:
    """Leaves only the values whose flags are to be kept, and gives any notes on the flags."""
    field = as_variable(array)
    named = field.text("ancillary_variables")
    if wanted.keep_flags and named and others.keys().isdisjoint(named.split()):
        raise Refusal(f"comes without its quality flags, {named}. Pass the whole Dataset.")
    flags = find_flags(field, _described(others), wanted.keep_flags)
    for each in flags.variables:
        array = only_where(array, others[each.name].isin(list(wanted.keep_flags)).variable)
    return array, flags.notes


def only_where(array: xarray.DataArray, is_kept: xarray.Variable) -> xarray.DataArray:
    """Numbers that are still packed keep their type, if they have a fill value."""
    fill = array.attrs.get("_FillValue", np.nan) if array.dtype.kind in "iu" else np.nan
    return array.where(xarray.DataArray(is_kept), fill).transpose(*array.dims)


def one_instrument(
    array: xarray.DataArray, others: Others, wanted: Wanted
) -> tuple[xarray.DataArray, Others, Choice] | None:
    """Takes one series out of a table of observations, with its time bounds. Gives None if the
    array is no table. Further dimensions along which the times are shared remain cells."""
    field = as_variable(array)
    geometry = find_geometry(field, _described(others))
    if geometry is None or (
        array.ndim > 1 and len(geometry.time.shape) == 1 and not geometry.links
    ):
        return None

    def load(variable: Variable) -> NDArray[Any]:
        return others[variable.name].values

    time = others[geometry.time.name]
    series = choose_series(geometry, load, time.values, wanted)
    coords: dict[str, Any] = {"time": ("time", series.column(geometry.time, time.values))}
    if geometry.lat and geometry.lon:
        coords.update(lat=series.lat, lon=series.lon)
    if not np.isnan(series.choice.level.depth):
        coords["depth"] = (), series.choice.level.depth, {"units": "m", "positive": "down"}
    values = series.column(field, array.values)
    beside = {}
    if (bounds := bounds_of(time, others)) is not None:
        ends = series.column(geometry.time, bounds.transpose(*time.dims, ...).values)
        beside["time_bnds"] = xarray.DataArray(ends, dims=("time", "ends"))
    return xarray.DataArray(values, coords, "time", array.name, array.attrs), beside, series.choice


def one_level(
    array: xarray.DataArray, time: Hashable, places: Places, wanted: Wanted
) -> tuple[xarray.DataArray, Choice]:
    """Takes the level that is asked for. Unless one is, several levels remain cells.

    Beside a latitude and a longitude, a dimension of length one is dropped, as in files.
    """
    lat, lon = places
    own = () if lat is None or lon is None else (*lat.dims, *lon.dims)
    further = [dim for dim in array.dims if dim not in (time, *own)]
    deep = [dim for dim in further if array.sizes[dim] > 1]
    if lat is not None and lon is not None:
        array = array.isel({dim: 0 for dim in further if dim not in deep})
    notes: tuple[str, ...] = ()
    if "expver" in deep and are_era5_versions("expver", array.sizes["expver"], wanted):
        array, notes = _merge_versions(array), (ERA5_NOTE,)
        deep.remove("expver")

    is_asked = wanted.level is not None or wanted.depth is not None
    has_stations = len(own) == 2 and own[0] == own[1]
    if is_asked and has_stations and not deep:
        deep = [own[0]]
    if deep and not is_asked:
        return array, Choice(notes=notes)
    if has_stations and wanted.every_level and own[0] not in deep and array.sizes[own[0]] > 1:
        deep = [dim for dim in array.dims if dim in (*deep, own[0])]
    layers = layers_along(array, deep, without=[each.name for each in places if each is not None])
    if len(deep) < 2:
        levels = _levels(array, deep[0] if deep else None)
    elif any(each.metres for each in layers.coordinates):
        levels = crossed_levels(layers)
    else:
        one = _levels(array, None)[0]
        levels = [one._replace(label=each.label) for each in crossed_levels(layers)]
    if lat is not None and lon is not None and has_stations and deep == [own[0]]:
        levels = [placed(*each) for each in zip(levels, lat.values, lon.values)]
    field = as_variable(array)
    several = f"{len(levels)} levels of {field.name} along {' and '.join(layers.dimensions)}"
    choice = choose_level(field.name, levels, wanted, several).among(layers)
    array = array.isel(layers.places(choice.number))
    if not deep:  # as when one member has been selected
        choice = choice._replace(layer=lone_layer(array))
    return array, choice._replace(notes=(*notes, *choice.notes))


def lone_layer(array: xarray.DataArray) -> Layer:
    """Describes a layer by the coordinates that have no dimension."""
    lone = [key for key, each in array.coords.items() if not each.ndim]
    labels = (_labels(array.coords[key], "") for key in lone if key not in (*PLACES, NOTES))
    return layer_in_table(0, list(filter(None, labels)))


def layers_along(
    array: xarray.DataArray | xarray.Dataset,
    dims: Sequence[Hashable],
    without: Collection[Hashable] = (),
) -> Layers:
    """Describes some dimensions, with all their coordinates but those named."""
    labels = (
        _labels(each, str(each.dims[0]))
        for name, each in array.coords.items()
        if each.ndim == 1 and each.dims[0] in dims and name not in (*without, NOTES)
    )
    return Layers(tuple((str(dim), array.sizes[dim]) for dim in dims), tuple(filter(None, labels)))


def _labels(coordinate: xarray.DataArray, dimension: str) -> Labels | None:
    if coordinate.dtype.kind == "m" and dimension:
        coordinate = _as_numbers(coordinate)
    if coordinate.dtype.kind in "mM":
        return None
    values = np.ravel(coordinate.values)
    found = values.tolist() if coordinate.dtype.kind in "iuf" else as_texts(values)
    return labels_of(as_variable(coordinate), dimension, found)


def _as_numbers(durations: xarray.DataArray) -> xarray.DataArray:
    """Gives such a coordinate as a forecast's lead times as its file would hold it."""
    units = durations.encoding.get("units")
    units = units if units in _SECONDS_IN else "days"
    numbers = durations.values / np.timedelta64(_SECONDS_IN[units], "s")
    attributes = {**durations.attrs, "units": units}
    return xarray.DataArray(numbers, dims=durations.dims, name=durations.name, attrs=attributes)


def _levels(array: xarray.DataArray, dim: Hashable | None) -> list[Level]:
    count = 1 if dim is None else array.sizes[dim]
    depth = _depth_coordinate(array, dim)
    if depth is None:
        return unlabelled_levels(str(dim), count)
    levels = levels_of(as_variable(depth), np.ravel(depth.values).astype(float).tolist())
    return levels if len(levels) == count else levels * count


def _depth_coordinate(array: xarray.DataArray, dim: Hashable | None) -> xarray.DataArray | None:
    """Finds the vertical coordinate that lies along `dim`, or that has one value."""
    coords = {str(name): each for name, each in array.coords.items() if each.dtype.kind in "iuf"}
    letters = "".join("z" if each == dim or array.sizes[each] == 1 else "x" for each in array.dims)
    variables = {name: as_variable(each) for name, each in coords.items()}
    field = as_variable(array)._replace(
        attributes=make_attributes({"coordinates": " ".join(coords)})
    )
    depth = find_depth(field, variables, letters)
    return coords[depth.name] if depth else None


def depth_of(array: xarray.DataArray) -> float:
    """Gives the one depth that its coordinates state, in metres, or NaN."""
    return _levels(array, None)[0].depth


def _merge_versions(array: xarray.DataArray) -> xarray.DataArray:
    if "expver" in array.coords:
        array = array.sortby("expver")
    final, preliminary = (array.isel(expver=at, drop=True) for at in (0, 1))
    marks = [array.attrs[key] for key in ("_FillValue", "missing_value") if key in array.attrs]
    return final.where(final.notnull() & ~final.isin(np.hstack([*marks, np.nan])), preliminary)
