"""Calendars. A *day* is an integer that grows by one from each date to the next."""

from __future__ import annotations

import datetime
import enum
import functools
from bisect import bisect_right
from calendar import isleap
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple


class Date(NamedTuple):
    year: int
    month: int
    day: int

    def __str__(self) -> str:
        return f"{self.year:04d}-{self.month:02d}-{self.day:02d}"


class MonthDay(NamedTuple):
    """A day of the year, whatever the year."""

    month: int
    day: int

    def __str__(self) -> str:
        return f"{self.month:02d}-{self.day:02d}"


NEW_YEAR = MonthDay(1, 1)
LEAP_DAY = MonthDay(2, 29)
AROUND_LEAP_DAY = MonthDay(2, 28), MonthDay(3, 1)

_MONTH_LENGTHS = {
    360: (30,) * 12,
    365: (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
    366: (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
}
_MONTH_STARTS = {year: (0, *accumulate(months)) for year, months in _MONTH_LENGTHS.items()}


def month_lengths(year_length: int) -> tuple[int, ...]:
    return _MONTH_LENGTHS[year_length]


@functools.cache
def year_axis(length: int) -> tuple[MonthDay, ...]:
    """Lists the days of a year of 360, 365 or 366. Day of the year `n` is at index `n - 1`."""
    months = enumerate(_MONTH_LENGTHS[length], start=1)
    return tuple(MonthDay(month, day + 1) for month, days in months for day in range(days))


ANY_CALENDARS_DAYS = frozenset(year_axis(366) + year_axis(360))


def is_in_season(date: MonthDay, first: MonthDay, last: MonthDay) -> bool:
    """A season may run through New Year."""
    return first <= date <= last if first <= last else not last < date < first


def absence(dates: Sequence[Date]) -> str:
    """Names the days that an input lacks, in one sentence without its full stop."""
    count = len(dates)
    listed = ", ".join(map(str, dates[:5]))
    if count > 5:
        listed += f" and {count - 5} more"
    return f"{count} {'day is' if count == 1 else 'days are'} absent from the input: {listed}"


def show_runs(days: Sequence[int], axis: Sequence[MonthDay]) -> str:
    """Writes places on a year's axis, in their order, as in "01-01..01-26, 12-06..12-31"."""
    runs = [[days[0], days[0]]]
    for day in days[1:]:
        if day == (runs[-1][1] + 1) % len(axis):
            runs[-1][1] = day
        else:
            runs.append([day, day])
    spans = [f"{axis[first]}..{axis[last]}" for first, last in runs]
    return ", ".join(spans if len(spans) <= 4 else [*spans[:2], "...", spans[-1]])


def show_season(dates: Collection[MonthDay], calendar: Calendar) -> str:
    """Writes days of the year as runs. The lack of a leap day breaks none."""
    axis = year_axis(calendar.year_length)
    if LEAP_DAY in dates and calendar is not Calendar.DAY_360:
        axis = year_axis(366)
    return show_runs([day for day, date in enumerate(axis) if date in dates], axis)


class Calendar(enum.Enum):
    """CF's calendars, by their CF names. `STANDARD` is Gregorian, in the years 1 to 9999.

    `JULIAN` gives a day the same number as `STANDARD` does, and only names it otherwise.
    """

    STANDARD = "standard"
    JULIAN = "julian"
    NOLEAP = "noleap"
    ALL_LEAP = "all_leap"
    DAY_360 = "360_day"

    @property
    def year_length(self) -> int:
        """Counts the days of a common year, which is the length of the default day-of-year axis."""
        return {"all_leap": 366, "360_day": 360}.get(self.value, 365)

    @property
    def has_leap_years(self) -> bool:
        return self in (Calendar.STANDARD, Calendar.JULIAN)

    def day(self, year: int, month: int, day: int) -> int:
        """Numbers a date. It raises ValueError if this calendar has no such date."""
        if self is Calendar.STANDARD:
            return datetime.date(year, month, day).toordinal()
        is_julian = self is Calendar.JULIAN
        length = 366 if is_julian and year % 4 == 0 else self.year_length
        if not (1 <= month <= 12 and 1 <= day <= _MONTH_LENGTHS[length][month - 1]):
            raise ValueError(f"the {self.value} calendar has no {Date(year, month, day)}")
        start = _julian_new_year(year) if is_julian else year * length
        return start + _MONTH_STARTS[length][month - 1] + day - 1

    def date(self, day: int) -> Date:
        if self is Calendar.STANDARD:
            date = datetime.date.fromordinal(day)
            return Date(date.year, date.month, date.day)
        if self is Calendar.JULIAN:
            year = (4 * (day - _julian_new_year(1)) + 3) // 1461 + 1
            within = day - _julian_new_year(year)
            starts = _MONTH_STARTS[365 if year % 4 else 366]
        else:
            year, within = divmod(day, self.year_length)
            starts = _MONTH_STARTS[self.year_length]
        month = bisect_right(starts, within)
        return Date(year, month, within - starts[month - 1] + 1)


@functools.lru_cache(maxsize=4096)
def days_in_year(calendar: Calendar, year: int) -> range:
    """Gives the day numbers of one year."""
    first = calendar.day(year, 1, 1)
    return range(first, first + len(dates_in_year(calendar, year)))


def dates_in_year(calendar: Calendar, year: int) -> tuple[MonthDay, ...]:
    is_leap = isleap(year) if calendar is Calendar.STANDARD else year % 4 == 0
    return year_axis(366 if is_leap and calendar.has_leap_years else calendar.year_length)


def _julian_new_year(year: int) -> int:
    return (year - 1) * 365 + (year - 1) // 4 - 1


# CF's spellings of the calendars, in lower case.
CALENDARS = {
    **dict.fromkeys(("standard", "gregorian", "proleptic_gregorian"), Calendar.STANDARD),
    **dict.fromkeys(("noleap", "no_leap", "365_day"), Calendar.NOLEAP),
    **dict.fromkeys(("all_leap", "366_day"), Calendar.ALL_LEAP),
    "360_day": Calendar.DAY_360,
    "julian": Calendar.JULIAN,
}
