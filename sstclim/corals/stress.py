"""`dhw`: the consumer that turns temperatures into hotspots, degree heating weeks and alerts."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from sstclim.config.analyses import DhwSettings
from sstclim.corals import products
from sstclim.corals.engines import (
    REMEMBERED_DAYS,
    WINDOW_DAYS,
    CompiledEngine,
    Floats,
    Maps,
    TwinEngine,
    empty_year,
    lossless_coding,
)
from sstclim.corals.mmm import NOAA_YEARS, compute_mmm
from sstclim.corals.saved_mmm import HeldMmm, identity_of, mmm_on_cells, open_mmm
from sstclim.core.calendars import NEW_YEAR
from sstclim.core.errors import InputError, counted
from sstclim.core.files import is_csv
from sstclim.core.outputs import Kind
from sstclim.core.storage import CELSIUS
from sstclim.machine.threads import Team
from sstclim.results.stores import Stores
from sstclim.sweep.consumer import Batch, Consumer, Sweep
from sstclim.sweep.record import Reach
from sstclim.sweep.schedule import Schedule

_BYTES_A_CELL = 64  # a year's maps, and what is worked out from a day's
_BYTES_A_DAY = 10  # of the four daily fields
_LOOKS = 12  # at the cells that have a value


class HeatStress(Consumer[DhwSettings]):
    """`held` is an mmm in memory, which stands in for the saved one that the settings name."""

    outputs: ClassVar[dict[str, Kind]] = {
        "output": products.DAILY_STRESS,
        "yearly": products.YEARLY_STRESS,
    }
    verb = "summing heat stress over"
    absent_days_are = "It adds no heat stress, and dhw is missing where over 8 of 84 days are."

    @classmethod
    def reach(cls, settings: DhwSettings) -> Reach:
        return Reach(before=REMEMBERED_DAYS)

    def __init__(self, sweep: Sweep[DhwSettings], held: HeldMmm | None = None) -> None:
        super().__init__(sweep)
        record = self.record
        sweep.results.refuse_series_of_maps(record.grid)
        if record.archive.units != CELSIUS:
            raise InputError(
                f"Heat stress needs temperatures in °C or kelvin, and {record.archive.subject} is "
                f"in {record.archive.units or 'unknown units'}. Convert it, or choose another "
                "with --variable."
            )
        if sweep.results.wants("yearly"):  # whose years are whole
            days = record.days_of_reported_years
            self.record = record.of_days(range(days.start - REMEMBERED_DAYS, days.stop))
        self.coding = lossless_coding(record)
        self._engine_type = TwinEngine if self.settings.backend == "numpy" else CompiledEngine
        self._origin: dict[str, Any] = {}
        self.mmm = self._find_mmm(held)
        if inside := record.selection.cells.chosen.inside:
            self.mmm[~np.frombuffer(inside, bool)] = np.nan

    def _find_mmm(self, held: HeldMmm | None) -> Floats:
        given, years = self.settings.mmm, self.settings.years
        if given is None:
            self._origin = {"mmm": "means" if years else "lines", "years": years or NOAA_YEARS}
            return compute_mmm(self)
        if not isinstance(given, str):
            self._origin = {"mmm": given}
            return np.full(self.record.grid.cells, given)
        layer = self.record.archive.layer
        with contextlib.nullcontext(held(layer)) if held else open_mmm(given, layer) as saved:
            theirs = saved.provenance.settings or {}
            self._origin = {"mmm": "saved", "years": theirs.get("years")}
            self.identity = None if held else identity_of(given)
            return mmm_on_cells(saved, self)

    def recipe(self) -> dict[str, Any]:
        recipe = {**super().recipe(), **self._origin}
        if self.settings.year_start != NEW_YEAR:
            recipe["year_start"] = str(self.settings.year_start)
        return recipe

    def details(self) -> str:
        given = self.settings.mmm
        if self.record.grid.cells == 1 or isinstance(given, float):
            return f", above an mmm of {self.mmm[0]:.2f} °C"
        return f", above the mmm of {given or '-'.join(map(str, self._origin['years']))}"

    def open_products(self) -> None:
        record, results = self.record, self.sweep.results
        self._has_sst = is_csv(self.settings.output)
        self._daily = self._yearly = Stores([])
        if results.wants("output"):
            product = products.daily_stress(self, self.mmm, self._has_sst)
            maps = results.open_maps_or_series("output", product, ("date", record.reported_dates))
            self._daily = maps.of_steps(record.reported)
        elif self.settings.compress:
            self.sweep.observer.warned("--compress has no effect; it needs -o FILE.nc.")
        if results.wants("yearly"):
            product = products.yearly_stress(self, self.mmm)
            labels = "year", product.variables["year"].values
            maps = results.open_maps_or_series("yearly", product, labels)
            self._yearly = maps.of_steps(record.reported_years)

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        days = self._stretch_days(batch_days)
        maps = days * (_BYTES_A_DAY + 24 * self._has_sst) if self._daily else 0
        return _BYTES_A_CELL + maps + self._engine_type.cell_bytes(days)

    def _stretch_days(self, batch_days: int) -> int:
        return min(self.days_at_once(batch_days) if self._daily else batch_days, 366)

    def start(self, schedule: Schedule, team: Team) -> None:
        self._team, self._length = team, self._stretch_days(schedule.slot_days)
        self._unjudged = 0

    def begin_band(self, cells: range) -> None:
        self._band_mmm = self.mmm[cells.start : cells.stop]
        self._engine = self._engine_type(self.record, self._band_mmm, self._team)
        self._year = empty_year(len(cells))
        self._has_value, self._next_look = np.zeros(len(cells), bool), 0
        shape, names = (self._length, len(cells)), self.settings.fields if self._daily else ()
        self._buffers: dict[str, Any] = {
            name: np.empty(shape, "i1" if name.startswith("alert") else "f4") for name in names
        }

    def advance(self, batch: Batch) -> None:
        reported, year_of_day = self.record.reported, self.record.year_of_day
        for days in self._stretches(batch):
            is_reported = days.start < reported.stop and days.stop > reported.start
            buffers = self._buffers if is_reported else {}
            self._engine.advance(batch, days, Maps(**buffers), self._year)
            for name, maps in buffers.items():
                self._daily.put(name, days.start, batch.cells.start, maps[: len(days)])
            if self._has_sst:
                self._daily.put("sst", days.start, batch.cells.start, batch.values(days))
            year = int(year_of_day[days.start])
            if self._yearly and year not in year_of_day[days.stop : days.stop + 1]:
                self._end_year(year, batch.cells)
        if isinstance(self.settings.mmm, str) and batch.days.stop > self._next_look:
            self._has_value |= batch.samples_of_day(batch.days[-1]) != self.coding.missing
            self._next_look += len(self.record.days) // _LOOKS

    def _stretches(self, batch: Batch) -> Iterator[range]:
        """Cuts a batch where the buffers are full, and where a year ends."""
        year_of_day = self.record.year_of_day
        for year in range(year_of_day[batch.days[0]], year_of_day[batch.days[-1]] + 1):
            start, stop = np.searchsorted(year_of_day, [year, year + 1]).tolist()
            yield from batch.stretches(self._length, within=range(start, stop))

    def _end_year(self, year: int, cells: range) -> None:
        dhw, alert, valid_days = self._year
        dhw[dhw < 0], alert[alert < 0], valid_days[np.isnan(self._band_mmm)] = (np.nan,) * 3
        for name, values in zip(products.YEARLY_FIELDS, self._year):
            self._yearly.put(name, year, cells.start, values)
        self._year = empty_year(len(cells))

    def end_band(self) -> None:
        self._unjudged += int(np.count_nonzero(self._has_value & np.isnan(self._band_mmm)))
        del self._engine, self._year, self._buffers

    def finish(self) -> None:
        record, warned = self.record, self.sweep.observer.warned
        if self._unjudged:
            warned(
                f"{self.settings.mmm} has no mmm for {self._unjudged:,} of the cells that have "
                "data, so their heat stress is missing."
            )
        elif np.isnan(self.mmm).all() and self.sweep.resources.shard.count == 1:
            warned("No cell has an mmm. Check --variable and --region; it may be all land.")
        if record.period.stop - record.input_days.start < WINDOW_DAYS:
            warned(
                f"dhw is missing on every day: it needs {WINDOW_DAYS} days, and the input has "
                f"{counted(record.period.stop - record.input_days.start, 'day')} up to "
                f"{record.period_dates[1]}. Add the days before."
            )
