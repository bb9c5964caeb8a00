"""Computes the maximum of the monthly means, above which corals are under stress."""

from __future__ import annotations

import dataclasses
from itertools import groupby
from typing import Any

import numpy as np

from sstclim import _native
from sstclim.config.analyses import DhwSettings
from sstclim.corals.engines import Floats, refuse_wild_values
from sstclim.core.errors import InputError, show_share
from sstclim.core.periods import Period, show_days
from sstclim.inputs.census import span_of_values
from sstclim.inputs.selection import refuse_gaps_if_strict
from sstclim.machine.threads import Team
from sstclim.sweep.consumer import Batch, Consumer, Sweep
from sstclim.sweep.holding import hold
from sstclim.sweep.reading import read_into
from sstclim.sweep.record import Record
from sstclim.sweep.schedule import Schedule, plan

NOAA_YEARS = (1985, 2012)
_NOAA_CENTRE = 1988.2857  # the middle of the years of NOAA's older climatology
_LEAST_YEARS_FOR_A_LINE = 3
_TOLERATED_SHARE = 0.01  # of the cells
_TERMS = 5  # sums over a calendar month's years x and means y, of 1, x, x², y and xy


def compute_mmm(consumer: Consumer[DhwSettings]) -> Floats:
    """Gives a value for each cell of the shard, from a sweep of its own over the base years."""
    sweep, settings = consumer.sweep, consumer.settings
    days = _base_days(consumer.record, settings)
    record = consumer.record if hold(consumer, consumer.coding, 0) else None
    record = dataclasses.replace(record or consumer.record.of_days(days), days=days, period=days)
    refuse_gaps_if_strict(record.selection, settings)

    months = _Months(dataclasses.replace(sweep, record=record))
    months.coding = consumer.coding
    read_into(months, plan(months))
    consumer.bytes_read += months.bytes_read

    own = consumer.record.days  # of whose absent days the sweep will tell
    if days.start < own.start or days.stop > own.stop:
        for message in record.selection.absence_warnings("The mmm rests on the other days."):
            sweep.observer.warned(message)
    for message in months.warnings():
        sweep.observer.warned(message)
    return months.mmm


def _base_days(record: Record, settings: DhwSettings) -> range:
    """The input's values must reach into the first and the last month of the base years."""
    calendar, held = record.archive.calendar, span_of_values(record.archive)
    first, last = settings.years or NOAA_YEARS
    start, end = calendar.date(held[0]), calendar.date(held[-1])
    if start[:2] <= (first, 1) and end[:2] >= (last, 12):
        return Period((first,), (last,)).days(calendar, record.input_days)
    whole = range(start.year + (start.month > 1), end.year + (end.month == 12))
    way_out = f", or have it computed from --years {whole[0]}-{whole[-1]}" if whole else ""
    raise InputError(
        f"The mmm needs every month of {first}-{last}, and the input runs from "
        f"{show_days(held, calendar)}. Give --mmm a value or an earlier result{way_out}."
    )


class _Months(Consumer[DhwSettings]):
    """Sums each month's values, and then enters their mean in the sums of its calendar month."""

    def __init__(self, sweep: Sweep[DhwSettings]) -> None:
        super().__init__(sweep)
        self.mmm = np.full(self.record.grid.cells, np.nan)
        self._first, last = self.settings.years or NOAA_YEARS
        self._possible_months = 12 * (last - self._first + 1)
        self._months = [date[:2] for date in self.record.dates]
        self._at_sea = self._lacking = self._thin = 0  # cells

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        twin = 24 * min(batch_days, 31) if self.settings.backend == "numpy" else 0
        return 8 * (2 + 12 * _TERMS + 12) + twin  # the last 12 are temporaries

    def start(self, schedule: Schedule, team: Team) -> None:
        self._team = team

    def begin_band(self, cells: range) -> None:
        self._cells = cells
        self._open = np.zeros((2, len(cells)))  # the month's sum and count so far
        self._sums = np.zeros((12, _TERMS, len(cells)))

    def advance(self, batch: Batch) -> None:
        add = self._add_plainly if self.settings.backend == "numpy" else self._add_compiled
        for (year, month), together in groupby(batch.days, self._months.__getitem__):
            first, *others = together
            days = range(first, first + 1 + len(others))
            goes_on = self._months[days.stop : days.stop + 1] == [(year, month)]
            add(batch, days, None if goes_on else self._sums[month - 1], year - self._first)

    def _add_compiled(self, batch: Batch, days: range, sums: Floats | None, year: int) -> None:
        is_wild, team = bytearray(1), self._team
        arguments = batch.for_kernels(days), self._open, sums, year, is_wild
        team.finish("compute", _native.add_month(team.start, *arguments))
        if is_wild[0]:
            refuse_wild_values(self.record, batch, days)

    def _add_plainly(self, batch: Batch, days: range, sums: Floats | None, year: int) -> None:
        refuse_wild_values(self.record, batch, days)
        total, count = self._open
        for values in batch.values(days):
            total += np.nan_to_num(values)
            count += ~np.isnan(values)
        if sums is not None:
            has_mean, mean = count > 0, total / np.maximum(count, 1)
            sums += has_mean, has_mean * year, has_mean * year**2, mean, mean * year
            self._open[:] = 0

    def end_band(self) -> None:
        mmm, months = np.full(len(self._cells), -np.inf), self._sums[:, 0].sum(axis=0)
        for sums in self._sums:
            np.maximum(mmm, self._monthly_mean(*sums), out=mmm)  # one missing month spoils it
        is_known = ~np.isnan(mmm)
        self.mmm[self._cells.start : self._cells.stop][is_known] = np.round(mmm[is_known], 2) + 0.0
        self._at_sea += int(np.count_nonzero(months))
        self._lacking += int(np.count_nonzero((months > 0) & ~is_known))
        self._thin += int(np.count_nonzero(is_known & (3 * months < 2 * self._possible_months)))
        del self._sums, self._open

    def _monthly_mean(self, count: Floats, x: Floats, xx: Floats, y: Floats, xy: Floats) -> Any:
        least = 1 if self.settings.years else _LEAST_YEARS_FOR_A_LINE
        count = np.where(count >= least, count, np.nan)
        if self.settings.years:
            return y / count
        slope = (count * xy - x * y) / (count * xx - x * x)
        return y / count + slope * (_NOAA_CENTRE - self._first - x / count)

    def warnings(self) -> list[str]:
        found, way_out = [], "Choose other --years, or give --mmm a value or an earlier result."
        if self._lacking:
            found.append(
                f"{self._lacking:,} of the {self._at_sea:,} cells that have values have no mmm, "
                f"and so no heat stress: some month of the year has too few. {way_out}"
            )
        if self._thin > _TOLERATED_SHARE * self._at_sea:
            found.append(
                f"The mmm of {show_share(self._thin, self._at_sea)} of the cells rests on under "
                f"two thirds of the base years' months. {way_out}"
            )
        return found
