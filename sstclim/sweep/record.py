"""The cells of a sweep, the days that it reads, and those of them that it reports.

Without `--period` both are every day from the input's first to its last. With it, a sweep reads
the period and as many days beyond as its consumer needs to give the values of a whole run.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.config.analyses import SweepSettings
from sstclim.core.areas import cell_areas
from sstclim.core.calendars import (
    NEW_YEAR,
    Calendar,
    Date,
    MonthDay,
    dates_in_year,
    is_in_season,
    year_axis,
)
from sstclim.core.errors import InputError
from sstclim.core.grid import consecutive_runs
from sstclim.core.periods import show_days
from sstclim.core.storage import Source
from sstclim.inputs.archive import Archive
from sstclim.inputs.selection import (
    BadFiles,
    Expected,
    HasSelection,
    Selection,
    choose_cells,
    excused_days,
    select,
)
from sstclim.results.product import Variable

Season = tuple[MonthDay, MonthDay]  # its first day and its last


class Reach(NamedTuple):
    """How many days before and after a day its results depend on."""

    before: int = 0
    after: int = 0


@dataclass(frozen=True)
class Record(HasSelection):
    """A sweep's cells and days. `dates`, `first`, `last` and `years` are of the days read."""

    selection: Selection
    days: range  # that are read, in the calendar's day numbers
    period: range  # the days that are reported, numbered likewise
    input_sources: dict[int, Source]  # of all the input's days
    year_start: MonthDay = NEW_YEAR  # a year is named after the one in which it begins
    season: Season | None = None  # outside which no day is expected

    def of_rows(self, rows: range) -> Record:
        return replace(self, selection=self.selection.of_rows(rows))

    def of_days(self, days: range) -> Record:
        """Returns a record with the same period that reads these days, as far as there are any."""
        days = _overlap(days, self.input_days)
        if days == self.days:
            return self
        padding, known = self.selection.padding, self.input_sources
        needed = padding.around(days, padding.longest)
        sources = {day: known[day] for day in needed if day in known}
        expected = _expected(self.archive, days, self.season)
        selection = replace(self.selection, sources=sources, expected=expected, held=None)
        return replace(self, selection=selection, days=days)

    def of_its_season(self) -> Record:
        """Returns a record that reads only the season, and what filling its gaps needs.

        The other days are then missing, so a baseline must be computed before.
        """
        if self.season is None or self.selection.held:
            return self
        padding, expected = self.selection.padding, sorted(self.selection.expected.days)
        runs = (padding.around(run, padding.longest + 1) for run in consecutive_runs(expected))
        sources = {day: self.sources[day] for run in runs for day in run if day in self.sources}
        return replace(self, selection=replace(self.selection, sources=sources or self.sources))

    @property
    def input_days(self) -> range:
        return self.selection.padding.record

    @property
    def reported(self) -> range:
        """The days of the period, counted from the first that is read, as a batch's are."""
        return range(self.period.start - self.days.start, self.period.stop - self.days.start)

    @property
    def reported_years(self) -> range:
        """The places among `years` of those that have a day in the period."""
        first, last = self.year_of_day[[self.reported[0], self.reported[-1]]].tolist()
        return range(first, last + 1)

    @property
    def days_of_reported_years(self) -> range:
        """The input's days in the years that have a day in the period."""
        whole = replace(self, days=self.input_days)
        years = whole.reported_years
        start, stop = np.searchsorted(whole.year_of_day, [years.start, years.stop]).tolist()
        return whole.days[start:stop]

    @property
    def period_dates(self) -> tuple[Date, Date]:
        calendar = self.archive.calendar
        return calendar.date(self.period[0]), calendar.date(self.period[-1])

    @property
    def reported_dates(self) -> Iterator[Date]:
        return map(self.archive.calendar.date, self.period)

    @property
    def unread_days(self) -> int:
        """Counts the input's days before the first that is read."""
        return self.days.start - self.input_days.start

    @functools.cached_property
    def dates(self) -> list[Date]:
        return [self.archive.calendar.date(day) for day in self.days]

    @property
    def first(self) -> Date:
        return self.archive.calendar.date(self.days[0])

    @property
    def last(self) -> Date:
        return self.archive.calendar.date(self.days[-1])

    @property
    def years(self) -> range:
        first, last = (
            date.year - 1 if date[1:] < self.year_start else date.year
            for date in (self.first, self.last)
        )
        return range(first, last + 1)

    @functools.cached_property
    def year_of_day(self) -> NDArray[np.int32]:
        """Each day's place among the years."""
        new_years = [self.archive.calendar.day(year, *self.year_start) for year in self.years[1:]]
        days = np.arange(self.days.start, self.days.stop)
        return np.searchsorted(new_years, days, side="right").astype(np.int32)

    @functools.cached_property
    def days_of_year(self) -> list[MonthDay]:
        calendar = self.archive.calendar
        found: list[MonthDay] = []
        for year in range(self.first.year, self.last.year + 1):
            found += dates_in_year(calendar, year)
        return found[self.days[0] - calendar.day(self.first.year, 1, 1) :][: len(self.days)]

    def whole_year(self, year: int) -> list[MonthDay]:
        """Lists the days of one of its `years`, whether or not the input has them."""
        this, following = (dates_in_year(self.archive.calendar, each) for each in (year, year + 1))
        start = self.year_start
        return [*(day for day in this if day >= start), *(day for day in following if day < start)]

    def dated(self, long_name: str) -> dict[str, Any]:
        """The attributes of a variable that counts days from the input's first."""
        calendar = self.archive.calendar
        first = calendar.date(self.input_days[0])
        is_early = calendar is Calendar.STANDARD and first.year < 1583
        name = "proleptic_gregorian" if is_early else calendar.value
        return {"long_name": long_name, "units": f"days since {first}", "calendar": name}

    def measured(self, long_name: str, times: str = "") -> dict[str, Any]:
        """The attributes of a variable in the input's units, perhaps `times` "day" or "day-1"."""
        if not self.archive.units:
            return {"long_name": long_name}
        return {"long_name": long_name, "units": f"{self.archive.units} {times}".strip()}

    def time_axis(self) -> Variable:
        """The coordinate of the days that are reported."""
        described = {**self.dated("time"), "standard_name": "time", "axis": "T"}
        first = self.period.start - self.input_days.start
        return Variable(("time",), "i4", described, range(first, first + len(self.period)))

    def year_axis(self) -> Variable:
        """The coordinate of the years that are reported."""
        # By this unit CDO takes the years for time steps, while xarray leaves them whole numbers.
        axis = {"long_name": "year", "units": "year"}
        if self.year_start != NEW_YEAR:
            axis["long_name"] = f"year that begins on {self.year_start}"
        kept = self.reported_years
        return Variable(("year",), "i4", axis, self.years[kept.start : kept.stop])

    @functools.cached_property
    def areas(self) -> NDArray[np.float64]:
        """Each cell's area in km²."""
        return cell_areas(self.grid)

    def places(self, cells: range) -> NDArray[np.float64]:
        """Returns the latitude and longitude of each cell, as (cell, 2)."""
        lat, lon = self._axes
        numbers = np.arange(cells.start, cells.stop)
        rows, cols = (
            (numbers, numbers) if self.grid.curvilinear else divmod(numbers, self.grid.cols)
        )
        return np.column_stack([lat[rows], lon[cols]])

    @functools.cached_property
    def _axes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.asarray(self.grid.lat, np.float64), np.asarray(self.grid.lon, np.float64)


def make_record(archive: Archive, settings: SweepSettings, reach: Reach, bad: BadFiles) -> Record:
    year_start = settings.first_day_of_year
    if year_start not in year_axis(archive.calendar.year_length):
        raise InputError(
            f"--year-start: the {archive.calendar.value} calendar has no {year_start}. "
            "Choose another day."
        )
    whole = archive.span
    period = settings.period.days(archive.calendar, whole) if settings.period else whole
    days = _overlap(range(period.start - reach.before, period.stop + reach.after), whole)
    cells = choose_cells(archive, settings)
    expected = _expected(archive, days, settings.season)
    selection = select(archive, settings, cells, archive.days, expected, bad)
    if selection.sources.keys().isdisjoint(period):
        raise InputError(
            f"The input has none of the days asked for ({show_days(period, archive.calendar)}). "
            "Add their files, or choose another --period."
        )
    record = Record(selection, whole, period, selection.sources, year_start, settings.season)
    return record.of_days(days)


def _expected(archive: Archive, days: range, season: Season | None) -> Expected:
    expected = frozenset(days).difference(excused_days(archive))
    if season:
        dates = ((day, MonthDay(*archive.calendar.date(day)[1:])) for day in expected)
        expected = frozenset(day for day, date in dates if is_in_season(date, *season))
    return Expected(expected, days)


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def rows_by_shard(rows: int, shards: int) -> dict[int, range]:
    """Divides a grid's rows. A shard that gets none is left out."""
    shares = (
        range(rows * index // shards, rows * (index + 1) // shards) for index in range(shards)
    )
    return {index: share for index, share in enumerate(shares) if share}
