"""Baselines in which each year is judged by a set of base years of its own.

All are computed from the whole record of a few cells, which a sweep has read. Neighbouring sets
share all but a year or two, so the engine's rows stay in place and only those years are replaced.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.baseline.coverage import Coverage, days_within, show_base_years
from sstclim.baseline.days import Axis, Row, Table
from sstclim.baseline.job import Job, make_job
from sstclim.baseline.samples import SampleCount
from sstclim.config.analyses import ThresholdSettings
from sstclim.config.settings import Settings
from sstclim.config.values import Shard
from sstclim.core.calendars import AROUND_LEAP_DAY, LEAP_DAY, MonthDay
from sstclim.core.errors import InputError, counted
from sstclim.core.grid import TILE_CELLS, padded
from sstclim.core.storage import Coding
from sstclim.engines import Engine, Run
from sstclim.engines.backends import Backend
from sstclim.inputs.census import has_values
from sstclim.machine.threads import Team, allocate
from sstclim.sweep.consumer import Batch, Preparer
from sstclim.sweep.record import Record

_NO_DAY = -1


class YearSet(NamedTuple):
    span: range
    left_out: int | None = None

    def __str__(self) -> str:
        without = "" if self.left_out is None else f" without {self.left_out}"
        return f"{self.span[0]}-{self.span[-1]}{without}"


def sets_by_year(settings: ThresholdSettings, record: Record) -> dict[int, YearSet]:
    """Gives each calendar year of the record the base years that judge it."""
    years = range(record.first.year, record.last.year + 1)
    if not settings.moving:
        assert settings.years
        base = range(settings.years[0], settings.years[1] + 1)
        return {year: YearSet(base, year if year in base else None) for year in years}

    axis = Axis(record.archive.calendar, settings.baseline)
    length, whole = settings.moving, Coverage(axis, record.archive).whole_years()
    if len(whole) < length:
        most = len(whole) - 1 if settings.centred and len(whole) % 2 == 0 else len(whole)
        way_out = f"lower --moving to {most} or less" if whole else "use --years instead"
        raise InputError(
            f"The input runs from {record.first} to {record.last}, which holds "
            f"{counted(len(whole), 'whole year')}, and --moving {length} needs {length}. "
            f"Add years, or {way_out}."
        )
    before = length // 2 if settings.centred else length
    firsts = {year: min(max(year - before, whole.start), whole.stop - length) for year in years}
    return {year: YearSet(range(first, first + length)) for year, first in firsts.items()}


def _first_job(record: Record, of_sets: Sequence[Settings]) -> Job:
    """The jobs of all sets would differ only in their years and, where days are lacking, days.

    A set that lies in a break of the record has none, which is an error only if all do.
    """
    shared = Shard(0, 1), record.selection.bad, record.selection.cells
    for settings in of_sets[:-1]:
        with contextlib.suppress(InputError):
            return make_job(record.archive, settings, *shared)
    return make_job(record.archive, of_sets[-1], *shared)


def _days_of(coverage: Coverage, settings: Settings) -> list[int]:
    """Gives the days of the year that a set has a baseline for, which may be none."""
    try:
        return coverage.choose(settings).days
    except InputError:
        return []


class SetBaselines(Preparer):
    """`maps` is [field][set × day of the year][cell], for the cells that were prepared last."""

    def __init__(
        self, settings: Settings, sets: Sequence[YearSet], record: Record, backend: Backend
    ) -> None:
        self.sets, self._record, self._backend = sets, record, backend
        spans = [each.span for each in sets]
        of_span = {span: dataclasses.replace(settings, years=(span[0], span[-1])) for span in spans}
        self.job = _first_job(record, list(of_span.values()))
        axis = self.job.axis
        coverage = Coverage(axis, record.archive)
        days_of = {span: _days_of(coverage, its) for span, its in of_span.items()}
        self._days = sorted(set[int]().union(*days_of.values()))
        self.dates = self._with_leap_day([axis.dates[day] for day in self._days])
        self.dates_of = [
            set(self._with_leap_day([axis.dates[day] for day in days_of[each.span]]))
            for each in sets
        ]
        self._rows = axis.rows(self._days)
        self._centres = sorted({*axis.centres(self._days), *self._filled_day(axis)})
        self._counts = [SampleCount(self.job, {}) for _ in sets]
        self.dtype = np.dtype("f8" if settings.precision == "exact" else "f4")
        self._engine: Engine | None = None

    def _with_leap_day(self, dates: list[MonthDay]) -> list[MonthDay]:
        """A leap day that is not computed is the mean of its neighbours, as in a saved baseline."""
        is_lacking = set(dates) & {*AROUND_LEAP_DAY, LEAP_DAY} == set(AROUND_LEAP_DAY)
        return [*dates, LEAP_DAY] if is_lacking and LEAP_DAY in self._record.days_of_year else dates

    def _filled_day(self, axis: Axis) -> set[int]:
        return {term for day in self._days for term in axis.terms(day) if term == axis.filled}

    def fixed_bytes(self) -> int:
        return self._backend.resident_bytes(self.job.statistic, self._record.grid.cells)

    def cell_bytes(self, coding: Coding) -> int:
        """The maps count twice, since those of cells that do not fill their tiles are copied."""
        samples = len(self._rows) * self.job.statistic.years * coding.sample_bytes
        maps = 2 * len(self.sets) * len(self.dates) * self.dtype.itemsize
        return samples + 2 * 8 * (len(self._centres) + len(self._stretches())) + 2 * maps

    def start(self, most_cells: int, coding: Coding, team: Team) -> None:
        statistic = dataclasses.replace(self.job.statistic, totals=True)
        self._team, self._engine = team, self._backend.engine(statistic, coding, team)
        self._tables = [self._table(each, coding) for each in self.sets]
        cells = padded(most_cells)

        def slots(keys: Sequence[Any], cell_bytes: int) -> tuple[memoryview, dict[Any, memoryview]]:
            assert self._engine
            size = cells * cell_bytes
            block = team.touch(self._engine.allocate(len(keys) * size), "compute")
            return block, {key: block[at * size : (at + 1) * size] for at, key in enumerate(keys)}

        self._samples, row_slots = slots(self._rows, statistic.years * coding.sample_bytes)
        _, self._day_slots = slots(self._centres, 8 * statistic.fields)
        stretches = self._stretches()
        _, totals = slots(range(len(stretches)), 8)
        self._runs = [
            Run([row_slots[row] for row in rows], [self._day_slots[day] for day in days], total)
            for (rows, days), total in zip(stretches, totals.values())
        ]
        size = 2 * len(self.sets) * len(self.dates) * cells * self.dtype.itemsize
        self._results = np.frombuffer(team.touch(allocate(size), "compute"), self.dtype)

    def _stretches(self) -> list[tuple[list[Row], list[int]]]:
        """Gives consecutive rows, each with the days of the year whose windows they hold."""
        axis = self.job.axis
        found: list[tuple[list[Row], list[int]]] = []
        for centre in axis.centres(self._days):
            window = axis.window_rows(centre)
            month, offset = window[-1]
            if found and found[-1][0][-1] == Row(month, offset - 1):
                found[-1][0].append(window[-1])
                found[-1][1].append(centre)
            else:
                found.append((window, [centre]))
        return found

    def _table(self, of_set: YearSet, coding: Coding) -> NDArray[np.int32]:
        """Gives the day of the record in each place of each row, as [place][row].

        A year keeps its place from set to set, unless the order of a sum would change its bits.
        """
        span, days = of_set.span, self._record.days
        table = Table(self._record.archive.calendar, span)
        found = np.array([table[row] for row in self._rows]).T - days.start
        found[(found < 0) | (found >= len(days))] = _NO_DAY
        if of_set.left_out is not None:
            found[span.index(of_set.left_out)] = _NO_DAY
        return np.ascontiguousarray(found if coding.exact else np.roll(found, span.start, 0), "i4")

    def prepare(self, batch: Batch) -> None:
        assert self._engine
        team, cells = self._team, padded(len(batch.cells))
        tiles, shape = cells // TILE_CELLS, (2, len(self.sets), len(self.dates), cells)
        results = self._results[: np.prod(shape)].reshape(shape)
        leap_day, terms = self._terms(cells)
        before = None
        for number, table in enumerate(self._tables):
            changed = [
                place
                for place, days in enumerate(table)
                if before is None or not np.array_equal(days, before[place])
            ]
            samples, before = batch.for_kernels(batch.days), table
            team.finish("read", _native.gather(team.start, samples, table, changed, self._samples))
            self._engine.compute(tiles, self._runs)
            self._counts[number].judge(len(batch.cells), [run.totals for run in self._runs])
            means = [
                (its_terms, to.data.cast("B"), str(self.dtype.char))
                for field, of_field in enumerate(terms)
                for its_terms, to in zip(of_field, results[field, number])
            ]
            if leap_day:
                team.finish("smooth", team.start.average(tiles, leap_day))
            team.finish("smooth", team.start.average(tiles, means))
        if len(self.dates) > len(self._days):
            before, after = (results[:, :, self.dates.index(day)] for day in AROUND_LEAP_DAY)
            results[:, :, -1] = (before.astype(float) + after) / 2
        self.maps = np.ascontiguousarray(results.reshape(2, -1, cells)[:, :, : len(batch.cells)])

    def _terms(
        self, cells: int
    ) -> tuple[list[tuple[list[memoryview], memoryview, str]], list[list[list[memoryview]]]]:
        """Gives the means that fill in the leap day; and each result's terms, as [field][day]."""
        axis, leap_day, terms = self.job.axis, [], []
        for field in 0, 1:
            own = slice(8 * cells * field, 8 * cells * (field + 1))
            of_day = {day: slot[own] for day, slot in self._day_slots.items()}
            for day in self._filled_day(axis):
                leap_day.append(([of_day[day - 1], of_day[day + 1]], of_day[day], "d"))
            terms.append([[of_day[term] for term in axis.terms(day)] for day in self._days])
        return leap_day, terms

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        for buffer in "_samples", "_day_slots", "_runs", "_results", "maps":
            vars(self).pop(buffer, None)

    def warnings(self) -> list[str]:
        archive, axis, found = self._record.archive, self.job.axis, []
        years = sorted({year for each in self.sets for year in each.span})
        days_in = {year: axis.days_of(range(year, year + 1)) for year in years}
        empty = [y for y in years if not has_values(archive, days_within(archive.days, days_in[y]))]
        if empty:
            found.append(
                f"The input has no value in {show_base_years(empty)}, so some years' baselines "
                "rest on fewer years. Add the data, unless that is enough."
            )
        thinnest = max(range(len(self.sets)), key=lambda at: self._counts[at].thin_share)
        takes_years = any(each.left_out is not None for each in self.sets)
        for message in self._counts[thinnest].warnings(takes_years):
            found.append(f"In the thinnest baseline, that of {self.sets[thinnest]}, {message}")
        return found
