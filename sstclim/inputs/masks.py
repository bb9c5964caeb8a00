"""The cells that `--mask` chooses, and the box around them, which is all that is read."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.core.cells import show_span, wrapped
from sstclim.core.errors import BadFileError, InputError, show_bytes
from sstclim.core.files import refuse_pipe
from sstclim.core.grid import Cutout, Grid, consecutive_runs
from sstclim.core.matching import ABSENT, is_same_grid, locate
from sstclim.core.tables import printable
from sstclim.inputs.axes import find_position
from sstclim.inputs.netcdf_library import describe_variables, opened
from sstclim.inputs.polygons import cells_within, read_outline
from sstclim.inputs.variables import Refusal, Variable

Inside = NDArray[np.bool_]  # (row, column)

_NETCDF_SIGNATURES = (b"CDF", b"\x89HDF")
_MOST_POLYGON_BYTES = 1_000_000_000


def read_mask(path: str, grid: Grid) -> tuple[Inside, list[str]]:
    """Gives the grid's cells that lie in the mask, and what the user should hear of it."""
    if grid.lacks_places:
        raise InputError("The input does not say where it is. Leave out --mask.")
    refuse_pipe(path)
    try:
        with open(path, "rb") as file:
            is_netcdf = file.read(4).startswith(_NETCDF_SIGNATURES)
        inside, notes = (_from_netcdf if is_netcdf else _from_polygons)(path, grid)
    except Refusal as refusal:
        raise InputError(f"The mask {path} {printable(str(refusal))}") from None
    except BadFileError as error:  # which --skip-bad-files must not take for one of the input's
        raise InputError(f"The mask {path} {error.cause}. Copy it again.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read the mask {path}: {error.strerror}. Name a GeoJSON, .shp or NetCDF file."
        ) from None
    return inside, [f"The mask {path} {printable(note)}" for note in notes]


def _from_polygons(path: str, grid: Grid) -> tuple[Inside, list[str]]:
    if os.path.getsize(path) > _MOST_POLYGON_BYTES:
        raise Refusal(f"is over {show_bytes(_MOST_POLYGON_BYTES)}. Simplify its polygons.")
    if path.lower().endswith((".dbf", ".shx", ".prj")):
        raise Refusal(f"is a part of a shapefile. Name {path[:-4]}.shp.")
    outline = read_outline(path)
    inside = cells_within(outline, grid)
    if not inside.any():
        raise Refusal(
            f"holds no cell's centre. It {outline.span}, and the input {show_span(grid)}. Give "
            "each corner's longitude first; for a region smaller than a cell, use --point."
        )
    return inside, outline.notes


def _from_netcdf(path: str, grid: Grid) -> tuple[Inside, list[str]]:
    with opened(path) as dataset:
        field, lat, lon = _find_mask(describe_variables(dataset), grid)
        dataset.set_auto_maskandscale(True)
        values = _numbers(dataset, field)
        inside = (values != 0) & ~np.isnan(values)
        notes = []
        if lat and lon:
            dims = lat.dimensions if len(lat.shape) == 2 else (*lat.dimensions, *lon.dimensions)
            axes = [field.dimensions.index(name) for name in dims]
            inside = np.moveaxis(inside, axes, range(len(axes)))
            rows, cols = lat.shape if len(lat.shape) == 2 else (*lat.shape, *lon.shape)
            lats, lons = (_numbers(dataset, each).ravel().tolist() for each in (lat, lon))
            inside = _onto(grid, inside.ravel(), Grid(rows, cols, lats, lons, len(lat.shape) == 2))
        else:
            notes.append("has no coordinates, so its cells are taken in the input's order.")
    if not inside.any():
        raise Refusal(
            f"holds no cell: {field.name} is 0 or missing in all the input's. Give it another "
            "value in the cells to keep."
        )
    return inside.reshape(grid.rows, grid.cols), notes


def _numbers(dataset: Any, variable: Variable) -> NDArray[np.float64]:
    return np.ma.filled(np.ma.asarray(dataset[variable.name][...], np.float64), np.nan)


def _find_mask(
    variables: dict[str, Variable], grid: Grid
) -> tuple[Variable, Variable | None, Variable | None]:
    """Gives the one map in the file, or else that called `mask`, and its coordinates."""
    maps = {}
    for field in variables.values():
        if not field.dtype or len(field.shape) < 2:
            continue
        lat, lon = find_position(field, variables, most_dimensions=2)
        if lat and lon and _make_a_grid(lat, lon):
            dims = {*lat.dimensions, *lon.dimensions}
            sizes = zip(field.dimensions, field.shape)
            if all(size == 1 for name, size in sizes if name not in dims):
                maps[field.name] = field, lat, lon
    found: dict[str, Any] = {
        name: each
        for name, each in maps.items()
        if not any(name in (lat.name, lon.name) for _, lat, lon in maps.values())
    }
    if not found:
        whole = [size for size in (grid.rows, grid.cols) if size > 1]
        for name, field in variables.items():
            if field.dtype and len(field.shape) > 1 and [n for n in field.shape if n > 1] == whole:
                found[name] = field, None, None
    names = [name for name in found if name.lower() == "mask"] or list(found)
    if len(names) > 1:
        raise Refusal(f"has the maps {', '.join(names[:5])}. Rename the one to use to `mask`.")
    if not names:
        raise Refusal(
            "has no variable that is a single map. Save one with the dimensions of latitude and "
            "longitude alone."
        )
    return found[names[0]]  # type: ignore[no-any-return]


def _make_a_grid(lat: Variable, lon: Variable) -> bool:
    if len(lat.shape) == 2:
        return lat.dimensions == lon.dimensions
    return len(lat.shape) == len(lon.shape) == 1 and lat.dimensions != lon.dimensions


def _onto(grid: Grid, inside: NDArray[np.bool_], own: Grid) -> NDArray[np.bool_]:
    """The mask's grid may run the other way, and either grid may be a part of the other."""
    if is_same_grid(grid, own):
        return inside
    cells = locate(grid, own)
    is_part = min(grid.cells, own.cells) <= np.count_nonzero(cells != ABSENT)
    if not is_part:
        raise Refusal(
            f"is on another grid: it has {own.description} and {show_span(own)}, and "
            f"the input has {grid.rows} x {grid.cols} and {show_span(grid)}. Regrid it, or give "
            "its polygons."
        )
    return np.asarray(inside[cells] & (cells != ABSENT))


def box_around(inside: Inside, grid: Grid) -> Cutout:
    """On a grid that goes round the globe, the narrowest box may lie across its seam."""
    rows, cols = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    kept = list(range(cols[0], cols[-1] + 1))
    gaps = np.diff(cols)
    if gaps.size and gaps.max() > cols[0] + grid.cols - cols[-1] and _goes_round(grid):
        widest = gaps.argmax()
        kept = [*range(cols[widest] + 1), *range(cols[widest + 1], grid.cols)]
    spans = tuple((run.start, run.stop) for run in consecutive_runs(kept))
    return Cutout(int(rows[0]), int(rows[-1]) + 1, spans)


def _goes_round(grid: Grid) -> bool:
    row = grid.of_rows(range(grid.rows // 2, grid.rows // 2 + 1))
    steps = np.abs(wrapped(np.diff(np.asarray(row.lon))))
    return bool(steps.sum() + 1.5 * steps.max() >= 360)
