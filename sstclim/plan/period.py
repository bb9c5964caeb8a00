"""Which years and days a job is about, given the days that the input has."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from sstclim.config import Settings
from sstclim.days import LEAP_DAY, Calendar
from sstclim.errors import InputError
from sstclim.plan.axis import Axis, Table

_LONGEST_GAP = 31  # days; a longer break is taken as the archive's off season


class Coverage:
    def __init__(self, axis: Axis, days: Sequence[int], dated_by_name: bool) -> None:
        self._first, self._last = axis.calendar.date(days[0]), axis.calendar.date(days[-1])
        if dated_by_name:  # the contest layout is whole without 29 February
            leap_days = _leap_days(axis.calendar, range(self._first.year, self._last.year + 1))
            days = sorted({*days, *(day for day in leap_days if days[0] < day < days[-1])})
        self._axis, self._days, self._dated_by_name = axis, days, dated_by_name

    def __str__(self) -> str:
        return f"{self._first} to {self._last}"

    def choose(self, settings: Settings) -> tuple[range, list[int]]:
        """The base years, and the days of the year in the season's order."""
        if settings.years:
            years = range(settings.years[0], settings.years[1] + 1)
            self._require(years)
        else:
            years = range(self._first.year, self._last.year + 1)

        if settings.days is None:
            days = self._whole_days(years)
        elif settings.days == "all":
            days = list(range(len(self._axis)))
        else:
            days = self._axis.season(*settings.days)
        if not settings.years:
            years = self._without_part_years(years, days)
        if settings.days is not None:
            self._require_margins(years, days)
        return years, days

    def absent(self, needed: Iterable[int], years: range) -> list[int]:
        """Those of the `needed` days that the input should have. It need not reach beyond the
        base years, and the contest layout has no 29 February."""
        calendar = self._axis.calendar
        start = min(self._days[0], calendar.day(years[0], 1, 1))
        end = max(self._days[-1], calendar.day(years[-1], *self._axis.dates[-1]))
        excused = _leap_days(calendar, years) if self._dated_by_name else []
        lacking = set(needed).difference(self._days, excused)
        return sorted(day for day in lacking if start <= day <= end)

    def gaps(self, years: range) -> list[int]:
        """The days of short breaks in the base years."""
        date, days = self._axis.calendar.date, self._days
        breaks = (range(a + 1, b) for a, b in zip(days, days[1:]) if 1 < b - a <= _LONGEST_GAP + 1)
        return [day for gap in breaks for day in gap if date(day).year in years]

    def _count(self, first: int, last: int) -> int:
        return bisect_left(self._days, last + 1) - bisect_left(self._days, first)

    def _require(self, years: range) -> None:
        day, end = self._axis.calendar.day, self._axis.dates[-1]
        lacking = [year for year in years if not self._count(day(year, 1, 1), day(year, *end))]
        if lacking:
            named = ", ".join(map(str, lacking))
            if len(lacking) > 4:
                named = f"{len(lacking)} of the base years, from {lacking[0]} to {lacking[-1]}"
            raise InputError(
                f"The input has no day in {named}; it covers {self}. "
                "Add those years, or choose others with --years."
            )

    def _covered(self, centres: Iterable[int], years: range, least: int = 0) -> set[int]:
        """The centres whose whole window, or `least` days of it, the input has in some year."""
        table, least = Table(self._axis.calendar, years), least or self._axis.window
        half = self._axis.window // 2
        return {
            centre
            for centre in centres
            if any(self._count(d - half, d + half) >= least for d in table[self._axis.row(centre)])
        }

    def _whole_days(self, years: range) -> list[int]:
        axis = self._axis
        covered = self._covered(axis.centres(range(len(axis))), years)
        days = [day for day in range(len(axis)) if covered.issuperset(axis.centres([day]))]
        if not days:
            span = axis.window + axis.smooth - 1
            raise InputError(
                f"The input covers {self}, but never the {span} days in a row that one result "
                "needs. Add days, or lower --window or --smooth; `run` also takes --days."
            )
        return days

    def _without_part_years(self, years: range, days: list[int]) -> range:
        dates = [self._axis.dates[day] for day in days]
        first = years[0] + (self._first[1:] > min(dates))
        last = years[-1] - (self._last[1:] < max(dates))
        return range(first, last + 1) or years

    def _require_margins(self, years: range, days: list[int]) -> None:
        axis = self._axis
        margins = set(axis.centres(days)).difference(days)
        lacking = sorted(margins - self._covered(margins, years))
        if not lacking and axis.smooth > 1:
            # A day without any sample would blank the results on both sides of it.
            inner = set(axis.centres(days))
            lacking = sorted(inner - self._covered(inner, years, least=1))
        if lacking:
            raise InputError(
                f"Smoothing these days needs {axis.dates[lacking[0]]} too, whose window the input "
                f"lacks in every year ({len(lacking)} such days). Add input on both sides, narrow "
                "--days, or lower --smooth."
            )


def _leap_days(calendar: Calendar, years: range) -> list[int]:
    days = (calendar.day(year, 3, 1) - 1 for year in years)
    return [day for day in days if calendar.date(day)[1:] == LEAP_DAY]
