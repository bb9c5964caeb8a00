"""`anomaly`: the consumer that sets every day against the baseline, in maps like the input's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.config.analyses import AnomalySettings
from sstclim.core.errors import InputError, counted
from sstclim.core.outputs import Kind
from sstclim.heatwaves.engines import CompiledEngine, TwinEngine
from sstclim.heatwaves.events import LAND, Ledger
from sstclim.heatwaves.gaps import Gaps
from sstclim.heatwaves.products import category_field
from sstclim.heatwaves.search import Search, SpotChecks
from sstclim.machine.threads import Team
from sstclim.results.labels import ANOMALY, result_kind
from sstclim.results.product import Product, Variable
from sstclim.results.stores import Stores
from sstclim.sweep.aligned import aligned
from sstclim.sweep.consumer import Batch, Sweep
from sstclim.sweep.record import Reach
from sstclim.sweep.schedule import Schedule

if TYPE_CHECKING:
    from sstclim.results.saved_baseline import SavedClimatology

_HEADING = rb"date(,anomaly)?(,excess)?(,category)?"
_BYTES_A_CELL = 48  # masks, and what is worked out from a day's map
_TWIN_BYTES_A_DAY = 56


class Anomalies(Search[AnomalySettings]):
    """Categories come from the engines of `detect`, whose events it does not keep."""

    outputs: ClassVar[dict[str, Kind]] = {
        "output": result_kind("daily anomalies", ANOMALY, _HEADING)
    }
    verb = "comparing"
    absent_days_are = "Its anomaly is missing, and for categories it counts as equal to the mean."

    @classmethod
    def reach(cls, settings: AnomalySettings) -> Reach:
        needs_others = "category" in settings.fields or settings.has_year_sets
        return super().reach(settings) if needs_others else Reach()

    def __init__(self, sweep: Sweep[AnomalySettings], held: SavedClimatology | None = None) -> None:
        sweep.results.refuse_series_of_maps(sweep.record.grid)
        super().__init__(sweep, held)
        self._differences = [name for name in self.settings.fields if name != "category"]
        longest, least = self.longest_stretch(), self.settings.min_duration
        if self._has_category and longest < least:
            raise InputError(
                f"The input has at most {counted(longest, 'day')} in a row for which "
                f"{self.thresholds.name} has a threshold, and a category needs an event of {least} "
                "days. Add the days around them, or pass --fields anomaly excess."
            )

    @property
    def _has_category(self) -> bool:
        return "category" in self.settings.fields

    @property
    def _is_twin(self) -> bool:
        return self.settings.backend == "numpy"

    @property
    def needs_whole_record(self) -> bool:  # type: ignore[override]
        return self._is_twin and self._has_category

    def _product(self) -> Product:
        record, real = self.record, self.real_type
        fields = {
            "anomaly": Variable((), real, record.measured("departure from the baseline's mean")),
            "excess": Variable((), real, record.measured("departure from the threshold")),
            "category": category_field(self),
        }
        attributes = self.attributes(ANOMALY, f"Daily anomalies of {record.archive.variable}")
        product = aligned(record, {name: fields[name] for name in self.settings.fields}, attributes)
        return product.with_areas(record.grid, "category").compressed(self.settings.compress)

    def open_products(self) -> None:
        if self._has_category and self.rule.is_fixed:
            self.sweep.observer.warned(
                "With --threshold every category is 0. To write none, pass --fields anomaly."
            )
        labels = "date", self.record.reported_dates
        maps = self.sweep.results.open_maps_or_series("output", self._product(), labels)
        self._maps = maps.of_steps(self.record.reported)

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        days = self.days_at_once(batch_days)
        size = _BYTES_A_CELL + days * (_TWIN_BYTES_A_DAY if self._is_twin else 0)
        size += days * np.dtype(self.real_type).itemsize
        if self._has_category:
            size += _native.STATE_BYTES + Gaps.BYTES_A_YEAR * len(self.record.years) + days
            size += min(batch_days + self.rule.undecided_days, len(self.record.days))
        return size + super().cell_bytes(batch_days, is_one_band)

    def start(self, schedule: Schedule, team: Team) -> None:
        self._schedule, self._team = schedule, team
        self._checks, self._gaps = SpotChecks(self), Gaps(self, by_year=False)
        self._has_sea = False
        if self._has_category:
            self._ledger = Ledger(0, None)

    def begin_band(self, cells: range) -> None:
        self._band = band = self.load_band(cells, self._schedule.threads)
        self._has_sea |= bool(band.sea.any())
        shape = self.days_at_once(self._schedule.slot_days), len(cells)
        self._buffer: NDArray[Any] = np.empty(shape, self.real_type)
        self._engine: CompiledEngine | TwinEngine | None = None
        if self._has_category:
            paint = _Categories(self._maps, self.rows, np.empty(shape, np.int8)).paint
            arguments = self, band, self._gaps.begin_band(band), self._ledger, paint
            if self._is_twin:
                self._engine = TwinEngine(*arguments)
            else:
                self._engine = CompiledEngine(*arguments, self._team, self._schedule.slot_days)

    def advance(self, batch: Batch) -> None:
        band = self._band
        for days in batch.stretches(len(self._buffer), within=self.record.reported):
            for name in self._differences:
                maps = self._subtract(batch, days, band.seas if name == "anomaly" else band.thresh)
                self._maps.put(name, days.start, band.cells.start, maps)
        if self._engine:
            self._engine.advance(batch)
        self._checks.look(band, batch)

    def _subtract(self, batch: Batch, days: range, reference: NDArray[Any]) -> NDArray[Any]:
        rows, maps = self.rows[days.start : days.stop], self._buffer[: len(days)]
        trend = self.trend_of(self._band, days)
        if self._is_twin:
            moved = reference[rows] + np.outer(trend[1], trend[0]) if trend else reference[rows]
            differences = batch.values(days) - moved
            maps[:] = np.where((rows[:, None] < 0) | np.isnan(differences), np.nan, differences)
        else:
            samples = batch.for_kernels(days)
            job = _native.subtract(self._team.start, samples, reference, rows, trend, maps)
            self._team.finish("compute", job)
        return maps

    def end_band(self) -> None:
        if self._engine:
            self._gaps.end_band(self._band)
        del self._band, self._engine, self._buffer

    def finish(self) -> None:
        doubts = list(self._checks.warnings())
        if not (doubts or self._has_sea) and self.sweep.resources.shard.count == 1:
            doubts.append(
                "No cell has a baseline. Check --variable, --region and --min-samples; "
                "it may be all land."
            )
        for doubt in (*doubts, *(self._gaps.warnings() if self._has_category else ())):
            self.sweep.observer.warned(doubt)


class _Categories:
    """Gathers the days that an engine paints one by one, so that they are written together."""

    def __init__(self, maps: Stores, rows: NDArray[np.int32], buffer: NDArray[np.int8]) -> None:
        self._maps, self._rows, self._buffer = maps, rows, buffer

    def paint(self, day: int, cells: range, categories: NDArray[np.int8]) -> None:
        if self._rows[day] < 0:  # it was left out, unless an event runs across it
            categories = np.where(categories > 0, categories, LAND)
        at = day % len(self._buffer)
        self._buffer[at] = categories
        if at + 1 == len(self._buffer) or day + 1 == len(self._rows):
            self._maps.put("category", day - at, cells.start, self._buffer[: at + 1])
