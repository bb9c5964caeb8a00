"""What a run computes, from which input. Nothing here depends on the machine but the shard."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sstclim.baseline.coverage import Coverage, days_within, show_base_years
from sstclim.baseline.days import Axis, Table
from sstclim.config.settings import Settings
from sstclim.config.values import Shard
from sstclim.core.calendars import days_in_year
from sstclim.core.errors import InputError, NoValuesError, counted
from sstclim.core.grid import Block
from sstclim.core.storage import Chunking, Coding
from sstclim.core.trends import LEAST_VALUES
from sstclim.engines import Statistic
from sstclim.inputs.archive import Archive
from sstclim.inputs.census import has_values
from sstclim.inputs.choosing import Cells
from sstclim.inputs.chunks import survey
from sstclim.inputs.device_plan import Inflation, Obstacle
from sstclim.inputs.selection import (
    BadFiles,
    HasSelection,
    Reading,
    Selection,
    choose_cells,
    choose_coding,
    for_padding,
    select,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

REST_ON_OTHERS = "The results rest on the other days."
_NARROWED = (
    "Days whose window reaches a day that no base year has are left out; name them with --days."
)


class Portion(NamedTuple):
    """What one shard computes."""

    block: Block
    days: tuple[int, ...]


class Division(NamedTuple):
    """How a job is divided among shards that fill its files together."""

    whole: Job  # as one process would do it
    split: Literal["days", "cells"]
    portions: dict[int, Portion]  # by the index of each shard that has any
    smooths_later: bool  # if so, the portions' days are unsmoothed terms of the job's


class Trend(NamedTuple):
    """What `--detrend` fits, and once that is done what came of it."""

    years: tuple[int, int]
    days: range  # those of the years that lie within the input
    coding: Coding  # in which the input is read, for the fit and for the baseline
    slopes: NDArray[Any] | None = None  # [row][column], a year
    bytes_read: int = 0


@dataclass(frozen=True)
class Job(HasSelection):
    settings: Settings
    selection: Selection  # with the days that this shard needs
    axis: Axis
    table: Table
    all_days: tuple[int, ...]  # of the year, in the season's order
    shard: Shard
    coding: Coding  # of the pool
    is_narrowed: bool = False  # whether a short gap in every year took away some default days
    division: Division | None = None  # without one, a shard finishes its share of the days
    trend: Trend | None = None

    @property
    def input_coding(self) -> Coding:
        """The coding in which samples are read. Once a trend is subtracted they are float64."""
        return self.trend.coding if self.trend else self.coding

    @property
    def reading(self) -> Reading:
        return self.selection.reading(self.input_coding)

    @property
    def trend_input(self) -> range:
        """The days that the fit of a trend may read; none without one."""
        padding = self.selection.padding
        return padding.around(self.trend.days, padding.longest) if self.trend else range(0)

    def input_of(self, days: Collection[int]) -> set[int]:
        """The calendar's days that may be read for these days of the year."""
        return self.table.days(self.axis.rows_read(days)).union(self.trend_input if days else ())

    @functools.cached_property
    def chunking(self) -> Chunking:
        """How the input is chunked. Bad files count too, since only some shards know of them."""
        sources = self.sources
        if self.selection.bad:
            sources = self.archive.locate(sorted(self.input_of(self.days)))
        return survey(sources.values())[0]

    @property
    def whole(self) -> Job:
        """The job whose grid and axis the output has."""
        return self.division.whole if self.division else self

    @property
    def block(self) -> Block:
        """Where this shard's grid lies in that of the whole job."""
        return self.portion(self.shard.index).block

    @property
    def days(self) -> tuple[int, ...]:
        """The days that it computes."""
        return self.portion(self.shard.index).days

    @property
    def split(self) -> Literal["days", "cells"]:
        return self.division.split if self.division else "days"

    @property
    def smooths_later(self) -> bool:
        return self.division is not None and self.division.smooths_later

    @property
    def result_days(self) -> tuple[int, ...]:
        """The days of the output that count as this shard's."""
        return self.results_of(self.days)

    def results_of(self, days: Collection[int]) -> tuple[int, ...]:
        """Gives the output's days that go with these computed days. 02-29 goes with 02-28."""
        if not self.smooths_later:
            return tuple(days)
        own, leap = set(days), self.axis.filled
        return tuple(day for day in self.all_days if (day - 1 if day == leap else day) in own)

    def inflation(self, threads: int) -> Inflation | Obstacle:
        if self.trend:
            return Obstacle("--detrend subtracts the trend there")
        return self.selection.inflation(self.coding, threads)

    def portion(self, index: int) -> Portion:
        if self.division:
            return self.division.portions.get(index, Portion(self.whole.grid.block, ()))
        return Portion(self.grid.block, share(self.all_days, Shard(index, self.shard.count)))

    def detached(self) -> Job:
        """Returns a copy on `Archive.detached`."""
        division = self.division and self.division._replace(whole=self.whole.detached())
        return dataclasses.replace(self, selection=self.selection.detached(), division=division)

    def warnings(self) -> list[str]:
        return self.selection.warnings()

    def absence_warnings(self) -> list[str]:
        """Warns of absent days and empty years. That is cheap once the job has read its days."""
        consequence = _NARROWED if self.is_narrowed else REST_ON_OTHERS
        return [*self.selection.absence_warnings(consequence), *self.empty_year_warnings()]

    def empty_year_warnings(self) -> list[str]:
        years = self.table.years
        empty = [year for year in years if not has_values(self.archive, self._days_in(year))]
        if not empty:
            return []
        return [
            f"The input has no value in {show_base_years(empty)}, so the baseline of "
            f"{years[0]}-{years[-1]} rests on {counted(len(years) - len(empty), 'year')}. "
            "Choose other --years, unless that is enough."
        ]

    def _days_in(self, year: int) -> Sequence[int]:
        return days_within(self.archive.days, days_in_year(self.archive.calendar, year))

    @property
    def years(self) -> tuple[int, int]:
        return self.table.years[0], self.table.years[-1]

    @property
    def statistic(self) -> Statistic:
        wanted = self.settings
        return Statistic(
            len(self.table.years),
            wanted.window,
            wanted.percentile,
            wanted.method,
            wanted.min_samples,
            wanted.count,
        )


def share(days: tuple[int, ...], shard: Shard) -> tuple[int, ...]:
    """Gives a shard's days. They are consecutive, so that few rows are read twice."""
    start, end = (-(-len(days) * i // shard.count) for i in (shard.index, shard.index + 1))
    return days[start:end]


def make_job(
    archive: Archive,
    settings: Settings,
    shard: Shard,
    bad: BadFiles = (),
    cells: Cells | None = None,
) -> Job:
    """`cells` are those of the settings, unless the caller wants only some of them."""
    axis = Axis(archive.calendar, settings)
    coverage = Coverage(axis, archive)
    years, all_days, gaps = coverage.choose(settings)
    cells = cells or choose_cells(archive, settings)
    table = Table(archive.calendar, years)

    days = share(tuple(all_days), shard)
    sampled = table.days(axis.rows(days))
    needed = table.days(axis.rows_read(days)) if settings.max_pad else sampled
    everything = table.days(axis.rows_read(all_days)) if shard.count > 1 else needed
    if not (
        has_values(archive, needed.intersection(archive.days))
        or has_values(archive, everything.intersection(archive.days))
    ):
        raise NoValuesError(
            f"The input has none of the days that these --days and --years need; it covers "
            f"{coverage}. Choose others, or leave out --days."
        )

    fit_years, fit_days = _trend_period(archive, settings) if settings.detrend else (None, range(0))
    if fit_years:
        around = range(fit_days.start - settings.max_pad, fit_days.stop + settings.max_pad)
        everything = everything.union(around)
        if days:
            needed, sampled = needed.union(around), sampled.union(_in_season(archive, fit_days))

    # Default days leave out those that a gap spoils, which the user must still hear of.
    expected = coverage.expected([*sampled, *gaps], years)
    may_be_empty = not days or (shard.count > 1 and not bad)
    selection = select(archive, settings, cells, needed, expected, bad, may_be_empty)

    # Bad files count too, so that skipping one changes no other day's rounding.
    located = archive.locate(sorted(needed)) if bad else selection.sources
    coding = choose_coding(settings.precision, archive.units, located.values())
    if shard.count > 1 and days and (coding.shift is not None or not located):
        # Numbers pass through only if the other shards' files agree.
        located = archive.locate(everything)
        coding = choose_coding(settings.precision, archive.units, located.values())
    if settings.max_pad:
        coding = for_padding(coding, archive.units)
    job = Job(settings, selection, axis, table, tuple(all_days), shard, coding, bool(gaps))
    if not fit_years:
        return job
    trend = Trend(fit_years, fit_days, coding)
    return dataclasses.replace(job, coding=Coding(exact=True), trend=trend)


def _trend_period(archive: Archive, settings: Settings) -> tuple[tuple[int, int], range]:
    calendar, start, end = archive.calendar, archive.days[0], archive.days[-1]
    own = calendar.date(start).year, calendar.date(end).year
    first, last = settings.trend_years or own
    if first < own[0] or last > own[1]:
        raise InputError(
            f"--trend-years {first}-{last} reaches beyond the input, which covers "
            f"{own[0]}-{own[1]}. Choose years within that, or leave it out."
        )
    start, end = (
        max(start, days_in_year(calendar, first)[0]),
        min(end, days_in_year(calendar, last)[-1]),
    )
    days = range(start, end + 1)
    count = len(days_within(archive.days, days))
    if count < LEAST_VALUES:
        way_out = "Choose more --trend-years" if (first, last) != own else "Add years"
        raise InputError(
            f"A trend needs {LEAST_VALUES} days, and the input has {count} in {first}-{last}. "
            f"{way_out}, or leave out --detrend."
        )
    return (first, last), days


def _in_season(archive: Archive, days: range) -> Sequence[int]:
    """Leaves out the days of the year that the input never has, which are no gaps."""
    if len(days_within(archive.days, days)) == len(days):
        return days
    date = archive.calendar.date
    season = {date(day)[1:] for day in archive.days}
    return [day for day in days if date(day)[1:] in season]
