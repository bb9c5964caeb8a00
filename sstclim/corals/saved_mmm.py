"""Brings the mmm of an earlier result, or of NOAA's climatology, onto the input's cells."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sstclim.config.analyses import DhwSettings
from sstclim.corals.engines import HOTTEST, Floats
from sstclim.core.errors import InputError
from sstclim.core.files import is_csv
from sstclim.core.grid import Block, Grid
from sstclim.core.layer_axes import Layer, doubts_of_labels, is_same_depth, show_depth
from sstclim.core.storage import CELSIUS
from sstclim.inputs.csv_table import column, read_numbers, read_rows
from sstclim.inputs.units import units_named
from sstclim.results.blocks import Gatherer, Maps, cut, fit_reading
from sstclim.results.kinds import path_to_layer
from sstclim.results.saved import Provenance, SavedResult
from sstclim.sweep.consumer import Consumer
from sstclim.sweep.saved_cells import match_saved_cells

_NAMES = ("mmm", "sst_clim_mmm")  # the second is in NOAA's ct5km_climatology_v3.1.nc
_WAY_OUT = "Give --mmm a number, or a result of `sstclim dhw`."
UNSTATED = Provenance(None, None, None, None)


class SavedMmm(NamedTuple):
    name: str  # for messages
    grid: Grid
    read: Callable[[Block], Floats]
    units: str = ""
    provenance: Provenance = UNSTATED
    sources: Sequence[Maps] = ()  # whose reading takes memory


HeldMmm = Callable[[Layer], SavedMmm]  # one in memory, for a layer of the input


def identity_of(path: str) -> object:
    """Tells one file from another of that name, in every shard alike."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


@contextlib.contextmanager
def open_mmm(path: str, layer: Layer) -> Iterator[SavedMmm]:
    if not os.path.isfile(path):
        raise InputError(f"--mmm {path} is no number and no file. {_WAY_OUT}")
    if is_csv(path):
        value = np.full((1, 1), _in_table(path))
        yield SavedMmm(path, Grid(1, 1, [math.nan], [math.nan]), lambda _: value)
        return
    with SavedResult(path_to_layer(path, layer)) as result:
        name = next((each for each in _NAMES if each in result.names), None)
        if name is None:
            raise InputError(f"{path} has no variable mmm. {_WAY_OUT}")
        field = result.field(name)
        yield SavedMmm(path, result.grid, field.read, field.units, result.provenance, [field])


def _in_table(path: str) -> float:
    rows = read_rows(path)
    names = [cell.lower() for heading in rows[:1] for cell in heading.cells]
    if "mmm" not in names:
        raise InputError(f"{path} has no column mmm. {_WAY_OUT}")
    numbers = read_numbers(column(path, "mmm", rows[1:], names.index("mmm")), small=True)
    values = {each for each in numbers if not math.isnan(each)}
    if len(values) != 1:
        raise InputError(f"{path} has {len(values)} different values of mmm, not one. {_WAY_OUT}")
    return values.pop()


def mmm_on_cells(saved: SavedMmm, consumer: Consumer[DhwSettings]) -> Floats:
    record, resources = consumer.record, consumer.sweep.resources
    _check_meaning(saved, consumer)
    rows, cols = record.grid.rows, record.grid.cols
    cells = match_saved_cells(saved.name, saved.grid, consumer, resources, "an mmm")
    mmm = np.full((rows, cols), np.nan)
    most_cells, chunk_rows = max(saved.grid.cells, cols), 1
    if saved.sources:
        most_cells = fit_reading(resources, saved.sources, max(cols, saved.grid.cols))
        chunk_rows = saved.sources[0].cost.chunk_rows

    def gather(indices: Any) -> Any:
        gatherer = Gatherer(saved.grid, indices, most_cells)
        return gatherer.gather(lambda block: saved.read(block)[None], 1)[0]

    pairs = gather(cells.twins) if cells.twins.size else np.empty((0, 2))
    if not np.array_equal(pairs[:, 0], pairs[:, 1], equal_nan=True):
        raise InputError(
            f"{saved.name} has several cells with different values at one place, and nothing "
            "tells which is the input's. Compute an mmm from this input."
        )
    for block in cut(rows, cols, most_cells, chunk_rows, cols):
        mmm[block.top : block.bottom, block.left : block.right] = gather(cells.of(block))
    if (wild := mmm[np.abs(mmm) > HOTTEST]).size:
        raise InputError(
            f"{saved.name} has an mmm of {wild[0]:g}, which is no temperature in °C. {_WAY_OUT}"
        )
    return mmm.ravel()


def _check_meaning(saved: SavedMmm, consumer: Consumer[DhwSettings]) -> None:
    record, stated = consumer.record, units_named(saved.units)
    if stated and (stated.shift or stated.name != CELSIUS):
        raise InputError(f"The mmm of {saved.name} is in {saved.units}. Convert it to °C.")
    ours, theirs = record.selection.cells.chosen.recipe, saved.provenance.settings or {}
    if ours.get("mean") and (saved.grid.cells > 1 or "point" in theirs):
        raise InputError(
            f"{saved.name} is of single cells, and not of their mean. Leave out --mean, or give "
            "the mmm of a run with it."
        )
    if theirs.get("mean") and not ours.get("mean") and record.archive.grid.cells > 1:
        raise InputError(
            f"{saved.name} is of a mean, and the input's cells are taken singly. Pass --mean, or "
            "give the mmm of a run without it."
        )
    for doubt in doubts_of_labels(saved.name, saved.provenance.layer, record.archive.layer):
        consumer.sweep.observer.warned(doubt)
    depth, own = saved.provenance.depth, record.archive.depth
    if depth is not None and not math.isnan(own) and not is_same_depth(depth, own):
        consumer.sweep.observer.warned(
            f"{saved.name} is of the depth {show_depth(depth)}, and the input is read at "
            f"{show_depth(own)}. Choose the same --depth for both."
        )
