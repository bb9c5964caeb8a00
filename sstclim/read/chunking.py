"""What the input's storage asks of a schedule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from sstclim.model import Chunked, Chunking, DataFile, Source
from sstclim.read.forms import MEAN_CELLS, along, chunk_bytes

_LIBRARY_BYTES = 120 << 20  # netCDF4 itself, a slab, its copies and the chunk cache


def survey(sources: Iterable[Source]) -> tuple[Chunking, int]:
    """The commonest chunks, with the scratch that the largest need; and any other bytes needed."""
    days: Counter[tuple[int, tuple[int, ...] | None]] = Counter()
    examples: dict[tuple[int, tuple[int, ...] | None], DataFile] = {}
    steps_a_day = 1
    for file, steps in sources:
        storage = file.storage
        shape = storage.shape if isinstance(storage, Chunked) else None if storage is None else ()
        days[id(file.layout), shape] += 1
        examples[id(file.layout), shape] = file
        steps_a_day = max(steps_a_day, len(steps))

    extents: Counter[tuple[int, int, int]] = Counter({(1, 1, 1): 0})
    scratch = besides = row_cells = 0
    for key, count in days.items():
        file, (_, shape) = examples[key], key
        layout = file.layout
        if shape is None:
            from sstclim.read import library

            shape = library.chunk_shape(file) or ()
            besides = max(besides, _LIBRARY_BYTES + 3 * chunk_bytes(layout, shape))
        elif shape:
            scratch = max(scratch, chunk_bytes(layout, shape) * 9 // 4)
        else:  # a read takes at least one row
            row_cells = max(row_cells, along(layout, layout.shape, 1)[2])
            scratch = max(scratch, chunk_bytes(layout, [row_cells]))
        extent = along(layout, shape, 1)
        extents[min(extent[0], along(layout, layout.shape, 1)[0]), extent[1], extent[2]] += count

    (length, rows, cols), _ = extents.most_common(1)[0]
    if steps_a_day > 1:  # a sum and a count for each cell of a chunk, or of a block
        scratch += 16 * max(MEAN_CELLS, row_cells, *(each[1] * each[2] for each in extents))
    return Chunking(-(-length // steps_a_day), rows, cols, scratch), besides
