"""A file's grid, and how two grids differ."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence

from sstclim.catalog.decoding import decode
from sstclim.catalog.form import Form
from sstclim.model import Grid

_TOLERANCE = 5e-5  # degrees: float32 holds a longitude no better


def make_grid(form: Form, lat: bytes, lon: bytes) -> Grid:
    if form.lat is None or form.lon is None:
        return Grid(1, 1, array("d", [math.nan]), array("d", [math.nan]))
    return Grid(
        form.rows,
        form.cols,
        decode(form.lat.decoding, lat),
        decode(form.lon.decoding, lon),
        curvilinear=len(form.lat.variable.shape) == 2,
    )


def difference(grid: Grid, other: Grid) -> str:
    """In words; empty if the grids have the same cells in the same order."""
    if (grid.rows, grid.cols) != (other.rows, other.cols):
        return f"{grid.rows} × {grid.cols} cells against {other.rows} × {other.cols}"
    if grid.curvilinear != other.curvilinear:
        return "only one is curvilinear"
    for name, ours, theirs in (
        ("latitude", grid.lat, other.lat),
        ("longitude", grid.lon, other.lon),
    ):
        at = _first_mismatch(ours, theirs)
        if at is None:
            continue
        if _first_mismatch(ours, theirs[::-1]) is None:
            return f"{name} runs the other way"
        if name == "longitude" and _first_mismatch(_circle(ours), _circle(theirs)) is None:
            return f"longitude starts at {ours[0]:g} against {theirs[0]:g}"
        return f"{name} {ours[at]:.7g} against {theirs[at]:.7g}"
    return ""


def _circle(longitudes: Sequence[float]) -> list[float]:
    return sorted(longitude % 360 for longitude in longitudes)


def _first_mismatch(ours: Sequence[float], theirs: Sequence[float]) -> int | None:
    for at, (a, b) in enumerate(zip(ours, theirs)):
        if not (a == b or abs(a - b) <= _TOLERANCE or (math.isnan(a) and math.isnan(b))):
            return at
    return None
