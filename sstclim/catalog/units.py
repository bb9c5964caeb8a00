"""Which units a variable is in, by its attribute or else by the size of its values."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from sstclim.catalog.decoding import decode
from sstclim.catalog.header import Variable
from sstclim.catalog.library import valid_values
from sstclim.catalog.variables import CONTEST_NAME, is_difference, is_sst
from sstclim.errors import cannot_read
from sstclim.model import CELSIUS, Contiguous, DataFile, Layout

KELVIN_AT_0_C = 273.15
KELVIN_SIZES = (200, 350)
_CELSIUS = re.compile(r"(deg(rees?)?|°|º)?(c|celsius|celcius|centigrade)|℃")
_KELVIN = re.compile(r"(deg(rees?)?|°|º)?(k|kelvins?)")
_NO_UNITS = ("", "unknown", "none", "n/a", "deg", "degree", "degrees")
_PIECES, _PIECE_CELLS = 8, 256


class Units(NamedTuple):
    name: str  # of the decoded values
    shift: float = 0.0  # to add to the file's values
    note: str = ""


class GuessedLayout(Layout):
    """Kelvin or °C by a sample of one file, which every day's values must confirm."""


def is_kelvin(field: Variable) -> bool:
    return _KELVIN.fullmatch(_spelling(field)) is not None


def stated_units(field: Variable) -> Units | None:
    """None if only the values could tell."""
    word = _spelling(field)
    if _CELSIUS.fullmatch(word):
        return Units(CELSIUS)
    if is_kelvin(field):
        return None if is_difference(field) else Units(CELSIUS, -KELVIN_AT_0_C)
    return None if word in _NO_UNITS else Units(field.text("units"))


def units_named(text: str) -> Units | None:
    """Of a column's heading; None if it names none."""
    word = re.sub(r"[\s_.]", "", text.lower())
    if _CELSIUS.fullmatch(word) or _KELVIN.fullmatch(word):
        return Units(CELSIUS, 0 if _CELSIUS.fullmatch(word) else -KELVIN_AT_0_C)
    return None if word in _NO_UNITS else Units(text)


def find_units(field: Variable, file: DataFile) -> Units | None:
    """None if only the values could tell, and this file has none."""
    stated = stated_units(field)
    if stated:
        return stated
    kelvin = is_kelvin(field)
    typical = _typical_value(file)
    if typical is None:
        return None
    if kelvin and typical < 150:
        return Units(CELSIUS, 0, f"{field.name} is a difference in kelvin, so it is not shifted.")
    if kelvin:
        return Units(CELSIUS, -KELVIN_AT_0_C)
    assumed = f"{field.name} has no units; assumed {{}} from the size of its values."
    if KELVIN_SIZES[0] <= typical <= KELVIN_SIZES[1]:
        return Units(CELSIUS, -KELVIN_AT_0_C, assumed.replace("{}", "kelvin"))
    if field.name == CONTEST_NAME:  # that layout is in °C by definition
        return Units(CELSIUS)
    if abs(typical) <= 60:
        return Units(CELSIUS, 0, assumed.replace("{}", "°C"))
    if is_sst(field):
        return Units(CELSIUS, 0, f"{field.name} has no units; assumed °C from its name.")
    note = f"{field.name} has no units; its values are used as they are."
    return Units(field.text("units"), 0, note)


def _spelling(field: Variable) -> str:
    return re.sub(r"[\s_.]", "", field.text("units").lower())


def _typical_value(file: DataFile) -> float | None:
    """The median of the first sample that has any valid value."""
    for sample in _samples(file):
        values = sorted(filter(math.isfinite, decode(file.layout.decoding, sample)))
        if values:
            return values[len(values) // 2]
    return None


def _samples(file: DataFile) -> Iterator[bytes]:
    """A few pieces of the first step if they come cheaply, and then a search of the file."""
    if isinstance(file.storage, Contiguous):
        try:
            yield _pieces(file, file.storage)
        except OSError as error:
            raise cannot_read(file.path, error) from None
    yield valid_values(file, _PIECES * _PIECE_CELLS)


def _pieces(file: DataFile, storage: Contiguous) -> bytes:
    layout = file.layout
    item = int(layout.decoding.dtype[2])
    cells = math.prod(size for size, axis in zip(layout.shape, layout.axes) if axis in "yx")
    starts = range(0, cells, max(cells // _PIECES, _PIECE_CELLS))
    descriptor = file.descriptor if file.descriptor >= 0 else os.open(file.path, os.O_RDONLY)
    try:
        pieces = [
            os.pread(descriptor, min(_PIECE_CELLS, cells - at) * item, storage.offset + at * item)
            for at in starts
        ]
    finally:
        if descriptor != file.descriptor:
            os.close(descriptor)
    return b"".join(piece for piece in pieces if len(piece) % item == 0)
