"""A result that has a map for each day: its days, its layers, and where the maps are stored.

A *layer* is one place along every dimension that is neither time nor the grid's. The names of all
dimensions are the file's own, since `anomaly` keeps those of its input.
"""

from __future__ import annotations

import dataclasses
import functools
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.core.calendars import Calendar, Date
from sstclim.core.grid import Grid
from sstclim.core.storage import DataFile, Layout
from sstclim.inputs import variables
from sstclim.inputs.clocks import DAY, calendar_name_of, calendar_on, find_clock
from sstclim.inputs.decoding import find_full_decoding
from sstclim.inputs.measures import areas_in_dataset
from sstclim.inputs.netcdf_files import locate_field
from sstclim.inputs.netcdf_header import RawStorage, find_bounds, find_storage
from sstclim.inputs.netcdf_library import describe_variables
from sstclim.inputs.times import Times, dated_by_bounds, group_by_day
from sstclim.results.product import LATITUDE, LONGITUDE, Variable
from sstclim.results.saved import SavedResult
from sstclim.results.saved_layers import read_layers

_COPIED_ATTRIBUTES = ("standard_name", "long_name", "units", "calendar", "axis", "positive")


class SavedDays:
    """The days and layers of one field of an open result.

    `days` ascend, in the calendar's numbers. `steps` says where each is along the file's time.
    """

    def __init__(self, result: SavedResult, name: str) -> None:
        self.result, self._name = result, name
        with result.dataset() as dataset:
            self._variables = describe_variables(dataset)
        result.dimensions(name)  # refuses a field that is absent
        self._dimensions = self._variables[name].dimensions
        lat, lon = (self._variables[each].dimensions for each in result.place_names)
        self.map_dimensions = (*lat[:1], *lon[-1:])
        if not set(self.map_dimensions) <= set(self._dimensions):
            raise result.malformed(f"its {name} does not lie on its grid")
        self._time = self._find_time(name)
        (self.time_dimension,) = self._time.dimensions
        self._letters = dict.fromkeys(lat[:1], "y") | dict.fromkeys(lon[-1:], "x")
        self._letters[self.time_dimension] = "t"
        others = [each for each in self._dimensions if each not in self._letters]
        with result.dataset() as dataset:
            self.layers = read_layers(dataset, others)
        if not self.layers.total:
            raise result.malformed(f"its {name} is empty")
        self._stored: dict[str, tuple[variables.Variable, RawStorage]] = {}
        with variables.refusals_about(self.result.path):
            self._read_days()

    @functools.cached_property
    def grid(self) -> Grid:
        """The result's grid, with any areas that the file states for a curvilinear one."""

        def measure() -> Any:
            with self.result.dataset() as dataset:
                return areas_in_dataset(dataset, self._name, *self.result.place_names)

        grid = self.result.grid
        return dataclasses.replace(grid, measure=measure) if grid.curvilinear else grid

    def date(self, at: int) -> Date:
        return self.calendar.date(int(self.days[at]))

    def time_coordinates(self, days: range) -> dict[str, Variable]:
        """Gives the file's own stamps, and any bounds, for some places among `days`."""
        names = [each.name for each in (self._time, self._bounds) if each]
        copies = {name: self._copy(name, self.steps[days.start : days.stop]) for name in names}
        time = copies[names[0]]
        described = {"standard_name": "time", **time.attributes, **dict(zip(["bounds"], names[1:]))}
        return {**copies, names[0]: time._replace(attributes=described)}

    def place_coordinates(self, lat: Any, lon: Any) -> dict[str, Variable]:
        """Declares the places of some of the file's cells under the file's own names and types."""
        places = {}
        for name, values, usual in zip(self.result.place_names, (lat, lon), (LATITUDE, LONGITUDE)):
            stored = self._variables[name]
            degrees = np.asarray(values, np.float64)
            is_single = stored.dtype[1:] == "f4" and "scale_factor" not in stored.attributes
            places[name] = Variable(stored.dimensions, "f4" if is_single else "f8", usual, degrees)
        return places

    def has_like_the_field(self, name: str) -> bool:
        other = self._variables.get(name)
        return bool(other and other.dtype and other.dimensions == self._dimensions)

    def units(self, name: str) -> str:
        return self._variables[name].text("units")

    def data_file(self, name: str, layer: int, index_bytes: int) -> DataFile:
        """Describes one layer of a field to the readers. Its index of chunks may take so much."""
        path, described = self.result.path, self._variables[name]
        if name not in self._stored:
            found = locate_field(path, name, index_bytes) or (described, None)
            # In HDF5 a variable may stop short of its unlimited dimension.
            self._stored[name] = found if found[0].shape == described.shape else (described, None)
        (variable, raw), status = self._stored[name], os.stat(path)
        with variables.refusals_about(self.result.path):
            decoding, _ = find_full_decoding(variable)
        if decoding.dtype[1:] == "i1" and not decoding.missing:  # as NetCDF's libraries take it
            decoding = dataclasses.replace(decoding, missing=(-127.0,))
        axes = "".join(self._letters.get(each, "z") for each in self._dimensions)
        layout = Layout(name, variable.shape, axes, decoding, layer)
        return DataFile(path, status.st_size, status.st_mtime_ns, layout, find_storage(layout, raw))

    def _find_time(self, name: str) -> variables.Variable:
        along = [(each,) for each in self._dimensions if each not in self.map_dimensions]
        times = [
            each
            for each in self._variables.values()
            if each.dtype and each.dimensions in along
            if variables.has_time_units(each.text("units"))
        ]
        if not times:
            raise self.result.malformed(f"its {name} has no axis of time")
        return max(
            times, key=lambda each: (each.text("standard_name") == "time", each.name == "time")
        )

    def _read_days(self) -> None:
        name = calendar_name_of(self._time)
        clock = find_clock(self._time.attributes["units"].content, name)
        self._bounds = find_bounds(self._time, self._variables)
        try:
            stamps, *bounds = (
                clock.instants(self._values(each.name).astype("f8").ravel().tolist())
                for each in (self._time, self._bounds)
                if each
            )
            times = Times(name, stamps, *bounds[:1])  # type: ignore[arg-type]
            steps = group_by_day(dated_by_bounds(times)[0] if bounds else times)
        except (ValueError, OverflowError):
            raise self.result.malformed(f"its {self._time.name} does not hold dates") from None
        if len(steps) < len(stamps):
            raise self.result.malformed("it has several maps a day")
        days = sorted(steps)
        self.days: NDArray[np.int64] = np.array(days, np.int64)
        self.steps: NDArray[np.int64] = np.array([steps[day][0] for day in days], np.int64)
        self.calendar: Calendar = calendar_on(min(stamps) // DAY, name)

    def _values(self, name: str) -> NDArray[Any]:
        with self.result.dataset() as dataset:
            values = dataset.variables[name][...]
        if np.ma.is_masked(values):
            raise self.result.malformed(f"its {name} has missing values")
        return np.asarray(values)

    def _copy(self, name: str, rows: Any = ...) -> Variable:
        values = self._values(name)[rows]
        with self.result.dataset() as dataset:
            texts = {key: getattr(dataset.variables[name], key, None) for key in _COPIED_ATTRIBUTES}
        described = {key: text for key, text in texts.items() if isinstance(text, str)}
        return Variable(self._variables[name].dimensions, values.dtype.str[1:], described, values)
