"""Judges a variable's units by its label, its name and the size of its values.

A label is taken at its word at first, since a sample of a compressed file is dear. Whatever was
stated or guessed, the values of each day must then bear it out as they are read.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sstclim.core.errors import InputError
from sstclim.core.grid import TILE_CELLS
from sstclim.core.storage import CELSIUS, Coding, Layout, Source, Units
from sstclim.inputs.decoding import value_limits
from sstclim.inputs.variables import (
    CONTEST_NAME,
    Variable,
    is_difference,
    is_other_quantity,
    is_sst,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

KELVIN_AT_0_C = 273.15
KELVIN_SIZES = (200, 350)
_CELSIUS_SIZES = (-60, 40)  # a sea that seems warmer is likelier to be in °F
_LEAST_KELVIN = 150
_ORDINARY = KELVIN_AT_0_C - _LEAST_KELVIN  # °C; smaller values contradict no label
_FAHRENHEIT_SIZES = (45, 98)  # of a sea, where they cannot be °C
_COLDEST_FAHRENHEIT = 26

# The NetCDF library and xarray give U+FFFD for a degree sign in Latin-1.
# Loggers write * or o for it, and a spreadsheet may put Â before it.
_DEGREES = "(deg(r[eé]e?s?)?|gra(d|dos?|den|di|us?)|â?[°º˚]|[*?o\ufffd])?"
_CELSIUS = re.compile(f"{_DEGREES}(c|celsius|celcius|centigrade)|℃")
_KELVIN = re.compile(f"{_DEGREES}(k|kelvins?)")
_FAHRENHEIT = re.compile(f"{_DEGREES}(f|fahrenheit|farenheit)|℉")
# A name such as temp_F or TempDegF says °F. One such as site_F may.
_NAMED_FAHRENHEIT = re.compile(
    r"fah?renheit|fahr(?![a-z])|℉|(te?mp(erature)?|sst|deg(rees?)?|[°º])[\W_]*f(?![a-z])"
)
_ENDS_IN_F = re.compile(r"[\W_]f\W*$")
_NAMES_ANOTHER_SCALE = re.compile(r"[\W_](deg)?[fk]\W*$|kelvin")
_SEA_TEMPERATURE = re.compile(
    r"((sea|water|surface)[\W_]*)*(sst|w?temp(erature)?|wtmp)([\W_]*(deg)?[cf])?"
)
_NO_UNITS = ("", "unknown", "none", "n/a", "deg", "degree", "degrees")

_GLANCED_CELLS = 32  # of a block, which clear most days at once
_SAMPLED_CELLS = 2048  # of a day that the glance does not clear


def units_named(label: str) -> Units | None:
    """Gives what a label says, or None if it names no units."""
    word = _word(label)
    if _CELSIUS.fullmatch(word):
        return Units(CELSIUS)
    if _KELVIN.fullmatch(word):
        return Units(CELSIUS, -KELVIN_AT_0_C)
    return None if word in _NO_UNITS else Units(label)


def is_temperature_unit(label: str) -> bool:
    return any(scale.fullmatch(_word(label)) for scale in (_CELSIUS, _KELVIN, _FAHRENHEIT))


def _word(label: str) -> str:
    return re.sub(r"[\s_.]", "", label.lower())


def judge_units(
    variable: Variable, sample: Callable[[], Sequence[float]], is_celsius_by_custom: bool = False
) -> Units | None:
    """Takes a sample only if the label cannot tell. Gives None if that sample is empty."""
    name, label = variable.name, variable.text("units")
    stated = units_named(label)
    if stated and not (stated.shift and is_difference(variable)):
        return stated
    if not stated and is_other_quantity(variable):
        # By their size alone, a wind direction would pass for kelvin, and a salinity for °C.
        note = (
            f"{name} has no units and is named like another quantity, so its values are used as "
            'they are. If it is a temperature, state its units as "degC" or "K".'
        )
        return Units(label, note=note)
    in_fahrenheit = Units("degF", note=f"{name} is taken to be in °F, by its name, as results are.")
    if not stated and _NAMED_FAHRENHEIT.search(name.lower()):
        return in_fahrenheit
    values = sample()
    if not values:
        return None
    typical = typical_value(values)
    if not stated and _ENDS_IN_F.search(name.lower()) and _COLDEST_FAHRENHEIT <= typical <= 100:
        return in_fahrenheit
    if stated and typical < _LEAST_KELVIN:
        return _guess(0, f"{name} is a difference in kelvin, and so the same in °C.")
    if stated:
        return _guess(-KELVIN_AT_0_C)
    assumed = f"{name} has no units; assumed"
    if _is_within(typical, KELVIN_SIZES):
        return _guess(-KELVIN_AT_0_C, f"{assumed} kelvin from the size of its values.")
    if _is_within(typical, _CELSIUS_SIZES):
        is_customary = is_celsius_by_custom and not _NAMES_ANOTHER_SCALE.search(name.lower())
        is_expected = is_customary or name == CONTEST_NAME
        return _guess(0, "" if is_expected else f"{assumed} °C from the size of its values.")
    if name == CONTEST_NAME:  # that layout is in °C by definition
        return _guess(0, f"{assumed} °C from its name, although its values are near {typical:g}.")
    note = (
        f"{name} has no units, and values near {typical:g}, which are neither °C nor kelvin of a "
        "sea; they are used as they are."
    )
    return Units(label, note=note)


def typical_value(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]


def has_temperature_size(value: float) -> bool:
    return _is_within(value, _CELSIUS_SIZES) or _is_within(value, KELVIN_SIZES)


def in_units(layout: Layout, units: Units) -> Layout:
    """Changes a layout to decode into the units that it was judged to have."""
    decoding = dataclasses.replace(layout.decoding, offset=layout.decoding.offset + units.shift)
    return dataclasses.replace(layout, decoding=decoding, units=units)


def check_value(
    path: str,
    variable: str,
    units: Units | None,
    value: float,
    as_missing: str = "declare it as _FillValue",
) -> None:
    """Refuses a temperature that is on the other scale. `value` has been converted to °C."""
    if units is None or not _may_contradict(units, value, value):
        return
    stored, scale = value - units.shift, "kelvin" if units.shift else "°C"
    undeclared = f"If the value stands for missing data, {as_missing}."
    if not units.is_guess:
        raise InputError(
            f"{path} claims to be in {scale}, but holds the value {stored:.6g}. Correct the units "
            f'of {variable}: "K" for kelvin, "degC" for °C or for differences. {undeclared}'
        )
    if _is_within(stored, KELVIN_SIZES):
        looks = "kelvin"
    else:
        looks = "°C" if abs(stored) < _LEAST_KELVIN else "no temperature"
    raise InputError(
        f"{path} has a day that looks like {looks} ({stored:.6g}), but {variable} was taken to be "
        f"in {scale} from other days. Keep one unit in each file, and state it. {undeclared}"
    )


def check_fahrenheit(
    path: str, variable: Variable, units: Units, sample: Callable[[], Sequence[float]]
) -> None:
    """Refuses a sea that is too warm for its °C, or that cannot be in its °F.

    Other things may be that warm or cold, so only a variable that is named as a sea is sampled.
    """
    is_sea = is_sst(variable) or _SEA_TEMPERATURE.fullmatch(variable.name.lower())
    is_celsius, is_fahrenheit = units[:2] == (CELSIUS, 0), _FAHRENHEIT.fullmatch(_word(units.name))
    if not (is_sea and (is_celsius or is_fahrenheit) and (values := sample())):
        return
    typical = typical_value(values)
    fits_fahrenheit = min(values) >= _COLDEST_FAHRENHEIT and _is_within(typical, _FAHRENHEIT_SIZES)
    if is_celsius and fits_fahrenheit:
        claim, looks = "°C", "°F"
    elif is_fahrenheit and (typical < _COLDEST_FAHRENHEIT or _is_within(typical, KELVIN_SIZES)):
        claim, looks = "°F", "°C" if typical < _COLDEST_FAHRENHEIT else "kelvin"
    else:
        return
    raise InputError(
        f"{path} claims to be in {claim}, but holds the value {typical:.6g}, like a sea in "
        f'{looks}. Correct the units of {variable.name}: "degC", "K" or "degF".'
    )


def _may_contradict(units: Units, least: float, greatest: float) -> bool:
    """Says whether any value in this range of °C shows a shift too many or too few."""
    if units.name != CELSIUS:
        return False
    if units.shift and least < _LEAST_KELVIN + units.shift:
        return True
    low, high = KELVIN_SIZES
    return (least <= high and low <= greatest) or (least <= -low and -high <= greatest)


def _guess(shift: float, note: str = "") -> Units:
    return Units(CELSIUS, shift, is_guess=True, note=note)


def _is_within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]


def usual_values(layout: Layout, coding: Coding) -> tuple[float, float]:
    """Gives the limits within which no value of a layout calls for a `UnitCheck`."""
    is_doubtful = layout.units and _may_contradict(layout.units, *value_limits(layout.decoding))
    # Rounded samples cannot hold such values, so the reader refuses them itself.
    if coding.is_rounded or not is_doubtful:
        return -math.inf, math.inf
    return -_ORDINARY, _ORDINARY


class UnitCheck:
    """Holds each day to its file's units, by its first values that reach the pool.

    It is false once no day is left to check.
    """

    def __init__(self, sources: Mapping[int, Source], coding: Coding, years: int) -> None:
        self._coding, self._years = coding, years
        layouts = {id(file.layout): file.layout for file, _ in sources.values()}
        doubtful = {
            key for key, each in layouts.items() if usual_values(each, coding)[1] < math.inf
        }
        self._unchecked = {
            day: file for day, (file, _) in sources.items() if id(file.layout) in doubtful
        }

    def __bool__(self) -> bool:
        return bool(self._unchecked)

    def confirm(self, slot: memoryview, days: list[int], cells: int) -> None:
        """Checks a row of the pool, which holds `cells` values of each of `days`."""
        if self._unchecked.keys().isdisjoint(days):
            return
        import numpy as np

        tiles = math.ceil(cells / TILE_CELLS)
        flat = np.frombuffer(slot, self._coding.dtype, tiles * self._years * TILE_CELLS)
        self.confirm_tiles(flat.reshape(tiles, self._years, TILE_CELLS), days, cells)

    def confirm_tiles(self, row: NDArray[Any], days: Sequence[int], cells: int) -> None:
        """Does the same for samples that are indexed as [tile][day][cell]."""
        import numpy as np

        coding = self._coding
        years = [year for year, day in enumerate(days) if day in self._unchecked]
        spread = np.arange(0, cells, math.ceil(cells / _GLANCED_CELLS))
        glance = row[spread // TILE_CELLS, : len(days), spread % TILE_CELLS]
        is_ordinary = np.abs(glance * coding.scale + coding.offset) < _ORDINARY
        is_present = glance != coding.missing
        present = is_present.sum(axis=0).tolist()
        ordinary = (is_present & is_ordinary).sum(axis=0).tolist()

        for year in years:
            units = self._unchecked[days[year]].layout.units
            if 2 * ordinary[year] > present[year]:
                del self._unchecked[days[year]]
            # A search of every day would be slow over land, and one day can vouch for a label.
            elif present[year] or year == years[0] or (units and units.is_guess):
                self._check_day(days[year], row[:, year].reshape(-1)[:cells])

    def _check_day(self, day: int, samples: NDArray[Any]) -> None:
        """Goes by most of the values, so that an outlier refutes nothing."""
        coding = self._coding
        samples = samples[samples != coding.missing]
        if not samples.size:
            return
        file = self._unchecked.pop(day)
        units = file.layout.units
        assert units is not None
        some = samples[:: math.ceil(samples.size / _SAMPLED_CELLS)].tolist()
        values = [sample * coding.scale + coding.offset for sample in some]
        against = [value for value in values if _may_contradict(units, value, value)]
        if 2 * len(against) > len(values):
            check_value(file.path, file.layout.variable, units, against[0])
