"""Reads the maps of saved results a block at a time, within the memory budget."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sstclim.core.grid import Block, Cutout, Grid
from sstclim.core.matching import Indices
from sstclim.inputs.lattice import Lattice
from sstclim.machine.resources import Resources
from sstclim.results.saved import Floats, ReadingCost

_PREFERRED_CELLS = 1 << 21
_LEAST_CELLS = 1024
_WORKING_BYTES = 120  # for each cell: its index, and the temporaries of reading and of using it


class Maps(Protocol):
    """A field of a result, or all fields of a baseline."""

    @property
    def cost(self) -> ReadingCost: ...

    def keep_chunks(self, most_bytes: int) -> None:
        """Limits the inflated chunks that the library keeps for later reads."""


def _least_bytes(sources: Sequence[Maps], cols: int) -> int:
    """Gives the bytes without which blocks of rows so long cannot be read."""
    costs = [source.cost for source in sources]
    return _fixed_bytes(costs) + 2 * _cell_bytes(costs) * max(cols, _LEAST_CELLS)


def before_reading(resources: Resources, sources: Sequence[Maps], cols: int) -> Resources:
    """Gives the resources for finding cells, if the sources can then be read at all."""
    resources = resources.before(_least_bytes(sources, cols))
    resources.require(_least_bytes(sources, cols))
    return resources


def fit_reading(resources: Resources, sources: Sequence[Maps], cols: int, held: int = 0) -> int:
    """Says how many cells may be read at a time. The sources' chunks get half of the room.

    A block may have a row of `cols` cells. The caller will take `held` more bytes meanwhile.
    """
    costs, least = [source.cost for source in sources], held + _least_bytes(sources, cols)
    # With the least, a large chunk would be inflated again for every few rows.
    advised = least + max(cost.chunk_bytes for cost in costs)
    half = (resources.require(least, advised) - held - _fixed_bytes(costs)) // 2
    for source in sources:
        source.keep_chunks(half // len(sources))
    whole_chunks = max(cost.chunk_rows for cost in costs) * cols
    kept = len(costs) * max(cost.kept_cell_bytes for cost in costs)
    most = half // max(_cell_bytes(costs), 2 * kept)  # a block may meet chunks only in part
    return max(min(max(_PREFERRED_CELLS, whole_chunks), most), cols)


def _fixed_bytes(costs: Sequence[ReadingCost]) -> int:
    return max(cost.chunk_bytes for cost in costs) + sum(cost.index_bytes for cost in costs)


def _cell_bytes(costs: Sequence[ReadingCost]) -> int:
    return _WORKING_BYTES + sum(cost.cell_bytes for cost in costs)


def cut(rows: int, cols: int, cells: int, chunk_rows: int, chunk_cols: int) -> list[Block]:
    """Cuts a grid into blocks of at most so many cells, along the edges of chunks."""
    whole = Cutout.whole(rows, cols)
    return Lattice(whole, chunk_rows, chunk_cols).cut(cells, cells).blocks()


class _Band(NamedTuple):
    block: Block
    places: Indices  # among the wanted cells
    cells: Indices  # within the block


class Gatherer:
    """Reads some cells of a grid, in bands of at most `most_cells`. A negative cell gets NaN."""

    def __init__(self, grid: Grid, cells: Indices, most_cells: int) -> None:
        self._shape, self._size = cells.shape, cells.size
        self._rectangle = _as_block(grid, cells) if cells.size <= most_cells else None
        self._bands = [] if self._rectangle else _bands(grid, cells.ravel(), most_cells)

    def gather(self, read: Callable[[Block], Floats], fields: int) -> Floats:
        """`read` gives (field, row, column), and the result is (field, *cells.shape)."""
        if self._rectangle:
            return read(self._rectangle)
        found = np.full((fields, self._size), np.nan)
        for block, places, cells in self._bands:
            for ours, theirs in zip(found, read(block)):
                ours[places] = theirs.ravel()[cells]
        return found.reshape(fields, *self._shape)


def _as_block(grid: Grid, cells: Indices) -> Block | None:
    """Gives the block that has just these cells, in this order."""
    if cells.ndim != 2 or cells[0, 0] < 0:
        return None
    (top, left), (rows, cols) = divmod(int(cells[0, 0]), grid.cols), cells.shape
    expected = np.arange(top, top + rows)[:, None] * grid.cols + np.arange(left, left + cols)
    is_block = left + cols <= grid.cols and np.array_equal(cells, expected)
    return Block(top, top + rows, left, left + cols) if is_block else None


def _bands(grid: Grid, cells: Indices, most_cells: int) -> list[_Band]:
    order = np.flatnonzero(cells >= 0)
    if not order.size:
        return []
    order = order[np.argsort(cells[order], kind="stable")]
    rows, cols = np.divmod(cells[order], grid.cols)
    left, right = int(cols.min()), int(cols.max()) + 1
    bands, start = [], 0
    while start < order.size:
        top = int(rows[start])
        end = int(np.searchsorted(rows, top + max(most_cells // (right - left), 1)))
        block = Block(top, int(rows[end - 1]) + 1, left, right)
        within = (rows[start:end] - top) * block.cols + cols[start:end] - left
        bands.append(_Band(block, order[start:end], within))
        start = end
    return bands
