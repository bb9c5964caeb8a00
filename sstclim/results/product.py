"""A product: the dimensions, variables and provenance of a result, declared once.

From this declaration it is laid out in a file (`hdf5`), filled or held in memory (`stores`), and
joined from the parts of shards (`joining`). Nothing here imports NumPy.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sstclim._version import __version__
from sstclim.core.calendars import Calendar
from sstclim.core.grid import Grid
from sstclim.core.layer_axes import Layer, Value, show_value
from sstclim.core.trends import show_trend

FORMAT = 1
DETRENDED_FORMAT = 2  # of a baseline with a trend, which a reader of format 1 would misread
DEPTH, LAYER_LABELS = "sstclim_depth", "sstclim_labels"  # the attributes that name its layer
LATITUDE = {"standard_name": "latitude", "long_name": "latitude", "units": "degrees_north"}
LONGITUDE = {"standard_name": "longitude", "long_name": "longitude", "units": "degrees_east"}

_DAILY_CHUNK_VALUES = 1 << 18

Attributes = Mapping[str, Any]


class Variable(NamedTuple):
    """A coordinate has its values now. A *field* has none: they are put in as they are computed."""

    dims: tuple[str, ...]
    dtype: str  # as NumPy spells it; "U" for a coordinate of texts
    attributes: Attributes
    values: Any = None  # in the variable's shape, or flat
    is_stored: bool = True  # if False, only a result in memory has it


class Compression(NamedTuple):
    level: int = 0  # of deflate; 0 is none
    least_values: int = 0  # small maps share a chunk until it has about this many


@dataclass(frozen=True)
class Product:
    variables: Mapping[str, Variable]  # in the order of the file
    attributes: Attributes
    sizes: Mapping[str, int] = field(default_factory=dict)  # of dimensions without a coordinate
    shard_dimension: str = ""  # the one that shards divide
    unlimited: str = ""
    compression: Compression = Compression()  # noqa: RUF009 (immutable)
    keeps_types: bool = False  # if False, a result in memory has float64 for a file's float32

    @property
    def fields(self) -> dict[str, Variable]:
        return {name: each for name, each in self.variables.items() if each.values is None}

    def size(self, dim: str) -> int:
        return self.sizes[dim] if dim in self.sizes else len(self.variables[dim].values)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(map(self.size, self.variables[name].dims))

    def stride(self, name: str) -> int:
        """The number of values in one step along a variable's first dimension."""
        return math.prod(self.shape(name)[1:])

    def with_attributes(self, attributes: Attributes) -> Product:
        return replace(self, attributes={**self.attributes, **attributes})

    def with_areas(self, grid: Grid, name: str) -> Product:
        """Ties to a field the areas that a curvilinear input states, which later steps need."""
        from sstclim.core.areas import stated_cell_areas

        areas = stated_cell_areas(grid) if grid.curvilinear and name in self.variables else None
        if areas is None:
            return self
        maps, described = self.variables[name], {"standard_name": "cell_area", "units": "km2"}
        tied = maps._replace(attributes={**maps.attributes, "cell_measures": "area: cell_area"})
        measure = Variable(maps.dims[-2:], "f8", described, areas)
        return replace(self, variables={**self.variables, name: tied, "cell_area": measure})

    def compressed(self, level: int) -> Product:
        """Gives the same daily product, with its fields deflated in a file unless `level` is 0."""
        return replace(self, compression=Compression(level, _DAILY_CHUNK_VALUES))


def on_grid(
    grid: Grid,
    coordinates: Mapping[str, Variable],
    fields: Mapping[str, Variable],
    attributes: Attributes,
) -> Product:
    """A product of maps, whose shards divide the rows. Each field gains the grid's dimensions."""
    dims = ("y", "x") if grid.curvilinear else ("lat", "lon")
    places, sizes = grid_coordinates(grid, dims, ("lat", "lon"))
    maps = {}
    for name, each in fields.items():
        described = dict(each.attributes)
        if grid.curvilinear:
            described["coordinates"] = f"{described.get('coordinates', '')} lat lon".strip()
        maps[name] = each._replace(dims=each.dims + dims, attributes=described)
    return Product({**coordinates, **places, **maps}, attributes, sizes, shard_dimension=dims[0])


def grid_coordinates(
    grid: Grid, dims: tuple[str, str], names: tuple[str, str]
) -> tuple[dict[str, Variable], dict[str, int]]:
    """The coordinates `dims`; or, on a curvilinear grid, `names` and the sizes of `dims`."""
    if grid.curvilinear:
        lat = Variable(dims, "f8", LATITUDE, grid.lat)
        lon = Variable(dims, "f8", LONGITUDE, grid.lon)
        return dict(zip(names, (lat, lon))), dict(zip(dims, (grid.rows, grid.cols)))
    lat = Variable(dims[:1], "f8", {**LATITUDE, "axis": "Y"}, grid.lat)
    lon = Variable(dims[1:], "f8", {**LONGITUDE, "axis": "X"}, grid.lon)
    return dict(zip(dims, (lat, lon))), {}


def cf_heading(title: str) -> dict[str, str]:
    history = f"Computed by sstclim {__version__}"
    return {"Conventions": "CF-1.8", "title": title, "history": history}


def provenance(recipe: Mapping[str, Any], calendar: Calendar, layer: Layer) -> dict[str, Any]:
    """What every result says of its making. A *recipe* is the settings that decide its values."""
    return {
        "sstclim_format": FORMAT,
        "sstclim_version": __version__,
        "sstclim_settings": json.dumps(recipe),
        "sstclim_calendar": calendar.value,
        **layer_attributes(layer),
    }


def layer_attributes(layer: Layer) -> dict[str, Any]:
    """Says which layer a result is of, as far as the input tells. Its place is in the grid."""
    labels = stated_labels(layer)
    return {
        **({} if math.isnan(layer.depth) else {DEPTH: layer.depth}),
        **({LAYER_LABELS: json.dumps(labels)} if labels else {}),
    }


def stated_labels(layer: Layer) -> dict[str, Value]:
    places = "latitude", "longitude"
    return {name: each for name, each in layer.labels if show_value(each) and name not in places}


def show_baseline(recipe: Mapping[str, Any]) -> str:
    """Says which base years a baseline rests on, such as "baseline of 1991-2020"."""
    if recipe.get("moving"):
        kind = "centred" if recipe.get("centred") else "trailing"
        return f"{kind} {recipe['moving']}-year moving baseline"
    kind = "leave-one-out " if recipe.get("leave_one_out") else ""
    return f"{kind}baseline of {'-'.join(map(str, recipe['years']))}{show_trend(recipe)}"
