"""Where a baseline's rows and days lie while they are worked on: on the host, or on a device."""

from __future__ import annotations

import dataclasses
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sstclim import _native
from sstclim.baseline.days import Row
from sstclim.baseline.planning import Plan
from sstclim.baseline.samples import RUNS_AT_ONCE
from sstclim.baseline.schedule import Batch
from sstclim.core.grid import TILE_CELLS, Block
from sstclim.engines import Engine, Run, Statistic
from sstclim.inputs.units import UnitCheck
from sstclim.machine.devices import Device
from sstclim.machine.threads import Slots, Team, allocate

if TYPE_CHECKING:
    from sstclim.inputs.device_reader import DeviceReader

Mean = tuple[list[memoryview], memoryview, str]  # its terms, where it goes, and its type
Maps = dict[int, list[memoryview]]  # the fields of a block, by day
# The days whose mean a result is; those whose count it has, which is not smoothed; and its fields.
Wanted = tuple[list[int], list[int], list[memoryview]]


def fields_in(slot: memoryview, block: Block, types: str) -> list[memoryview]:
    fields, start = [], 0
    for dtype in types:
        end = start + block.tiles * TILE_CELLS * struct.calcsize(dtype)
        fields.append(slot[start:end])
        start = end
    return fields


def means_of(wanted: list[Wanted], days: Maps, types: str, has_count: bool) -> list[Mean]:
    count = len(types) - 1 if has_count else None
    return [
        ([days[day][field] for day in (counted if field == count else terms)], to[field], dtype)
        for field, dtype in enumerate(types)
        for terms, counted, to in wanted
    ]


class Step(NamedTuple):
    """One batch of days in one block of cells."""

    block: Block
    batch: Batch
    wanted: frozenset[int]  # of the batch's finished days


class Pool(Protocol):
    rows: Slots
    days: Slots
    outputs: Slots  # always on the host
    totals: list[memoryview]  # likewise; one for each run that is computed at once

    def read_ahead(
        self, steps: Iterator[Step], reading: Callable[[], object]
    ) -> Iterator[tuple[Step, dict[Row, memoryview]]]:
        """Yields each step with its new rows. Calls `reading` once the first read has begun."""

    def compute(self, tiles: int, runs: list[Run]) -> None: ...

    def average(self, tiles: int, means: list[Mean], are_outputs: bool) -> None: ...

    def close(self) -> None:
        """Must follow the closing of the team, whose threads write into its memory."""


class _Sizes(NamedTuple):
    """The bytes of one slot of each kind."""

    row: int
    day: int
    output: int
    totals: int

    @classmethod
    def of(cls, plan: Plan, types: str) -> _Sizes:
        statistic, cells = plan.job.statistic, plan.schedule.tiles * TILE_CELLS
        row = cells * statistic.years * plan.job.coding.sample_bytes
        output = cells * struct.calcsize(f"={types}")
        return cls(row, cells * statistic.fields * 8, output, cells * 8)


def _with_totals(plan: Plan) -> Statistic:
    return dataclasses.replace(plan.job.statistic, totals=True)


class HostPool:
    """The team reads and averages. Any engine slides the window."""

    def __init__(self, plan: Plan, team: Team, types: str) -> None:
        job, sizes, buffers = plan.job, _Sizes.of(plan, types), plan.schedule.buffers
        self._job, self._team, self._reading = job, team, job.reading
        sources, _, coding = self._reading
        # Codes that are to be detrended lie at the start of the tile that their values will fill.
        places = job.statistic.years * job.coding.sample_bytes // coding.sample_bytes
        self._reader = job.selection.reader(team, job.input_coding, places)
        self._unit_check = UnitCheck(sources, coding, places)
        self._engine: Engine = plan.backend.engine(_with_totals(plan), job.coding, team)
        try:
            rows = team.touch(self._engine.allocate(buffers.rows * sizes.row), "read")
            days = self._engine.allocate(buffers.days * sizes.day)
            team.touch(days[: (buffers.days - plan.schedule.spare_days) * sizes.day], "compute")
            self.rows, self.days = Slots(rows, buffers.rows), Slots(days, buffers.days)
            self.outputs = Slots(allocate(buffers.outputs * sizes.output), buffers.outputs)
            self.totals = [self._engine.allocate(sizes.totals) for _ in range(RUNS_AT_ONCE)]
        except BaseException:
            self.close()
            raise

    def read_ahead(
        self, steps: Iterator[Step], reading: Callable[[], object]
    ) -> Iterator[tuple[Step, dict[Row, memoryview]]]:
        """Reading runs ahead as far as there are free slots."""
        table = self._job.table
        begun: deque[tuple[Step, dict[Row, memoryview], _native.Job]] = deque()
        following, is_first = next(steps, None), True
        while following or begun:
            while following and len(following.batch.new_rows) <= len(self.rows):
                slots = {row: self.rows.take() for row in following.batch.new_rows}
                rows = [(slot, table[row]) for row, slot in slots.items()]
                started = self._reader.start(self._reading.cutout.within(following.block), rows)
                begun.append((following, slots, started))
                following = next(steps, None)
            if is_first:
                reading()
                is_first = False
            step, slots, started = begun.popleft()
            self._reader.finish(started)
            if self._unit_check:
                for row, slot in slots.items():
                    self._unit_check.confirm(slot, table[row], step.block.cells)
            if self._job.trend and slots:
                from sstclim.baseline.detrending import remove_trend

                rows = [(slot, table[row]) for row, slot in slots.items()]
                remove_trend(self._job, self._team, step.block, rows)
            yield step, slots

    def compute(self, tiles: int, runs: list[Run]) -> None:
        self._engine.compute(tiles, runs)

    def average(self, tiles: int, means: list[Mean], are_outputs: bool) -> None:
        self._team.finish("smooth", self._team.start.average(tiles, means))

    def close(self) -> None:
        self._engine.close()


class DevicePool:
    """Compressed bytes go in, and finished maps come out. All between stays on one device."""

    def __init__(self, plan: Plan, team: Team, types: str, device: Device) -> None:
        from sstclim.machine.device_session import Growing, Session, StreamClock

        self._plan, self._team, self._sizes = plan, team, _Sizes.of(plan, types)
        self._session = Session(plan.backend.cupy, device)
        self._means = Growing(self._session)
        self._clock = StreamClock(self._session, team.timeline, "results")
        self._reader: DeviceReader | None = None
        self.rows = self.days = self.outputs = Slots(memoryview(b""), 0)  # until reading has begun
        self.totals: list[memoryview] = []

    def read_ahead(
        self, steps: Iterator[Step], reading: Callable[[], object]
    ) -> Iterator[tuple[Step, dict[Row, memoryview]]]:
        """Reading runs ahead as far as the loads have room."""
        from sstclim.inputs.chunk_tables import Request
        from sstclim.inputs.device_reader import DeviceReader

        job, schedule = self._plan.job, self._plan.schedule
        assert schedule.on_devices
        all_steps = list(steps)
        requests = (
            Request(job.reading.cutout.within(block), [job.table[row] for row in batch.new_rows])
            for block, batch, _ in all_steps
            if batch.new_rows
        )
        sizes, room = schedule.on_devices
        years = job.statistic.years
        self._reader = DeviceReader(
            self._session, self._team, job.reading, sizes, years, requests, room
        )
        self._set_up()
        self._reader.has_begun.wait()
        reading()
        glance = job.selection.glance(job.coding, years)
        for step in all_steps:
            slots = {row: self.rows.take() for row in step.batch.new_rows}
            if slots:
                self._reader.fill(list(slots.values()))
            for row, slot in slots.items():
                glance.at(slot, job.table[row], step.block.cells, self._download)
            yield step, slots

    def _download(self, memory: memoryview) -> memoryview:
        copy = memoryview(bytearray(len(memory)))
        with self._session.active():
            self._session.download(copy, memory, self._stream)
        return copy

    def _set_up(self) -> None:
        from sstclim.engines.gpu import Slider

        session, sizes, job = self._session, self._sizes, self._plan.job
        rows, days, outputs = self._plan.schedule.buffers
        with session.active():
            self._stream = stream = session.stream()
            self.rows = Slots(session.zeroed(rows * sizes.row, stream), rows)
            self.days = Slots(session.allocate(days * sizes.day), days)
            self._converted = session.allocate(outputs // 2 * sizes.output)
            self.outputs = Slots(session.pinned(outputs * sizes.output), outputs)
            self.totals = [session.pinned(sizes.totals) for _ in range(RUNS_AT_ONCE)]
            stream.synchronize()
        statistic = _with_totals(self._plan)
        self._slider = Slider(
            session, statistic, job.coding, self._team, is_resident=True, beside_inflater=True
        )
        self._slider.start()

    def compute(self, tiles: int, runs: list[Run]) -> None:
        pieces = deque(piece for run in runs for piece in self._slider.cut(tiles, run, 1))
        self._team.seconds["compute"] += self._slider.drain(pieces)

    def average(self, tiles: int, means: list[Mean], are_outputs: bool) -> None:
        import numpy as np

        from sstclim.machine.device_session import TO_HOST

        assert self._reader
        session, stream, start = self._session, self._stream, time.monotonic()
        most_terms = max(len(terms) for terms, _, _ in means)
        table, copies = np.zeros((len(means), 3 + most_terms), np.int64), []
        converted = _native.address(self._converted)
        for words, (terms, to, dtype) in zip(table, means):
            words[:3] = converted if are_outputs else _native.address(to), ord(dtype), len(terms)
            words[3 : 3 + len(terms)] = [_native.address(term) for term in terms]
            if are_outputs:
                copies.append((_native.address(to), converted, len(to)))
                converted += len(to)
        with session.active():
            arguments = self._means.upload(table, stream), len(means), most_terms
            self._clock.begin([stream])
            self._reader.kernel("average_fields").launch(
                tiles * len(means), TILE_CELLS, stream, *arguments
            )
            self._clock.mark(0, "average")
            for copy in copies:
                session.copy(*copy, TO_HOST, stream)
            self._clock.mark(0, "copy out", sum(size for _, _, size in copies))
            stream.synchronize()
            self._clock.collect()
        self._team.seconds["smooth"] += time.monotonic() - start

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._session.close()
