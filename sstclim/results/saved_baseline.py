"""A stored baseline, from any program and in any layout, read a day at a time.

The layouts are one CF file, a folder of MMDD.nc files as the contest has them, and one cell's CSV.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.calendars import ANY_CALENDARS_DAYS, Calendar, MonthDay, year_axis
from sstclim.core.errors import InputError
from sstclim.core.files import is_csv, refuse_pipe
from sstclim.core.grid import Block, Grid
from sstclim.core.layer_axes import Layer, Value
from sstclim.core.trends import origin_of
from sstclim.results.kinds import day_named
from sstclim.results.labels import BASELINE
from sstclim.results.saved import (
    NEWEST_FORMAT,
    Provenance,
    ReadingCost,
    SavedResult,
    not_a_baseline,
)
from sstclim.results.saved_csv import read_baseline

_THRESHOLD = re.compile(r"P([0-9]+(?:p[0-9]+)?)_sst")
_DAY_NUMBERS = range(1, 367)


class SavedDay(NamedTuple):
    """Cells are in the order of the climatology's grid, and NaN where they have no value."""

    seas: NDArray[np.float64]  # (cell,)
    thresh: NDArray[np.float64]  # (percentile, cell)


class SavedClimatology(ABC):
    """What every layout offers. Use it in a `with` block."""

    path: str  # or what messages call one that is in memory
    grid: Grid
    days: tuple[MonthDay, ...]  # in calendar order
    percentiles: tuple[float, ...] | None  # None: one threshold, and the file does not say which
    assumptions: tuple[str, ...] = ()  # what the file left open, in sentences to show the user
    units: str  # empty if it does not say
    single: bool  # whether its numbers have float32's precision at best
    # Each is None if it does not say, as when another program wrote it.
    settings: dict[str, Any] | None
    calendar: Calendar | None
    rounded: bool | None  # whether its samples were rounded to 0.002 °C
    depth: float | None  # in metres
    labels: tuple[tuple[str, Value], ...] = ()  # of its layer, such as the member
    origin: float | None = None  # the time at which its trend adds nothing; None if it has none

    @property
    def layer(self) -> Layer:
        place = (self.grid.lat[0], self.grid.lon[0]) if self.grid.cells == 1 else ()
        return Layer(self.labels, math.nan if self.depth is None else self.depth, place)

    def _take(self, provenance: Provenance) -> None:
        self.settings, self.calendar, self.rounded, self.depth, self.labels = provenance

    def _note_trend(self, has_trend: bool) -> None:
        """Sets `origin`. A layout calls it last, and says whether it has a field `trend`."""
        settings = self.settings or {}
        if not settings.get("detrend"):
            if has_trend:
                self.assumptions += (
                    f"{self.path} has a trend, but not the record of its making that sstclim "
                    "writes, so the trend is not used. If it is of --detrend, compute it again.",
                )
            return
        years = settings.get("years")
        is_dated = isinstance(years, list) and [*map(type, years)] == [int, int]
        if not (has_trend and is_dated):
            raise InputError(
                f"{self.path} was made with --detrend, and has lost its "
                f"{'base years' if has_trend else 'trend'}. Compute it again."
            )
        self.origin = origin_of(settings["years"])

    @property
    def fields(self) -> int:
        """Counts the mean and the thresholds."""
        return 1 + len(self.percentiles or [None])

    @property
    def cost(self) -> ReadingCost:
        return ReadingCost.of_all([ReadingCost()] * self.fields)

    def keep_chunks(self, most_bytes: int) -> None:  # noqa: B027
        """Limits the inflated chunks that the library keeps for later reads."""

    @abstractmethod
    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        """Gives (field, row, column), where the fields are the mean and then each threshold."""

    @abstractmethod
    def read_trend(self, block: Block) -> NDArray[np.float64]:
        """Gives the slopes a year as (1, row, column), if it has an `origin`."""

    def read(self, day: MonthDay) -> SavedDay:
        whole = self.grid.block
        fields = self.read_block(day, whole).reshape(-1, whole.cells)
        return SavedDay(fields[0], fields[1:])

    def plain_offsets(self, days: list[MonthDay], level: int) -> NDArray[np.int64] | None:
        """Gives the bytes at which the mean's and one threshold's maps begin, as [2][day].

        It gives None unless they lie in one file as plain floats, in the order of the grid.
        """
        return None

    def serving(self, layer: Layer) -> SavedClimatology:
        """Gives the part that serves one layer of an input."""
        return self

    def close(self) -> None:  # noqa: B027 (most hold nothing open)
        pass

    def __enter__(self) -> SavedClimatology:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_climatology(path: str | os.PathLike[str]) -> SavedClimatology:
    """Opens a folder of `MMDD.nc` files, one such file, a CF file, or one cell's CSV file."""
    path = os.fspath(path)
    if os.path.isdir(path):
        return _DayFiles(path, _list_days(path))
    refuse_pipe(path)
    if not os.path.isfile(path):
        raise InputError(
            f"{path} does not exist. Give a folder of MMDD.nc files, or one .nc or .csv file."
        )
    if is_csv(path):
        return _Table(path)
    with contextlib.ExitStack() as unless_kept:
        result = unless_kept.enter_context(SavedResult(path, BASELINE))
        if result.layers.sizes:
            raise InputError(f"{path} has {result.layers}. Choose one with --level or --depth.")
        day = day_named(path)
        if day and "Climmean" in result.names:
            return _DayFiles(path, {day: path})
        saved = _CfFile(result)
        unless_kept.pop_all()
        return saved


class _Table(SavedClimatology):
    def __init__(self, path: str) -> None:
        table = read_baseline(path, NEWEST_FORMAT)
        self.path, self.grid = path, Grid(1, 1, (table.lat,), (table.lon,))
        self.settings, self.calendar, self.rounded = table.settings, table.calendar, table.rounded
        self.percentiles, self.assumptions = table.percentiles, table.assumptions
        self.days, self.units, self.single = tuple(table.values), table.units, False
        self.depth, self.labels, self._values = table.depth, table.labels, table.values
        self._trend = table.trend
        self._note_trend(table.trend is not None)

    def read_trend(self, block: Block) -> NDArray[np.float64]:
        return np.array(self._trend, np.float64).reshape(1, 1, 1)

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        return np.array(self._values[day]).reshape(-1, 1, 1)


class _CfFile(SavedClimatology):
    def __init__(self, result: SavedResult) -> None:
        self._result, self.path, self.grid = result, result.path, result.grid
        self._take(result.provenance)

        along_days = result.dimensions("doy")
        if len(along_days) != 1:
            raise result.malformed("its doy is not a list of days")
        stored, self.assumptions = _stored_days(result)
        self._steps = {day: step for step, day in enumerate(stored)}
        is_a_day_a_step = len(self._steps) == len(stored) == len(result.numbers("doy"))
        if not (is_a_day_a_step and ANY_CALENDARS_DAYS.issuperset(stored)):
            raise result.malformed("its days repeat, or are no days of the year")
        self.days = tuple(sorted(stored))

        self.percentiles = _stored_percentiles(result)
        along_percentiles: tuple[str, ...] = ()
        self._levels: list[tuple[int, ...]] = [()]  # each threshold's step along that dimension
        if self.percentiles and len(self.percentiles) > 1:
            along_percentiles = result.dimensions("percentile")
            self._levels = [(level,) for level in range(len(self.percentiles))]
        self._seas = result.field("seas", *along_days)
        self._thresh = result.field("thresh", *along_percentiles, *along_days)
        self.units, self.single = self._thresh.units, self._thresh.dtype.itemsize < 8
        self._note_trend("trend" in result.names)

    def read_trend(self, block: Block) -> NDArray[np.float64]:
        return _read_trend(self._result, block)

    @property
    def cost(self) -> ReadingCost:
        return ReadingCost.of_all([self._seas.cost, *(self._thresh.cost for _ in self._levels)])

    def keep_chunks(self, most_bytes: int) -> None:
        self._seas.keep_chunks(most_bytes // self.fields)
        self._thresh.keep_chunks(most_bytes // self.fields * len(self._levels))

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        step = self._steps[day]
        thresholds = [self._thresh.read(block, *level, step) for level in self._levels]
        return np.stack([self._seas.read(block, step), *thresholds])

    def plain_offsets(self, days: list[MonthDay], level: int) -> NDArray[np.int64] | None:
        dtype = np.dtype("f4" if self.single else "f8")
        if not (
            self._steps.keys() >= set(days) and self._seas.dtype == self._thresh.dtype == dtype
        ):
            return None
        seas, thresh = self._seas.plain_offset(), self._thresh.plain_offset()
        if seas is None or thresh is None:
            return None
        map_bytes = self.grid.cells * dtype.itemsize
        offsets = map_bytes * np.array([self._steps[day] for day in days], np.int64)
        return np.stack([seas + offsets, thresh + level * len(self.days) * map_bytes + offsets])

    def close(self) -> None:
        self._result.close()


def _read_trend(result: SavedResult, block: Block) -> NDArray[np.float64]:
    field = result.field("trend")
    field.keep_chunks(0)  # it is read once
    return field.read(block)[None]


def _stored_days(result: SavedResult) -> tuple[list[MonthDay], tuple[str, ...]]:
    """Gives the days in the file's order, and what had to be assumed to name them."""
    if "month" in result.names and "day" in result.names:
        months, days = (result.whole_numbers(name, _DAY_NUMBERS) for name in ("month", "day"))
        return [MonthDay(month, day) for month, day in zip(months, days)], ()

    numbers = result.whole_numbers("doy", _DAY_NUMBERS)
    length, is_certain = _year_length(numbers, result.provenance.calendar)
    if max(numbers) > length:
        raise result.malformed(f"its doy reaches {max(numbers)} in a year of {length} days")
    axis = year_axis(length)
    assumption = (
        f"{result.path} numbers its days without saying how long its year is. Taken as {length} "
        f"days, so that doy {max(numbers)} is {axis[max(numbers) - 1]}; if that is wrong, give it "
        "the variables month(doy) and day(doy)."
    )
    return [axis[number - 1] for number in numbers], () if is_certain else (assumption,)


def _year_length(numbers: list[int], calendar: Calendar | None) -> tuple[int, bool]:
    """Gives the length of the year that `numbers` count in, and whether the file settles it."""
    if calendar in (Calendar.DAY_360, Calendar.ALL_LEAP):
        return calendar.year_length, True
    if max(numbers) == 366:
        return 366, True
    if calendar is None and len(numbers) == max(numbers) == 360:
        return 360, False
    # The 365 and 366-day axes agree up to 28 February.
    return 365, len(numbers) == 365 or max(numbers) <= 59


def _stored_percentiles(result: SavedResult) -> tuple[float, ...] | None:
    if "percentile" not in result.names:
        return None
    percentiles = tuple(result.numbers("percentile"))
    if not all(0 <= percentile <= 100 for percentile in percentiles):
        raise result.malformed("its percentile is not a list of numbers from 0 to 100")
    return percentiles


class _DayFiles(SavedClimatology):
    """A day comes from its file's name, since its `dayofyear` depends on the length of the year."""

    def __init__(self, path: str, files: dict[MonthDay, str]) -> None:
        self.path, self.days, self._files = path, tuple(sorted(files)), files
        self._first = files[self.days[0]]
        with contextlib.ExitStack() as unless_it_is_fit:
            result = unless_it_is_fit.enter_context(SavedResult(self._first, BASELINE))
            result.field("Climmean")
            matches = filter(None, map(_THRESHOLD.fullmatch, result.names))
            thresholds = {float(match[1].replace("p", ".")): match[0] for match in matches}
            if not thresholds:
                raise result.malformed("it has no variable P90_sst, nor another percentile")
            self._names = ["Climmean", *thresholds.values()]
            thresh = result.field(self._names[1])
            self.grid, self.percentiles = result.grid, tuple(thresholds)
            self._cost = ReadingCost.of_all([result.field(name).cost for name in self._names])
            self._take(result.provenance)
            self._note_trend("trend" in result.names)
            unless_it_is_fit.pop_all()
        self._first_result = result  # stays open, since a large grid reads its places from it
        self.units, self.single = thresh.units, thresh.dtype.itemsize < 8

    @property
    def cost(self) -> ReadingCost:
        return self._cost

    def read_trend(self, block: Block) -> NDArray[np.float64]:
        return _read_trend(self._first_result, block)

    def close(self) -> None:
        self._first_result.close()

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        with SavedResult(self._files[day], BASELINE) as result:
            if result.provenance.settings != self.settings:
                raise InputError(
                    f"{result.path} was made with other settings than {self._first}. "
                    "Let every shard finish, or compute the folder again."
                )
            if not result.lies_on(self.grid, block):
                raise InputError(
                    f"{result.path} has another grid than {self._first}. "
                    "Keep each climatology in a folder of its own."
                )
            fields = [result.field(name) for name in self._names]
            for field in fields:
                field.keep_chunks(0)  # each is read once
            return np.stack([field.read(block) for field in fields])


def _list_days(folder: str) -> dict[MonthDay, str]:
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from None
    files = {day: os.path.join(folder, name) for name in names if (day := day_named(name))}
    if not files:
        raise not_a_baseline(folder, "it holds no file named MMDD.nc")
    return files
