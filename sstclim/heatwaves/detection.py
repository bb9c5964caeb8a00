"""`detect`: the consumer that finds every cell's events, and fills its products with them."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.config.analyses import DetectSettings
from sstclim.core.calendars import NEW_YEAR
from sstclim.core.errors import InputError, counted
from sstclim.core.outputs import Kind
from sstclim.core.storage import CELSIUS
from sstclim.heatwaves import products, yearly
from sstclim.heatwaves.area import AREA, DailyArea
from sstclim.heatwaves.engines import Accounts, CompiledEngine, TwinEngine
from sstclim.heatwaves.events import (
    EVENT,
    FULL_EVENT,
    LAND,
    Events,
    Findings,
    Ledger,
    Painter,
    Parcel,
)
from sstclim.heatwaves.gaps import Gaps
from sstclim.heatwaves.search import Search, SpotChecks
from sstclim.machine.threads import MOST_WRITERS, Team
from sstclim.results.product import Product
from sstclim.results.stores import Stores
from sstclim.sweep.consumer import Batch, Sweep
from sstclim.sweep.record import Reach
from sstclim.sweep.schedule import Schedule

if TYPE_CHECKING:
    from sstclim.results.saved_baseline import SavedClimatology

_BYTES_A_CELL = 48  # masks, and what is worked out from a day's map


class Detection(Search[DetectSettings]):
    outputs: ClassVar[dict[str, Kind]] = {
        "output": products.EVENTS,
        "yearly": yearly.YEARLY,
        "categories": products.CATEGORIES,
        "area": AREA,
    }
    idle_report: ClassVar[dict[str, Any]] = {"events": 0}

    @classmethod
    def reach(cls, settings: DetectSettings) -> Reach:
        """An event may be of any length."""
        return Reach(sys.maxsize, sys.maxsize)

    def __init__(self, sweep: Sweep[DetectSettings], held: SavedClimatology | None = None) -> None:
        super().__init__(sweep, held)
        if not self.preparer:  # which computes baselines from the days that the sweep reads
            self.record = self.record.of_its_season()
        # Parts that the first release left have fewer columns and fields, and must not be joined.
        self.identity = self.identity, EVENT.names
        record, least = sweep.record, sweep.settings.min_duration
        if len(record.days) < least:
            raise InputError(
                f"The input runs from {record.first} to {record.last}, which is too short for an "
                f"event of {least} days. Add days, or lower --min-duration."
            )
        longest = self.longest_stretch()
        if longest < least:
            raise InputError(
                f"The input has at most {counted(longest, 'day')} in a row for which "
                f"{self.thresholds.name} has a threshold, which is too short for an event of "
                f"{least} days. Use a baseline of more days, or lower --min-duration."
            )

    @property
    def needs_whole_record(self) -> bool:  # type: ignore[override]
        return self.settings.backend == "numpy"

    @property
    def _is_full(self) -> bool:
        return self.settings.metrics == "all"

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        if self.settings.year_start != NEW_YEAR:
            recipe["year_start"] = str(self.settings.year_start)
        if self._is_full:
            recipe["metrics"] = self.settings.metrics
        return recipe

    def lasting_bytes(self) -> int:
        return Ledger.BYTES_A_PARCEL * self.record.grid.cells // _native.PARCEL_CELLS

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        size = _BYTES_A_CELL + _native.STATE_BYTES + _native.PAGE_BYTES // _native.PARCEL_CELLS
        if self.sweep.results.wants("categories"):
            size += min(batch_days + self.rule.undecided_days, len(self.record.days))
        wants = self.sweep.results.wants
        if wants("yearly") or self.rule.is_fixed:
            size += Gaps.BYTES_A_YEAR * len(self.record.years)
        if wants("yearly"):
            size += yearly.YEAR_TALLY.itemsize * yearly.OwnDays.slots(self, batch_days)
        if wants("area"):
            size += DailyArea.BYTES_A_CELL
        if self._is_full:
            size += _native.METRICS_BYTES
        if wants("yearly") or wants("area") or self._is_full:
            size += min(self.rule.undecided_days, len(self.record.days)) * self.coding.sample_bytes
        return size + super().cell_bytes(batch_days, is_one_band)

    def open_products(self) -> None:
        results = self.sweep.results
        self._area = DailyArea(self) if results.wants("area") else None
        self._yearly = Stores([])
        if results.wants("yearly"):
            all_years = results.open("yearly", yearly.yearly_maps(self))
            self._yearly = all_years.of_steps(self.record.reported_years)
        if results.wants("categories") and self.rule.is_fixed:
            self.sweep.observer.warned(
                "With --threshold every category is 0, so the maps of --categories show nothing. "
                "For the days in events, use --yearly or --area."
            )
        self._paint: Painter | None = None
        if self.settings.compress and not self.settings.categories:
            self.sweep.observer.warned("--compress has no effect; it needs --categories FILE.nc.")
        if self.sweep.results.wants("categories"):
            maps = self.sweep.results.open("categories", products.daily_categories(self))
            maps = maps.of_steps(self.record.reported)

            def paint(day: int, cells: range, categories: NDArray[np.int8]) -> None:
                if self.rows[day] < 0:  # it was left out, unless an event runs across it
                    categories = np.where(categories > 0, categories, LAND)
                maps.put("category", day, cells.start, categories)

            self._paint = paint

    def start(self, schedule: Schedule, team: Team) -> None:
        cells, days = self.record.grid.cells, len(self.record.days)
        event_bytes = (FULL_EVENT if self._is_full else EVENT).itemsize
        most_bytes = event_bytes * cells * (days // self.rule.undecided_days + 1)
        self._ledger = Ledger(
            min(schedule.spare_bytes, most_bytes), self.sweep.scratch, self._is_full
        )
        self._schedule, self._team = schedule, team
        self._checks = SpotChecks(self)
        self._gaps = Gaps(self, by_year=self.sweep.results.wants("yearly"))

    def begin_band(self, cells: range) -> None:
        self._band = band = self.load_band(cells, self._schedule.threads)
        gaps = self._gaps.begin_band(band)
        slot_days, own_days = self._schedule.slot_days, None
        if self._yearly:
            own_days = yearly.OwnDays(self, band, gaps, slot_days, self._yearly)
        accounts = Accounts(own_days, self._area)
        self._engine: CompiledEngine | TwinEngine
        if self.settings.backend == "numpy":
            self._engine = TwinEngine(self, band, gaps, self._ledger, self._paint, accounts)
        else:
            self._engine = CompiledEngine(
                self, band, gaps, self._ledger, self._paint, self._team, slot_days, accounts
            )

    def advance(self, batch: Batch) -> None:
        self._engine.advance(batch)
        self._checks.look(self._band, batch)

    def end_band(self) -> None:
        self._gaps.end_band(self._band)
        del self._band, self._engine

    def finish(self) -> None:
        doubts = list(self._checks.warnings())
        if not (doubts or self._gaps.has_sea) and self.sweep.resources.shard.count == 1:
            lacking = "value" if self.rule.is_fixed else "baseline"
            doubts.append(
                f"No cell has a {lacking}. Check --variable, --region and --min-samples; "
                "it may be all land."
            )
        for doubt in (*doubts, *self._gaps.warnings()):
            self.sweep.observer.warned(doubt)

        found = self._ledger.findings(self.sweep.results.room())
        if self.record.period != self.record.days:
            threads, room = self.sweep.resources.threads, self.sweep.results.room()
            found = found.reaching_into(self.record.reported, threads, room)
        self.count, table = found.count, products.event_table(self, found.count)
        self._largest: Events = np.empty(0, self._ledger.dtype)  # so far: one event, or none
        self._largest_lock = threading.Lock()
        self._write_fields(found, table)
        self._write_text(found, table)
        if self._area:
            self._area.write()
        if len(self._largest):
            self.sweep.observer.told(self._name_largest())

    def _write_fields(self, found: Findings, table: Product) -> None:
        """A group of parcels is written together, since threads can share only long writes."""
        results, threads = self.sweep.results, self.sweep.resources.threads
        columns = results.open("output", table)

        def write(group: Sequence[Parcel]) -> None:
            all_cells = range(group[0].cells.start, group[-1].cells.stop)
            starting = yearly.StartingEvents(self, all_cells) if self._yearly else None
            first, count = group[0].before, sum(parcel.size for parcel in group)
            gathered: dict[str, NDArray[Any]] = {}
            for parcel in group:
                events, cells = self._load(parcel), parcel.cells
                if columns and parcel.size:
                    for name, values in products.event_columns(self.record, cells, events).items():
                        if name not in gathered:
                            gathered[name] = np.empty(count, values.dtype)
                        gathered[name][parcel.before - first :][: parcel.size] = values
                if starting:
                    starting.add(parcel.whole.load() if parcel.whole else events)
            for name, values in gathered.items():
                columns.put(name, first, 0, values)
            if starting:
                starting.write(self._yearly, self._gaps.valid_days(all_cells))

        kept_bytes = 2 * found.largest_bytes if columns else 0
        if self._yearly:
            kept_bytes += yearly.BYTES_WHILE_WRITTEN * len(self.record.years) * _native.PARCEL_CELLS
        if columns or self._yearly:
            team = Team(min(threads, MOST_WRITERS))
            with contextlib.closing(team), results.writing_on(team):
                list(found.in_groups(write, threads, results.room(), kept_bytes))

    def _write_text(self, found: Findings, table: Product) -> None:
        record, results = self.record, self.sweep.results
        heading = ",".join(name for name, column in table.fields.items() if column.is_stored)
        text = results.open_text("output", heading)
        if text is None:
            return
        dates = "".join(map(str, record.dates)).encode()

        def print_lines(parcel: Parcel) -> bytes:
            events = self._load(parcel)
            places = record.places(parcel.cells).take(events["cell"] - parcel.cells.start, axis=0)
            return _native.format_events(events, self._is_full, places, dates)

        for lines in found.each(print_lines, self.sweep.resources.threads, results.room()):
            text.append(lines)

    def _load(self, parcel: Parcel) -> Events:
        events = parcel.load()
        if len(events):
            own = events[[self._place_of_largest(events)]]
            with self._largest_lock:  # of equal events the first cell's wins, on any threads
                both = np.concatenate([self._largest, own])
                both = both[both["cell"].argsort()]
                self._largest = both[[self._place_of_largest(both)]]
        return events

    def _place_of_largest(self, events: Events) -> int:
        cumulative = events["cumulative"]
        return int(cumulative.argmin() if self.settings.cold else cumulative.argmax())

    def _name_largest(self) -> str:
        record, shard = self.record, self.sweep.resources.shard
        event = self._largest[0]
        lat, lon = record.places(range(event["cell"], event["cell"] + 1))[0]
        among = f" of shard {shard}" if shard.count > 1 else ""
        place = "" if np.isnan(lat) else f" at {lat:g}, {lon:g}"
        units = " °C" if record.archive.units == CELSIUS else f" {record.archive.units}".rstrip()
        date = record.archive.calendar.date
        first, last = (date(record.days[event[end]]) for end in ("start", "end"))
        days = counted(int(event["end"] - event["start"] + 1), "day")
        return (
            f"The largest{among}, by cumulative intensity: {first} to {last}{place}; {days}, "
            f"peak {event['max']:.2f}{units}, cumulative {event['cumulative']:.1f}{units} days"
        )

    def summary(self) -> str:
        count = self.sweep.results.joined_rows.get("output", self.count)
        return counted(count, "cold spell" if self.settings.cold else "heatwave")

    def report(self) -> dict[str, Any]:
        return {"events": self.count}
