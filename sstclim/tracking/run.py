"""`track` from start to end: claim the outputs, track each layer, number the objects, publish.

Tracking needs whole maps in the order of time, so it has a loop of its own instead of a sweep.
"""

from __future__ import annotations

import functools
import math
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sstclim._version import __version__
from sstclim.config.analyses import TrackSettings
from sstclim.config.settings import flag, options_of
from sstclim.config.values import Shard
from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError, counted
from sstclim.core.extras import import_optional
from sstclim.core.files import Scratch, digest
from sstclim.core.grid import Grid
from sstclim.core.layer_axes import show_depth
from sstclim.core.outputs import Outputs
from sstclim.core.periods import show_dates, show_days
from sstclim.machine.limits import peak_resident_bytes
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team, in_order
from sstclim.results import report
from sstclim.results.labels import Fingerprint
from sstclim.results.product import Product
from sstclim.results.stores import ArrayStore, Stores
from sstclim.sweep.results import Results
from sstclim.tracking import geography
from sstclim.tracking.categories import Batch, Batches, Categories, open_categories
from sstclim.tracking.engines import CompiledEngine, Engine, patch_bytes
from sstclim.tracking.findings import OBJECT_BYTES, Findings, Rule, Spools
from sstclim.tracking.products import OUTPUTS, Columns, Products, heading

_BATCH_CELLS, _MOST_BATCH_DAYS = 1 << 21, 2048  # enough to make Python's share of a batch small
_FIRST_REACH, _REACH_GROWTH = 32, 4  # in days beyond a period
_ALIVE_SHARE = 4  # the objects that are alive take as much as the patches of so many days
_BLOCK_ROWS, _ROW_BYTES = 1 << 14, 900  # of a table, while it is worked out and printed
_BYTES_A_THREAD = 1 << 20
_LABELS_BYTES = 64 << 20  # to compress them on one thread


@dataclass
class Tracked:
    """What came of a run. `days` are those of the period that the input has."""

    count: int
    is_cold: bool
    grid: Grid
    calendar: Calendar
    first_day: int  # of the input, from which the tables count
    days: list[int]
    arrays: dict[str, ArrayStore]
    paths: list[str]
    seconds: dict[str, float]


def run_tracking(
    settings: TrackSettings,
    resources: Resources,
    observer: Observer,
    in_memory: Collection[str] = (),
) -> Tracked:
    """Writes the files that the settings name, and keeps the products wanted `in_memory`."""
    with Outputs(observer.warned, settings.named_inputs) as outputs:
        files = {
            key: outputs.file(path, kind, flag(key))
            for key, kind in OUTPUTS.items()
            if (path := getattr(settings, key))
        }
        reported = settings.report and report.claim_own(
            outputs, settings.report, Shard(0, 1), settings.output
        )
        folder = next((os.path.dirname(each.real_path) for each in files.values()), None)
        results = Results(files, in_memory, [0], resources, observer)
        with open_categories(settings, resources.room()) as source, Scratch(folder) as scratch:
            scratch.callback(results.close)
            run = _Run(settings, source, resources, results, observer)
            scratch.callback(run.start().close)
            spools = Spools.create(scratch)
            layers = [run.track(spools, layer) for layer in source.numbers]
            run.write(layers)
        tracked = Tracked(
            sum(len(found.starts) for found in layers),
            source.is_cold,
            source.grid,
            source.saved.calendar,
            int(source.saved.days[0]),
            source.saved.days[run.period.start : run.period.stop].tolist(),
            results.arrays,
            [each.path for each in files.values()],
            run.seconds,
        )
        if reported:
            reported.write(report.as_json(run.report(tracked.count)))
    return tracked


class _Run:
    """Days are counted as places among those of the file."""

    def __init__(
        self,
        settings: TrackSettings,
        source: Categories,
        resources: Resources,
        results: Results,
        observer: Observer,
    ) -> None:
        self.seconds = dict.fromkeys(("prepare", "track", "write"), 0.0)
        self._since = time.perf_counter()
        self._settings, self._source, self._resources = settings, source, resources
        self._results, self._observer = results, observer
        if settings.depth is not None and not math.isnan(source.layer.depth):
            observer.told(f"The nearest level is at {show_depth(source.layer.depth)}.")
        self.period = self._choose_period()
        self._chunking, self._library_bytes = source.survey()
        later_bytes = 3 * source.day_bytes + self._chunking.scratch_bytes + self._library_bytes
        later_bytes += _LABELS_BYTES if results.wants("labels") else 0
        resources.before(later_bytes).require(geography.working_bytes(source.grid))
        self._geography = geography.Geography(source.path, source.grid)
        for message in (*source.chosen.warnings, *self._geography.warnings()):
            observer.warned(message)
        self._rule = Rule.of(settings, self._geography, source.is_cold)
        self._products = Products(source, self._geography, self.period, self._recipe())
        self._gaps: set[tuple[int, int]] = set()  # the days on either side of each
        self._has_values = False  # in the period, in any layer

    def start(self) -> Team:
        """Opens what the labels need, sizes the batches by the rest, and starts the threads."""
        source, results, status = self._source, self._results, os.stat(self._source.path)
        inputs = os.path.basename(source.path), status.st_size, status.st_mtime_ns
        job = digest(__version__, self._recipe())
        results.label(Fingerprint(job, digest(inputs), digest([])[:8]), ())
        self._labels = Stores([])
        if results.wants("labels"):
            self._labels = results.open("labels", self._products.labels(self._settings.compress))
        self._batch_days, self._threads = self._plan()
        self._team = Team(self._threads)
        self._engine = self._choose_engine()
        self._batches = Batches(source, self._team, self._batch_days)
        first, last = (source.saved.date(at) for at in (self.period[0], self.period[-1]))
        layers = len(source.numbers)
        self._observer.told(
            f"Tracking {show_dates(first, last)}, {source.grid.description}"
            f"{f' in {layers} layers' if layers > 1 else ''}"
            f"{', around the globe' if self._geography.seam.wraps else ''}; "
            f"{self._backend}, {counted(self._threads, 'thread')}"
        )
        self._done, self._total = 0, len(self.period) * layers * (2 if self._labels else 1)
        self._lap("prepare")
        return self._team

    def track(self, spools: Spools, layer: int) -> Findings:
        """Reads further beyond the period until no object that reaches into it is cut short."""
        period, follows = self.period, np.append(self._source.follows, False)
        before = after = _FIRST_REACH
        done = self._done
        while True:
            days = range(max(period.start - before, 0), min(period.stop + after, len(follows) - 1))
            found, self._done = Findings(spools, layer, days), done
            fates = self._engine.track(self._watched(self._batches.read(layer, days)), found)
            self._resources.require(found.ended * OBJECT_BYTES + 4 * len(fates))
            found.number(period, fates)
            starts_early = follows[days.start] and (found.starts == days.start).any()
            ends_late = follows[days.stop] and (found.starts + found.durations == days.stop).any()
            if not (starts_early or ends_late):
                break
            before *= _REACH_GROWTH if starts_early else 1
            after *= _REACH_GROWTH if ends_late else 1
        self._note_gaps(found)
        self._lap("track")
        if self._labels:
            self._paint(found)
            self._lap("write")
        return found

    def write(self, layers: list[Findings]) -> None:
        self._tell_of_gaps()
        del self._batches, self._engine  # the tables may use their memory
        products, sizes = self._products, [np.ones(len(each.starts), "i1") for each in layers]
        if self._has_values and not any(map(len, sizes)):
            limited = self._rule[:3] != (1, 1, 0)
            cause = "; none is left by --radius, --min-cells and --min-area" if limited else ""
            self._observer.warned(f"{self._source.path} has no object to report{cause}.")
        self._write_table("output", products.objects, products.object_columns, layers, sizes)
        if self._results.wants("daily"):
            sizes = [each.durations for each in layers]
            self._write_table("daily", products.tracks, products.track_columns, layers, sizes)
        self._results.publish()
        self._lap("write")

    def report(self, count: int) -> report.Report:
        asked = {key: getattr(self._settings, key) for key in options_of(TrackSettings)}
        saved = self._source.saved
        return {
            "format": report.FORMAT,
            "version": __version__,
            "settings": {**asked, **self._recipe()},
            "host": os.uname().nodename,
            "backend": self._backend,
            "first_day": str(saved.date(self.period[0])),
            "last_day": str(saved.date(self.period[-1])),
            "objects": count,
            "bytes_read": self._team.bytes["read"],
            "seconds": {"total": sum(self.seconds.values()), **self.seconds},
            "thread_seconds": dict(self._team.seconds),
            "memory_limit_bytes": self._resources.memory,
            "peak_memory_bytes": peak_resident_bytes(),
        }

    @property
    def _backend(self) -> str:
        return "numpy" if self._settings.backend == "numpy" else "cpu"

    def _recipe(self) -> dict[str, Any]:
        settings, saved = self._settings, self._source.saved
        keys = "radius", "min_cells", "min_area", "overlap", "region"
        recipe = {**{key: getattr(settings, key) for key in keys}, **self._source.chosen.recipe}
        recipe.update(settings.layer_choice)
        if settings.period:
            recipe["period"] = f"{saved.date(self.period[0])}..{saved.date(self.period[-1])}"
        earlier = self._source.result.provenance.settings
        return {**recipe, "cold": self._source.is_cold, "categories": earlier}

    def _choose_period(self) -> range:
        saved, asked, path = self._source.saved, self._settings.period, self._source.path
        if asked is None:
            return range(len(saved.days))
        record = range(int(saved.days[0]), int(saved.days[-1]) + 1)
        for message in asked.warnings(saved.calendar, record, path):
            self._observer.warned(message)
        days = asked.days(saved.calendar, record, path)
        period = range(*np.searchsorted(saved.days, [days.start, days.stop]).tolist())
        if not period:
            raise InputError(
                f"{path} has none of the days asked for ({show_days(days, saved.calendar)}). "
                "Choose another --period."
            )
        return period

    def _plan(self) -> tuple[int, int]:
        """Gives the days of a batch and the threads, within the memory budget.

        They allow for as many patches as a map can hold. One day at a time needs no such room to
        begin, since real maps hold far fewer; `_watched` stops a run that outgrows the budget.
        """
        source, resources, chunking = self._source, self._resources, self._chunking
        grid, reach = source.grid, len(self._rule.disc) // 2
        fixed = 32 * grid.cells + self._library_bytes + self._results.reserved_bytes
        # One batch is read, or joined, while the other is worked on.
        a_day = 2 * source.day_bytes + (4 * grid.cells if self._labels else 0)
        bitmaps = 3 * (grid.rows + 4 * reach) * (grid.cols + 8 * reach + 192) // 8
        a_thread = _BYTES_A_THREAD + chunking.scratch_bytes + bitmaps
        a_thread += source.day_bytes if self._geography.seam.turn else 0
        patches = grid.cells * patch_bytes(self._rule)
        room = resources.require(fixed + a_day + a_thread) - fixed - _ALIVE_SHARE * patches
        a_day += 2 * patches
        threads = max(min(resources.threads, room // (a_day + a_thread)), 1)
        days = max(min(_BATCH_CELLS // grid.cells, _MOST_BATCH_DAYS), 2 * threads)
        days = -(-days // chunking.steps) * chunking.steps
        most = max((room - threads * a_thread) // a_day, 1)
        if days > most:  # whole chunks if they fit, and else whole rounds of the threads
            unit = chunking.steps if 1 < chunking.steps <= most else threads
            days = most // unit * unit
        return min(days, len(source.follows)), threads

    def _choose_engine(self) -> Engine:
        if self._settings.backend != "numpy":
            keeps = self._results.wants("daily"), bool(self._labels)
            return CompiledEngine(self._team, self._geography, self._rule, *keeps)
        import_optional("scipy", "Tracking with --backend numpy")
        from sstclim.tracking.twin import TwinEngine

        return TwinEngine(self._geography, self._rule)

    def _watched(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            self._resources.require(0, advised_bytes=self._resources.memory)
            days, period = batch.days, self.period
            self._done += len(range(max(days.start, period.start), min(days.stop, period.stop)))
            self._observer.advanced(self._done, self._total)

    def _paint(self, found: Findings) -> None:
        """Finds the period's patches once more, now that each has its id."""
        period, cells, put = self.period, self._source.grid.cells, self._labels.put
        maps, sea = np.empty((self._batch_days, cells), np.int32), np.zeros(cells, bool)
        layer = self._source.numbers.index(found.layer)
        first = layer * len(period)
        for batch in self._watched(self._batches.read(found.layer, period, with_anomalies=False)):
            self._engine.paint(batch, found.patch_ids(batch.days), maps, sea)
            at = first + batch.days.start - period.start
            put("id", 0, at * cells, maps[: len(batch.days)].ravel())
        put("objects_begun", 0, first, np.searchsorted(found.starts, period, side="right"))
        put("sea", 0, layer * cells, sea)

    def _note_gaps(self, found: Findings) -> None:
        """A day without a value is a gap just as an absent one is. A layer of land has none."""
        saved, period = self._source.saved, self.period
        days = saved.days[found.days.start : found.days.stop][found.has_values]
        first, last = saved.days[[period[0], period[-1]]]
        days = np.concatenate([[first - 1], days[(first <= days) & (days <= last)], [last + 1]])
        if len(days) > 2:
            self._has_values = True
            ends = np.flatnonzero(np.diff(days) > 1)
            self._gaps.update(zip(days[ends].tolist(), days[ends + 1].tolist()))

    def _tell_of_gaps(self) -> None:
        if not self._has_values:
            message = (
                f"{self._source.path} has no values in the chosen cells and days, so it has no "
                "object. They may be land, or may not have been searched."
            )
            if self._settings.strict:
                raise InputError(f"{message} Choose others, or leave out --strict.")
            self._observer.warned(message)
        if not self._gaps:
            return
        before, after = min(self._gaps)
        first = show_days(range(before + 1, after), self._source.saved.calendar)
        which = "the first being " if len(self._gaps) > 1 else ""
        gaps = counted(len(self._gaps), "gap")
        message = f"{self._source.path} has {gaps} in its days, {which}{first}"
        if self._settings.strict:
            raise InputError(f"{message}. Choose another --period, or leave out --strict.")
        self._observer.warned(f"{message}. A gap ends every object, and marks it as truncated.")

    def _write_table(
        self,
        key: str,
        declare: Callable[[int], Product],
        columns_of: Callable[[Findings, slice], Columns],
        layers: list[Findings],
        sizes: list[Any],
    ) -> None:
        """`sizes` has the number of rows of each object in each layer."""
        blocks, rows = [], 0
        for found, its_sizes in zip(layers, sizes):
            ends = np.cumsum(its_sizes, dtype=np.int64)
            cuts = np.flatnonzero(np.diff(ends // _BLOCK_ROWS, prepend=-1)).tolist()
            for start, stop in zip(cuts, [*cuts[1:], len(ends)]):
                blocks.append(
                    (found, slice(start, stop), rows + int(ends[start] - its_sizes[start]))
                )
            rows += int(ends[-1]) if len(ends) else 0
        table = declare(rows)
        stores, text = self._results.open(key, table), self._results.open_text(key, heading(table))
        print_lines = self._printer if text else None

        def work(block: tuple[Findings, slice, int]) -> bytes:
            found, some, first_row = block
            columns = columns_of(found, some)
            for name, values in columns.items():
                stores.put(name, 0, first_row, values)
            for name, row in self._products.layer_values(found.layer, columns).items():
                stores.put(name, first_row, 0, np.tile(row, len(columns["id"])))
            return print_lines(columns, found.layer) if print_lines else b""

        threads = max(min(self._threads, self._results.room() // (2 * _BLOCK_ROWS * _ROW_BYTES)), 1)
        for lines in in_order(work, blocks, threads, threads + 1):
            if text:
                text.append(lines)

    @functools.cached_property
    def _printer(self) -> Callable[[Columns, int], bytes]:
        return self._products.printer()

    def _lap(self, stage: str) -> None:
        start, self._since = self._since, time.perf_counter()
        self.seconds[stage] += self._since - start
