"""Surveys how an input is chunked, and how much memory it takes to read a chunk."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable

from sstclim.core.addresses import is_url
from sstclim.core.storage import Chunked, Chunking, DataFile, InStore, Source
from sstclim.inputs.reader import MEAN_CELLS, along, chunk_bytes

_LIBRARY_BYTES = 120 << 20  # netCDF4 itself, a slab, its copies and the chunk cache
_STORE_COPIES = 4  # of a chunk: as fetched, after each of two codecs, and the part that is wanted
_MOST_FETCHES, _FETCHING_BYTES = 4, 32 << 20  # of a thread, which mostly waits for a remote store


def survey(sources: Iterable[Source]) -> tuple[Chunking, int]:
    """Gives the commonest chunking, and the bytes that the NetCDF library needs if it must read.

    The chunking's scratch is enough for the largest chunks, and not only for the commonest.
    """
    days: Counter[tuple[int, tuple[int, ...] | None]] = Counter()
    examples: dict[tuple[int, tuple[int, ...] | None], DataFile] = {}
    steps_a_day, has_companions = 1, False
    latest = None
    for file, steps in sources:
        if file is not latest:
            latest, key = file, (id(file.layout), _known_chunk_shape(file))
            examples[key] = file
        days[key] += 1
        if len(steps) > steps_a_day:
            steps_a_day = len(steps)

    extents: Counter[tuple[int, int, int]] = Counter({(1, 1, 1): 0})
    scratch = library_bytes = row_cells = 0
    for key, count in days.items():
        file, (_, shape) = examples[key], key
        layout = file.layout
        if shape is None:
            from sstclim.inputs.netcdf_library import chunk_shape

            shape = chunk_shape(file) or ()
            library_bytes = max(library_bytes, _LIBRARY_BYTES + 3 * chunk_bytes(layout, shape))
        elif isinstance(file.storage, InStore):
            scratch = max(scratch, fetches_a_thread(file) * _store_scratch(file, steps_a_day))
        elif shape:
            scratch = max(scratch, chunk_bytes(layout, shape) * 9 // 4)
        else:  # a read takes at least one row
            row_cells = max(row_cells, along(layout, layout.shape, 1)[2])
            scratch = max(scratch, chunk_bytes(layout, [row_cells]))
        has_companions |= bool(file.companions)
        extent = along(layout, shape, 1)
        extents[min(extent[0], along(layout, layout.shape, 1)[0]), extent[1], extent[2]] += count

    (length, rows, cols), _ = extents.most_common(1)[0]
    scratch += max(map(_companions_scratch, examples.values()), default=0)
    if steps_a_day > 1 or has_companions:  # a sum, a count and a mark for each cell of an item
        scratch += 24 * max(MEAN_CELLS, row_cells, *(each[1] * each[2] for each in extents))
    return Chunking(-(-length // steps_a_day), rows, cols, scratch), library_bytes


def fetches_a_thread(file: DataFile) -> int:
    """Says how many chunks of a Zarr store are on their way at once, for each thread."""
    if not is_url(file.path):
        return 1
    return max(min(_FETCHING_BYTES // _store_scratch(file, 1), _MOST_FETCHES), 1)


def _store_scratch(file: DataFile, steps_a_day: int) -> int:
    """Gives the bytes to read one chunk of a store, and any that a day's steps reach into."""
    assert isinstance(file.storage, InStore)
    length, rows, cols = along(file.layout, file.storage.shape, 1)
    joined = [2 * (length + steps_a_day), rows, cols] if steps_a_day > 1 else [0]
    scratch = 1 << 20
    for layout, storage, _ in ((file.layout, file.storage, ()), *file.companions):
        assert isinstance(storage, InStore)
        largest = max(math.prod(storage.shape), length * rows * cols)
        scratch += chunk_bytes(layout, [_STORE_COPIES * largest + math.prod(joined)])
    return scratch


def _companions_scratch(file: DataFile) -> int:
    scratch = 0
    for layout, storage, _ in file.companions:
        if isinstance(storage, Chunked):
            scratch += chunk_bytes(layout, storage.shape) * 9 // 4
        else:
            scratch += chunk_bytes(layout, [max(MEAN_CELLS, along(layout, layout.shape, 1)[2])])
    return scratch


def _known_chunk_shape(file: DataFile) -> tuple[int, ...] | None:
    """Gives an empty shape if there are no chunks, and None if only the library can tell."""
    if file.storage is None:
        return None
    return file.storage.shape if isinstance(file.storage, (Chunked, InStore)) else ()


def chunk_extent(file: DataFile) -> tuple[int, int, int]:
    """Gives the time steps, rows and columns of a file that are stored, and so read, together."""
    return along(file.layout, _known_chunk_shape(file) or (), 1)


def time_chunk(file: DataFile, step: int) -> int:
    return step // chunk_extent(file)[0]
