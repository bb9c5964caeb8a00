"""Fitting a sweep into memory: bands of consecutive cells, and batches of consecutive days.

What a consumer holds for a band stays in memory while all the band's days pass. With one band, and
batches that end where the input's chunks do, each chunk is inflated once.
"""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from itertools import groupby
from typing import Any, NamedTuple

from sstclim.core.errors import ResourceError
from sstclim.core.grid import TILE_CELLS, Block, padded
from sstclim.core.storage import Chunking
from sstclim.engines import stream_room
from sstclim.engines.backends import COMPILER_BYTES, Backend, devices_or_else
from sstclim.inputs.chunks import survey, time_chunk
from sstclim.inputs.device_plan import (
    TOO_LITTLE_MEMORY,
    Inflation,
    Obstacle,
    would_pay,
)
from sstclim.inputs.lattice import Lattice
from sstclim.machine.limits import resident_bytes
from sstclim.sweep.consumer import Consumer
from sstclim.sweep.record import Record

_BATCH_DAYS = (64, 32, 16, 4)  # the compiled consumers take 64 at a time
_MOST_CHEAP_DAYS = 1024  # the threads are idle while the first batch's files are listed
_SMALL_SLOT_BYTES, _LARGE_SLOT_BYTES = 8 << 20, 256 << 20
_SLACK_BYTES = 24 << 20
_WRITER_BYTES = 24 << 20  # h5py, which may still be on its way in
_BYTES_A_SOURCE = 1000
_THREAD_BYTES = 1 << 20
_LEAST_CELLS = 1024
_PIECE_CELLS_A_THREAD, _PIECE_SHARE = 512, 1 / 5  # the rest of the memory saves inflating again
# What a cell may take: a sample and its category, a year's counts, and a baseline with some state.
_MOST_DAY_BYTES, _MOST_YEAR_BYTES, _MOST_CELL_BYTES = 9, 8, 8 << 10
_FINISHING_BYTES = 24 << 20  # that a consumer may count on when the bands are done


class Devices(NamedTuple):
    """Those that are to inflate a sweep's input."""

    backend: Backend
    inflation: Inflation

    @property
    def slots(self) -> int:
        """Each device fills one on the host while the consumer has another."""
        return len(self.backend.devices) + 1

    @property
    def resident_bytes(self) -> int:
        return COMPILER_BYTES + len(self.backend.devices) * self.inflation.resident_bytes

    def most_slot_bytes(self, streams: int) -> int:
        room = min(device.room for device in self.backend.devices)
        return min(room // 2, room - self.inflation.least_room(streams))


class Schedule(NamedTuple):
    bands: list[Block]
    batches: list[range]  # counted from the record's first day
    slot_days: int
    threads: int
    spare_bytes: int  # that the consumer may hold until it has finished
    visits: float  # how often a compressed chunk is inflated, on average
    devices: Devices | None  # None if the host reads
    piece_cells: int = 0  # that a consumer with a preparer takes at a time


def plan(consumer: Consumer[Any]) -> Schedule:
    """Uses devices if they are asked for or would pay, and says so if they cannot be used."""
    settings, resources, observer = (
        consumer.settings,
        consumer.sweep.resources,
        consumer.sweep.observer,
    )
    inflation = consumer.record.selection.inflation(consumer.coding, resources.threads)
    if settings.backend != "gpu" and not (
        settings.backend == "auto" and would_pay(inflation, resources)
    ):
        return fit(consumer)
    obstacle = inflation if isinstance(inflation, Obstacle) else TOO_LITTLE_MEMORY
    if isinstance(inflation, Inflation):
        backend = devices_or_else(Backend("cpu"), settings, resources, observer.warned)
        if not backend.devices:
            return fit(consumer)
        if consumer.preparer and settings.backend == "gpu":
            backend = _beside_an_engine(backend, resources.tuning.streams)
        with contextlib.suppress(ResourceError):
            return fit(consumer, Devices(backend, inflation))
    if not (consumer.record.selection.held or consumer.record.archive.means):
        observer.told(f"Inflating stays on the host, because {obstacle}.")
    return fit(consumer)


def _beside_an_engine(backend: Backend, streams: int) -> Backend:
    """Leaves room on the devices for an engine that computes while they inflate."""
    devices = (
        device._replace(room=device.room - streams * stream_room(device.room, streams))
        for device in backend.devices
    )
    return dataclasses.replace(backend, devices=tuple(devices))


def fit(consumer: Consumer[Any], devices: Devices | None = None) -> Schedule:
    """Returns the schedule within the memory budget that inflates the least."""
    record, resources = consumer.record, consumer.sweep.resources
    days, cells, sample_bytes = len(record.days), record.grid.cells, consumer.coding.sample_bytes
    reading = record.selection.reading(consumer.coding)
    chunking, fixed_bytes, per_thread = _overheads(consumer)
    taken = resident_bytes() + fixed_bytes + (devices.resident_bytes if devices else 0)
    room = resources.memory - taken
    threads = max(1, min(resources.threads, room // 2 // per_thread))
    room -= threads * per_thread
    piece_cells, piece_bytes = _piece(consumer, threads, room)
    room -= piece_bytes

    def consumer_bytes(length: int, is_one_band: bool) -> int:
        return 0 if consumer.preparer else consumer.cell_bytes(length, is_one_band)

    # A band is whole rows or a piece of one, so that its cells are consecutive.
    whole_rows = reading.cutout._replace(spans=((0, record.grid.cols),))
    lattice = Lattice(whole_rows, chunking.rows, record.grid.cols)
    best, least = None, 1 << 62
    for length in _batch_lengths(consumer, chunking):
        slots = 1 if length == days else 2
        slots = devices.slots if devices else slots
        preferred = max(_LARGE_SLOT_BYTES // (length * sample_bytes), _LEAST_CELLS)
        if length <= _BATCH_DAYS[0]:
            preferred = cells
        slot_bytes = (slots * length + record.selection.padding.spare_days) * sample_bytes
        each = slot_bytes + consumer_bytes(length, is_one_band=True)
        if cells > preferred or padded(cells) * each > room:
            each = slot_bytes + consumer_bytes(length, is_one_band=False)
        least = min(least, each * padded(min(_LEAST_CELLS, cells)))
        most = room // each
        if devices:
            there = devices.most_slot_bytes(resources.tuning.streams)
            most = min(most, there // (length * sample_bytes))
        most = most // TILE_CELLS * TILE_CELLS
        if most < min(_LEAST_CELLS, cells):
            continue
        tiling = lattice.cut(preferred, most)
        across = len(tiling.cols) if chunking.cols >= record.grid.cols > 1 else 1
        batches_a_chunk = -(-min(chunking.steps, days) // length)
        visits = tiling.visits / len(tiling.cols) * across * batches_a_chunk
        if best is None or visits < best.visits:
            # The bands' memory is free again when the consumer finishes.
            spare = min(room - padded(tiling.most_cells) * each, (room - _FINISHING_BYTES) // 2)
            best = Schedule(tiling.blocks(), [], length, threads, max(spare, 0), visits, devices)
    if best is None:
        least_piece = _piece(consumer, 1, 0)[1]
        raise resources.shortage(taken + per_thread + 2 * (least + least_piece) + _FINISHING_BYTES)
    best = best._replace(piece_cells=piece_cells)
    if chunking.steps > 1:
        return best._replace(batches=_batches_by_chunk(record, best.slot_days))
    starts = range(0, days, best.slot_days)
    return best._replace(batches=[range(at, min(at + best.slot_days, days)) for at in starts])


def _piece(consumer: Consumer[Any], threads: int, room: int) -> tuple[int, int]:
    """Gives the cells that a consumer with a preparer takes at a time, and their bytes."""
    record, preparer = consumer.record, consumer.preparer
    if not preparer:
        return 0, 0
    each = preparer.cell_bytes(consumer.coding) + consumer.cell_bytes(len(record.days), False)
    cells = min(threads * _PIECE_CELLS_A_THREAD, int(room * _PIECE_SHARE) // each)
    cells = min(max(cells // TILE_CELLS, 1) * TILE_CELLS, padded(record.grid.cells))
    return cells, cells * each + preparer.fixed_bytes()


def least_bytes(consumer: Consumer[Any]) -> int:
    """Gives bytes that are enough for a sweep, before the consumer can say what a cell takes."""
    record, (_, fixed_bytes, per_thread) = consumer.record, _overheads(consumer)
    days = len(record.days) if consumer.needs_whole_record else 2 * _BATCH_DAYS[-1]
    days += record.selection.padding.spare_days
    each = _MOST_DAY_BYTES * days + _MOST_YEAR_BYTES * len(record.years) + _MOST_CELL_BYTES
    band_bytes = each * padded(min(_LEAST_CELLS, record.grid.cells))
    return fixed_bytes + per_thread + 2 * band_bytes + _FINISHING_BYTES


def _overheads(consumer: Consumer[Any]) -> tuple[Chunking, int, int]:
    """Gives the input's chunking, the bytes that any schedule takes, and those of each thread."""
    record, tuning = consumer.record, consumer.sweep.resources.tuning
    chunking, reader_bytes = survey(record.selection.reading(consumer.coding).sources.values())
    fixed_bytes = _SLACK_BYTES + reader_bytes + _BYTES_A_SOURCE * len(record.sources)
    fixed_bytes += consumer.lasting_bytes()
    fixed_bytes += consumer.sweep.results.reserved_bytes
    if not hasattr(sys.modules.get("h5py"), "File"):
        fixed_bytes += _WRITER_BYTES
    return chunking, fixed_bytes, _THREAD_BYTES + tuning.read_bytes + chunking.scratch_bytes


def _batch_lengths(consumer: Consumer[Any], chunking: Chunking) -> list[int]:
    """Returns the numbers of days that a batch might have, best first."""
    record, chunk_days = consumer.record, chunking.steps
    if consumer.needs_whole_record or consumer.preparer:
        return [len(record.days)]
    cheap = _SMALL_SLOT_BYTES // (padded(record.grid.cells) * consumer.coding.sample_bytes)
    cheap = min(cheap, _MOST_CHEAP_DAYS)
    longer = [-(-chunk_days // parts) for parts in (1, 2, 4, 8)]
    lengths = [max(cheap // 64 * 64, 64, chunk_days), *(n for n in longer if n > 64), *_BATCH_DAYS]
    return [min(length, len(record.days)) for length in lengths]


def _batches_by_chunk(record: Record, length: int) -> list[range]:
    """Days that share a chunk go together, if a batch can hold them."""

    def chunk(day: int) -> object:
        if day not in record.sources:
            return day
        file, steps = record.sources[day]
        return file.path, time_chunk(file, steps[0])

    edges, end = [0], 0
    for _, together in groupby(record.days, chunk):
        start, end = end, end + len(list(together))
        if end - edges[-1] > length and start > edges[-1]:
            edges.append(start)
        while end - edges[-1] > length:
            edges.append(edges[-1] + length)
    return [range(*pair) for pair in zip(edges, [*edges[1:], end])]
