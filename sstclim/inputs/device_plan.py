"""Decides whether a device should inflate an input, and sizes its buffers. It imports no NumPy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sstclim import _native
from sstclim.core.errors import counted, show_bytes
from sstclim.core.grid import Cutout
from sstclim.core.storage import DEFLATE, FLETCHER32, SHUFFLE, Chunked, DataFile, InStore, Source
from sstclim.inputs.reader import along, chunk_geometry, layers_in_a_chunk, missing_numbers
from sstclim.machine.devices import MOST_ROOM, may_use_devices, preload
from sstclim.machine.resources import Resources

MOST_MISSING = 4  # as in hip/chunks.h
STAGING_BUFFERS = 4
LOADS_A_STREAM = 2
MOST_CHUNKS_A_LOAD = 20_000  # far more than a device works on at once

# In the order of writing. h5py puts the checksum last, and the NetCDF library first.
_FILTERS = {
    (*before, *shuffle, DEFLATE, *after)
    for before, after in (((), ()), ((FLETCHER32,), ()), ((), (FLETCHER32,)))
    for shuffle in ((), (SHUFFLE,))
}
_LARGEST_CHUNK = (1 << 26) - 16
_LEAST_CELLS, _FEW_CHUNKS = 1024, 64  # smaller pieces of a map cost more to list than to inflate
_STAGING_BYTES = 32 << 20
_TABLE_BYTES = 48 << 20  # for the chunks of all loads, and one piece of each
# A piece is a day's part of a chunk. It takes more while its request is being listed.
_PIECE_BYTES, _LISTING_BYTES, _MOST_LISTED = 60, 140, 1 << 20

# Measured on the hardware of docs/performance.md, in inflated bytes a second.
_THREAD_RATE = 4.5e8
_ONE_CHUNK_RATE = 1.5e7
_DEVICE_RATE = 3e10
_START_SECONDS = 1.1  # to start a device and to stop it
_NEGLIGIBLE_SECONDS = 0.3


class Inflation(NamedTuple):
    """The work of inflating the chunks that a job needs."""

    total_bytes: int
    largest_chunk: int
    further_pieces: int = 0  # beyond the first of each chunk
    layers_a_chunk: int = 1

    def host_seconds(self, threads: int) -> float:
        return max(self.total_bytes / threads, self.largest_chunk) / _THREAD_RATE

    @property
    def device_seconds(self) -> float:
        return self.largest_chunk / _ONE_CHUNK_RATE + self.total_bytes / _DEVICE_RATE

    def pays(self, threads: int) -> bool:
        """Says whether a device saves more time than starting it takes.

        A device inflates a chunk for each layer. The host does so once, if it has room to keep all.
        """
        is_kept = self.layers_a_chunk > 1 and self.total_bytes <= _native.room_for_chunks()
        sharers = self.layers_a_chunk if is_kept else 1
        return self.host_seconds(threads) / sharers > _START_SECONDS + self.device_seconds

    def least_room(self, streams: int) -> int:
        """Each load must hold a chunk, as inflated and as large as it can be stored."""
        return LOADS_A_STREAM * streams * (3 * self.largest_chunk + 2048)

    def load_bytes(self, room: int, streams: int) -> int:
        whole = max(min(room, 3 * self.total_bytes // 2), self.least_room(streams))
        return whole // (LOADS_A_STREAM * streams)

    @property
    def staging_bytes(self) -> int:
        return max(min(_STAGING_BYTES, self.total_bytes), 5 * self.largest_chunk // 4 + 2048)

    @property
    def table_bytes(self) -> int:
        """The host keeps a list of the pieces of all chunks that lie on a device."""
        pieces = self.further_pieces * MOST_ROOM // max(self.total_bytes, MOST_ROOM)
        return _TABLE_BYTES + pieces * _PIECE_BYTES + min(pieces, _MOST_LISTED) * _LISTING_BYTES

    @property
    def resident_bytes(self) -> int:
        """The memory that the host needs for each device."""
        return STAGING_BUFFERS * self.staging_bytes + self.table_bytes


class Obstacle(str):
    """Why the host must read an input. It reads on from "because"."""


TOO_LITTLE_MEMORY = Obstacle("--memory or a device's free memory is too small for its chunks")


def inflation_of(sources: Iterable[Source], cutout: Cutout, threads: int) -> Inflation | Obstacle:
    """Gives the work that devices could take over from so many threads, or what prevents it."""
    days: Counter[object] = Counter()
    examples: dict[object, DataFile] = {}
    for file, steps in sources:
        if isinstance(file.storage, InStore):
            return Obstacle(f"{file.path} is a Zarr store")
        if not isinstance(file.storage, Chunked) or DEFLATE not in file.storage.filters:
            kind = "has nothing to inflate" if file.storage else "needs the NetCDF library"
            return Obstacle(f"{file.path} {kind}")
        if file.companions:
            how = "is read by its flags" if file.companions[0].kept_flags else "merges two versions"
            return Obstacle(f"{file.path} {how}")
        if len(steps) > 1:
            return Obstacle(f"{file.path} has several steps a day")
        key = id(file.layout), file.storage[:2]
        days[key] += 1
        examples.setdefault(key, file)
    if not days:
        return Obstacle("there is nothing to read")
    return _add_up([(examples[key], count) for key, count in days.items()], cutout, threads)


def would_pay(inflation: Inflation | Obstacle, resources: Resources) -> bool:
    """Says whether `auto` should start the devices for it."""
    return (
        isinstance(inflation, Inflation)
        and inflation.pays(resources.threads)
        and may_use_devices(resources)
    )


def preload_if_likely(example: DataFile, days: int, resources: Resources) -> None:
    """A device takes most of a second to start, so `auto` guesses from an archive's first file."""
    if isinstance(example.storage, Chunked) and DEFLATE in example.storage.filters:
        _, rows, cols = along(example.layout, example.layout.shape, 1)
        likely = [(example, max(days // resources.shard.count, 1))]
        if would_pay(_add_up(likely, Cutout.whole(rows, cols), resources.threads), resources):
            preload(resources)


def _add_up(
    kinds: list[tuple[DataFile, int]], cutout: Cutout, threads: int
) -> Inflation | Obstacle:
    """`kinds` has a file for each way in which days are stored, with the number of those days."""
    total = largest = further_pieces = 0
    layers = []
    for file, days in kinds:
        assert isinstance(file.storage, Chunked)
        if file.storage.filters not in _FILTERS:
            return Obstacle(f"{file.path} has its filters in an unusual order")
        if len(missing_numbers(file.layout.decoding)) > MOST_MISSING:
            return Obstacle(f"{file.path} has over {MOST_MISSING} missing values")
        geometry = chunk_geometry(file.layout, file.storage)
        length, rows, cols = geometry.box
        across = sum(_chunks_between(left, right, cols) for left, right in cutout.spans)
        chunks_a_map = _chunks_between(cutout.top, cutout.bottom, rows) * across
        if rows * cols < _LEAST_CELLS and chunks_a_map > _FEW_CHUNKS:
            return Obstacle(f"the chunks of {file.path} are only {rows} x {cols} cells")
        runs = math.ceil(days / length)
        total += runs * chunks_a_map * geometry.chunk_bytes
        further_pieces += (days - runs) * chunks_a_map
        largest = max(largest, geometry.chunk_bytes)
        layers.append(layers_in_a_chunk(file.layout, file.storage))

    inflation = Inflation(total, largest, further_pieces, min(layers))
    is_slower = inflation.device_seconds > max(inflation.host_seconds(threads), _NEGLIGIBLE_SECONDS)
    if largest > _LARGEST_CHUNK or is_slower:
        chunks = counted(math.ceil(total / largest), "chunk")
        return Obstacle(f"{chunks} of {show_bytes(largest)} would leave a device mostly idle")
    return inflation


def _chunks_between(first: int, end: int, size: int) -> int:
    return (end - 1) // size - first // size + 1
