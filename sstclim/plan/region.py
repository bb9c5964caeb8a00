"""Which of the input's cells a job is about."""

from __future__ import annotations

from array import array
from itertools import groupby

from sstclim.config import Region
from sstclim.errors import InputError
from sstclim.model import Grid, Selection

# Bounds are inclusive, and a coordinate such as 359.95 may have been stored as float32.
_SLACK = 5e-5


def select(grid: Grid, region: Region | None) -> tuple[Selection, Grid]:
    """The rows and columns that have a cell in the region, in the input's order, and their grid."""
    if region is None:
        return Selection(0, grid.rows, ((0, grid.cols),)), grid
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
    if not rows or not cols:
        raise InputError(
            f"--region {' '.join(f'{edge:g}' for edge in region)} holds no cell of the input, "
            f"which spans longitudes {min(grid.lon):g} to {max(grid.lon):g} and latitudes "
            f"{min(grid.lat):g} to {max(grid.lat):g}. The order is west, east, south, north."
        )

    runs = (list(run) for _, run in groupby(enumerate(cols), lambda pair: pair[1] - pair[0]))
    selection = Selection(rows[0], rows[-1] + 1, tuple((r[0][1], r[-1][1] + 1) for r in runs))
    rows = list(range(selection.top, selection.bottom))
    if grid.curvilinear:
        lats = array("d", (grid.lat[row * grid.cols + col] for row in rows for col in cols))
        lons = array("d", (grid.lon[row * grid.cols + col] for row in rows for col in cols))
    else:
        lats = array("d", (grid.lat[row] for row in rows))
        lons = array("d", (grid.lon[col] for col in cols))
    return selection, Grid(len(rows), len(cols), lats, lons, grid.curvilinear)
