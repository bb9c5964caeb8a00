"""Finds the cells of one grid in another, by their places.

Model grids repeat places in their halos, give land no place or always the same one, and some grids
have both 0° and 360°. Such a cell is told from its twins by the cells around it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.cells import Degrees, places_of, wrapped
from sstclim.core.grid import Block, Cutout, Grid

# Degrees, or about 10 m: wider than float32's rounding of a longitude, narrower than any SST grid.
TOLERANCE = 1e-4
ABSENT = -1

_BINS_AROUND = 1_800_000  # bins twice as wide as the tolerance, so a match is in a neighbouring one
_BYTES_A_SOUGHT_CELL, _BYTES_A_SORTED_CELL = 200, 80  # at the peak of matching cell by cell

Indices = NDArray[np.int64]
Require = Callable[[int], object]

_NO_TWINS: Indices = np.empty((0, 2), np.int64)


class Match(NamedTuple):
    """Says where each cell of one grid is in another.

    A cell's index there is its start plus its column's shift, unless either is ABSENT. So grids
    whose rows lie on rows need no number for each cell.
    """

    starts: Indices  # (row, 1), or (row, column) if all shifts are 0
    shifts: Indices  # (column,)
    twins: Indices = _NO_TWINS  # (n, 2): an index that was taken, and one that might have been

    def of(self, block: Block) -> Indices:
        """Gives the index of each cell of a block, or ABSENT, as (row, column)."""
        rows, cols = slice(block.top, block.bottom), slice(block.left, block.right)
        starts = np.broadcast_to(self.starts, (len(self.starts), len(self.shifts)))[rows, cols]
        shifts = self.shifts[cols]
        return np.where((starts == ABSENT) | (shifts == ABSENT), ABSENT, starts + shifts)

    @property
    def found(self) -> int:
        """Counts the cells that the other grid has."""
        starts, shifts = (int(np.count_nonzero(each != ABSENT)) for each in self[:2])
        return starts * shifts if self.starts.shape[1] == 1 else starts

    @property
    def distinct(self) -> int:
        """Counts the other grid's cells that are matched, each once."""
        starts, shifts = (np.unique(each[each != ABSENT]).size for each in self[:2])
        return starts * shifts

    @property
    def is_consecutive(self) -> bool:
        """Says whether the cells follow each other in the other grid too. All must be found."""
        if self.starts.shape[1] > 1:
            return bool((np.diff(self.starts.ravel()) == 1).all())
        steps = np.diff(self.starts.ravel())
        return bool((np.diff(self.shifts) == 1).all() and (steps == len(self.shifts)).all())


class _Found(NamedTuple):
    cells: Indices
    twins: Indices


def locate(cells_of: Grid, within: Grid, require: Require = lambda _: None) -> Indices:
    """Gives, for each cell of `cells_of`, the index of the same place in `within`, or ABSENT."""
    return match(cells_of, within, require).of(cells_of.block).ravel()


def match_cutout(cutout: Cutout, within: Grid) -> Match:
    """Matches the cells that were cut out of a grid with that grid."""
    shifts = np.concatenate([np.arange(*span) for span in cutout.spans])
    return Match(np.arange(cutout.top, cutout.bottom)[:, None] * within.cols, shifts)


def is_same_grid(one: Grid, other: Grid) -> bool:
    """Says whether they have the same cells in the same order."""
    if (one.rows, one.cols, one.curvilinear) != (other.rows, other.cols, other.curvilinear):
        return False
    for rows in one.bands() if one.curvilinear else [range(one.rows)]:
        ours, theirs = one.of_rows(rows), other.of_rows(rows)
        pairs = (ours.lat, theirs.lat), (ours.lon, theirs.lon)
        if not all(np.allclose(*pair, rtol=0, atol=TOLERANCE, equal_nan=True) for pair in pairs):
            return False
    return True


def match(cells_of: Grid, within: Grid, require: Require = lambda _: None) -> Match:
    """Finds each cell of `cells_of` in `within`.

    If places must be sorted cell by cell, `require` is first called with the bytes that this takes.
    """
    if cells_of.curvilinear or within.curvilinear:
        return _match_cell_by_cell(cells_of, within, require)
    rows, twin_rows = _match_places(_parallels(cells_of), _parallels(within))
    cols, twin_cols = _match_meridians(cells_of, within)
    twins = [
        twin_rows[:, None] * within.cols + cols[cols != ABSENT, None],
        rows[rows != ABSENT, None, None] * within.cols + twin_cols,
    ]
    return Match(
        np.where(rows == ABSENT, ABSENT, rows * within.cols)[:, None],
        cols,
        np.concatenate([each.reshape(-1, 2) for each in twins]),
    )


def _match_cell_by_cell(cells_of: Grid, within: Grid, require: Require) -> Match:
    whole = cells_of.block
    if (cells_of.rows, cells_of.cols) == (within.rows, within.cols):
        bands = (whole._replace(top=rows.start, bottom=rows.stop) for rows in within.bands())
        pairs = ((_centres(cells_of, band), _centres(within, band)) for band in bands)
        if all(_coincide(one.reshape(-1, 2), other.reshape(-1, 2)).all() for one, other in pairs):
            return match_cutout(within.cutout, within)

    window = _window_around(cells_of, within)
    require(_BYTES_A_SOUGHT_CELL * whole.cells + _BYTES_A_SORTED_CELL * window.cells)
    cells, twins = _match_places(_centres(cells_of, whole), _centres(within, window))

    def in_grid(cells: Indices) -> Indices:
        rows, cols = np.divmod(cells, window.cols)
        shifted = (rows + window.top) * within.cols + cols + window.left
        return np.where(cells == ABSENT, ABSENT, shifted)

    starts = in_grid(cells).reshape(whole.rows, whole.cols)
    return Match(starts, np.zeros(whole.cols, np.int64), in_grid(twins))


def _window_around(cells_of: Grid, within: Grid) -> Block:
    """Gives the part of a large grid that holds every cell which a small one's could be."""
    if within.cells < 4 * cells_of.cells:
        return within.block
    is_near = np.zeros((360, 360), bool)  # by whole degrees
    for rows in cells_of.bands():
        is_near[_whole_degrees(cells_of, rows)] = True
    for axis in 0, 1:
        is_near |= np.roll(is_near, 1, axis) | np.roll(is_near, -1, axis)
    is_near[180] = False  # where cells without a place are put
    has_row, has_col = np.zeros(within.rows, bool), np.zeros(within.cols, bool)
    for rows in within.bands():
        near = is_near[_whole_degrees(within, rows)]
        has_row[rows.start : rows.stop] = near.any(axis=1)
        has_col |= near.any(axis=0)
    # A cell without a place is found by counting on from the others.
    return Block(*_extent(has_row, cells_of.rows), *_extent(has_col, cells_of.cols))


def _whole_degrees(grid: Grid, rows: range) -> tuple[Indices, Indices]:
    lat, lon = (np.where(np.isfinite(each), each, 180) % 360 for each in places_of(grid, rows))
    return lat.astype(np.int64) % 360, lon.astype(np.int64) % 360


def _extent(is_wanted: NDArray[np.bool_], margin: int) -> tuple[int, int]:
    wanted = np.flatnonzero(is_wanted) if is_wanted.any() else np.arange(1)
    return max(int(wanted[0]) - margin, 0), min(int(wanted[-1]) + 1 + margin, len(is_wanted))


# Places are (row, column, 2): latitude and longitude.
def _parallels(grid: Grid) -> Degrees:
    return np.column_stack([grid.lat, np.zeros(grid.rows)])[None]


def _meridians(grid: Grid) -> Degrees:
    return np.column_stack([np.zeros(grid.cols), grid.lon])[None]


def _centres(grid: Grid, block: Block) -> Degrees:
    centres = np.empty((block.rows, block.cols, 2))
    for band in grid.bands():
        if rows := range(max(band.start, block.top), min(band.stop, block.bottom)):
            places = np.stack(places_of(grid, rows), axis=-1)[:, block.left : block.right]
            centres[rows.start - block.top : rows.stop - block.top] = places
    return centres


def _match_meridians(cells_of: Grid, within: Grid) -> _Found:
    """Matches longitudes. In a grid that has both 0° and 360°, each matches its own spelling."""
    ours, theirs = np.asarray(cells_of.lon, np.float64), np.asarray(within.lon, np.float64)
    order = np.argsort(theirs)
    first, end = (np.searchsorted(theirs[order], ours + each) for each in (-TOLERANCE, TOLERANCE))
    spelt_alike = np.where(end - first == 1, order[np.minimum(first, len(order) - 1)], ABSENT)
    return _match_places(_meridians(cells_of), _meridians(within), spelt_alike)


def _match_places(places: Degrees, within: Degrees, known: Indices | None = None) -> _Found:
    points, others = places.reshape(-1, 2), within.reshape(-1, 2)
    if places.shape == within.shape and _coincide(points, others).all():
        return _Found(np.arange(len(points)), _NO_TWINS)

    bins = _Bins(others)
    found, count = np.full(len(points), ABSENT, np.int64), np.zeros(len(points), np.int64)
    for hits, first, end in bins.around(points):
        found[hits] = np.where(count[hits], found[hits], bins.order[first])
        count[hits] += end - first
    if known is not None:
        found, count = np.where(known == ABSENT, found, known), np.where(known == ABSENT, count, 1)

    unsure = np.flatnonzero((count > 1) | ~np.isfinite(points).all(axis=1))
    if unsure.size:
        sure = np.where(count == 1, found, ABSENT).reshape(places.shape[:2])
        guess = _continued(sure, within.shape[:2]).ravel()[unsure]
        fits = (guess != ABSENT) & _coincide(points[unsure], others[guess])
        found[unsure[fits]] = guess[fits]
        unsure = unsure[~fits]

    taken = np.unique(found[unsure[count[unsure] > 1]])
    twins = [_NO_TWINS]
    for hits, first, end in bins.around(others[taken]):
        for cell, start, stop in zip(taken[hits], first, end):
            twins.append(np.column_stack([np.full(stop - start, cell), bins.order[start:stop]]))
    return _Found(found, np.concatenate(twins))


def _continued(sure: Indices, shape: tuple[int, ...]) -> Indices:
    """Guesses all cells from the sure ones, if rows lie on rows and columns on columns."""
    rows, cols = np.nonzero(sure != ABSENT)
    their_rows, their_cols = np.divmod(sure[rows, cols], shape[1])
    down = _continued_line(rows, their_rows, sure.shape[0], shape[0])[:, None]
    across = _continued_line(cols, their_cols, sure.shape[1], shape[1])
    return np.where((down == ABSENT) | (across == ABSENT), ABSENT, down * shape[1] + across)


def _continued_line(ours: Indices, theirs: Indices, size: int, their_size: int) -> Indices:
    """Counts on from the nearest sure row or column, if those all run one way."""
    line = np.full(size, ABSENT, np.int64)
    line[ours] = theirs
    sure = np.flatnonzero(line != ABSENT)
    directions = set(np.sign(np.diff(line[sure])).tolist())
    if (line[ours] != theirs).any() or directions not in (set(), {1}, {-1}):
        return np.full(size, ABSENT, np.int64)
    if size == their_size and (line[sure] == sure).all():
        return np.arange(size)
    if not sure.size:
        return line
    places = np.arange(size)
    nearest = sure[np.searchsorted((sure[1:] + sure[:-1]) / 2, places)]
    line = line[nearest] + (places - nearest) * (directions or {1}).pop()
    return np.where((line >= 0) & (line < their_size), line, ABSENT)


class _Bins:
    """Points, sorted by the small square in which each lies."""

    def __init__(self, points: Degrees) -> None:
        keys = _bin(points, 0, 0)
        self.order = np.argsort(keys, kind="stable")
        self._points, self._keys = points, keys[self.order]

    def around(self, points: Degrees) -> Iterator[tuple[Indices, Indices, Indices]]:
        """For each nearby square, gives the points that match there, and their runs of `order`."""
        placed = np.flatnonzero(np.isfinite(points).all(axis=1))
        for north, east in itertools.product((0, -1, 1), repeat=2):
            keys = _bin(points[placed], north, east)
            first, end = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
            hits = np.flatnonzero(first < end)
            hits = hits[_coincide(points[placed[hits]], self._points[self.order[first[hits]]])]
            yield placed[hits], first[hits], end[hits]


def _bin(points: Degrees, north: int, east: int) -> Indices:
    degrees = np.where(np.isfinite(points), points, 180.0) % 360  # no place is at latitude 180
    row, col = np.floor(degrees * (_BINS_AROUND / 360)).astype(np.int64).T
    keys: Indices = (row + north) % _BINS_AROUND * _BINS_AROUND + (col + east) % _BINS_AROUND
    return keys


def _coincide(one: Degrees, other: Degrees) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore"):
        apart = one - other
        apart[:, 1] = wrapped(apart[:, 1])
    close = (np.abs(apart) <= TOLERANCE) | (np.isnan(one) & np.isnan(other))
    return np.asarray(close.all(axis=1))
