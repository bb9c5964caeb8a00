"""Finds the cell that is nearest to a point."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.errors import InputError, warn
from sstclim.core.grid import Block, Grid

LONE_WIDTH = 0.25  # degrees; the width taken for a cell that has no neighbour to measure it by

Degrees = NDArray[np.float64]


class Cell(NamedTuple):
    row: int
    col: int
    lat: float  # NaN if the grid does not say where it is
    lon: float

    @property
    def block(self) -> Block:
        return Block(self.row, self.row + 1, self.col, self.col + 1)


def nearest_cell(
    subject: str, grid: Grid, point: tuple[float, float] | None, *, may_lie_outside: bool = False
) -> Cell:
    """Finds the cell that `--point LAT LON` means. `subject` is what messages call the grid.

    A grid of one cell needs no point. A point more than a cell's width beyond the grid is an error,
    or a warning if it `may_lie_outside`.
    """
    if grid.cells == 1 and (point is None or np.isnan(grid.lat[0] + grid.lon[0])):
        if point is not None:
            warn(f"{subject} has one cell and does not say where it is, so --point has no effect.")
        return Cell(0, 0, float(grid.lat[0]), float(grid.lon[0]))
    if point is None:
        raise InputError(
            f"{subject} has {grid.cells:,} cells. Choose one with --point LAT LON, in degrees."
        )
    found = (_nearest_centre if grid.curvilinear else _nearest_on_axes)(grid, *point)
    if found is None:
        raise InputError(f"{subject} has no latitudes and longitudes, so no --point is in it.")
    cell, is_inside = found
    if not is_inside:
        message = (
            f"--point {point[0]:g} {point[1]:g} lies outside {subject}, which {show_span(grid)}. "
            "The order is latitude, longitude."
        )
        if not may_lie_outside:
            raise InputError(message)
        warn(f"{message} The nearest cell is at {cell.lat:g}, {cell.lon:g}.")
    return cell


def _nearest_on_axes(grid: Grid, lat: float, lon: float) -> tuple[Cell, bool] | None:
    """Gives the cell of the nearest row and column, and whether the point is within its reach."""
    lats, lons = np.asarray(grid.lat, np.float64), np.asarray(grid.lon, np.float64)
    north, east = np.abs(lats - lat), np.abs(wrapped(lons - lon))
    if np.isnan(north).all() or np.isnan(east).all():
        return None
    row, col = int(np.nanargmin(north)), int(np.nanargmin(east))
    is_inside = north[row] <= _width(lats, row) and east[col] <= _width(lons, col)
    return Cell(row, col, float(lats[row]), float(lons[col])), bool(is_inside)


def _width(axis: Degrees, at: int) -> float:
    steps = np.abs(wrapped(np.diff(axis[max(at - 1, 0) : at + 2])))
    return float(steps.min()) if steps.size else LONE_WIDTH


def _nearest_centre(grid: Grid, lat: float, lon: float) -> tuple[Cell, bool] | None:
    """Gives a curvilinear grid's nearest cell, and whether the point is within its reach."""
    nearest = []
    for rows in grid.bands():
        away = _degrees_between(lat, lon, *_centres(grid, rows)).ravel()
        if not np.isnan(away).all():
            at = int(np.nanargmin(away))
            nearest.append((float(away[at]), rows.start * grid.cols + at))
    if not nearest:
        return None
    distance, number = min(nearest)
    row, col = divmod(number, grid.cols)
    cell = Cell(row, col, float(grid.lat[number]), float(grid.lon[number]))
    lats, lons = _centres(grid, range(max(row - 1, 0), min(row + 2, grid.rows)))
    around = slice(max(col - 1, 0), col + 2)
    width = np.nanmax(_degrees_between(cell.lat, cell.lon, lats[:, around], lons[:, around]))
    return cell, bool(distance <= max(width, LONE_WIDTH))


def _centres(grid: Grid, rows: range) -> tuple[Degrees, Degrees]:
    lats, lons = places_of(grid, rows)
    return np.where(np.abs(lats) <= 90, lats, np.nan), lons  # land may have a fill value as a place


def places_of(grid: Grid, rows: range) -> tuple[Degrees, Degrees]:
    """Gives the latitude and the longitude of each cell in some rows, as (row, column)."""
    band = grid.of_rows(rows)
    lat, lon = np.asarray(band.lat, np.float64), np.asarray(band.lon, np.float64)
    if grid.curvilinear:
        return lat.reshape(band.rows, band.cols), lon.reshape(band.rows, band.cols)
    shape = band.rows, band.cols
    return np.broadcast_to(lat[:, None], shape), np.broadcast_to(lon, shape)


def _degrees_between(lat: float, lon: float, lats: Degrees, lons: Degrees) -> Degrees:
    north, east = np.radians(lats - lat), np.radians(lons - lon)
    across = np.cos(np.radians(lat)) * np.cos(np.radians(lats))
    haversine = np.sin(north / 2) ** 2 + across * np.sin(east / 2) ** 2
    return np.asarray(np.degrees(2 * np.arcsin(np.sqrt(np.minimum(haversine, 1)))))


def show_span(grid: Grid) -> str:
    least, greatest = [], []
    for rows in grid.bands():
        band = grid.of_rows(rows)
        least.append([np.fmin.reduce(np.asarray(each)) for each in (band.lat, band.lon)])
        greatest.append([np.fmax.reduce(np.asarray(each)) for each in (band.lat, band.lon)])
    (south, west), (north, east) = np.fmin.reduce(least), np.fmax.reduce(greatest)
    return f"spans latitudes {south:g} to {north:g} and longitudes {west:g} to {east:g}"


def wrapped(degrees: Degrees) -> Degrees:
    """Brings longitudes, or their differences, into -180 to 180."""
    return (degrees + 180) % 360 - 180
