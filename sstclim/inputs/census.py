"""Finds the days on which an input has no value in any cell, so that they can count as absent.

A day is judged by all the input's cells, so regions and shards agree. Reading every day twice would
be slow, so the cheapest evidence serves: what a loop has seen in passing, then the size of a
deflated day, and only then a read, which stops at the first value.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from sstclim.core.errors import InputError
from sstclim.core.grid import TILE_CELLS, Cutout, Grid, padded
from sstclim.core.storage import DEFLATE, Chunked, Chunking, Coding, DataFile, InStore, Source
from sstclim.inputs.chunks import survey
from sstclim.inputs.lattice import Lattice
from sstclim.inputs.reader import Reader, along, chunk_bytes
from sstclim.machine.limits import resident_bytes
from sstclim.machine.threads import Team, allocate

if TYPE_CHECKING:
    from sstclim.inputs.archive import Archive

_GLANCED_TILES = 16  # of a slot
_SLOT_CELLS = 1 << 20  # of all the days that the full reader takes at a time
_EXACT = Coding(exact=True)
_THREAD_BYTES = 2 << 20
_DAYS_A_THREAD = 8  # a thread takes longer to start than fewer take to look at
_CHUNK_ENTRY = struct.Struct("=3Q")  # its offset, its stored size, and the filters that it skipped
# A chunk of fill deflates to a hundredth or less, and a land mask of other fill to a fiftieth.
_FILL_SHARE, _FILL_BYTES = 1 / 16, 2048


class Census:
    """Remembers which days of an archive have a value. A day that cannot be read is not empty."""

    def __init__(self, threads: int = 1, memory: int | None = None) -> None:
        self.has_value: dict[int, bool] = {}
        self._threads, self._memory = threads, memory
        self._cell: Cutout | None = None  # if it judges the days by that alone

    def of_cell(self, cell: Cutout) -> Census:
        census = Census(self._threads, self._memory)
        census._cell = cell
        return census

    def days_with_values(self, sources: Mapping[int, Source], grid: Grid) -> set[int]:
        found: set[int] = set()
        if self._cell is None:
            found = {day for day, source in sources.items() if _is_too_large_for_fill(source)}
        others = {day: source for day, source in sources.items() if day not in found}
        if not others:
            return found
        chunking, library_bytes = survey(others.values())
        thread_bytes, threads = chunking.scratch_bytes + _THREAD_BYTES, self._threads
        if chunking.scratch_bytes < _THREAD_BYTES:
            threads = min(threads, len(others) // _DAYS_A_THREAD)
        if self._memory is not None:
            if library_bytes + thread_bytes > self._memory:
                return set(sources)  # the job cannot read them either, and will say so
            threads = min(threads, (self._memory - resident_bytes()) // 2 // thread_bytes)
        with contextlib.closing(Team(max(threads, 1))) as team:
            return found | _read(team, others, grid, chunking, self._cell)


class Trusting(Census):
    """Takes every day that it has not been told about to have a value."""

    def days_with_values(self, sources: Mapping[int, Source], grid: Grid) -> set[int]:
        return set(sources)


class Glance:
    """Tells a census of the days that show a value in the slots that a loop has read anyway.

    It only saves work: the census reads for itself whichever days it has not been told of.
    """

    def __init__(self, census: Census, days: Iterable[int], coding: Coding, places: int) -> None:
        self._known, self._unseen = census.has_value, set(days).difference(census.has_value)
        missing = struct.pack("d" if coding.exact else "h", coding.missing)
        self._missing, self._sample_bytes = missing * TILE_CELLS, len(missing)
        self._places = places

    def at(
        self,
        slot: memoryview,
        days: Sequence[int],
        cells: int,
        fetch: Callable[[memoryview], memoryview] = memoryview,
    ) -> None:
        """The slot holds `cells` samples of each day. `fetch` brings a part of it to the host."""
        unseen = [(place, day) for place, day in enumerate(days) if day in self._unseen]
        tiles, size = math.ceil(cells / TILE_CELLS), self._places * len(self._missing)
        for turn in range(0, tiles, math.ceil(tiles / _GLANCED_TILES)):
            if not unseen:
                return
            tile = (tiles // 2 + turn) % tiles
            samples = fetch(slot[tile * size : (tile + 1) * size])
            count = min(cells - tile * TILE_CELLS, TILE_CELLS)
            # If neither the first of the days nor the last has a value here, it is likely land.
            if any(self._shows(samples, unseen[end][0], count) for end in (0, -1)):
                seen = [day for place, day in unseen if self._shows(samples, place, count)]
                self._known.update(dict.fromkeys(seen, True))
                self._unseen.difference_update(seen)
                unseen = [(place, day) for place, day in unseen if day in self._unseen]

    def _shows(self, tile: memoryview, place: int, cells: int) -> bool:
        start = place * len(self._missing)
        return not self._missing.startswith(tile[start : start + cells * self._sample_bytes])


def empty_days(archive: Archive, days: Iterable[int]) -> set[int]:
    """Returns those of the archive's `days` that have no value.

    An archive without any value has no such days: it is land.
    """
    empty = _without_values(archive, list(days))
    return set() if empty and _is_land(archive) else empty


def first_with_value(archive: Archive, days: Sequence[int]) -> int | None:
    """Looks at the archive's `days` in their order, and at few beyond the one that it returns."""
    start, count = 0, 1
    while some := days[start : start + count]:
        empty = _without_values(archive, some)
        if len(empty) < len(some):
            return next(day for day in some if day not in empty)
        start, count = start + count, 8 * count
    return None


def has_values(archive: Archive, days: Collection[int]) -> bool:
    """Says whether any of these days of the archive is not empty."""
    if any(map(archive.census.has_value.get, days)):
        return True
    if first_with_value(archive, sorted(days)) is not None:
        return True
    return bool(days) and _is_land(archive)


def span_of_values(archive: Archive) -> range:
    """Returns the days from the first that is not empty to the last."""
    first = first_with_value(archive, archive.days)
    last = first_with_value(archive, archive.days[::-1])
    if first is None or last is None:
        first, last = archive.days[0], archive.days[-1]
    return range(first, last + 1)


def is_land(archive: Archive, cell: Cutout) -> bool:
    """Says whether one cell has no value on any day. At sea, the first day mostly settles it."""
    if archive.grid.cells > 1:
        archive = dataclasses.replace(archive, census=archive.census.of_cell(cell))
    return _is_land(archive)


def _is_land(archive: Archive) -> bool:
    if any(archive.census.has_value.values()):
        return False
    return first_with_value(archive, archive.days) is None


def _located(archive: Archive, days: list[int]) -> dict[int, Source]:
    """Leaves out the files that cannot be opened. The job will tell of those that it needs."""
    with contextlib.suppress(InputError):
        return archive.locate(days)
    if len(days) == 1:
        return {}
    middle = len(days) // 2
    return {**_located(archive, days[:middle]), **_located(archive, days[middle:])}


def _without_values(archive: Archive, days: Sequence[int]) -> set[int]:
    known = archive.census.has_value
    if unknown := [day for day in days if day not in known]:
        sources = _located(archive, unknown)
        found = archive.census.days_with_values(sources, archive.grid)
        known.update({day: day in found or day not in sources for day in unknown})
    return {day for day in days if not known[day]}


def _is_too_large_for_fill(source: Source) -> bool:
    """Says whether a day's deflated size shows a value. Its chunks must hold no other day."""
    layout, storage = source.file.layout, source.file.storage
    if source.file.companions or not (isinstance(storage, Chunked) and DEFLATE in storage.filters):
        return False
    _, rows, cols = along(layout, storage.shape, 1)
    counts = [-(-size // each) for size, each in zip(layout.shape, storage.shape)]
    steps, down, across = along(layout, counts, 1)
    if rows * cols < math.prod(storage.shape) or steps * down * across < math.prod(counts):
        return False
    if steps > 1 and layout.axes[0] != "t":
        return False
    whole, size = chunk_bytes(layout, storage.shape), down * across * _CHUNK_ENTRY.size
    start = source.steps[0] * size
    entries = storage.index[start : start + size]
    return any(
        _FILL_SHARE * whole + _FILL_BYTES < stored < whole
        for _, stored, _ in _CHUNK_ENTRY.iter_unpack(entries)
    )


def _read(
    team: Team, sources: Mapping[int, Source], grid: Grid, chunking: Chunking, cell: Cutout | None
) -> set[int]:
    """Finds the days with a value: natively if their numbers are plain, else by a full read."""
    reader = Reader(team, sources, _EXACT, 1)
    plain = [day for day, (file, _) in sources.items() if _is_plain(file)]
    questions = [(reader.input(sources[day].file), sources[day].steps) for day in plain]
    answers = bytearray(len(plain))
    top, bottom, ((left, right),) = cell or grid.cutout
    team.finish("read", team.start.census((top, bottom, left, right), questions, answers))
    found = set(itertools.compress(plain, answers))

    unseen = sorted(sources.keys() - plain)
    pieces: Iterable[Cutout] = [cell] if cell else _pieces(grid, chunking)
    for where in pieces if unseen else ():
        count = max(_SLOT_CELLS // padded(where.cells), 1)
        for first in range(0, len(unseen), count):
            found |= _read_in_full(reader, where, unseen[first : first + count])
        unseen = [day for day in unseen if day not in found]
        if not unseen:
            break
    return found


def _is_plain(file: DataFile) -> bool:
    return not (file.storage is None or isinstance(file.storage, InStore) or file.companions)


def _pieces(grid: Grid, chunking: Chunking) -> Iterator[Cutout]:
    """Yields a few cells in the middle, which mostly settle it, and then all cells."""
    row, col = grid.rows // 2, grid.cols // 2
    yield Cutout(row, row + 1, ((col, min(col + TILE_CELLS, grid.cols)),))
    if grid.cells > 1:
        whole = grid.cutout
        most = max(_SLOT_CELLS // chunking.steps, TILE_CELLS)
        blocks = Lattice(whole, chunking.rows, chunking.cols).cut(most, most).blocks()
        yield from map(whole.within, blocks[len(blocks) // 2 :] + blocks[: len(blocks) // 2])


def _read_in_full(reader: Reader, where: Cutout, days: list[int]) -> set[int]:
    size = padded(where.cells) * _EXACT.sample_bytes
    memory = allocate(len(days) * size)
    slots = [memory[at * size : (at + 1) * size] for at in range(len(days))]
    try:
        reader.read(where, [(slot, [day]) for slot, day in zip(slots, days)])
    except InputError:  # the job will tell of the fault, if it needs that day
        if len(days) == 1:
            return set(days)
        return {day for each in days for day in _read_in_full(reader, where, [each])}
    missing = struct.pack("d", _EXACT.missing) * where.cells
    return {day for slot, day in zip(slots, days) if not missing.startswith(slot[: len(missing)])}
