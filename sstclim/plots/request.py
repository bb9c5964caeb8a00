"""What the user asked to see, and reading it from the flags of `sstclim plot`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sstclim.config import values
from sstclim.config.analyses import DetectSettings
from sstclim.config.settings import CommonSettings
from sstclim.core.calendars import ANY_CALENDARS_DAYS, Date, MonthDay
from sstclim.core.errors import InputError
from sstclim.core.grid import Region
from sstclim.plots.look import USUAL_LOOK, Look

if TYPE_CHECKING:
    from sstclim.heatwaves.point import PointHistory
    from sstclim.machine.resources import Resources

_EARLIEST, _LATEST = Date(-1, 1, 1), Date(10_000, 12, 31)  # a model's calendar has a year 0

MAP = "region", "projection", "coastline"  # the flags that every map takes


class Period(NamedTuple):
    """An end that was left open lies beyond any record."""

    first: Date
    last: Date
    written: str

    @property
    def is_whole_years(self) -> bool:
        return self.first[1:] == (1, 1) and self.last[1:] == (12, 31)

    def years(self, usual: Sequence[int]) -> list[int]:
        """An open end is that of the `usual` years."""
        first = min(*usual, self.last.year) if self.first == _EARLIEST else self.first.year
        last = max(*usual, first) if self.last == _LATEST else self.last.year
        return list(range(first, last + 1))

    def __str__(self) -> str:
        return self.written


class TableNotes(NamedTuple):
    """What a result in memory knows, but the table from which it is drawn cannot record."""

    settings: Mapping[str, Any]
    units: str


@dataclass(frozen=True)
class Request:
    """A flag that was not given is None."""

    files: tuple[str, ...]
    day: MonthDay | Date | Literal["last"] | None = None
    period: Period | None = None
    point: tuple[float, float] | None = None
    region: Region | None = None
    field: str | None = None
    percentile: tuple[float, ...] | None = None
    id: int | None = None
    level: int | None = None  # which is among the `others` too
    memory: int | None = None
    others: tuple[str, ...] = ()  # the flags of `detect` that were given
    history: Callable[[DetectSettings], PointHistory] | None = None  # follows a cell in memory
    notes: TableNotes | None = None
    look: Look = USUAL_LOOK

    @functools.cached_property
    def resources(self) -> Resources:
        from sstclim.machine.resources import discover

        return discover(CommonSettings(memory=self.memory, threads=1))

    def step_among(self, dates: Sequence[Date]) -> int:
        """Finds --day among a result's dates. Without it, the first serves."""
        day = max(dates) if self.day == "last" else self.day or dates[0]
        if not isinstance(day, Date) or day not in dates:
            raise InputError(
                f"{self.files[0]} has no {day}; it runs from {dates[0]} to {dates[-1]}. "
                "Pass one of those dates, with its year, as --day; or --day last."
            )
        return dates.index(day)

    def allow(self, picture: str, *flags: str) -> None:
        """Refuses any flag but those named, or it would seem to have been obeyed."""
        allowed = ("files", "memory", "level", "others", "history", "notes", "look", *flags)
        names = (each.name for each in fields(self) if each.name not in allowed)
        unused = [f"--{name}" for name in names if getattr(self, name) is not None]
        if self.look.projection and "projection" not in flags:
            unused.append("--projection")
        if self.look.coastline and "coastline" not in flags:
            unused.append("--coastline")
        if self.look.category_lines and "category_lines" not in flags:
            unused.append("--category-lines")
        if "others" not in flags:
            unused += [each for each in self.others if each[2:] not in flags]
        if unused:
            raise InputError(f"{unused[0]} has no meaning for {picture}. Leave it out.")


def read_day(text: str) -> MonthDay | Date | Literal["last"]:
    if text.lower() == "last":
        return "last"
    match = re.fullmatch(r"(?:(\d{4})-)?(\d\d?)-(\d\d?)", text, re.ASCII)
    if not match or (day := MonthDay(int(match[2]), int(match[3]))) not in ANY_CALENDARS_DAYS:
        raise InputError(f"--day {text} is no day. Write it as 07-15, as 2011-02-28, or as last.")
    return Date(int(match[1]), *day) if match[1] else day


def read_id(text: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{,9}", text, re.ASCII):
        raise InputError(f"--id {text} is no object. Give a number from the table's column id.")
    return int(text)


def read_period(given: object) -> Period:
    """Takes the forms of every command's --period."""
    try:
        period = values.period(values.plain(given))
    except ValueError as error:
        raise InputError(f"--period: {error}") from None
    if period.is_newest_day:
        raise InputError("A period of one day makes no picture. For a map, pass --day last.")
    first = Date(*period.first, *_EARLIEST[len(period.first) :])
    last = Date(*period.last, *_LATEST[len(period.last) :])
    for end in period.first, period.last:
        if len(end) == 3 and end[1:] not in ANY_CALENDARS_DAYS:
            raise InputError(f"--period: no calendar has the day {Date(*end)}.")
    return Period(first, last, str(period))
