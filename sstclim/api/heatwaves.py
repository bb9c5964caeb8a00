"""Events in memory."""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sstclim.days import Calendar
from sstclim.errors import ResourceError, show_bytes
from sstclim.heatwaves import categories, description, table, yearly
from sstclim.heatwaves.events import Findings, Parcel
from sstclim.heatwaves.files import Draft, spare_inputs
from sstclim.heatwaves.record import Record
from sstclim.heatwaves.run import find_all, write_products
from sstclim.heatwaves.scratch import Scratch
from sstclim.heatwaves.search import Search, make_search
from sstclim.pipeline import Observer
from sstclim.resources import Resources, resident_bytes
from sstclim.saved import SavedClimatology
from sstclim.write.netcdf import LATITUDE, LONGITUDE

if TYPE_CHECKING:
    import xarray

Columns = dict[str, NDArray[Any]]


class Heatwaves:
    """What `sstclim.detect` gives for files.

    events      a NumPy column for each of the table's, and `cell`: the flat index in the grid
    yearly      if asked for, `count`, `days`, `intensity_max` and `intensity_cumulative`,
                each float64 (year, lat, lon) with NaN on land; else None
    categories  if asked for, int8 (time, lat, lon): 0 outside events, -127 on land; else None
    year, time  the axes of those; dates are datetime64, or ISO text in a model's calendar
    lat, lon    in the input's order; two-dimensional on a curvilinear grid
    units       of the intensities
    """

    def __init__(
        self, search: Search, events: Columns, maps: Columns | None, daily: NDArray[np.int8] | None
    ) -> None:
        record, grid = search.record, search.record.grid
        self._calendar = record.index.calendar
        dates = [str(date) for date in record.dates]
        self.time: NDArray[Any] = np.array(dates, "M8[D]" if self._is_standard else "U10")
        self.events: Columns = {
            name: self.time[column] if name in table.DATES else column
            for name, column in events.items()
        }
        self.yearly, self.categories = maps, daily
        self.year: NDArray[np.int32] = np.array(yearly.years_of(record), np.int32)
        shape = (grid.rows, grid.cols) if grid.curvilinear else (-1,)
        self.lat: NDArray[np.float64] = np.array(grid.lat, np.float64).reshape(shape)
        self.lon: NDArray[np.float64] = np.array(grid.lon, np.float64).reshape(shape)
        self.units: str = record.index.units
        self._kind = description.kind(record)
        self._attributes = description.attributes(search, "events", table.TITLE)
        self._described = {
            **{name: each for name, (_, each) in table.describe_columns(search).items()},
            **{f"yearly_{name}": each for name, each in yearly.describe_maps(record).items()},
            "cell": {"long_name": "flat index in the grid"},
            "daily_category": categories.describe_category(record),
        }

    @property
    def _is_standard(self) -> bool:
        return self._calendar is Calendar.STANDARD

    def __len__(self) -> int:
        return len(self.events["cell"])

    def __repr__(self) -> str:
        return f"<Heatwaves {self.time[0]} to {self.time[-1]}: {len(self):,} {self._kind}s>"

    def to_pandas(self) -> Any:
        """The events as a DataFrame."""
        return _optional("pandas", "to_pandas").DataFrame(self.events)

    def to_xarray(self) -> xarray.Dataset:
        """The columns along `event`; any maps as `yearly_count` and so on, and `daily_category`."""
        library = _optional("xarray", "to_xarray")
        stamps = self._stamps()
        variables: dict[str, Any] = {}
        for name, column in self.events.items():
            described = self._described[name]
            if name in table.DATES:
                column = stamps[np.searchsorted(self.time, column)]
                described = {"long_name": described["long_name"]}
            variables[name] = "event", column, described

        # `lat` and `lon` are columns, so the maps' coordinates take the long names.
        dims = ("y", "x") if self.lat.ndim == 2 else ("latitude", "longitude")
        coords: dict[str, Any] = {}
        for name, maps in (self.yearly or {}).items():
            variables[f"yearly_{name}"] = ("year", *dims), maps, self._described[f"yearly_{name}"]
            coords["year"] = "year", self.year, yearly.YEAR
        if self.categories is not None:
            described = self._described["daily_category"]
            variables["daily_category"] = ("time", *dims), self.categories, described
            coords["time"] = "time", stamps
        if coords:
            coords["latitude"] = dims[: self.lat.ndim], self.lat, LATITUDE
            coords["longitude"] = dims[-self.lon.ndim :], self.lon, LONGITUDE
        dataset: xarray.Dataset = library.Dataset(variables, coords, self._attributes)
        return dataset.set_coords(["lat", "lon"])

    def _stamps(self) -> NDArray[Any]:
        """`time` as xarray holds it. Its nanoseconds reach only from 1678 to 2261."""
        if self._is_standard and self.year[0] >= 1678 and self.year[-1] <= 2261:
            return self.time.astype("M8[ns]")
        import cftime

        name = "proleptic_gregorian" if self._is_standard else self._calendar.value
        steps = np.arange(len(self.time))
        return np.asarray(cftime.num2date(steps, f"days since {self.time[0]}", name))


def _optional(name: str, wanted_by: str) -> Any:
    if importlib.util.find_spec(name) is None:
        raise ResourceError(f"{wanted_by} needs {name}. Run `pip install {name}`.")
    return importlib.import_module(name)


def collect(
    record: Record,
    held: SavedClimatology | None,
    resources: Resources,
    observer: Observer,
    maps: set[str],
    paths: dict[str, str],
) -> Heatwaves:
    """Finds the events, with the `maps` that are named, and writes the products in `paths`."""
    spare_inputs(paths, record)
    grid = record.grid
    with Scratch() as scratch:
        drafts = {key: scratch.enter_context(Draft(path)) for key, path in paths.items()}
        search = make_search(record, resources, scratch, observer, held)
        daily = to_file = None
        if "categories" in maps:
            _require_room(len(record.days) * grid.cells, resources, "The daily categories")
            daily = np.full((len(record.days), grid.rows, grid.cols), 0, np.int8)
        if "categories" in drafts:
            to_file = categories.begin_categories(drafts["categories"], search)

        def paint(day: int, cells: range, values: NDArray[np.int8]) -> None:
            assert daily is not None
            daily[day].reshape(-1)[cells.start : cells.stop] = values
            if to_file:
                to_file(day, cells, values)

        painter = None if daily is None else paint
        found = find_all(search, resources, scratch, painter, observer, lambda line: None)
        events, by_year = _gather(search, found, resources, "yearly" in maps)
        write_products(drafts, search, found, resources)
        return Heatwaves(search, events, by_year, daily)


def _require_room(size: int, resources: Resources, subject: str) -> int:
    """Gives what is left."""
    room = resources.memory - resident_bytes() - size
    if room < 0:
        raise ResourceError(
            f"{subject} would take {show_bytes(size)}, more than {resources.memory_source} leaves. "
            "Choose a region, or write files with `sstclim detect`."
        )
    return room


def _gather(
    search: Search, found: Findings, resources: Resources, by_year: bool
) -> tuple[Columns, Columns | None]:
    record, grid = search.record, search.record.grid
    described = table.describe_columns(search)
    types = {name: "f8" if dtype == "f4" else dtype for name, (dtype, _) in described.items()}
    events = {name: np.empty(found.count, dtype) for name, dtype in {**types, "cell": "i4"}.items()}
    shape = len(yearly.years_of(record)), grid.rows, grid.cols
    maps = {name: np.empty(shape) for name in yearly.describe_maps(record) if by_year}
    size = sum(each.nbytes for each in (*events.values(), *maps.values()))
    size += len(table.DATES) * 8 * found.count
    room = _require_room(size, resources, f"The {found.count:,} events")
    summary = yearly.Summary(record, found.sea)

    def take(parcel: Parcel, before: int) -> None:
        loaded, cells = parcel.load(), parcel.cells
        for name, values in {
            **table.columns(record, cells, loaded),
            "cell": loaded["cell"],
        }.items():
            events[name][before : before + parcel.size] = values
        for name, values in summary.maps(parcel).items() if by_year else ():
            maps[name].reshape(shape[0], -1)[:, cells.start : cells.stop] = values

    list(found.each(take, resources.threads, room))
    return events, maps or None
