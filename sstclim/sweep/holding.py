"""Reads a record into memory once, for a consumer that would otherwise read its input twice."""

from __future__ import annotations

import contextlib
import dataclasses
from collections import deque
from typing import Any

import numpy as np

from sstclim.core.grid import TILE_CELLS, Cutout, padded
from sstclim.core.storage import Coding, DataFile, Decoding, InMemory, Layout, Source
from sstclim.inputs.reader import Reader
from sstclim.inputs.selection import Reading, choose_coding, for_padding
from sstclim.inputs.units import UnitCheck
from sstclim.machine.threads import Team, allocate
from sstclim.sweep.consumer import Batch, Consumer, Sweep
from sstclim.sweep.reading import read_into
from sstclim.sweep.schedule import Schedule, plan

_WORKING_BYTES = 256 << 20  # that the later stages should have in any case
_DEVICE_SHARE = 1 / 8  # of the inflated bytes; a device inflates more again faster than it is held


def hold(consumer: Consumer[Any], coding: Coding, promised_bytes: int) -> Reading | None:
    """Holds the consumer's samples if they fit easily, and all of them would have this coding.

    `promised_bytes` are taken, but not yet resident.
    """
    record, sweep = consumer.record, consumer.sweep
    sources, room = record.sources.values(), sweep.results.room() - promised_bytes
    size = len(record.days) * padded(record.grid.cells) * coding.sample_bytes
    precision = "exact" if coding.exact else "int16"
    shared = choose_coding(precision, record.archive.units, sources)
    if consumer.settings.max_pad:  # the samples are held as read, and padded as they are used
        shared = for_padding(shared, record.archive.units)
    if (
        size > max((room - _WORKING_BYTES) // 2, room // 32)
        or any(isinstance(file.storage, InMemory) for file, _ in sources)
        or shared != coding
        or record.days != record.input_days
    ):
        return None
    holder = _Holder(sweep, coding, size)
    schedule = plan(holder)
    if schedule.devices and size > _DEVICE_SHARE * schedule.devices.inflation.total_bytes:
        return None

    if schedule.devices:
        read_into(holder, schedule)
    else:
        holder.read_in_place(schedule)
    consumer.backend, consumer.bytes_read = holder.backend, holder.bytes_read
    held = holder.as_input()
    selection = dataclasses.replace(record.selection, held=held)
    consumer.record = dataclasses.replace(record, selection=selection)
    return held


class _Holder(Consumer[Any]):
    """Keeps the samples as [day][cell], with each day padded to whole tiles."""

    def __init__(self, sweep: Sweep[Any], coding: Coding, size: int) -> None:
        super().__init__(sweep)
        self.coding = coding
        self._days = np.frombuffer(allocate(size), coding.dtype).reshape(len(self.record.days), -1)

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        return 2 * batch_days * self.coding.sample_bytes

    def advance(self, batch: Batch) -> None:
        days, cells = batch.days, batch.cells
        self._days[days.start : days.stop, cells.start : cells.stop] = batch.samples()

    def read_in_place(self, schedule: Schedule) -> None:
        """The host's reader needs no slots, since a day of the array has the form of one."""
        record = self.record
        sources, cutout, coding = record.selection.reading(self.coding)
        unit_check = UnitCheck(sources, coding, 1)
        with contextlib.closing(Team(schedule.threads)) as team:
            reader = Reader(team, sources, coding, 1)
            rows = [
                (samples.data.cast("B"), [day]) for samples, day in zip(self._days, record.days)
            ]
            batches = [rows[days.start : days.stop] for days in schedule.batches]
            begun = deque([reader.start(cutout, batches[0])])
            tiles = self._days.reshape(len(rows), -1, TILE_CELLS).swapaxes(0, 1)
            for number, days in enumerate(schedule.batches, 1):
                if number < len(batches):
                    begun.append(reader.start(cutout, batches[number]))
                reader.finish(begun.popleft())
                if unit_check:
                    own = slice(days.start, days.stop)
                    unit_check.confirm_tiles(tiles[:, own], record.days[own], record.grid.cells)
                self.sweep.observer.advanced(number, len(batches))
        self.bytes_read = team.bytes["read"]

    def as_input(self) -> Reading:
        """Describes the array as a file whose numbers pass through unchanged."""
        record, coding, (days, step_numbers) = self.record, self.coding, self._days.shape
        rows, cols = record.grid.rows, record.grid.cols
        decoding = Decoding(self._days.dtype.str, missing=(coding.missing,))
        layout = Layout(record.archive.variable, (days, rows, cols), "tyx", decoding)
        file = DataFile("the samples in memory", 0, 0, layout, InMemory(self._days, step_numbers))
        sources = {day: Source(file, (day - record.days.start,)) for day in record.sources}
        return Reading(sources, Cutout.whole(rows, cols), Coding(coding.exact, shift=0))
