"""The areas of a grid's cells, on a sphere."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.core.cells import LONE_WIDTH, Degrees, wrapped
from sstclim.core.errors import warn
from sstclim.core.grid import Grid

EARTH_RADIUS = 6371.0  # km
_LEAP = 4  # times the step to the opposite neighbour


def cell_areas(grid: Grid) -> NDArray[np.float64]:
    return Areas(grid).of(range(grid.cells))


class Areas:
    """Each cell's area in km². It is NaN where a cell has no place.

    The cells of a region have the areas that they have in the whole grid. Those of a regular grid
    are worked out when they are asked for, since all of them may not fit in memory.
    """

    def __init__(self, grid: Grid) -> None:
        self._cols, self._held = grid.cols, stated_cell_areas(grid)
        if self._held is not None:
            return
        grid, rows, cols = _within_the_whole(grid)
        lat, lon = np.asarray(grid.lat, np.float64), np.asarray(grid.lon, np.float64)
        if not grid.curvilinear:
            self._heights, self._widths = _heights(lat)[rows], np.radians(_widths(lon))[cols]
            return
        warn(
            "The grid is curvilinear and comes without cell_measures or bounds, so each cell's "
            "area is estimated from the distances to its neighbours."
        )
        areas = _estimated(lat.reshape(grid.rows, -1), lon.reshape(grid.rows, -1))
        self._held = np.ravel(areas[np.ix_(rows, cols)])

    def of(self, cells: range) -> NDArray[np.float64]:
        """Gives the areas of some cells, which are numbered row by row."""
        if self._held is not None:
            return self._held[cells.start : cells.stop]
        top, left = divmod(cells.start, self._cols)
        heights = self._heights[top : -(-cells.stop // self._cols)]
        on_unit_sphere = np.outer(heights, self._widths).ravel()[left : left + len(cells)]
        return np.asarray(EARTH_RADIUS**2 * on_unit_sphere)


def stated_cell_areas(grid: Grid) -> NDArray[np.float64] | None:
    """Gives the areas if the input states them, and else None."""
    whole, rows, cols = _within_the_whole(grid)
    areas = whole.measure() if whole.measure else None
    return None if areas is None else np.asarray(areas[np.ix_(rows, cols)], np.float64).ravel()


def _within_the_whole(grid: Grid) -> tuple[Grid, NDArray[Any], NDArray[Any]]:
    """Gives the grid that this one was first cut from, and which rows and columns it has."""
    rows, cols = np.arange(grid.rows), np.arange(grid.cols)
    while grid.cut_from:
        grid, cutout = grid.cut_from
        rows, cols = rows + cutout.top, np.array(cutout.columns)[cols]
    return grid, rows, cols


def states_areas(grid: Grid) -> bool:
    """Says whether the input gives its cells' areas, or their corners."""
    while grid.cut_from:
        grid, _ = grid.cut_from
    return grid.measure is not None and grid.measure() is not None


def areas_within_corners(lat: Degrees, lon: Degrees) -> NDArray[np.float64]:
    """Gives the areas of (row, column, corner), whose corners are joined by great circles."""
    areas = np.empty(lat.shape[:2])
    for row, corners in enumerate(map(_unit_vectors, lat, lon)):
        # A fan of triangles, each measured by its spherical excess.
        a, b, c = corners[:, :1], corners[:, 1:-1], corners[:, 2:]
        volume = np.sum(a * np.cross(b - a, c - a), axis=-1)
        excess = 2 * np.arctan2(volume, 1 + np.sum(a * b + b * c + c * a, axis=-1))
        areas[row] = EARTH_RADIUS**2 * np.abs(excess.sum(axis=1))
    return areas


def _edges(centres: Degrees) -> Degrees:
    """Edges lie halfway between ascending centres, and are mirrored at the ends."""
    if centres.size == 1:
        return np.array([centres[0] - LONE_WIDTH / 2, centres[0] + LONE_WIDTH / 2])
    inner = (centres[:-1] + centres[1:]) / 2
    return np.concatenate([[2 * centres[0] - inner[0]], inner, [2 * centres[-1] - inner[-1]]])


def _heights(lat: Degrees) -> NDArray[np.float64]:
    """Gives the difference between the sines of each row's edges."""
    ascending, place = np.unique(lat, return_inverse=True)
    return np.diff(np.sin(np.radians(np.clip(_edges(ascending), -90, 90))))[place]


def _widths(lon: Degrees) -> Degrees:
    """Gives each column's width. The axis may run westward, and jump by 360° on its way."""
    if lon.size == 1:
        return np.diff(_edges(lon))
    steps = wrapped(np.diff(lon))
    steps = (steps if np.median(steps) >= 0 else -steps) % 360
    # A saved region that lies across its grid's seam has its two ends in the middle of the axis.
    closing, gap = 360 - steps.sum(), int(steps.argmax())
    around = np.append(steps, closing)
    turn = gap + 1 if closing > 0 and steps[gap] > 1.5 * np.delete(around, gap).max() else 0
    steps = np.roll(around, -turn)[:-1]
    return np.roll(np.diff(_edges(np.append(0, np.cumsum(steps)))), turn)


def _estimated(lat: Degrees, lon: Degrees) -> NDArray[np.float64]:
    """Takes a curvilinear cell as the parallelogram that the steps to its neighbours span."""
    centres = _unit_vectors(lat, lon)
    spanned = np.cross(_steps(centres), _steps(centres.swapaxes(0, 1)).swapaxes(0, 1))
    return np.asarray(EARTH_RADIUS**2 * np.linalg.norm(spanned, axis=-1))


def _steps(centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """Gives the mean of the steps to the rows before and after.

    One is left out if it is unknown or a leap, as where a model gives land no true place.
    """
    steps = np.pad(np.diff(centres, axis=0), [(1, 1), (0, 0), (0, 0)], constant_values=np.nan)
    lengths = np.linalg.norm(steps, axis=-1, keepdims=True)
    lengths = np.where(lengths > 0, lengths, np.inf)
    before, after = steps[:-1], steps[1:]
    mean = np.where(lengths[:-1] > _LEAP * lengths[1:], after, (before + after) / 2)
    return np.where(lengths[1:] > _LEAP * lengths[:-1], before, mean)


def _unit_vectors(lat: Degrees, lon: Degrees) -> NDArray[np.float64]:
    lat = np.where(np.abs(lat) <= 90, lat, np.nan)  # land may have a fill value for a place
    north, east = np.radians(lat), np.radians(lon)
    across = np.cos(north)
    return np.stack([across * np.cos(east), across * np.sin(east), np.sin(north)], axis=-1)
