"""The cells of a grid that `--region`, `--point` and `--mask` choose.

NumPy is imported only for a point or a mask, since other runs read before they have it.
"""

from __future__ import annotations

import dataclasses
import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sstclim.config.settings import CommonSettings
from sstclim.core.errors import InputError, counted
from sstclim.core.grid import Block, Cutout, Grid, cut_out


@dataclass(frozen=True)
class Chosen:
    """What there is to know of some cells, besides where they lie."""

    inside: bytes = b""  # a byte for each cell, which is 0 outside a mask; empty if none is
    recipe: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    description: str = ""  # such as "the cell at -43.125, 148.375"
    warnings: tuple[str, ...] = ()


class Cells(NamedTuple):
    """Some cells of an archive: where they lie in it, and the grid that they make."""

    cutout: Cutout
    grid: Grid
    chosen: Chosen = Chosen()

    def rows(self, rows: range) -> Cells:
        return self.within(Block(rows.start, rows.stop, 0, self.grid.cols))

    def within(self, block: Block) -> Cells:
        cols, marks = self.grid.cols, self.chosen.inside
        starts = range(block.top * cols, block.bottom * cols, cols) if marks else ()
        inside = b"".join(marks[start + block.left : start + block.right] for start in starts)
        chosen = dataclasses.replace(self.chosen, inside=inside)
        return Cells(self.cutout.within(block), self.grid.within(block), chosen)


def cells_of_grid(grid: Grid, settings: CommonSettings) -> Cells:
    if settings.point:
        return _at_point(grid, settings.point)
    region = Cells(*cut_out(grid, settings.region))
    return _in_mask(grid, region.cutout, settings.mask) if settings.mask else region


def _at_point(grid: Grid, point: tuple[float, float]) -> Cells:
    from sstclim.core.cells import nearest_cell

    row, col, lat, lon = nearest_cell("the input", grid, point)
    cutout = Cutout(row, row + 1, ((col, col + 1),))
    if math.isnan(lat):  # it does not say where it is, which has been told
        return Cells(cutout, grid)
    recipe = {"point": [round(lat, 5), round(lon, 5)]}
    return Cells(cutout, grid.cut(cutout), Chosen(b"", recipe, f"the cell at {lat:g}, {lon:g}"))


def _in_mask(grid: Grid, region: Cutout, path: str) -> Cells:
    import numpy as np

    from sstclim.inputs.masks import box_around, read_mask

    inside, warnings = read_mask(path, grid)
    if region.cells < grid.cells:
        inside[: region.top] = inside[region.bottom :] = False
        inside[:, np.setdiff1d(range(grid.cols), region.columns)] = False
        if not inside.any():
            raise InputError(f"The mask {path} holds no cell of --region. Leave out one of them.")
    cutout = box_around(inside, grid)
    kept, box = inside[cutout.top : cutout.bottom, cutout.columns], grid.cut(cutout)
    marks = b"" if kept.all() else kept.tobytes()
    recipe = {"mask": path, "chosen_cells": digest_of_cells(box, marks)}
    description = f"{counted(int(kept.sum()), 'masked cell')} among {box.rows} x {box.cols}"
    return Cells(cutout, box, Chosen(marks, recipe, description, tuple(warnings)))


def digest_of_cells(grid: Grid, inside: bytes) -> str:
    """Tells one set of cells from another by their places, whatever their order in the grid."""
    import numpy as np

    # Hundredths of a degree, shifted so that no usual centre lies where float32 could tip it over.
    lat, lon = (
        np.floor(np.nan_to_num(np.asarray(each) % 360) * 100 + 0.29).astype("<i8") % 36000
        for each in (grid.lat, grid.lon)
    )
    marks = np.frombuffer(inside, bool) if inside else np.ones(grid.cells, bool)
    if grid.curvilinear:
        return hashlib.sha256(np.sort((36000 * lat + lon)[marks]).tobytes()).hexdigest()[:16]
    found, cols = hashlib.sha256(), np.argsort(lon)
    for row in np.argsort(lat):
        places = (36000 * lat[row] + lon[cols])[marks.reshape(grid.rows, -1)[row, cols]]
        found.update(places.tobytes())
    return found.hexdigest()[:16]


class Blanking(NamedTuple):
    """The marks of `Chosen.inside`, and where in the sources their cells lie."""

    cutout: Cutout
    inside: bytes

    def of(self, part: Cutout) -> bytes:
        """Gives the marks of a block of those cells."""
        columns = self.cutout.columns
        left, width = columns.index(part.spans[0][0]), part.cols
        rows = range(part.top - self.cutout.top, part.bottom - self.cutout.top)
        starts = (row * len(columns) + left for row in rows)
        return b"".join(self.inside[start : start + width] for start in starts)
