"""Reads compressed chunks into rows of a pool on a device.

One chunk inflates slowly there, but thousands inflate at once. So a thread packs the chunks of
coming requests into a few large *loads*, each with its own stream: the team reads their bytes into
pinned memory, and the device takes those and inflates them. `fill` then decodes from the loads.

The device only says that a chunk is damaged or a value unusual. The host then reads that day
itself, so errors are those of the host's reader, word for word.
"""

from __future__ import annotations

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sstclim import _native
from sstclim.core.errors import ResourceError
from sstclim.core.grid import padded
from sstclim.inputs.chunk_tables import ChunkTable, Request, Table, tabulate
from sstclim.inputs.device_plan import (
    LOADS_A_STREAM,
    MOST_CHUNKS_A_LOAD,
    STAGING_BUFFERS,
    Inflation,
)
from sstclim.inputs.reader import Reader
from sstclim.inputs.selection import Reading
from sstclim.inputs.units import UnitCheck
from sstclim.machine.device_session import (
    TO_DEVICE,
    Growing,
    Kernel,
    Session,
    StreamClock,
    with_includes,
)
from sstclim.machine.threads import Span, Team, allocate, in_background

KERNEL_FILES = ("inflate.hip", "decode.hip", "average.hip")

_DECODE_THREADS = 256  # as in hip/decode.hip
_CELLS_A_THREAD = 16
_MOST_DECODE_BLOCKS = 1 << 22  # HIP refuses a launch of 2³² threads


def kernel_source(inflate_threads: int, files: Sequence[str] = KERNEL_FILES) -> str:
    """All kernels of this path are one module, since each compilation takes seconds."""
    return f"#define SSTCLIM_THREADS {inflate_threads}\n" + "".join(map(with_includes, files))


class _Load:
    """Device memory for chunks as stored, followed by the same as inflated."""

    def __init__(self, session: Session, clock: StreamClock, size: int) -> None:
        self.clock = clock
        self.stream, self.memory = session.stream(), session.allocate(size)
        self.chunks, self.flags = Growing(session), Growing(session)
        self.parts: list[_Part] = []
        self.used = self.count = 0
        self.launched = 0.0
        self.is_damaged: Table | None = None  # by chunk, once it is known


class _Part(NamedTuple):
    """Consecutive chunks of one request that lie in one load."""

    request: Request
    table: ChunkTable
    chunks: range
    load: _Load
    first_in_load: int


class DeviceReader:
    """Reads `requests` in their order. Its loads take at most `room` bytes of the device."""

    def __init__(
        self,
        session: Session,
        team: Team,
        reading: Reading,
        sizes: Inflation,
        years: int,
        requests: Iterable[Request],
        room: int,
    ) -> None:
        self._session, self._team, self._reading, self._years = session, team, reading, years
        self._host = Reader(team, reading.sources, reading.coding, 1)
        self._unit_check = UnitCheck(reading.sources, reading.coding, 1)
        self._sizes, self._loads = sizes, LOADS_A_STREAM * team.tuning.streams
        self._load_bytes = sizes.load_bytes(room, team.tuning.streams)
        self._inflate_threads = team.tuning.inflate_threads or session.device.wavefront
        self._ready: queue.Queue[_Part | BaseException] = queue.Queue()
        self._free: queue.Queue[_Load | None] = queue.Queue()
        self._is_closed = False
        self.has_begun = threading.Event()  # a load is on its way, or none will be
        self._pieces, self._decodings, self._slots, self._flags = (
            Growing(session) for _ in range(4)
        )
        with session.active():
            self._stream = session.stream()
        self._kernels = in_background(self._load_kernels)  # while the first chunks are read
        self._feeder = threading.Thread(target=self._feed, args=(requests,), daemon=True)
        self._feeder.start()

    def _load_kernels(self) -> dict[str, Kernel]:
        names = "inflate_chunks", "decode_pieces", "average_fields"
        with self._session.active():
            source = kernel_source(self._inflate_threads)
            return dict(zip(names, self._session.kernels(source, *names)))

    def kernel(self, name: str) -> Kernel:
        return self._kernels.result()[name]

    def fill(self, slots: Sequence[memoryview]) -> None:
        """Decodes the next request into device memory, a slot for each of its rows."""
        with self._session.active():
            addresses = np.array([_native.address(slot) for slot in slots], np.uint64)
            rows = self._slots.upload(addresses, self._stream)
            while True:
                part = self._ready.get()
                if isinstance(part, BaseException):
                    self._ready.put(part)
                    raise part
                self._decode_part(part, rows)
                if part is part.load.parts[-1]:
                    self._free.put(part.load)
                if part.chunks.stop == len(part.table.chunks):
                    return

    def close(self) -> None:
        """Must follow the closing of the team, which cuts short whatever the feeder waits for."""
        self._is_closed = True
        self._free.put(None)
        self._feeder.join()
        self._kernels.exception()  # waits for it

    def _decode_part(self, part: _Part, rows: memoryview) -> None:
        session, stream, (request, table, chunks, load, first) = self._session, self._stream, part
        within = slice(*np.searchsorted(table.piece_chunks, [chunks.start, chunks.stop]))
        pieces, piece_chunks = table.pieces[within].copy(), table.piece_chunks[within]
        is_damaged = self._wait_for(load)[first + piece_chunks - chunks.start]
        if is_damaged.any():
            day = self._ask_the_host(request, pieces[is_damaged.argmax()])
            path = self._reading.sources[day].file.path
            raise ResourceError(
                f"{session.device} cannot inflate a chunk of {path} that the processor can. "
                "Use --backend cpu, and run `sstclim doctor`."
            )

        start = time.monotonic()
        pieces["first"] += table.chunks["inflated_at"][piece_chunks]
        flags = self._flags.reserve(len(pieces))
        tables = (
            self._pieces.upload(pieces, stream),
            self._decodings.upload(table.decodings, stream),
        )
        session.clear(flags, stream)
        cells = int((pieces["rows"] * pieces["cols"]).max())
        blocks = math.ceil(cells / (_DECODE_THREADS * _CELLS_A_THREAD))
        # Every piece gets as many blocks as the largest, which may be a whole map among tiles.
        blocks = min(blocks, math.ceil(_MOST_DECODE_BLOCKS / len(pieces)))
        arguments = *tables, load.memory, rows, flags, self._years, request.cutout.cols, blocks
        self.kernel("decode_pieces").launch(
            len(pieces) * blocks, _DECODE_THREADS, stream, *arguments
        )
        is_unusual = np.empty(len(pieces), bool)
        session.download(is_unusual, flags, stream)
        self._team.spent(
            Span(f"device {session.device.ordinal}", "decode", start, time.monotonic())
        )
        for piece in np.unique(pieces[is_unusual][["slot", "year"]]):
            self._ask_the_host(request, piece)

    def _wait_for(self, load: _Load) -> Table:
        if load.is_damaged is None:
            load.is_damaged = np.empty(load.count, bool)
            self._session.download(load.is_damaged, load.flags.reserve(load.count), load.stream)
            self._team.seconds["inflate"] += time.monotonic() - load.launched
            load.clock.collect()
        return load.is_damaged

    def _ask_the_host(self, request: Request, piece: Any) -> int:
        """Reads a piece's day on the host, which raises whatever is wrong with it."""
        day, cutout = request.rows[piece["slot"]][piece["year"]], request.cutout
        cells = cutout.cells
        slot = allocate(padded(cells) * self._reading.coding.sample_bytes)
        self._host.finish(self._host.start(cutout, [(slot, [day])]))
        self._unit_check.confirm(slot, [day], cells)
        return int(day)

    # The rest runs on the feeder's thread.

    def _feed(self, requests: Iterable[Request]) -> None:
        try:
            with self._session.active():
                self._staging = deque(
                    (
                        self._session.pinned(self._sizes.staging_bytes),
                        self._session.cupy.cuda.Event(),
                    )
                    for _ in range(STAGING_BUFFERS)
                )
                for load in self._packed(requests):
                    self._launch(load)
                    for part in load.parts:
                        self._ready.put(part)
                    self.has_begun.set()
        except BaseException as error:
            self._ready.put(error)
        finally:
            self.has_begun.set()

    def _packed(self, requests: Iterable[Request]) -> Iterator[_Load]:
        """Yields each load when no further chunk fits into it."""
        loads, load = self._empty_loads(), None
        for request in requests:
            table = tabulate(request, self._reading.sources, self._reading.coding)
            sizes = _aligned(table.chunks["stored_bytes"]) + _aligned(
                table.chunks["inflated_bytes"]
            )
            ends, first = np.concatenate([[0], np.cumsum(sizes)]), 0
            while first < len(sizes):
                load = load or next(loads, None)
                if load is None:
                    return
                room = len(load.memory) - load.used
                end = int(np.searchsorted(ends, ends[first] + room, "right")) - 1
                if end > first:
                    load.parts.append(_Part(request, table, range(first, end), load, load.count))
                    load.used += int(ends[end] - ends[first])
                    load.count += end - first
                if end < len(sizes) or load.count > MOST_CHUNKS_A_LOAD:
                    yield load
                    load = None
                first = end
        if load:
            yield load

    def _empty_loads(self) -> Iterator[_Load]:
        for number in range(self._loads):
            clock = StreamClock(self._session, self._team.timeline, f"load {number}")
            yield _Load(self._session, clock, self._load_bytes)
        while (load := self._free.get()) and not self._is_closed:
            load.parts, load.used, load.count, load.is_damaged = [], 0, 0, None
            yield load

    def _launch(self, load: _Load) -> None:
        own = [part.table.chunks[part.chunks.start : part.chunks.stop] for part in load.parts]
        chunks = np.concatenate(own)
        sizes = np.concatenate(
            [_aligned(chunks[f"{each}_bytes"]) for each in ("stored", "inflated")]
        )
        chunks["stored_at"], chunks["inflated_at"] = (np.cumsum(sizes) - sizes).reshape(2, -1)
        for part, its_chunks in zip(load.parts, own):
            its_chunks[:] = chunks[part.first_in_load :][: len(its_chunks)]

        table = load.chunks.upload(chunks, load.stream)
        load.clock.begin([load.stream])
        self._send_stored_bytes(load, chunks)
        inflate = self.kernel("inflate_chunks")
        load.launched = time.monotonic()
        arguments = table, load.memory, load.memory, load.flags.reserve(load.count)
        load.clock.mark(0)
        inflate.launch(load.count, self._inflate_threads, load.stream, *arguments)
        load.clock.mark(0, "inflate", int(chunks["inflated_bytes"].sum()))

    def _send_stored_bytes(self, load: _Load, chunks: Table) -> None:
        """While one staging buffer goes to the device, the team fills the others."""
        reading: deque[tuple[_native.Job, memoryview, Any, int]] = deque()

        def send() -> None:
            job, buffer, sent, at = reading.popleft()
            self._team.finish("read", job)
            to = _native.address(load.memory) + at
            load.clock.mark(0)
            self._session.copy(to, _native.address(buffer), len(buffer), TO_DEVICE, load.stream)
            load.clock.mark(0, "copy in", len(buffer))
            sent.record(load.stream)

        for inputs, reads in self._reads(load, chunks):
            if len(reading) == STAGING_BUFFERS - 1:
                send()
            self._staging.rotate()
            buffer, sent = self._staging[0]
            sent.synchronize()
            at = int(reads[0, 3])
            reads[:, 3] -= at
            size = int(reads[-1, 3] + _aligned(reads[-1, 2]))
            reading.append((self._team.start.fetch(inputs, reads, buffer), buffer[:size], sent, at))
        while reading:
            send()

    def _reads(self, load: _Load, chunks: Table) -> Iterator[tuple[list[_native.Input], Table]]:
        """Yields as many reads as fill a staging buffer: each an input, offset, size and place."""
        for _, table, among, _, first in load.parts:
            own = chunks[first : first + len(among)]
            reads = np.column_stack(
                [table.origins[among.start : among.stop], own["stored_bytes"], own["stored_at"]]
            )[own["stored_bytes"] > 0]
            ends = reads[:, 3] + _aligned(reads[:, 2])
            start = 0
            while start < len(reads):
                end = np.searchsorted(ends, reads[start, 3] + self._sizes.staging_bytes, "right")
                some = reads[start:end].copy()
                files, some[:, 0] = np.unique(some[:, 0], return_inverse=True)
                yield [self._host.input(table.files[at]) for at in files.tolist()], some
                start = int(end)


def _aligned(sizes: Any) -> Any:
    return (np.asarray(sizes, np.int64) + 15) // 16 * 16
