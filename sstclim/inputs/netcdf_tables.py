"""Takes one instrument's series out of a NetCDF table of observations, and holds it in memory."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.core.grid import Grid
from sstclim.core.layer_axes import EXACT_IN_FLOAT
from sstclim.core.storage import DataFile, InMemory, Layout
from sstclim.inputs.arrays import sample_of
from sstclim.inputs.clocks import calendar_name_of, find_clock
from sstclim.inputs.contents import Contents
from sstclim.inputs.decoding import decode_array, find_decoding, find_full_decoding, is_long_integer
from sstclim.inputs.flags import find_flags, flag_decoding
from sstclim.inputs.geometries import Geometry
from sstclim.inputs.instruments import choose_series
from sstclim.inputs.netcdf_header import find_bounds, no_place_note
from sstclim.inputs.times import Times, out_of_range
from sstclim.inputs.variables import Variable, Wanted, has_time_units


def read_table(
    path: str,
    status: tuple[int, int],
    dataset: Any,
    variables: Mapping[str, Variable],
    geometry: Geometry,
    wanted: Wanted,
) -> Contents:
    """`status` is the file's size and time, and `dataset` gives numbers as they are stored."""
    field, time = geometry.field, geometry.time

    def stored(variable: Variable) -> NDArray[Any]:
        return np.asarray(dataset.variables[variable.name][...])

    def load(variable: Variable) -> NDArray[Any]:
        if not variable.dtype:
            return _as_words(stored(variable))
        decoding, numbers = find_decoding(variable), stored(variable)
        values = decode_array(decoding, numbers)
        is_name = variable in geometry.names and is_long_integer(decoding)
        if is_name and (np.abs(values) >= EXACT_IN_FLOAT).any():  # two stations could become one
            return numbers.astype(decoding.dtype)
        return values

    flags = find_flags(field, variables, wanted.keep_flags)
    stamps = load(time)
    series = choose_series(geometry, load, stamps, wanted)

    clock = find_clock(time.attributes["units"].content, calendar_name_of(time))
    bounds = find_bounds(time, variables)
    try:
        times = Times(clock.calendar_name, clock.instants(series.column(time, stamps).tolist()))
        if bounds and np.isfinite(ends := series.column(bounds, load(bounds))).all():
            if has_time_units(units := bounds.text("units")):
                clock = find_clock(units.encode(), clock.calendar_name)
            times = times._replace(bounds=clock.instants(ends.ravel().tolist()))
    except (ValueError, OverflowError):
        raise out_of_range(clock.calendar_name) from None

    decoding, notes = find_full_decoding(field)
    values = series.column(field, stored(field)).astype(decoding.dtype)
    for each in flags.variables:
        flag = series.column(each, decode_array(flag_decoding(each), stored(each)))
        values = np.where(np.isin(flag, wanted.keep_flags), values.astype(np.float64), np.nan)
    decoding = dataclasses.replace(decoding, dtype=values.dtype.str)
    if math.isnan(series.lat + series.lon):
        notes += (no_place_note(field),)
    layout = Layout(field.name, (len(values), 1, 1), "tyx", decoding)
    return Contents(
        DataFile(path, *status, layout, InMemory(values)),
        field,
        Grid(1, 1, (series.lat,), (series.lon,)),
        times,
        lambda _: sample_of([values], decoding),
        (*notes, *flags.notes),
        series.choice,
    )


def _as_words(letters: NDArray[Any]) -> NDArray[Any]:
    """NetCDF3 has no strings, and spells each along a last dimension."""
    if letters.dtype != "S1" or not letters.ndim or not letters.size:
        return letters
    return np.ascontiguousarray(letters).view(f"S{letters.shape[-1]}")[..., 0]
