"""The clock of `--detrend`: a day's time is its year, plus the days gone over the days in it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sstclim.core.calendars import Calendar, days_in_year

LEAST_VALUES = 730  # that a cell needs to have a trend


def origin_of(base_years: Sequence[int]) -> float:
    """Gives the middle of the base period, at which a detrended baseline holds as it is stored."""
    return (base_years[0] + base_years[-1] + 1) / 2


def years_since(origin: float, calendar: Calendar, days: Iterable[int]) -> list[float]:
    """The days must lie in the calendar's years."""
    found, year, own = [], 0, range(0)
    for day in days:
        if day not in own:
            year = calendar.date(day).year
            own = days_in_year(calendar, year)
        found.append(year - origin + (day - own.start) / len(own))
    return found


def show_trend(recipe: Mapping[str, Any] | None) -> str:
    """Gives the words that follow a base period, from the baseline's recipe; empty if none."""
    if not (isinstance(recipe, Mapping) and recipe.get("detrend")):
        return ""
    years = recipe.get("trend_years")
    if not isinstance(years, (list, tuple)):
        return ", detrended"
    return f", detrended over {'-'.join(map(str, years))}"
