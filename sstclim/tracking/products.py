"""The products of `track`: the table of objects, their daily tracks, and the labelled maps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.core.calendars import Calendar
from sstclim.core.outputs import Kind
from sstclim.core.tables import csv_line, inert
from sstclim.results.labels import LABELS, OBJECTS, TRACKS, result_kind
from sstclim.results.product import LATITUDE, LONGITUDE, Product, Variable, cf_heading, provenance
from sstclim.results.saved_layers import as_cell, as_column, as_coordinate, column_names
from sstclim.tracking.categories import Categories
from sstclim.tracking.findings import Findings
from sstclim.tracking.geography import Geography

_REST = rb"lat,lon,category[^\n]*"
OUTPUTS: dict[str, Kind] = {
    "output": result_kind(
        "a table of objects",
        OBJECTS,
        rb"id,date_start,date_peak,date_end,duration,cell_days,area_max_km2,area_days_km2," + _REST,
    ),
    "daily": result_kind("tracks of objects", TRACKS, rb"id,date,cells,area_km2," + _REST),
    "labels": result_kind("labelled maps", LABELS),
}
DATES = ("date", "date_start", "date_peak", "date_end")
COUNTS = ("cell_days", "cells")  # stored as float64, since CF 1.8 has no integer that holds them

Columns = dict[str, NDArray[Any]]
_Declared = dict[str, tuple[str, Mapping[str, Any]]]


class Products:
    """Declares the three products, and works out the columns of the two tables."""

    def __init__(
        self, source: Categories, geography: Geography, period: range, recipe: Mapping[str, Any]
    ) -> None:
        self._source, self._saved, self._geography = source, source.saved, geography
        self._period, self._recipe = period, recipe
        self._elapsed = source.saved.days - source.saved.days[0]
        self._layers = source.layers

    def objects(self, count: int) -> Product:
        cuts = {
            "long_name": "ends beside a day that has no value or is not in the input",
            "flag_values": np.arange(4, dtype="i1"),
            "flag_meanings": "neither start end both",
        }
        columns: _Declared = {
            "id": ("i4", {"long_name": "number of the object"}),
            "date_start": ("i4", {**self._dated("first day"), "standard_name": "time"}),
            "date_peak": ("i4", self._dated("first day of the largest area")),
            "date_end": ("i4", self._dated("last day")),
            "duration": ("i4", {"long_name": "duration", "units": "day"}),
            "cell_days": ("f8", {"long_name": "cells, summed over the days", "units": "1"}),
            "area_max_km2": ("f8", {"long_name": "largest area", "units": "km2"}),
            "area_days_km2": (
                "f8",
                {"long_name": "area, summed over the days", "units": "km2 day"},
            ),
            **self._shared_columns("centroid on the day of the largest area"),
            "truncated": ("i1", cuts),
        }
        return self._table(columns, "object", count, self._attributes(OBJECTS, "Table"))

    def tracks(self, count: int) -> Product:
        columns: _Declared = {
            "id": ("i4", {"long_name": "number of the object"}),
            "date": ("i4", {**self._dated("day"), "standard_name": "time"}),
            "cells": ("f8", {"long_name": "cells", "units": "1"}),
            "area_km2": ("f8", {"long_name": "area", "units": "km2"}),
            **self._shared_columns("centroid"),
        }
        return self._table(columns, "object_day", count, self._attributes(TRACKS, "Tracks"))

    def labels(self, compress: int) -> Product:
        """The maps have the input's own dimensions and coordinates, so that xarray aligns them."""
        days, grid = self._saved, self._source.grid
        places = days.place_coordinates(grid.lat, grid.lon)
        times = days.time_coordinates(self._period)
        layers, time, space = self._layers.dimensions, days.time_dimension, days.map_dimensions
        own = {each.name: as_coordinate(each) for each in self._layers.columns()}
        sizes = {**dict(self._layers.sizes), time: len(self._period)}
        lat, lon = (each.dims for each in places.values())
        sizes |= dict.fromkeys(lat[:1], grid.rows) | dict.fromkeys(lon[-1:], grid.cols)
        sizes |= {each.dims[1]: 2 for each in times.values() if len(each.dims) == 2}

        def field(dims: tuple[str, ...], dtype: str, **described: Any) -> Variable:
            dims = *layers, *dims
            coordinates = {**own, **dict([next(iter(times.items()))]), **places}.items()
            beside = [k for k, v in coordinates if v.dims != (k,) and set(v.dims) <= set(dims)]
            tied = {"coordinates": " ".join(beside)} if beside else {}
            return Variable(dims, dtype, {**described, **tied})

        variables = {
            # A dimension must be defined before any variable that lies along it.
            **{name: own[name] for name in sorted(own, key=lambda name: name not in layers)},
            **times,
            **places,
            "id": field((time, *space), "i4", long_name="number of the object, or 0 outside any"),
            "objects_begun": field((time,), "i4", long_name="highest id so far", units="1"),
            "sea": field(
                space,
                "i1",
                long_name="has a category on some day",
                flag_values=np.arange(2, dtype="i1"),
                flag_meanings="land sea",
            ),
        }
        bare = {dim: size for dim, size in sizes.items() if dim not in variables}
        product = Product(variables, self._attributes(LABELS, "Daily maps"), bare)
        return product.with_areas(grid, "id").compressed(compress)

    def object_columns(self, found: Findings, some: slice) -> Columns:
        objects, km2 = found.objects(some), self._geography.km2
        start, end = objects["start"], objects["end"]
        # Whether the step to each day from the one before it stays among days with values.
        has_values = np.pad(found.has_values, 1)
        follows = np.append(self._source.follows[found.days.start : found.days.stop], False)
        is_seen = follows & has_values[:-1] & has_values[1:]
        at_start, at_end = ~is_seen[start - found.days.start], ~is_seen[end + 1 - found.days.start]
        columns = {
            "id": np.arange(len(objects)) + some.start + 1,
            **{f"date_{each}": self._elapsed[objects[each]] for each in ("start", "peak", "end")},
            "duration": end - start + 1,
            "cell_days": objects["cell_days"],
            "area_max_km2": km2(objects["moment"][:, 0]),
            "area_days_km2": km2(objects["area_days"]),
            **self._shared_values(objects),
            "truncated": at_start + 2 * at_end,
        }
        return columns

    def track_columns(self, found: Findings, some: slice) -> Columns:
        ids, days, records = found.tracks(some)
        columns = {
            "id": ids,
            "date": self._elapsed[days],
            "cells": records["cells"],
            "area_km2": self._geography.km2(records["moment"][:, 0]),
            **self._shared_values(records),
        }
        return columns

    def printer(self) -> Callable[[Columns, int], bytes]:
        """Gives a function that turns some rows of one layer into lines of CSV."""
        dates = np.zeros(self._elapsed[-1] + 1, "S10")
        dates[self._elapsed] = [str(self._saved.date(at)) for at in range(len(self._elapsed))]

        def print_lines(columns: Columns, layer: int) -> bytes:
            rows, printed = len(columns["id"]), []
            for name, values in columns.items():
                if name in DATES:
                    values = dates[values]
                else:
                    values = np.ascontiguousarray(
                        values, "f8" if values.dtype.kind == "f" else "i8"
                    )
                printed.append((values.dtype.kind, values.itemsize, values))
            if places := self._layers.places(layer):
                cells = [each.values[places[each.dimension]] for each in self._layers.columns()]
                ending = np.full(rows, csv_line(map(as_cell, cells)).encode())
                printed.append(("S", ending.itemsize, ending))
            return _native.format_table(rows, printed)

        return print_lines

    def _shared_columns(self, centroid: str) -> _Declared:
        columns: _Declared = {
            "lat": ("f8", {**LATITUDE, "long_name": f"latitude of the {centroid}"}),
            "lon": ("f8", {**LONGITUDE, "long_name": f"longitude of the {centroid}"}),
            "category": ("i2", {"long_name": "highest category", "units": "1"}),
        }
        if self._source.has_anomalies:
            units = self._saved.units("anomaly")
            measured = {"units": units} if units else {}
            for name, meaning in ("max", "largest anomaly"), ("mean", "area-weighted mean anomaly"):
                columns[f"intensity_{name}"] = "f8", {"long_name": meaning, **measured}
        return columns

    def _shared_values(self, records: NDArray[Any]) -> Columns:
        lat, lon = self._geography.centroids(records["moment"])
        columns = {"lat": lat, "lon": lon, "category": records["category"]}
        if self._source.has_anomalies:
            extreme, area = records["extreme"], records["measured_area"]
            sign = -1 if self._source.is_cold else 1
            columns["intensity_max"] = np.where(extreme > -np.inf, sign * extreme, np.nan)
            columns["intensity_mean"] = records["heat"] / np.where(area > 0, area, np.nan)
        return columns

    def layer_values(self, layer: int, taken: Collection[str]) -> Columns:
        """Gives what each of a layer's rows has in the columns that follow those `taken`."""
        places = self._layers.places(layer)
        return {
            name: as_column(name, each, "").values[places[each.dimension]]
            for name, each in column_names(self._layers, taken).items()
        }

    def _table(
        self, columns: _Declared, dimension: str, count: int, attributes: Mapping[str, Any]
    ) -> Product:
        placing = list(columns)[1], "lat", "lon"
        variables = {name: Variable((dimension,), *each) for name, each in columns.items()}
        sizes = {dimension: count}
        for name, labels in column_names(self._layers, columns).items():
            variables[name], letters, _ = as_column(name, labels, dimension)
            sizes.update(letters)
        for name, each in variables.items():
            tied = {} if name in placing else {"coordinates": " ".join(placing)}
            variables[name] = each._replace(attributes={**each.attributes, **tied})
        return Product(variables, {**attributes, "featureType": "point"}, sizes)

    def _dated(self, long_name: str) -> dict[str, str]:
        first, calendar = self._saved.date(0), self._saved.calendar
        is_early = calendar is Calendar.STANDARD and first.year < 1583
        name = "proleptic_gregorian" if is_early else calendar.value
        return {"long_name": long_name, "units": f"days since {first}", "calendar": name}

    def _attributes(self, product: str, noun: str) -> dict[str, Any]:
        kind = "cold spells" if self._source.is_cold else "heatwaves"
        return {
            **cf_heading(f"{noun} of {kind} as objects in space and time"),
            "time_coverage_start": str(self._saved.date(self._period[0])),
            "time_coverage_end": str(self._saved.date(self._period[-1])),
            "sstclim_product": product,
            **provenance(self._recipe, self._saved.calendar, self._source.layer),
        }


def heading(table: Product) -> str:
    """The names of the layers' columns come from the input, so they may need quotes."""
    return csv_line(map(inert, table.fields))
