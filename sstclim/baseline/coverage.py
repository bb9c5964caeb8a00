"""Which base years and days of the year an input can give a baseline for.

An input *has* a day if any cell has a value on it, or if it lies in a gap that is padded. So it
makes no difference whether a day is absent or all missing.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from sstclim.baseline.days import Axis
from sstclim.config.settings import Settings
from sstclim.core.calendars import LEAP_DAY, MonthDay, dates_in_year, year_axis
from sstclim.core.errors import InputError
from sstclim.inputs.archive import Archive
from sstclim.inputs.census import empty_days, span_of_values
from sstclim.inputs.selection import Expected, excused_days

_LONGEST_GAP = 31  # days; a longer break is taken as the archive's off season


def days_within(days: Sequence[int], period: range) -> Sequence[int]:
    """Gives those of the ascending `days` that lie in the period."""
    return days[bisect_left(days, period.start) : bisect_left(days, period.stop)]


def show_base_years(years: Sequence[int]) -> str:
    if len(years) > 4:
        return f"{len(years)} of the base years, from {years[0]} to {years[-1]}"
    return ", ".join(map(str, years))


class YearsAndDays(NamedTuple):
    years: range
    days: list[int]  # of the year, in the season's order
    gaps: list[int]  # the days of the record for whose lack the default days are fewer


class Coverage:
    def __init__(self, axis: Axis, archive: Archive) -> None:
        self._axis, self._archive = axis, archive
        self._record = archive.span
        self._first, self._last = (archive.calendar.date(archive.days[end]) for end in (0, -1))
        self._excused = excused_days(archive)

    def __str__(self) -> str:
        return f"{self._first} to {self._last}"

    def choose(self, settings: Settings) -> YearsAndDays:
        if settings.years:
            years = range(settings.years[0], settings.years[1] + 1)
            self._require(years)
        else:
            years = self._years_touched()

        gaps: list[int] = []
        if settings.days is None:
            dates_had = self._dates_had(years)
            days, gaps = self._whole_days(years, dates_had), self._gaps(years, dates_had)
        elif settings.days == "all":
            days = list(range(len(self._axis)))
        else:
            days = self._axis.season(*settings.days)
        if not settings.years:  # a part of a year at either end is left out
            years = self._years_around(days) or years
        if settings.days is not None and self._axis.smooth > 1:
            self._require_margins(years, days)
        period = self._axis.days_of(years)
        return YearsAndDays(years, days, [day for day in gaps if day in period])

    def whole_years(self) -> range:
        """Gives the years that reach over all default days. Every year of summers is whole."""
        years = self._years_touched()
        try:
            return self._years_around(self._whole_days(years, self._dates_had(years)))
        except InputError:  # there are no default days
            return self._years_around(range(len(self._axis)))

    def expected(self, sampled: Iterable[int], years: range) -> Expected:
        """Gives the days that must be present. The input need not reach beyond the base years."""
        period, record = self._axis.days_of(years), self._record
        start, stop = min(period.start, record.start), max(period.stop, record.stop)
        days = frozenset(day for day in sampled if start <= day < stop)
        return Expected(days - self._excused, period)

    def _years_touched(self) -> range:
        first, last = map(self._axis.calendar.date, self._ends())
        return range(first.year, last.year + 1)

    def _years_around(self, days: Iterable[int]) -> range:
        """Leaves out a first year that starts after one of these days, and a last likewise."""
        first, last = map(self._axis.calendar.date, self._ends())
        dates = [self._axis.dates[day] for day in days]
        start = first.year + 1 if first[1:] > min(dates) else first.year
        return range(start, last.year if last[1:] < max(dates) else last.year + 1)

    def _ends(self) -> tuple[int, int]:
        """The first and the last day that the input has."""
        span, record, longest = span_of_values(self._archive), self._record, self._axis.max_pad
        first = record[0] if span[0] - record[0] <= longest else span[0]
        last = record[-1] if record[-1] - span[-1] <= longest else span[-1]
        return first, last

    def _gaps(self, years: range, had: set[MonthDay]) -> list[int]:
        """The days of the short breaks that all years have."""
        breaks = {len(dates): _short_breaks(dates, had) for dates in self._kinds_of_year(years)}
        found = []
        for year in years:
            start = self._axis.calendar.day(year, 1, 1)
            found += [start + place for place in breaks[len(self._dates_in(year))]]
        if not found:
            return []
        span = span_of_values(self._archive)
        return [day for day in found if day in span]

    def _require(self, years: range) -> None:
        lacking = [year for year in years if not self._first.year <= year <= self._last.year]
        if lacking:
            raise InputError(
                f"The input has no day in {show_base_years(lacking)}; it covers {self}. "
                "Add those years, or choose others with --years."
            )

    def _dates_in(self, year: int) -> tuple[MonthDay, ...]:
        return dates_in_year(self._axis.calendar, year)

    def _kinds_of_year(self, years: range) -> list[tuple[MonthDay, ...]]:
        """The days of a common year and those of a leap year, as far as there are such."""
        return [year_axis(length) for length in {len(self._dates_in(year)) for year in years}]

    def _dates_had(self, years: range) -> set[MonthDay]:
        """The days of the year that the input has in some base year, or in a window's reach."""
        axis, archive, half = self._axis, self._archive, self._axis.window // 2
        base = axis.days_of(years)
        reach = range(base.start - half, base.stop + half)
        found = {LEAP_DAY} if any(day in self._record for day in self._excused) else set()
        # As a rule the first of these has them all, and no other year needs a look.
        order = sorted(years, key=lambda year: (len(self._dates_in(year)), year), reverse=True)
        beside = [years[0] - 1, years[-1] + 1]
        for year in order + [y for y in beside if self._first.year <= y <= self._last.year]:
            dates, start = self._dates_in(year), axis.calendar.day(year, 1, 1)
            if not found.issuperset(dates):
                period = range(max(start, reach.start), min(start + len(dates), reach.stop))
                held = days_within(archive.days, period)
                days = {day for day in held if dates[day - start] not in found}
                found.update(dates[day - start] for day in days - empty_days(archive, days))
        if axis.max_pad and not found.issuperset(self._dates_in(order[0])):
            found.update(MonthDay(*axis.calendar.date(day)[1:]) for day in self._padded(reach))
        return found

    def _padded(self, period: range) -> list[int]:
        longest, record = self._axis.max_pad, self._record
        start = max(period.start - longest - 1, record.start)
        stop = min(period.stop + longest + 1, record.stop)
        days = days_within(self._archive.days, range(start, stop))
        ends = [start - 1, *sorted(set(days) - empty_days(self._archive, days)), stop]
        gaps = (range(before + 1, after) for before, after in zip(ends, ends[1:]))
        return [day for gap in gaps if len(gap) <= longest for day in gap if day in period]

    def _covered(self, years: range, had: set[MonthDay], least: int) -> set[int]:
        """The centres in whose window the input has at least so many days of the year."""
        window, covered = self._axis.window, set[MonthDay]()
        # Near the end of February, a leap year's windows hold other days than a common year's.
        for dates in self._kinds_of_year(years):
            flags = [date in had for date in dates] * 3
            for place, date in enumerate(dates, len(dates) - window // 2):
                if sum(flags[place : place + window]) >= least:
                    covered.add(date)
        return {day for day, date in enumerate(self._axis.dates) if date in covered}

    def _whole_days(self, years: range, had: set[MonthDay]) -> list[int]:
        axis = self._axis
        covered = self._covered(years, had, axis.window)
        days = [day for day in range(len(axis)) if covered.issuperset(axis.centres([day]))]
        if not days:
            span = axis.window + axis.smooth - 1
            raise InputError(
                f"The input covers {self}, but never the {span} days in a row that one result "
                "needs. Add days, fill short gaps with --max-pad, or lower --window or --smooth; "
                "`run` also takes --days."
            )
        return days

    def _require_margins(self, years: range, days: list[int]) -> None:
        axis = self._axis
        centres, had = set(axis.centres(days)), self._dates_had(years)
        lacking = sorted(centres.difference(days) - self._covered(years, had, axis.window))
        # A day without any sample would blank the results on both sides of it.
        lacking = lacking or sorted(centres - self._covered(years, had, 1))
        if lacking:
            raise InputError(
                f"Smoothing these days needs {axis.dates[lacking[0]]} too, whose window the input "
                f"lacks in every year ({len(lacking)} such days). Add input on both sides, narrow "
                "--days, or lower --smooth."
            )


def _short_breaks(dates: Sequence[MonthDay], had: set[MonthDay]) -> list[int]:
    """Returns places in the year. A break may run through New Year."""
    first = next((place for place, date in enumerate(dates) if date in had), 0)
    places = [*range(first, len(dates)), *range(first)]
    runs = groupby(places, lambda place: dates[place] in had)
    breaks = (list(run) for is_had, run in runs if not is_had)
    return [place for run in breaks if len(run) <= _LONGEST_GAP for place in run]
