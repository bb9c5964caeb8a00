"""The loop that keeps reading, computing and writing going at once, in a fixed amount of memory.

A *step* is one batch of days in one block of cells. Reading runs ahead as far as the pool allows,
and writing follows behind on a thread of its own. Where devices read, each runs this loop.
"""

from __future__ import annotations

import contextlib
import math
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import NamedTuple

from sstclim.baseline.days import Row
from sstclim.baseline.destinations import Day, Destination
from sstclim.baseline.job import share
from sstclim.baseline.journal import Owed
from sstclim.baseline.planning import Plan
from sstclim.baseline.pools import DevicePool, HostPool, Pool, Step, Wanted, fields_in, means_of
from sstclim.baseline.samples import SampleCount
from sstclim.baseline.schedule import CONVERTED_AT_ONCE, Batch, make_batches, most_days_alive
from sstclim.config.values import Shard
from sstclim.core.grid import Block
from sstclim.engines import Run
from sstclim.machine.progress import Observer
from sstclim.machine.threads import MOST_WRITERS, Slots, Span, Team

_MISSING = {dtype: struct.pack(dtype, math.nan) * 4096 for dtype in "df"}


class Streamed(NamedTuple):
    found_values: bool  # in any result
    warnings: list[str]


def stream(plan: Plan, team: Team, output: Destination, owed: Owed, observer: Observer) -> Streamed:
    """Computes and writes what is owed."""
    samples = SampleCount(plan.job, dict(zip(plan.schedule.blocks, map(len, owed))))
    writer = _Writer(plan, team, output, owed, observer)
    with contextlib.ExitStack() as stack:
        streams = []
        with observer.phase("start backend"):
            for pool, its_days in _pools(plan, team, output.types, owed):
                stack.callback(pool.close)
                streams.append((Stream(plan, pool, writer, samples), its_days))
        stack.callback(writer.close)
        threads = ThreadPoolExecutor(len(streams), "stream")
        stack.callback(threads.shutdown)
        # The team stops first. That ends every wait, and it writes into the pools' memory.
        stack.callback(team.close)
        if len(streams) == 1:
            streams[0][0].run(streams[0][1])
        else:
            for ended in as_completed([threads.submit(each.run, days) for each, days in streams]):
                ended.result()
        with observer.phase("finish"):
            stack.close()
    return Streamed(writer.found_values, samples.warnings())


def _pools(plan: Plan, team: Team, types: str, owed: Owed) -> Iterator[tuple[Pool, Owed]]:
    """Devices take whole blocks while there are enough, since days share the rows at their ends."""
    if not plan.schedule.on_devices:
        yield HostPool(plan, team, types), owed
        return
    devices, order = plan.backend.devices, {day: at for at, day in enumerate(plan.job.days)}
    unfinished = [at for at, days in enumerate(owed) if days]
    whole = len(unfinished) - len(unfinished) % len(devices)
    for number, device in enumerate(devices):
        own: Owed = [()] * len(owed)
        for at in unfinished[number : whole : len(devices)]:
            own[at] = owed[at]
        for at in unfinished[whole:]:
            in_season = tuple(sorted(owed[at], key=order.__getitem__))
            own[at] = tuple(sorted(share(in_season, Shard(number, len(devices)))))
        if any(own):
            yield DevicePool(plan, team, types, device), own


class _Writer:
    """The thread that hands finished days to the destination, for all streams."""

    def __init__(
        self, plan: Plan, team: Team, output: Destination, owed: Owed, observer: Observer
    ) -> None:
        self._job, self._team, self._output, self._observer = plan.job, team, output, observer
        self._thread, self._lock = ThreadPoolExecutor(1, "writer"), threading.Lock()
        self._total = sum(
            block.cells * len(days) for block, days in zip(plan.schedule.blocks, owed)
        )
        self._done = 0
        self.types, self.found_values = output.types, False
        self._idle_writers = min(plan.schedule.threads, MOST_WRITERS)
        # While devices do the work, the host has time to spare between writes.
        self._prepares = bool(plan.schedule.on_devices)
        self._latest: Future[None] | None = None  # of the writes
        if plan.schedule.on_devices:  # the other threads read
            team.writers = min((plan.schedule.threads + 1) // 2, MOST_WRITERS)

    def warm_up(self) -> None:
        """Must wait for the first read: an import holds the GIL, and would hold that up."""
        self._thread.submit(self._warm_up)

    def _warm_up(self) -> None:
        start = time.monotonic()
        self._output.warm_up()
        if self._team.timeline is not None:
            self._team.timeline.append(Span("writer", "load writer", start, time.monotonic()))
        self._prepare(None)

    def _prepare(self, after: Future[None] | None) -> None:
        """Gives way as soon as a later write waits."""
        while self._prepares and self._latest is after and self._output.prepare_a_little():
            pass

    def submit(self, block: Block, days: list[Day]) -> Future[None]:
        if not self.found_values:
            dtype = self.types[0]
            means = (fields[0][: struct.calcsize(dtype) * block.cells] for _, fields in days)
            self.found_values |= any(_has_values(mean, dtype) for mean in means)
        with self._lock:
            written = self._latest = self._thread.submit(self._write, block, days)
            if self._prepares:
                self._thread.submit(self._prepare, written)
        return written

    def _write(self, block: Block, days: list[Day]) -> None:
        if self._job.trend:
            from sstclim.baseline.detrending import slopes_in

            slopes = slopes_in(self._job, block).data.cast("B")
            days = [Day(day, [*fields, slopes]) for day, fields in days]
        self._output.write(block, days)

    def count(self, cell_days: int) -> None:
        with self._lock:
            self._done += cell_days
            self._observer.advanced(self._done, self._total)
            if self._done == self._total:  # nothing is left but to write
                self._team.writers = self._idle_writers

    def close(self) -> None:
        """Only after the team is closed, which cuts short whatever the writer waits for."""
        self._prepares = False
        self._thread.shutdown(cancel_futures=True)


def _has_values(field: memoryview, dtype: str) -> bool:
    missing, size = _MISSING[dtype], len(_MISSING[dtype])
    return not all(missing.startswith(field[at : at + size]) for at in range(0, len(field), size))


class _Writing(NamedTuple):
    future: Future[None]
    home: Slots
    slots: list[memoryview]  # that go home when it is done


class Stream:
    def __init__(self, plan: Plan, pool: Pool, writer: _Writer, samples: SampleCount) -> None:
        self._job, self._schedule, self._statistic = plan.job, plan.schedule, plan.job.statistic
        self._pool, self._writer, self._samples = pool, writer, samples
        self._rows: dict[Row, memoryview] = {}
        self._days: dict[int, memoryview] = {}
        self._writing: deque[_Writing] = deque()

    def run(self, owed: Owed) -> None:
        for step, rows in self._pool.read_ahead(self._steps(owed), self._writer.warm_up):
            self._rows.update(rows)
            self._compute(step)
            self._samples.finish(step.block, len(step.wanted))
            self._writer.count(step.block.cells * len(step.wanted))
            self._write(step)
        while self._writing:
            self._retire()

    def _steps(self, owed: Owed) -> Iterator[Step]:
        axis, length, buffers = self._job.axis, self._schedule.batch_length, self._schedule.buffers
        known: dict[tuple[int, ...], list[Batch]] = {(): []}
        for block, days in zip(self._schedule.blocks, owed):
            if days not in known:
                batches = make_batches(axis, days, length)
                rows = max(batch.row_count for batch in batches)
                # The buffers were sized for all days; the scraps that --resume leaves may not fit.
                fits = rows <= buffers.rows and most_days_alive(batches) <= buffers.days
                known[days] = batches if fits else make_batches(axis, self._job.days, length)
            for batch in known[days]:
                yield Step(block, batch, frozenset(batch.finished).intersection(days))

    def _compute(self, step: Step) -> None:
        block, batch, _ = step
        self._wait_for(self._pool.days, batch.day_count)
        runs = []
        for rows, centres in batch.stretches:
            days = [self._pool.days.take() for _ in centres]
            self._days.update(zip(centres, days))
            runs.append(Run([self._rows[row] for row in rows], days))
        totals = self._pool.totals
        for first in range(0, len(runs), len(totals)):
            some = [run._replace(totals=its) for run, its in zip(runs[first:], totals)]
            self._pool.compute(block.tiles, some)
            for its in totals[: len(some)]:
                self._samples.add(block, its)
        self._pool.rows.give([self._rows.pop(row) for row in batch.spent_rows])

        leap = self._job.axis.filled
        if batch.fills_leap_day and leap is not None:
            self._days[leap] = self._pool.days.take()
            fields = self._fields(self._days[leap], block)
            self._average(block, [([leap - 1, leap + 1], [], fields)], are_outputs=False)

    def _write(self, step: Step) -> None:
        block, days = step.block, sorted(step.wanted)
        at_once = min(self._schedule.buffers.outputs // 2, CONVERTED_AT_ONCE)
        if not at_once:  # the days are written as they were computed
            finished = [Day(day, self._fields(self._days[day], block)) for day in days]
            spent = [self._days.pop(day) for day in step.batch.spent_days]
            self._submit(block, finished, self._pool.days, spent)
            return

        types, terms = self._writer.types, self._job.axis.terms
        for first in range(0, len(days), at_once):
            group = days[first : first + at_once]
            self._wait_for(self._pool.outputs, len(group))
            slots = [self._pool.outputs.take() for _ in group]
            finished = [Day(day, self._fields(s, block, types)) for day, s in zip(group, slots)]
            wanted = [(terms(day), [day], fields) for day, fields in finished]
            self._average(block, wanted, are_outputs=True)
            self._submit(block, finished, self._pool.outputs, slots)
        self._pool.days.give([self._days.pop(day) for day in step.batch.spent_days])

    def _average(self, block: Block, wanted: list[Wanted], are_outputs: bool) -> None:
        types = self._writer.types if are_outputs else "d" * self._statistic.fields
        used = {day for terms, _, _ in wanted for day in terms}
        fields = {day: self._fields(self._days[day], block) for day in used}
        means = means_of(wanted, fields, types, self._statistic.count)
        self._pool.average(block.tiles, means, are_outputs)

    def _fields(self, slot: memoryview, block: Block, types: str = "") -> list[memoryview]:
        return fields_in(slot, block, types or "d" * self._statistic.fields)

    def _submit(self, block: Block, days: list[Day], home: Slots, slots: list[memoryview]) -> None:
        while self._writing and self._writing[0].future.done():
            self._retire()  # so that a full disk is heard of at once
        self._writing.append(_Writing(self._writer.submit(block, days), home, slots))

    def _wait_for(self, slots: Slots, count: int) -> None:
        while len(slots) < count:
            self._retire()

    def _retire(self) -> None:
        future, home, slots = self._writing.popleft()
        future.result()
        home.give(slots)
