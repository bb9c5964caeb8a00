"""Grids, and the parts of them that a job or a step of it is about."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sstclim.core.errors import InputError

TILE_CELLS = 128  # a pool row is [tile][year][TILE_CELLS] samples, as in hip/tail.h

# Bounds are inclusive, and a coordinate such as 359.95 may have been stored as float32.
_SLACK = 5e-5
BAND_CELLS = 1 << 16  # whose places are worked on at a time


@dataclass(frozen=True)
class Grid:
    """`rows` × `cols` cells in the input's order; cell `i` is row `i // cols`, column `i % cols`.

    On a regular grid `lat` has a value per row and `lon` one per column. On a curvilinear grid
    both have a value per cell.
    """

    rows: int
    cols: int
    lat: Sequence[float]
    lon: Sequence[float]
    curvilinear: bool = False
    # The grid that this one was cut from, and where. A cell's area depends on its neighbours there.
    cut_from: tuple[Grid, Cutout] | None = field(default=None, compare=False, repr=False)
    # Gives the areas that the input states, in km² as (row, column); or None if it states none.
    measure: Callable[[], Any] | None = field(default=None, compare=False, repr=False)

    @property
    def cells(self) -> int:
        return self.rows * self.cols

    @property
    def description(self) -> str:
        return "1 cell" if self.cells == 1 else f"{self.rows} x {self.cols} cells"

    @property
    def block(self) -> Block:
        return Block(0, self.rows, 0, self.cols)

    @property
    def cutout(self) -> Cutout:
        return Cutout.whole(self.rows, self.cols)

    def within(self, block: Block) -> Grid:
        if block.cols == self.cols:
            return self.of_rows(range(block.top, block.bottom))
        return self.cut(Cutout(block.top, block.bottom, ((block.left, block.right),)))

    def of_rows(self, rows: range) -> Grid:
        cut_from = self, Cutout(rows.start, rows.stop, ((0, self.cols),))
        if self.curvilinear:
            cells = slice(rows.start * self.cols, rows.stop * self.cols)
            lat, lon = self.lat[cells], self.lon[cells]
        else:
            lat, lon = self.lat[rows.start : rows.stop], self.lon
        return Grid(len(rows), self.cols, lat, lon, self.curvilinear, cut_from)

    def cut(self, cutout: Cutout) -> Grid:
        rows, cols = range(cutout.top, cutout.bottom), cutout.columns
        if self.curvilinear:
            lat = array("d", (self.lat[row * self.cols + col] for row in rows for col in cols))
            lon = array("d", (self.lon[row * self.cols + col] for row in rows for col in cols))
        else:
            lat = array("d", (self.lat[row] for row in rows))
            lon = array("d", (self.lon[col] for col in cols))
        return Grid(len(rows), len(cols), lat, lon, self.curvilinear, (self, cutout))

    @property
    def lacks_places(self) -> bool:
        """Says whether no cell has both a latitude and a longitude."""
        return all(map(math.isnan, self.lat)) or all(map(math.isnan, self.lon))

    def lacking_coordinates(self) -> str:
        """Says what is missing, as in "all its latitudes", or nothing.

        Some cells of a curvilinear grid may have no place, since models give none to land.
        """
        found = []
        for name, axis in ("latitudes", self.lat), ("longitudes", self.lon):
            if all(map(math.isnan, axis)):
                found.append(f"all its {name}")
            elif not self.curvilinear and (count := sum(map(math.isnan, axis))):
                found.append(f"{count:,} of its {len(axis):,} {name}")
        return " and ".join(found)

    def bands(self) -> Iterator[range]:
        """Divides the rows, so that what is worked out for each cell takes little memory."""
        step = max(BAND_CELLS // self.cols, 1)
        return (range(top, min(top + step, self.rows)) for top in range(0, self.rows, step))


class Block(NamedTuple):
    """A rectangle of cells, which are held row by row. `bottom` and `right` are exclusive."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def rows(self) -> int:
        return self.bottom - self.top

    @property
    def cols(self) -> int:
        return self.right - self.left

    @property
    def cells(self) -> int:
        return self.rows * self.cols

    @property
    def tiles(self) -> int:
        return -(-self.cells // TILE_CELLS)

    def inside(self, outer: Block) -> Block:
        """Turns a block that is counted from the corner of `outer` into one of the whole grid."""
        top, left = outer.top, outer.left
        return Block(self.top + top, self.bottom + top, self.left + left, self.right + left)

    def from_corner_of(self, outer: Block) -> Block:
        """The reverse of `inside`."""
        top, left = outer.top, outer.left
        return Block(self.top - top, self.bottom - top, self.left - left, self.right - left)


class Cutout(NamedTuple):
    """The input's rows `top` to `bottom`, and ascending spans of its columns, set side by side."""

    top: int
    bottom: int
    spans: tuple[tuple[int, int], ...]

    @classmethod
    def whole(cls, rows: int, cols: int) -> Cutout:
        return cls(0, rows, ((0, cols),))

    @property
    def rows(self) -> int:
        return self.bottom - self.top

    @property
    def cols(self) -> int:
        return sum(right - left for left, right in self.spans)

    @property
    def cells(self) -> int:
        return self.rows * self.cols

    @property
    def columns(self) -> list[int]:
        return [col for left, right in self.spans for col in range(left, right)]

    def within(self, block: Block) -> Cutout:
        """Where in the input a block of the selected cells lies."""
        spans, start = [], 0
        for left, right in self.spans:
            first, end = max(block.left - start, 0), min(block.right - start, right - left)
            if first < end:
                spans.append((left + first, left + end))
            start += right - left
        return Cutout(self.top + block.top, self.top + block.bottom, tuple(spans))


def cut_out(grid: Grid, region: Region | None) -> tuple[Cutout, Grid]:
    """The rows and columns that have a cell in the region, in the input's order, and their grid."""
    if region is None:
        return grid.cutout, grid
    width = region.east - region.west
    if width < 0:
        width %= 360

    def has_lat(lat: float) -> bool:
        return region.south - _SLACK <= lat <= region.north + _SLACK

    def has_lon(lon: float) -> bool:
        return (lon - region.west + _SLACK) % 360 <= width + 2 * _SLACK

    if grid.curvilinear:
        cells = enumerate(zip(grid.lat, grid.lon))
        row_set, col_set = set(), set()
        for cell, (lat, lon) in cells:
            if has_lat(lat) and has_lon(lon):
                row_set.add(cell // grid.cols)
                col_set.add(cell % grid.cols)
        rows, cols = sorted(row_set), sorted(col_set)
    else:
        rows = [row for row, lat in enumerate(grid.lat) if has_lat(lat)]
        cols = [col for col, lon in enumerate(grid.lon) if has_lon(lon)]
    if grid.lacks_places:
        raise InputError("The input does not say where it is. Leave out --region.")
    if not rows or not cols:
        raise InputError(
            f"--region {' '.join(f'{edge:g}' for edge in region)} holds no cell of the input, "
            f"which spans longitudes {min(grid.lon):g} to {max(grid.lon):g} and latitudes "
            f"{min(grid.lat):g} to {max(grid.lat):g}. The order is west, east, south, north."
        )

    spans = tuple((run.start, run.stop) for run in consecutive_runs(cols))
    cutout = Cutout(rows[0], rows[-1] + 1, spans)
    return cutout, grid.cut(cutout)


class Region(NamedTuple):
    """Degrees, inclusive. It runs eastward from `west` to `east`, over the date line if need be."""

    west: float
    east: float
    south: float
    north: float


def consecutive_runs(numbers: Iterable[int]) -> list[range]:
    """Groups 1, 2, 3, 7 into range(1, 4) and range(7, 8)."""
    runs: list[range] = []
    for number in numbers:
        if runs and runs[-1].stop == number:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs


def padded(cells: int) -> int:
    """Rounds a number of cells up to whole tiles."""
    return -(-cells // TILE_CELLS) * TILE_CELLS
