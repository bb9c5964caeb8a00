"""Finds a day in kelvin among days in °C, or the reverse, where the files state no units."""

from __future__ import annotations

from collections.abc import Mapping

from sstclim.catalog.units import KELVIN_AT_0_C, KELVIN_SIZES, GuessedLayout
from sstclim.errors import InputError
from sstclim.model import TILE_CELLS, Coding, DataFile, Source

_AT_ONCE = 32  # tiles, and days


class Guesses:
    """The days whose units are yet to be confirmed."""

    def __init__(self, sources: Mapping[int, Source], coding: Coding, years: int) -> None:
        self._sources, self._coding, self._years = sources, coding, years
        self._unconfirmed: set[int] = set()
        if coding.exact or coding.shift is not None:  # rounded samples cannot hold such values
            guessed = (d for d, each in sources.items() if type(each.file.layout) is GuessedLayout)
            self._unconfirmed.update(guessed)

    def __bool__(self) -> bool:
        return bool(self._unconfirmed)

    def confirm(self, slot: memoryview, days: list[int], cells: int) -> None:
        """By most of the first values that this row of the pool has of each day."""
        import numpy as np

        coding, tiles = self._coding, -(-cells // TILE_CELLS)
        flat = np.frombuffer(slot, coding.dtype, tiles * self._years * TILE_CELLS)
        row = flat.reshape(tiles, self._years, TILE_CELLS)
        stride, padding = -(-tiles // _AT_ONCE), tiles * TILE_CELLS - cells
        for start in range(0, len(days), _AT_ONCE):
            years = list(range(start, min(start + _AT_ONCE, len(days))))
            for first in range(stride):
                years = [year for year in years if days[year] in self._unconfirmed]
                if not years:
                    break
                samples = row[first::stride, years].transpose(1, 0, 2).reshape(len(years), -1)
                if padding and (tiles - 1) % stride == first:
                    samples = samples[:, :-padding]
                present = samples != coding.missing
                if not present.any():
                    continue
                values = samples * coding.scale + coding.offset
                off = present & (abs(values) >= KELVIN_SIZES[0]) & (abs(values) <= KELVIN_SIZES[1])
                for at in np.flatnonzero(2 * off.sum(axis=1) > present.sum(axis=1)):
                    file = self._sources[days[years[at]]].file
                    raise _other_units(file, float(values[at][off[at]][0]))
                seen = np.flatnonzero(present.any(axis=1))
                self._unconfirmed.difference_update(days[years[at]] for at in seen)


def _other_units(file: DataFile, value: float) -> InputError:
    stored = value if value > 0 else value + KELVIN_AT_0_C
    its, assumed = ("kelvin", "°C") if value > 0 else ("°C", "kelvin")
    return InputError(
        f"{file.path} has a day that looks like {its} ({stored:.6g}), but {file.layout.variable} "
        f"was taken to be in {assumed} from other days. Keep one unit in each file, and state it "
        "in a units attribute."
    )
