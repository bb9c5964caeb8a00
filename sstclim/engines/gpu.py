"""The device engine: hip/kernel.hip through CuPy, on ROCm and CUDA alike.

Rows are cut into pieces of tiles. Each device has a thread, which takes the next piece whenever one
of its streams is free, so that one piece is copied while another is computed.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle
from typing import Any, NamedTuple

from sstclim import _native
from sstclim.core.errors import ResourceError, show_bytes
from sstclim.core.grid import TILE_CELLS
from sstclim.core.storage import Coding
from sstclim.engines import RESIDENT_SLIDER_PARTS, Run, Statistic, kernel, stream_room
from sstclim.engines.kernel import tails
from sstclim.machine.device_session import (
    TO_DEVICE,
    TO_HOST,
    WITHIN_DEVICE,
    Session,
    StreamClock,
)
from sstclim.machine.devices import Device
from sstclim.machine.threads import Team, allocate

# To start a copy takes as long as to move some hundred kB. So many small rows that lie side by
# side, as those of a moving baseline do, are not cut up for the streams.
_MANY_ROWS, _SMALL_ROW_BYTES = 50, 2 << 20


def _stretches(addresses: Iterable[int], size: int) -> Iterator[tuple[int, int, int]]:
    """Joins the pieces that touch. Gives each start, the bytes before it, and its own bytes."""
    start = before = length = 0
    for address in addresses:
        if length and address != start + length:
            yield start, before, length
            before, length = before + length, 0
        start, length = address - length, length + size
    if length:
        yield start, before, length


class _Piece(NamedTuple):
    rows: list[int]  # addresses
    days: list[int]
    totals: int | None
    first: int
    tiles: int
    of_tiles: int


class _Sizes:
    """The bytes that one tile takes on a device."""

    def __init__(self, statistic: Statistic, coding: Coding) -> None:
        self.exact = coding.exact
        self.tails = tails(statistic, coding)
        self.fields = statistic.fields
        self.row = statistic.years * TILE_CELLS * coding.sample_bytes
        self.field = TILE_CELLS * 8
        self.totals = self.field if statistic.totals else 0
        self.workspace = max(kernel.workspace_per_tile(tail, self.exact) for tail in self.tails)

    def total(self, rows: int, days: int) -> int:
        return rows * self.row + days * self.fields * self.field + self.totals + self.workspace


class Slider:
    """Slides the window on one device. If `is_resident`, the rows and days lie there too."""

    def __init__(
        self,
        session: Session,
        statistic: Statistic,
        coding: Coding,
        team: Team,
        is_resident: bool = False,
        beside_inflater: bool = False,
    ) -> None:
        self._session, self._sizes = session, _Sizes(statistic, coding)
        self._block_threads = team.tuning.window_threads or kernel.tile_threads(coding.exact)
        self._beside_inflater = beside_inflater
        self._copy_in = WITHIN_DEVICE if is_resident else TO_DEVICE
        self._copy_out = WITHIN_DEVICE if is_resident else TO_HOST
        self._stages = ("copy within",) * 2 if is_resident else ("copy in", "copy out")
        self._buffers: list[memoryview | None] = [None] * (
            1 if is_resident else team.tuning.streams
        )
        self._clock = StreamClock(session, team.timeline, "stream {}")
        self._least_buffer = 0
        if is_resident:  # to free a buffer that is outgrown, it would wait for all the inflating
            self.room = self._least_buffer = session.device.room // RESIDENT_SLIDER_PARTS
        else:  # half is left for other programs
            self.room = stream_room(session.device.room, len(self._buffers))

    def start(self) -> None:
        session, sizes = self._session, self._sizes
        self._kernels = []  # each with its tail
        with session.active():
            self._streams = [session.stream() for _ in self._buffers]
            for tail in sizes.tails:
                source = kernel.source(
                    tail, sizes.exact, self._block_threads, self._beside_inflater
                )
                (function,) = session.kernels(source, kernel.NAME)
                there = session.allocate(len(tail.packed))
                self._kernels.append(
                    (function, session.upload(there, tail.packed, self._streams[0]))
                )

    def cut(self, tiles: int, run: Run, devices: int) -> list[_Piece]:
        rows = [_native.address(row) for row in run.rows]
        days = [_native.address(day) for day in run.days]
        totals = None if run.totals is None else _native.address(run.totals)
        need = self._sizes.total(len(rows), len(days))
        if need > self.room:
            raise ResourceError(
                f"A device has {show_bytes(self.room)} free for each stream, and this job needs "
                f"{show_bytes(need)}. Free its memory, or use --backend cpu."
            )
        each = math.ceil(tiles / (len(self._buffers) * devices))
        row_bytes = tiles * self._sizes.row
        is_one_copy = len(list(_stretches(rows, row_bytes))) == 1
        if is_one_copy and len(rows) > _MANY_ROWS and row_bytes < _SMALL_ROW_BYTES:
            each = tiles
        each = min(each, self.room // need)
        firsts = range(0, tiles, each)
        return [
            _Piece(rows, days, totals, first, min(each, tiles - first), tiles) for first in firsts
        ]

    def drain(self, pieces: deque[_Piece]) -> float:
        """Takes pieces until none is left. Returns the seconds that it took."""
        start = time.perf_counter()
        try:
            with self._session.active():
                self._clock.begin(self._streams)
                for index in cycle(range(len(self._streams))):
                    self._streams[index].synchronize()
                    try:
                        piece = pieces.popleft()
                    except IndexError:
                        break
                    self._enqueue(piece, index)
                for stream in self._streams:
                    stream.synchronize()
                self._clock.collect()
        except BaseException:
            pieces.clear()
            raise
        return time.perf_counter() - start

    def _enqueue(self, piece: _Piece, index: int) -> None:
        sizes, stream, copy = self._sizes, self._streams[index], self._session.copy
        rows, days, totals, first, tiles, of_tiles = piece
        row_bytes, field_bytes = tiles * sizes.row, tiles * sizes.field
        samples = self._buffer(index, tiles * sizes.total(len(rows), len(days)))
        results = samples + len(rows) * row_bytes
        workspace = results + len(days) * sizes.fields * field_bytes + tiles * sizes.totals

        self._clock.mark(index)
        for row, before, size in _stretches((row + first * sizes.row for row in rows), row_bytes):
            copy(samples + before, row, size, self._copy_in, stream)
        self._clock.mark(index, self._stages[0], len(rows) * row_bytes)
        self.launch(stream, tiles, len(rows), samples, results, workspace)
        self._clock.mark(index, "kernel")
        within_day = [(field * of_tiles + first) * sizes.field for field in range(sizes.fields)]
        places = (day + offset for day in days for offset in within_day)
        for to, before, size in _stretches(places, field_bytes):
            copy(to, results + before, size, self._copy_out, stream)
        copied = len(days) * sizes.fields * field_bytes
        if totals is not None:
            copy(totals + first * sizes.field, results + copied, field_bytes, TO_HOST, stream)
            copied += field_bytes
        self._clock.mark(index, self._stages[1], copied)

    def launch(self, stream: Any, tiles: int, rows: int, *arrays: memoryview | int) -> None:
        """`arrays` are the samples, the results and the workspace, on the device."""
        blocks = math.ceil(tiles * kernel.tile_threads(self._sizes.exact) / self._block_threads)
        for function, tail in self._kernels:
            words = tail, *arrays, self._sizes.workspace, tiles, rows
            function.launch(blocks, self._block_threads, stream, *words)

    def _buffer(self, index: int, size: int) -> int:
        buffer = self._buffers[index]
        if buffer is None or size > len(buffer):
            if buffer is not None:
                self._session.free(buffer)
            buffer = self._buffers[index] = self._session.allocate(max(size, self._least_buffer))
        return _native.address(buffer)


class GpuEngine:
    """For rows and days on the host."""

    def __init__(
        self, statistic: Statistic, coding: Coding, team: Team, cupy: Any, devices: list[Device]
    ) -> None:
        self._seconds = team.seconds
        self._sessions = [Session(cupy, device) for device in devices]
        self._sliders = [Slider(each, statistic, coding, team) for each in self._sessions]
        self._threads = [ThreadPoolExecutor(1, f"device-{each.ordinal}") for each in devices]
        self._unpinned: list[memoryview] = []
        # The first compiles alone, while the first rows are read; the others find it in the cache.
        self._starting = [self._threads[0].submit(self._sliders[0].start)]

    def allocate(self, size: int) -> memoryview:
        session = self._sessions[0]
        if not session.can_pin_later:
            with session.active():
                return session.pinned(size)
        # Huge pages that the readers have faulted in together are pinned far faster.
        self._unpinned.append(allocate(size))
        return self._unpinned[-1]

    def _get_ready(self) -> None:
        self._starting[0].result()
        for thread, slider in list(zip(self._threads, self._sliders))[len(self._starting) :]:
            self._starting.append(thread.submit(slider.start))
        for each in self._starting:
            each.result()
        with self._sessions[0].active():
            while self._unpinned:
                self._sessions[0].pin(self._unpinned.pop())

    def compute(self, tiles: int, runs: list[Run]) -> None:
        self._get_ready()
        smallest = min(self._sliders, key=lambda slider: slider.room)
        pieces = deque(
            piece for run in runs for piece in smallest.cut(tiles, run, len(self._sliders))
        )
        draining = [
            thread.submit(slider.drain, pieces)
            for thread, slider in zip(self._threads, self._sliders)
        ]
        try:
            wait(draining)
        finally:
            pieces.clear()
        self._seconds["compute"] += sum(each.result() for each in draining)

    def close(self) -> None:
        # The first session frees the pinned memory, so it closes last.
        for thread, session in reversed(list(zip(self._threads, self._sessions))):
            thread.submit(session.close)
            thread.shutdown()
        self._threads = []
