"""The days that a command is to report, as the user names them and as a calendar numbers them."""

from __future__ import annotations

from dataclasses import dataclass

from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError

# A year, a year and a month, or a date. It is empty for an end that is left out.
End = tuple[int, ...]


@dataclass(frozen=True)
class Period:
    """It runs from the start of `first` to the close of `last`."""

    first: End = ()
    last: End = ()
    is_newest_day: bool = False  # which only the input can name

    def __str__(self) -> str:
        if self.is_newest_day:
            return "last"
        first, last = _written(self.first), _written(self.last)
        return first if first == last else f"{first}..{last}"

    def days(self, calendar: Calendar, record: range, holder: str = "the input") -> range:
        """Returns those of the `record`'s days that lie in the period. To have none is an error."""
        asked = self._asked(calendar, record)
        days = range(max(asked.start, record.start), min(asked.stop, record.stop))
        if not days:
            raise InputError(
                f"--period {self} lies outside {holder}, which runs from "
                f"{show_days(record, calendar)}. Choose days within that."
            )
        return days

    def warnings(self, calendar: Calendar, record: range, holder: str = "the input") -> list[str]:
        """Says so if the record has only a part of the period."""
        days = self.days(calendar, record, holder)
        if days == self._asked(calendar, record):
            return []
        return [f"Of --period {self}, {holder} has only {show_days(days, calendar)}."]

    def _asked(self, calendar: Calendar, record: range) -> range:
        if self.is_newest_day:
            return record[-1:]
        start = self._numbered(self.first, calendar).start if self.first else record.start
        stop = self._numbered(self.last, calendar).stop if self.last else record.stop
        return range(start, stop)

    def _numbered(self, end: End, calendar: Calendar) -> range:
        """Returns the days of a year, of a month or of a date."""
        year, months = end[0], end[1:2] or (1, 12)
        if _day(calendar, year, 1, 1) is None:
            raise InputError(
                f"--period {self}: the {calendar.value} calendar has no year {year}. Give another "
                "year, or leave that end out."
            )
        if len(end) < 3:
            last = max(filter(None, (_day(calendar, year, months[-1], n) for n in range(28, 32))))
            return range(calendar.day(year, months[0], 1), last + 1)
        day = _day(calendar, *end)
        if day is None:
            raise InputError(
                f"--period {self}: the {calendar.value} calendar has no {_written(end)}. Give "
                f"another day, or {_written(end[:2])} for the whole month."
            )
        return range(day, day + 1)


def _day(calendar: Calendar, *date: int) -> int | None:
    try:
        return calendar.day(*date)
    except ValueError:
        return None


def _written(end: End) -> str:
    return "-".join(f"{number:0{width}d}" for number, width in zip(end, (4, 2, 2)))


def show_days(days: range, calendar: Calendar) -> str:
    """Writes consecutive days as in "2010-10-01 to 2011-06-30"."""
    return show_dates(calendar.date(days[0]), calendar.date(days[-1]))


def show_dates(first: object, last: object) -> str:
    """A single day is written once."""
    return str(first) if first == last else f"{first} to {last}"
