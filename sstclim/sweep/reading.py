"""Feeds a consumer its batches, which are read ahead on the host or on devices."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from sstclim import _native
from sstclim.core.grid import Block, padded
from sstclim.inputs.census import Glance
from sstclim.inputs.chunk_tables import Request
from sstclim.inputs.device_reader import DeviceReader
from sstclim.inputs.reader import Reader
from sstclim.inputs.selection import Reading
from sstclim.inputs.units import UnitCheck
from sstclim.machine.device_session import TO_HOST, Session
from sstclim.machine.threads import Team, allocate
from sstclim.sweep.consumer import Batch, Consumer
from sstclim.sweep.schedule import Schedule


def read_into(consumer: Consumer[Any], schedule: Schedule) -> None:
    """Takes the consumer from `start` to its last `end_band`."""
    record, observer, done = consumer.record, consumer.sweep.observer, 0
    reading = record.selection.reading(consumer.coding)
    batches = [record.days[days.start : days.stop] for days in schedule.batches]
    # The team stops first, since it writes into the batches' memory.
    with contextlib.ExitStack() as closing, contextlib.closing(Team(schedule.threads)) as team:
        source: HostBatches | DeviceBatches
        if schedule.devices:
            consumer.backend = schedule.devices.backend
            glance = record.selection.glance(consumer.coding, schedule.slot_days)
            source = DeviceBatches(team, reading, glance, batches, schedule, closing)
        else:
            reader = record.selection.reader(team, consumer.coding, schedule.slot_days)
            source = HostBatches(team, reader, reading, batches, schedule.slot_days)
        closing.enter_context(consumer.sweep.results.writing_on(team))
        consumer.start(schedule, team)
        if consumer.preparer:
            closing.callback(consumer.preparer.close)
            consumer.preparer.start(schedule.piece_cells, consumer.coding, team)
        for band in schedule.bands:
            for cell_days in _feed(consumer, schedule, band, source.of_band(band)):
                done += cell_days
                observer.advanced(done, record.grid.cells * len(record.days))
    consumer.bytes_read += team.bytes["read"]
    for message in consumer.preparer.warnings() if consumer.preparer else ():
        observer.warned(message)


def _feed(
    consumer: Consumer[Any], schedule: Schedule, band: Block, slots: Iterator[memoryview]
) -> Iterator[int]:
    """Takes the consumer through a band. Yields the cell-days of each step."""
    first = band.top * consumer.record.grid.cols + band.left
    cells = range(first, first + band.cells)
    batches = (
        Batch(days, cells, slot, schedule.slot_days, consumer.coding)
        for slot, days in zip(slots, schedule.batches)
    )
    if consumer.preparer:
        for piece in (piece for batch in batches for piece in batch.pieces(schedule.piece_cells)):
            consumer.preparer.prepare(piece)
            consumer.begin_band(piece.cells)
            consumer.advance(piece)
            consumer.end_band()
            yield len(piece.cells) * len(piece.days)
        return
    consumer.begin_band(cells)
    for batch in batches:
        consumer.advance(batch)
        yield len(cells) * len(batch.days)
    consumer.end_band()


class HostBatches:
    """A slot is [tile][slot_days][TILE_CELLS]. The next is filled while the consumer has one."""

    def __init__(
        self, team: Team, reader: Reader, reading: Reading, batches: list[range], slot_days: int
    ) -> None:
        self._team, self._reader, self._reading = team, reader, reading
        self._batches, self._slot_days = batches, slot_days
        self._unit_check = UnitCheck(reading.sources, reading.coding, slot_days)

    def of_band(self, band: Block) -> Iterator[memoryview]:
        batches, cutout = self._batches, self._reading.cutout.within(band)
        size = padded(band.cells) * self._slot_days * self._reading.coding.sample_bytes
        slots = [self._team.touch(allocate(size), "read") for _ in batches[:2]]

        def start(number: int) -> _native.Job:
            return self._reader.start(cutout, [(slots[number % 2], list(batches[number]))])

        begun = deque([start(0)])
        for number, days in enumerate(batches):
            if number + 1 < len(batches):
                begun.append(start(number + 1))
            self._reader.finish(begun.popleft())
            if self._unit_check:
                self._unit_check.confirm(slots[number % 2], list(days), band.cells)
            yield slots[number % 2]


class DeviceBatches:
    """The devices take the batches in turn, inflate and decode them, and copy the samples back."""

    def __init__(
        self,
        team: Team,
        reading: Reading,
        glance: Glance,
        batches: list[range],
        schedule: Schedule,
        closing: contextlib.ExitStack,
    ) -> None:
        assert schedule.devices
        (backend, inflation), bands, length = schedule.devices, schedule.bands, schedule.slot_days
        self._glance, self._batches = glance, batches
        self._cell_bytes = length * reading.coding.sample_bytes
        size = max(map(self._slot_bytes, bands))
        cutouts = map(reading.cutout.within, bands)
        requests = [Request(cutout, [days]) for cutout in cutouts for days in batches]
        sessions = [Session(backend.cupy, device) for device in backend.devices[: len(requests)]]
        for session in sessions:
            closing.callback(session.close)
        self._lanes = []
        for number, session in enumerate(sessions):
            own, room = requests[number :: len(sessions)], session.device.room - size
            reader = DeviceReader(session, team, reading, inflation, length, own, room)
            closing.callback(reader.close)
            self._lanes.append(_Lane(session, reader, size))
            closing.callback(self._lanes[-1].thread.shutdown, cancel_futures=True)
        with sessions[0].active():
            self._free = [sessions[0].pinned(size) for _ in range(schedule.devices.slots)]
        self._waiting = deque(enumerate(band for band in bands for _ in batches))
        self._begun: deque[tuple[Future[None], memoryview]] = deque()

    def of_band(self, band: Block) -> Iterator[memoryview]:
        for days in self._batches:
            while self._free and self._waiting:
                (number, its_band), slot = self._waiting.popleft(), self._free.pop()
                lane = self._lanes[number % len(self._lanes)]
                filled = lane.thread.submit(lane.fill, slot[: self._slot_bytes(its_band)])
                self._begun.append((filled, slot))
            filled, slot = self._begun.popleft()
            filled.result()
            self._glance.at(slot, days, band.cells)
            yield slot[: self._slot_bytes(band)]
            self._free.append(slot)

    def _slot_bytes(self, band: Block) -> int:
        return padded(band.cells) * self._cell_bytes


class _Lane:
    """One device, with the thread that waits for it."""

    def __init__(self, session: Session, reader: DeviceReader, size: int) -> None:
        self._session, self._reader = session, reader
        self.thread = ThreadPoolExecutor(1, f"device-{session.device.ordinal}")
        with session.active():
            self._stream = session.stream()
            self._slot = session.zeroed(size, self._stream)
            self._stream.synchronize()

    def fill(self, slot: memoryview) -> None:
        self._reader.fill([self._slot])
        with self._session.active():
            addresses = _native.address(slot), _native.address(self._slot)
            self._session.copy(*addresses, len(slot), TO_HOST, self._stream)
            self._stream.synchronize()
