"""The yearly maps that trends are fitted to: their fields, their years, and how whole each is."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.config.analyses import TrendSettings
from sstclim.core.calendars import NEW_YEAR, Calendar, Date, MonthDay, year_axis
from sstclim.core.errors import InputError, NoValuesError, counted
from sstclim.core.files import is_csv, read_array
from sstclim.core.grid import Block, Grid
from sstclim.core.layer_axes import Layer, Layers, PathToLayer, choose_layer
from sstclim.core.periods import Period
from sstclim.machine.progress import Observer
from sstclim.results.kinds import kind_of, layers_of
from sstclim.results.labels import YEARLY
from sstclim.results.saved import Field, SavedResult, read_provenance
from sstclim.trends.slopes import LEAST_YEARS

COVERAGE = "valid_days"
# A name goes into a CSV file, where a spreadsheet must not take it for a formula.
_PLAIN_NAME = re.compile(r"[^\W\d_]\w*")


@dataclass(frozen=True)
class YearlyMaps:
    name: str  # for messages
    identity: object  # tells it from other maps of that name
    grid: Grid
    years: list[int]  # by step
    attributes: Mapping[str, Any]  # the global ones
    fields: Mapping[str, Mapping[str, Any]]  # each one's attributes
    real_type: str
    # Gives a field at some steps and rows, as a new array of (step, row, column).
    read: Callable[[str, Sequence[int], range], NDArray[Any]]
    sources: Sequence[Field] = ()  # those that the NetCDF library reads

    @property
    def settings(self) -> dict[str, Any]:
        return read_provenance(self.name, self.attributes).settings or {}

    @property
    def calendar(self) -> Calendar:
        return read_provenance(self.name, self.attributes).calendar or Calendar.STANDARD

    @property
    def year_start(self) -> MonthDay:
        days = {str(day): day for day in year_axis(self.calendar.year_length)}
        return days.get(str(self.settings.get("year_start")), NEW_YEAR)

    def choose_steps(self, period: Period | None, observer: Observer) -> list[int]:
        """Gives the steps of the years that have a day in the period, in the order of time."""
        if len(set(self.years)) < len(self.years):
            raise InputError(
                f"{self.name} has a year twice. Keep one of each, or compute it again."
            )
        first, last = held = min(self.years), max(self.years)
        span = f"{first} to {last}" if first < last else str(first)
        if period:
            first = last if period.is_newest_day else self._year_of(period.first, (1, 1), first)
            last = self._year_of(period.last, (12, 31), last)
        years = sorted(year for year in self.years if first <= year <= last)
        if period and not years:
            raise InputError(
                f"--period {period} lies outside {self.name}, which has the years {span}. "
                "Choose years within that."
            )
        if len(years) < LEAST_YEARS:
            within = f" within --period {period}" if period else ""
            way_out = (
                "Choose a longer one" if len(self.years) >= LEAST_YEARS else "Search more years"
            )
            raise NoValuesError(
                f"A trend needs {LEAST_YEARS} years or more, and {self.name} has "
                f"{counted(len(years), 'year')}{within}. {way_out}."
            )
        if first < held[0] or last > held[1]:
            observer.warned(
                f"Of --period {period}, {self.name} has only {years[0]} to {years[-1]}."
            )
        return [self.years.index(year) for year in years]

    def whole_days(self, year: int) -> int:
        """Counts the days of a year or, if only a season was searched, those of its season."""
        stated = stated_days(self.name, self.attributes, "sstclim_year_days")
        return stated[year] if year in stated else len(self._days_of(year))

    def spanned_days(self, year: int) -> int:
        """Counts the days of a year that lie between the first and the last of the input."""
        start, end, days = self._end("start"), self._end("end"), self._days_of(year)
        return sum(start <= date <= end for date in days) if start and end else len(days)

    def _days_of(self, year: int) -> list[Date]:
        dates = []
        for each in year, year + 1:
            for day in year_axis(360 if self.calendar is Calendar.DAY_360 else 366):
                with contextlib.suppress(ValueError):
                    self.calendar.day(each, *day)
                    dates.append(Date(each, *day))
        start = self.year_start
        return [date for date in dates if (year, *start) <= date < (year + 1, *start)]

    def _end(self, which: str) -> tuple[int, ...]:
        text = str(self.attributes.get(f"time_coverage_{which}"))
        match = re.match(r"([0-9]{4})-([0-9]{2})-([0-9]{2})", text)
        return tuple(map(int, match.groups())) if match else ()

    def _year_of(self, end: tuple[int, ...], filled: tuple[int, ...], default: int) -> int:
        """A number names its year. A month or a date may lie in the year that began before it."""
        if len(end) < 2:
            return end[0] if end else default
        return end[0] - 1 if (*end[1:], *filled[len(end) - 1 :]) < self.year_start else end[0]


def stated_days(holder: str, attributes: Mapping[str, Any], name: str) -> dict[int, int]:
    """Reads an attribute that has a count of days for each year, or gives nothing without it.

    It counts from the first year that was written, since the maps may have lost some years since.
    """
    stated = np.ravel(attributes.get(name, ()))
    start = re.match(r"([0-9]{4})-([0-9]{2}-[0-9]{2})", str(attributes.get("time_coverage_start")))
    if not start or stated.dtype.kind != "i":
        return {}
    year_start = (read_provenance(holder, attributes).settings or {}).get("year_start") or NEW_YEAR
    first = int(start[1]) - 1 if start[2] < str(year_start) else int(start[1])
    return dict(enumerate(stated.tolist(), first))


def plain_names(names: Sequence[str], holder: str) -> list[str]:
    if not names:
        raise InputError(
            f"{holder} has no yearly maps. Compute them with `sstclim detect --yearly`."
        )
    if odd := next((name for name in names if not _PLAIN_NAME.fullmatch(name)), None):
        raise InputError(f"{holder} has a field {odd!r}. Name it with letters, digits and _ alone.")
    return list(names)


def yearly_layers(settings: TrendSettings) -> Layers:
    paths = settings.input
    return layers_of(paths[0]) if len(paths) == 1 and kind_of(paths[0]) == YEARLY else Layers()


def path_to_level(settings: TrendSettings, layers: Layers) -> Sequence[str]:
    """Gives the input, or the one of its `layers` that the settings name."""
    paths, whole = settings.input, Layer()
    if settings.depth is not None:
        if len(paths) != 1 or kind_of(paths[0]) != YEARLY or is_csv(paths[0]):
            return paths  # which `open_yearly` refuses
        with SavedResult(paths[0]) as result:
            whole = result.provenance.layer
    number = choose_layer(" ".join(paths), layers, settings.level, settings.depth, whole)
    return [PathToLayer.of(settings.input[0], layers, number)] if layers.sizes else settings.input


@contextlib.contextmanager
def open_yearly(paths: Sequence[str]) -> Iterator[YearlyMaps]:
    way_out = "Name the file that `sstclim detect --yearly FILE.nc` wrote, or `dhw` likewise."
    if len(paths) != 1:
        raise InputError(f"A trend needs one file of yearly maps, and has {len(paths)}. {way_out}")
    path = paths[0]
    if kind_of(path) != YEARLY or is_csv(path):
        raise InputError(f"{path} does not hold yearly maps. {way_out}")
    with SavedResult(path, YEARLY) as result, open(path, "rb") as raw:
        grid, years = result.grid, result.whole_numbers("year", range(10_000))
        places = {dim for name in result.place_names for dim in result.dimensions(name)}
        names = [
            name
            for name in result.names
            if name not in ("year", "year_bnds") and {"year", *places} <= {*result.dimensions(name)}
        ]
        fields = {name: result.field(name, "year") for name in plain_names(names, path)}
        offsets = {
            name: each.plain_offset() for name, each in fields.items() if each.dtype.kind == "f"
        }

        def read(name: str, steps: Sequence[int], rows: range) -> NDArray[Any]:
            field, offset = fields[name], offsets.get(name)
            if offset is None:
                block = Block(rows.start, rows.stop, 0, grid.cols)
                return np.stack([field.read(block, step) for step in steps])
            # Without the library, whose lock would let only one thread read.
            maps = np.empty((len(steps), len(rows), grid.cols), field.dtype)
            try:
                for step, each in zip(steps, maps):
                    start = step * grid.cells + rows.start * grid.cols
                    read_array(raw.fileno(), each, offset + start * maps.itemsize)
            except OSError as error:
                raise InputError(
                    f"Cannot read {path} ({error.strerror}). Compute it again."
                ) from None
            return maps

        status = os.fstat(raw.fileno())
        yield YearlyMaps(
            path,
            (os.path.basename(path), status.st_size, status.st_mtime_ns),
            grid,
            years,
            result.attributes,
            {name: _described(result, name) for name in fields},
            "f8" if any(each.dtype.itemsize == 8 for each in fields.values()) else "f4",
            read,
            [each for name, each in fields.items() if offsets.get(name) is None],
        )


def _described(result: SavedResult, name: str) -> dict[str, Any]:
    with result.dataset() as dataset:
        variable = dataset[name]
        keys = {"long_name", "units"}.intersection(variable.ncattrs())
        return {key: variable.getncattr(key) for key in keys}
