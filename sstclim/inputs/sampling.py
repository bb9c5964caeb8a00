"""Looks at a few of a file's values while it is indexed, to see whether its header fits them."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Sequence

from sstclim.core.errors import InputError
from sstclim.core.grid import TILE_CELLS, Cutout, padded
from sstclim.core.storage import Chunked, Coding, DataFile, Decoding, InStore, Source, Units
from sstclim.inputs.decoding import value_limits
from sstclim.inputs.reader import Reader, along, chunk_bytes
from sstclim.inputs.units import check_fahrenheit, has_temperature_size, typical_value
from sstclim.inputs.variables import Variable
from sstclim.machine.threads import Team, allocate

SAMPLED_VALUES = 2048
_PIECES = 8
_MOST_STEPS = 64
_SMALL_CHUNK_BYTES, _MOST_CHUNK_BYTES = 64 << 10, 32 << 20

Sample = Callable[[DataFile], Sequence[float]]


def glance(file: DataFile) -> list[float]:
    """Gives the valid values among some that come cheaply: a few pieces of rows, or one chunk's."""
    steps, rows, cols = along(file.layout, file.layout.shape, 1)
    if isinstance(file.storage, (Chunked, InStore)):
        size = chunk_bytes(file.layout, file.storage.shape)
        if size > _MOST_CHUNK_BYTES:
            return []
        length, height, width = along(file.layout, file.storage.shape, 1)
        pieces = [_across_a_chunk(_middle_chunk(rows, height), _middle_chunk(cols, width))]
        if size > _SMALL_CHUNK_BYTES:
            steps = min(steps, length)
    else:
        pieces = _pieces_of_rows(rows, cols)
    count = min(SAMPLED_VALUES // sum(piece.cells for piece in pieces), _MOST_STEPS, steps)
    chosen = [steps * at // count for at in range(count)]

    plain = file._replace(companions=())
    sources = {step: Source(plain, (step,)) for step in chosen}
    values: list[float] = []
    with contextlib.closing(Team(1)) as team:
        reader = Reader(team, sources, Coding(exact=True), len(chosen))
        slot = allocate(8 * len(chosen) * padded(max(piece.cells for piece in pieces)))
        for piece in pieces:
            try:
                reader.read(piece, [(slot, chosen)])
            except InputError:
                return []  # the job names the fault, if it needs these values
            values += _valid_values(slot, len(chosen), piece.cells)
    return values


def _middle_chunk(size: int, side: int) -> range:
    first = size // 2 // side * side
    return range(first, min(first + side, size))


def _across_a_chunk(rows: range, cols: range) -> Cutout:
    height = min(len(rows), SAMPLED_VALUES // 2)
    top, count = rows.start + (len(rows) - height) // 2, min(SAMPLED_VALUES // height, len(cols))
    lefts = (cols[len(cols) * (2 * at + 1) // (2 * count)] for at in range(count))
    return Cutout(top, top + height, tuple((left, left + 1) for left in lefts))


def _pieces_of_rows(rows: int, cols: int) -> list[Cutout]:
    count, width = min(rows, _PIECES), min(cols, SAMPLED_VALUES // _PIECES)
    corners = (
        (rows * (2 * at + 1) // (2 * count), (cols - width) * at // count) for at in range(count)
    )
    return [Cutout(top, top + 1, ((left, left + width),)) for top, left in corners]


def _valid_values(slot: memoryview, steps: int, cells: int) -> list[float]:
    samples, values = slot.cast("d"), []
    for first in range(0, cells, TILE_CELLS):
        for step in range(steps):
            start = first * steps + step * TILE_CELLS
            values += samples[start : start + min(cells - first, TILE_CELLS)].tolist()
    return list(filter(math.isfinite, values))


def kind_of_header(variable: Variable, decoding: Decoding) -> tuple[object, ...]:
    """Files of one kind need one look, although each may have its own packing and valid range."""
    limits = value_limits(decoding) if _has_range(decoding) else ()
    return variable.text("units"), decoding.dtype, *(min(max(x, -999), 999) // 100 for x in limits)


def check_header(file: DataFile, variable: Variable, units: Units, search: Sample) -> str:
    """Refuses a valid range or a label that does not fit the values. It may give a note instead.

    The file decodes into the variable's own units. `search` finds valid values if there are any.
    """
    decoding = file.layout.decoding
    if not _has_range(decoding):
        if not units.is_guess:
            check_fahrenheit(file.path, variable, units, lambda: glance(file))
        return ""
    unlimited = dataclasses.replace(decoding, valid_min=-math.inf, valid_max=math.inf)
    values = glance(file._replace(layout=dataclasses.replace(file.layout, decoding=unlimited)))
    low, high = value_limits(decoding)
    valid = [value for value in values if low <= value <= high]
    hidden = [value for value in values if not low <= value <= high]
    check_fahrenheit(file.path, variable, units, lambda: valid)
    if len(valid) >= len(hidden):
        return ""

    typical = typical_value(hidden)
    cause = (
        f"{file.path} gives {variable.name} the valid range {low:.6g} to {high:.6g}, which hides"
    )
    way_out = "Correct or remove valid_min, valid_max and valid_range, and check the units."
    # Land may be 0 or -999 without being declared as missing.
    is_sea = has_temperature_size(typical) and typical != 0
    if not valid and not search(file):
        message = f"{cause} all of its values, such as {typical:.6g}. {way_out}"
        if is_sea:
            raise InputError(message)
        return message
    if is_sea and len(set(hidden)) > 1:
        return f"{cause} most of a sample of its values, such as {typical:.6g}. {way_out}"
    return ""


def _has_range(decoding: Decoding) -> bool:
    return math.isfinite(decoding.valid_min) or math.isfinite(decoding.valid_max)
