"""The front end for CSV. It finds the series in tables, and holds it as a grid of one cell."""

from __future__ import annotations

import dataclasses
import datetime
import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sstclim.core.errors import InputError
from sstclim.core.grid import Grid
from sstclim.core.storage import CELSIUS, DataFile, Decoding, InMemory, Layout, Units
from sstclim.inputs.clocks import DAY
from sstclim.inputs.contents import Contents, check_layers
from sstclim.inputs.csv_columns import choose_values, find_dates, read_dates
from sstclim.inputs.csv_flags import keep_flagged
from sstclim.inputs.csv_header import Table, read_table
from sstclim.inputs.csv_headings import UNITS, Heading, Meaning
from sstclim.inputs.csv_levels import DEPTH_SHIFT, LevelRows, choose_rows, find_levels
from sstclim.inputs.csv_table import Column, is_fill, is_missing, read_numbers
from sstclim.inputs.levels import DEPTH_STEP, Choice
from sstclim.inputs.listing import supersedes
from sstclim.inputs.times import Times
from sstclim.inputs.units import (
    check_value,
    has_temperature_size,
    is_temperature_unit,
    judge_units,
    typical_value,
    units_named,
)
from sstclim.inputs.variables import Variable, Wanted, labelled

_MOST_CELSIUS = 60  # either side of zero, with room for sea ice and rock pools
_SMALL_FILLS = (-9, -9.9, -9.99, -9.999)
_NEAR = 4  # degrees; a number with no reading this near it is not part of the series
_CLOCK_CHANGE_MONTHS = (2, 3, 4, 9, 10, 11)
_CLOCK_CHANGE_HOURS = (23, 0, 1, 2, 3)
_DAYS_BETWEEN_CLOCK_CHANGES = 100

Readings = list[tuple[int, float]]  # the instants and values of a day, in the order of time


@dataclasses.dataclass
class _Series:
    path: str
    heading: Heading
    variable: Variable
    level: LevelRows
    choice: Choice
    days: dict[int, Readings]  # a day whose rows are empty has no readings
    typical: float  # of its values, as they are written
    units: Units
    notes: list[str]


class _NoValueError(Exception):
    def __init__(self, column: Column, instants: Sequence[int]) -> None:
        super().__init__(
            f"{column.path} has no value in its column {column.name}. Leave the file out, or "
            "choose another column with --variable."
        )
        self.days = {instant // DAY for instant in instants}


class CsvFiles:
    """Reads files that are parts of one series. A day may start in one and end in the next."""

    def __init__(self, paths: Sequence[str], wanted: Wanted) -> None:
        self._series: dict[str, _Series] = {}
        blanks = []
        for path in paths:
            try:
                notes: list[str] = []
                self._series[path] = _read_series(read_table(path, notes.append), wanted, notes)
            except _NoValueError as blank:
                blanks.append(blank)
        parts = list(self._series.values())
        if not parts:
            raise InputError(str(blanks[0]))
        for part in parts[1:] if wanted.every_level else ():
            check_layers(parts[0].path, parts[0].choice, part.path, part.choice)
        _join(parts)
        # A buoy's sensor may be out for the whole of a file. Its days are like empty rows.
        held = {day for part in parts for day in part.days}
        parts[0].days.update((day, []) for blank in blanks for day in blank.days - held)

    def read(self, paths: Sequence[str]) -> Iterator[Contents]:
        for path in paths:
            if path in self._series and self._series[path].days:
                status = os.stat(path)
                yield _contents(self._series[path], status.st_size, status.st_mtime_ns)

    def close(self) -> None:
        """No file stays open."""


def series_in(table: Table, wanted: Wanted) -> Contents:
    """Reads a table that is no file."""
    try:
        return _contents(_read_series(table, wanted, []), 0, 0)
    except _NoValueError as blank:
        raise InputError(str(blank)) from None


def _contents(series: _Series, size: int, modified_ns: int) -> Contents:
    instants, values = [], []
    for day, readings in series.days.items():
        is_repeating = len(dict(readings)) < len(readings)  # only their order counts from here on
        for at, (instant, value) in enumerate(readings or [(day * DAY, math.nan)]):
            instants.append(day * DAY + at if is_repeating else instant)
            values.append(value)
    array = np.array(values).reshape(-1, 1, 1)
    layout = Layout(series.variable.name, array.shape, "tyx", Decoding(array.dtype.str))
    heading = series.heading
    return Contents(
        DataFile(series.path, size, modified_ns, layout, InMemory(array)),
        series.variable,
        Grid(1, 1, (series.level.lat,), (series.level.lon,)),
        Times("proleptic_gregorian", instants),
        sample=lambda _: [series.typical],
        notes=series.notes,
        choice=series.choice,
        # A plain name, such as heatwaveR's `temp`, means °C.
        is_celsius_by_custom=heading.is_water_temperature and heading.is_plain_temperature,
    )


def _read_series(table: Table, wanted: Wanted, notes: list[str]) -> _Series:
    path, dated = table.path, find_dates(table)
    chosen = choose_values(table, dated, wanted.variable, notes.append)
    table = _without_side_notes(table, [*dated.date, chosen])
    dates, instants = read_dates(table, dated, notes.append)

    column = table.column(chosen)
    rows = [at for at, cell in enumerate(column.cells) if not is_missing(cell)]
    if not rows:
        raise _NoValueError(column, instants)
    used = {chosen, *dated.all}
    others = [at for at in range(len(table.headings)) if at not in used]
    levels = find_levels(table, instants, rows, chosen, others)
    level, choice = choose_rows(path, column.name, levels, wanted)
    notes += level.notes
    kept = keep_flagged(table, chosen, level.rows, wanted.keep_flags, notes.append)

    heading = table.headings[chosen]
    variable = labelled(column.name, heading.units or _units_in_rows(table, level.rows))
    read = _read_values(column.only(kept), heading, variable, notes.append)
    if read is None:
        raise _NoValueError(column, instants)
    values, typical, units = read
    readings = [(row, value) for row, value in zip(kept, values) if not math.isnan(value)]
    days: dict[int, Readings] = {
        instants[row] // DAY: [] for row in (level.rows if levels[1:] else range(len(instants)))
    }
    for row, value in _without_repeats(readings, instants, dates, notes.append):
        days[instants[row] // DAY].append((instants[row], value))
    return _Series(path, heading, variable, level, choice, days, typical, units, notes)


def _without_side_notes(table: Table, columns: list[int]) -> Table:
    """Drops the rows that have neither a date nor a value, but only something beside them."""
    rows = [row for row in table.rows if any(map(row.cell, columns))]
    return table._replace(rows=rows or table.rows)


def _units_in_rows(table: Table, rows: list[int]) -> str:
    """Gives the temperature scale from a column of units, as an iButton writes one."""
    at = table.named(UNITS)
    if at is None:
        return ""
    column = table.column(at).only([row for row in rows if table.rows[row].cell(at)])
    if not any(map(is_temperature_unit, set(column.cells))):
        return ""
    meanings = {cell: units_named(cell) for cell in set(column.cells)}
    for row, cell in enumerate(column.cells):
        if meanings[cell] != meanings[column.cells[0]]:
            raise column.fault(
                row, f"differs from line {column.lines[0]}. Keep one unit in a file."
            )
    return column.cells[0]


def _read_values(
    column: Column, heading: Heading, variable: Variable, note: Callable[[str], None]
) -> tuple[list[float], float, Units] | None:
    """Gives the values, a typical one, and their units; or None if all are marks for missing.

    A table cannot declare its fill value, and one that is taken for a temperature spoils weeks.
    So here, unlike in other inputs, every value is held to what the sea can have.
    """
    label = variable.text("units")
    is_temperature = heading.is_water_temperature or is_temperature_unit(label)
    values = read_numbers(column, small=is_temperature or heading.is_plain_temperature)
    marks = {value for value in set(values) if is_fill(value) or value in _SMALL_FILLS}
    valid = [value for value in values if not math.isnan(value) and value not in marks]
    if not valid:
        return None
    typical = typical_value(valid)
    units = judge_units(variable, lambda: [typical])
    assert units is not None
    check_value(column.path, column.name, units, typical + units.shift, "write NA instead")

    # Where a number may be a reading, as -9.9 °C on a shore or 99 °F, the others decide.
    least = -math.inf if heading.meaning is Meaning.ELSEWHERE else min(valid) - _NEAR
    most = max(valid) + _NEAR
    marks = {each for each in marks if each <= -99 or each > 100 or not least <= each <= most}
    is_temperature |= units.name == CELSIUS or (not label and has_temperature_size(typical))
    fills = [at for at, value in enumerate(values) if value in marks]
    if fills and is_temperature:
        note(
            f"{column.path} has {column.cells[fills[0]]} on line {column.lines[fills[0]]}; "
            f"such values were taken as missing, {len(fills)} in all."
        )
        for at in fills:
            values[at] = math.nan
    for at, value in enumerate(values):
        if units.name == CELSIUS and abs(value + units.shift) > _MOST_CELSIUS:
            raise column.fault(
                at, "is no temperature of the sea. Correct it, or write NA if it is missing."
            )
        if value < -98 and is_fill(value):
            raise column.fault(at, "looks like a mark for a missing value. Write NA instead.")
    return values, typical, units


def _without_repeats(
    readings: list[tuple[int, float]],
    instants: list[int],
    dates: Column,
    note: Callable[[str], None],
) -> list[tuple[int, float]]:
    """Takes rows and their values, in the order of time, and leaves out a logger's copies.

    Where a day has one reading, a second is likelier to be another day's with a wrong date.
    """
    counts = Counter(instants[row] for row, _ in readings)
    if len(counts) == len(readings):
        return readings
    a_day = Counter(instant // DAY for instant in counts)
    turned_back = _clock_changes(counts, a_day)
    kept, copies = readings[:1], []
    for row, value in readings[1:]:
        before, its_value = kept[-1]
        if instants[row] != instants[before] or instants[row] in turned_back:
            kept.append((row, value))
        elif value == its_value and a_day[instants[row] // DAY] > 1:
            copies.append(row)
        else:
            raise dates.fault(
                row,
                f"repeats line {dates.lines[before]}. Keep one row for each time, or add a "
                "column that tells them apart, such as time, station or depth.",
            )
    if copies:
        note(
            f"{dates.path} repeats a time and its value on line {dates.lines[copies[0]]}; "
            f"such rows were left out, {len(copies)} in all."
        )
    return kept


def _clock_changes(counts: Counter[int], a_day: Counter[int]) -> set[int]:
    """Finds the times that a local clock shows twice: an hour of a night in autumn, once a year."""
    repeated = sorted(instant for instant, count in counts.items() if count > 1)
    by_day = {day: list(each) for day, each in itertools.groupby(repeated, lambda at: at // DAY)}

    def fits(day: int, times: list[int]) -> bool:
        return (
            datetime.date.fromordinal(day).month in _CLOCK_CHANGE_MONTHS
            and times[0] % DAY // 3600 in _CLOCK_CHANGE_HOURS
            and times[-1] - times[0] <= 3600
            and all(counts[each] == 2 for each in times)
            and a_day[day] > len(times)
        )

    days = [day for day, times in by_day.items() if fits(day, times)]
    if any(later - day < _DAYS_BETWEEN_CLOCK_CHANGES for day, later in zip(days, days[1:])):
        return set()
    return {instant for day in days for instant in by_day[day]}


def _join(parts: list[_Series]) -> None:
    """Gives each day to one of the files that hold it."""
    owners: dict[int, _Series] = {}
    for part in sorted(parts, key=_first_instant):
        _check_level(parts[0], part)
        for day in list(part.days):
            owner = owners.setdefault(day, part)
            if owner is not part and _may_continue(owner, part):
                owner.days[day] = _joined_day(owner, part, day)
                del part.days[day]
                owner.notes += [note for note in part.notes if note not in owner.notes]


def _first_instant(series: _Series) -> int:
    return min(readings[0][0] for readings in series.days.values() if readings)


def _check_level(first: _Series, part: _Series) -> None:
    ours, theirs = first.level, part.level
    shift = abs(ours.depth - theirs.depth)
    is_chosen = first.choice.is_one_of_several or part.choice.is_one_of_several
    differs = any(a.casefold() != b.casefold() for a, b in zip(ours.labels, theirs.labels))
    if differs or shift > DEPTH_SHIFT or (is_chosen and shift >= DEPTH_STEP):
        raise InputError(
            f"{first.path} is of {ours} and {part.path} of {theirs}. Run each by itself."
        )
    if shift >= DEPTH_STEP:
        part.notes.append(f"{first.path} is of {ours} and {part.path} of {theirs}.")


def _may_continue(owner: _Series, part: _Series) -> bool:
    """The archive judges files that differ in place or units, or that replace each other."""
    if supersedes(owner.path, part.path) or supersedes(part.path, owner.path):
        return False
    ours, theirs = (
        repr((each.level.lat, each.level.lon, each.units._replace(is_guess=False, note="")))
        for each in (owner, part)
    )
    return ours == theirs


def _joined_day(owner: _Series, part: _Series, day: int) -> Readings:
    """Two downloads may overlap, and a logger may take over from another. Two never run at once."""
    earlier, later = sorted((owner.days[day], part.days[day]))
    known = set(earlier)
    new = [reading for reading in later if reading not in known]
    if not earlier or not new:
        return earlier or later
    is_logged = any(len(each.days[day]) > 1 for each in (owner, part))
    if is_logged and new[0][0] > earlier[-1][0]:
        return earlier + new
    paths = " and ".join(sorted((owner.path, part.path)))
    raise InputError(
        f"{paths} both hold {datetime.date.fromordinal(day)}, with different readings. If they are "
        "of two instruments, run each by itself; else remove the overlap from one."
    )
