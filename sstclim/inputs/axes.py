"""Finds the time, the place and the depth that belong to a variable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sstclim.inputs.variables import (
    Refusal,
    Variable,
    is_latitude,
    is_longitude,
    is_time,
    is_vertical,
)

_TIME_NAMES = ("time", "t", "valid_time", "time_counter", "date", "day", "days")
_LONE_NAMES = (*_TIME_NAMES, "lat", "latitude", "lon", "longitude")
_MOST_STATIONS = 100_000  # more are the nodes of a mesh


class Axes(NamedTuple):
    letters: str  # as in `Layout.axes`
    lat: Variable | None  # None, with `lon`, for a point that does not say where it is
    lon: Variable | None
    time: Variable | None


def find_axes(field: Variable, variables: Mapping[str, Variable]) -> Axes:
    if len(set(field.dimensions)) < len(field.dimensions):
        raise Refusal(f"gives {_signature(field)} one dimension twice. Rename one of them.")
    lat, lon = find_position(field, variables, most_dimensions=2)
    time = find_time(field, variables, most_dimensions=1)
    letters = _horizontal(field, lat, lon, time) if lat and lon else {}
    if time and time.dimensions:
        if time.dimensions[0] in letters:
            raise Refusal(f"holds {_signature(field)} along a track. Put it on a grid first.")
        letters[time.dimensions[0]] = "t"
    else:
        letters.update(_undated_time(field, variables, letters))
    axes = "".join(letters.get(dimension, "z") for dimension in field.dimensions)
    if lat and lon:
        return Axes(axes, lat, lon, time)
    depth = find_depth(field, variables, axes)
    others = (
        each for each, letter in zip(zip(field.dimensions, field.shape), axes) if letter == "z"
    )
    if any(size > 1 and not (depth and depth.dimensions == (name,)) for name, size in others):
        raise Refusal(
            f"has no {'longitude' if lat else 'latitude'} for {_signature(field)}. Add "
            "variables lat and lon, or give them the units degrees_north and degrees_east."
        )
    return Axes(axes, None, None, time)


def find_position(
    field: Variable, variables: Mapping[str, Variable], most_dimensions: int
) -> tuple[Variable | None, Variable | None]:
    """Finds the latitude and the longitude."""
    return (
        _find(field, variables, is_latitude, most_dimensions),
        _find(field, variables, is_longitude, most_dimensions),
    )


def find_time(
    field: Variable, variables: Mapping[str, Variable], most_dimensions: int
) -> Variable | None:
    return _find(field, variables, is_time, most_dimensions)


def find_depth(field: Variable, variables: Mapping[str, Variable], letters: str) -> Variable | None:
    """Finds the vertical coordinate. Others, such as ERA5's `expver`, may differ between files."""
    dimensions = [name for name, letter in zip(field.dimensions, letters) if letter == "z"]
    for name in (*dimensions, *field.text("coordinates").split()):
        variable = variables.get(name)
        if not (variable and variable.dtype and len(variable.shape) < 2):
            continue
        if set(variable.dimensions) <= set(dimensions) and is_vertical(variable):
            return variable
    # Moorings often state their one depth without tying it to the field.
    for name, variable in sorted(variables.items()):
        is_lone = variable.shape in ((), (1,)) and {*variable.dimensions}.isdisjoint(
            field.dimensions
        )
        if is_lone and variable.dtype and "depth" in name.lower() and is_vertical(variable):
            return variable
    return None


def _horizontal(
    field: Variable, lat: Variable, lon: Variable, time: Variable | None
) -> dict[str, str]:
    """Marks the dimensions y and x. Stations get neither, since they are chosen as levels are."""
    if len(lat.shape) == 2 and lat.dimensions == lon.dimensions:
        return dict(zip(lat.dimensions, "yx"))
    if len(lat.shape) < 2 and len(lon.shape) < 2:
        if lat.dimensions != lon.dimensions:
            return {**dict.fromkeys(lat.dimensions, "y"), **dict.fromkeys(lon.dimensions, "x")}
        if lat.shape in ((), (1,)) or (time and time.dimensions and lat.shape[0] <= _MOST_STATIONS):
            return {}
    raise Refusal(
        f"has {_signature(field)} with {_signature(lat)} and {_signature(lon)}, which is no grid "
        "of rows and columns. Regrid it first."
    )


def _undated_time(
    field: Variable, variables: Mapping[str, Variable], taken: Mapping[str, str]
) -> dict[str, str]:
    """A time dimension without dates will do for one step, which something else must date."""
    for dimension, size in zip(field.dimensions, field.shape):
        marked = dimension in variables and variables[dimension].text("axis") == "T"
        if dimension not in taken and (marked or dimension.lower() in _TIME_NAMES):
            if size > 1:
                raise Refusal(
                    f"has {size} steps along {dimension}, but no dates for them. Give it a time "
                    'variable with units such as "days since 1980-01-01".'
                )
            return {dimension: "t"}
    return {}


def _find(
    field: Variable,
    variables: Mapping[str, Variable],
    test: Callable[[Variable], bool],
    most_dimensions: int,
) -> Variable | None:
    """Finds the coordinate that passes `test` and is most closely tied to `field`."""
    named = field.text("coordinates").split()

    def closeness(variable: Variable) -> tuple[bool, ...]:
        return (
            variable.text("standard_name") != "forecast_reference_time",
            set(variable.dimensions) <= set(field.dimensions) or is_time(variable),
            len(variable.shape) > 1 and variable.name in named,  # true positions, not nominal
            variable.name in field.dimensions,
            bool(variable.shape),
            variable.name in named,
            variable.text("standard_name") in ("time", "latitude", "longitude"),
            variable.name.lower() in _TIME_NAMES,
        )

    candidates = [
        variable
        for _, variable in sorted(variables.items())
        if variable.dtype
        and variable is not field
        and len(variable.shape) <= most_dimensions
        and (set(variable.dimensions) <= set(field.dimensions) or _is_lone(variable))
        and test(variable)
    ]
    best = max(candidates, key=closeness, default=None)
    if best and not set(best.dimensions) <= set(field.dimensions):
        return best._replace(shape=(), dimensions=())
    return best


def _is_lone(variable: Variable) -> bool:
    """`time(time)` of length one dates a map without that dimension; `lat(lat)` places it."""
    return variable.shape == (1,) and variable.name.lower() in _LONE_NAMES


def _signature(variable: Variable) -> str:
    return f"{variable.name}({', '.join(variable.dimensions)})"
