"""Says which columns of a table hold its dates, and which one the water's temperature."""

from __future__ import annotations

import datetime
import math
import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

from sstclim.core.errors import InputError
from sstclim.inputs import csv_headings as names
from sstclim.inputs.clocks import DAY
from sstclim.inputs.csv_dates import is_date, read_instants, second_of_day, stated_order
from sstclim.inputs.csv_header import EXAMPLE, Table
from sstclim.inputs.csv_headings import Heading, Meaning
from sstclim.inputs.csv_table import Column, as_number, is_missing, is_number, listed

_DATE_PARTS = names.YEAR, names.MONTH, names.DAY_OF_MONTH, names.DAY_OF_YEAR
_NO_VALUES = (*_DATE_PARTS, names.HOUR, names.LATITUDE, names.LONGITUDE, names.ROW_LABEL)
# Spanish and Portuguese for the year and the month, but also an anomaly and a measurement.
_ALSO_VALUES = {"ano": 9999, "mes": 12}
_HALF_OF_DAY = re.compile(r"[ap]\.? ?m\.?", re.IGNORECASE)
_BEST_FIRST = (Meaning.WATER, Meaning.WATER_OTHERWISE, Meaning.TEMPERATURE)


class DateColumns(NamedTuple):
    date: list[int]  # the date; or the year and its day; or the year, the month and the day
    clock: list[int]  # none; the time; or the hour, and perhaps the minute and the second
    half: int | None = None  # AM or PM

    @property
    def all(self) -> list[int]:
        return [*self.date, *self.clock, *([] if self.half is None else [self.half])]


def find_dates(table: Table) -> DateColumns:
    date = _date_columns(table)
    if not date:
        found = listed(heading.text for heading in table.headings)
        raise InputError(f"{table.path} has no column of dates; it has {found}. {EXAMPLE}")
    halves = (at for at in range(len(table.headings)) if _is_mostly(table, at, _is_half_of_day))
    return DateColumns(date, _clock_columns(table, date), next(halves, None))


def _is_half_of_day(cell: str) -> bool:
    return bool(_HALF_OF_DAY.fullmatch(cell))


def _date_columns(table: Table) -> list[int]:
    keys = [heading.key for heading in table.headings]
    named = [keys.index(name) for name in names.DATE_NAMES if name in keys]
    spelt = [at for at in range(len(keys)) if _is_mostly(table, at, is_date)]
    # A serial number, or the day of a download, is spelt like a date too. It does not change.
    changing = [at for at in spelt if len(set(table.sample(at))) > 1]
    if changing:
        return ([at for at in named if at in changing] or changing)[:1]
    years, months, days, days_of_year = (
        [at for at in table.all_named(part) if not _is_false_friend(table, at)]
        for part in _DATE_PARTS
    )
    if years and months and days:
        # A `tag` is German for the day, but only if no other day stands nearer to the month.
        return [years[0], months[0], min(days, key=lambda at: abs(at - months[0]))]
    if years and days_of_year:
        return [years[0], days_of_year[0]]
    if {"y", "m", "d"}.issubset(keys):
        return [keys.index(initial) for initial in "ymd"]
    return ([at for at in named if at in spelt] or spelt or named)[:1]


def _is_false_friend(table: Table, at: int) -> bool:
    """Says whether a column is named like a part of the date, but holds numbers of another kind."""
    key = table.headings[at].key
    if key not in _ALSO_VALUES:
        return False
    numbers = [as_number(cell) for cell in table.sample(at) if is_number(cell)]
    return not all(each.is_integer() and 0 <= each <= _ALSO_VALUES[key] for each in numbers)


def _clock_columns(table: Table, date: list[int]) -> list[int]:
    def is_clock(cell: str) -> bool:
        return second_of_day(cell) is not None

    hours = table.all_named(names.HOUR)
    named = [at for at in (*table.all_named(names.CLOCK), *hours) if at not in date]
    beside = [] if is_date(table.rows[0].cell(max(date) + 1)) else [max(date) + 1]
    for at in (*named, *beside):
        if _is_mostly(table, at, is_clock):
            return [at]
    if not hours:
        return [at for at in named if _is_mostly(table, at, str.isdigit)][:1]
    # The minute follows the hour, which tells NDBC's `mm` from its `MM`.
    clock = hours[:1]
    for pattern in names.MINUTE, names.SECOND:
        if clock[-1] + 1 in table.all_named(pattern):
            clock.append(clock[-1] + 1)
    return clock


def _is_mostly(table: Table, at: int, test: Callable[[str], bool]) -> bool:
    sample = table.sample(at)
    return 2 * sum(map(test, sample)) >= len(sample)


def read_dates(
    table: Table, columns: DateColumns, note: Callable[[str], None]
) -> tuple[Column, list[int]]:
    """Gives the dates as one column, for messages, and their instants."""
    dates, *others = map(table.column, columns.date)
    order = stated_order(table.headings[columns.date[0]].text)
    if others:
        order = "year-month-day"
        parts = zip(*(map(_without_decimals, each.cells) for each in (dates, *others)))
        cells = ["-".join(each) if len(each) == 3 else _from_day_of_year(*each) for each in parts]
        dates = dates._replace(name="-".join(each.name for each in (dates, *others)), cells=cells)
    clock = [table.column(at).cells for at in columns.clock]
    instants = read_instants(dates, note, order, _seconds(clock))
    if columns.half is not None:
        moved = list(map(_in_half_of_day, instants, table.column(columns.half).cells))
        if len(set(moved)) >= len(set(instants)):  # or it is of something else, such as high tide
            instants = moved
    if clock:
        times = map(":".join, zip(*clock))
        dates = dates._replace(cells=[f"{date} {time}" for date, time in zip(dates.cells, times)])
    return dates, instants


def _in_half_of_day(instant: int, half: str) -> int:
    if not _is_half_of_day(half):
        return instant
    day, second = divmod(instant, DAY)
    return day * DAY + second % (DAY // 2) + (DAY // 2 if half[0] in "pP" else 0)


def _without_decimals(cell: str) -> str:
    return cell.removesuffix(".0")


def _from_day_of_year(year: str, day: str) -> str:
    """Gives text that is no date if the year has no such day."""
    try:
        return datetime.datetime.strptime(f"{year} {day}", "%Y %j").strftime(f"{year}-%m-%d")
    except ValueError:
        return f"{year} {day}"


def _seconds(clock: list[list[str]]) -> list[int]:
    """A time only tells one day's readings apart, so one that cannot be read counts as 0:00."""
    units: tuple[int, ...] = (3600, 60, 1)
    if len(clock) == 1:
        if any(":" in cell or "h" in cell for cell in clock[0]):
            return [second_of_day(cell) or 0 for cell in clock[0]]
        largest = max((int(cell[:7]) for cell in clock[0] if cell.isdecimal()), default=0)
        if largest > 24:  # 1430, or 143000
            digits = 4 if largest <= 2400 else 6
            padded = [cell.zfill(digits) for cell in clock[0]]
            clock = [[cell[at : at + 2] for cell in padded] for at in range(0, digits, 2)]
    totals = (sum(as_number(c) * unit for c, unit in zip(cells, units)) for cells in zip(*clock))
    return [min(round(total), DAY - 1) if 0 <= total <= DAY else 0 for total in totals]


def choose_values(
    table: Table, dates: DateColumns, wanted: str | None, note: Callable[[str], None]
) -> int:
    others = [at for at in range(len(table.headings)) if at not in dates.all]
    if not others:
        raise InputError(f"{table.path} has no column of values beside its dates. {EXAMPLE}")
    if wanted is not None:
        return _wanted_column(table, others, wanted)

    fields = [
        at
        for at in others
        if not _holds_no_values(table.headings[at]) or _is_false_friend(table, at)
    ] or others
    numeric = [at for at in fields if any(is_number(row.cell(at)) for row in table.rows)]
    depths = [at for at in numeric if table.headings[at].is_depth]
    numeric = [at for at in numeric if at not in depths and not _counts_rows(table, at)] or numeric
    meanings = {at: table.headings[at].meaning for at in fields}
    temperatures = [
        at
        for at in fields
        if table.headings[at].is_water_temperature
        or (meanings[at] is Meaning.TEMPERATURE and _is_mostly(table, at, _may_be_value))
    ]
    if not temperatures:
        maybe = [at for at in numeric if table.headings[at].may_be_of_the_water]
        return _only_column(table, maybe if len(maybe) == 1 else numeric or fields, note)

    best = min((meanings[at] for at in temperatures), key=_BEST_FIRST.index)
    likely = [at for at in temperatures if meanings[at] is best]
    likely = _plainest(table, [at for at in likely if at in numeric] or likely)
    if len(likely) > 1:
        raise InputError(
            f"{table.path} has several columns that may be the SST: {_choices(table, likely)}. "
            "Choose one with --variable."
        )
    chosen = likely[0]
    heading = table.headings[chosen]
    rivals = [at for at in numeric if at != chosen]
    if heading.is_water_temperature:
        rivals = [at for at in rivals if table.headings[at].is_water_temperature]
    if rivals:
        note(
            f"Read {_choices(table, likely)} of {table.path} as the SST, and not "
            f"{_choices(table, rivals)}. --variable chooses another."
        )
    elif not heading.names_the_water and _is_of_the_weather(table):
        note(
            f"{table.path} has the humidity beside {heading.name}, so that may be the air's "
            "temperature. If it is what you want, name it with --variable."
        )
    return chosen


def _may_be_value(cell: str) -> bool:
    return is_number(cell) or is_missing(cell)


def _holds_no_values(heading: Heading) -> bool:
    # To an oceanographer, a T beside the dates is the temperature.
    is_date_name = heading.key in names.DATE_NAMES and heading.key not in ("t", "data", "dato")
    is_label = heading.text == "...1" or any(each.fullmatch(heading.key) for each in _NO_VALUES)
    return (is_date_name or is_label) and not heading.is_water_temperature


def _counts_rows(table: Table, at: int) -> bool:
    cells = [row.cell(at) for row in table.rows[:100]]
    if len(cells) < 10 or not all(cell.isdecimal() for cell in cells):
        return False
    return all(math.isclose(float(b) - float(a), 1) for a, b in zip(cells, cells[1:]))


def _is_of_the_weather(table: Table) -> bool:
    """Says whether there is a humidity, and no other column for the air's temperature."""
    headings = table.headings
    has_air = any(each.meaning is Meaning.ELSEWHERE and not each.is_humidity for each in headings)
    return any(each.is_humidity for each in headings) and not has_air


def _plainest(table: Table, likely: list[int]) -> list[int]:
    """Prefers `temp` to `temp2`, but not to `Wassertemperatur`."""
    plain = [at for at in likely if table.headings[at].is_plain_temperature]
    of_water = [at for at in likely if table.headings[at].names_the_water]
    return plain if len(plain) == 1 and (not of_water or plain[0] in of_water) else likely


def _only_column(table: Table, columns: list[int], note: Callable[[str], None]) -> int:
    """Takes a column that is not named like the water's temperature, if there is no other."""
    heading = table.headings[columns[0]]
    if len(columns) > 1 or heading.meaning is Meaning.BATTERY:
        raise InputError(
            f"{table.path} has no column that is plainly the water's temperature; it has "
            f"{_choices(table, columns)}. Choose one with --variable."
        )
    if heading.meaning is Meaning.ELSEWHERE:
        note(
            f"{table.path} has only {heading.name}, which is not named like the water's "
            "temperature. If it is what you want, name it with --variable."
        )
    return columns[0]


def _wanted_column(table: Table, columns: list[int], wanted: str) -> int:
    spellings: list[Callable[[Heading], str]] = [
        lambda heading: heading.name,
        lambda heading: heading.text,
        lambda heading: re.split(r"[(\[]", heading.text)[0].strip(),
    ]
    folds: list[Callable[[str], str]] = [str, lambda text: " ".join(text.casefold().split())]
    matches = (
        [at for at in columns if fold(spelling(table.headings[at])) == fold(wanted)]
        for fold in folds
        for spelling in spellings
    )
    found = next(filter(None, matches), [at for at in columns if wanted == f"column{at + 1}"])
    if len(found) == 1:
        return found[0]
    lack = "several columns named" if found else "no column"
    raise InputError(
        f"{table.path} has {lack} {wanted}; it has {_choices(table, found or columns)}. "
        "Choose one with --variable."
    )


def _choices(table: Table, columns: list[int]) -> str:
    """Lists columns as --variable takes them. A number stands for a name that is not unique."""
    all_names = [heading.name for heading in table.headings]

    def choice(at: int) -> str:
        heading = table.headings[at]
        if heading.name.isprintable() and heading.name and all_names.count(heading.name) == 1:
            return shlex.quote(heading.name)
        return f"column{at + 1} = {' '.join(heading.text.split())}".rstrip("= ")

    return listed(map(choice, columns[:100]))
