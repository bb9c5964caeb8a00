"""Decodes stored numbers by a variable's packing, fill values and valid range, as CF defines."""

from __future__ import annotations

import dataclasses
import math
import sys
from array import array
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sstclim.core.storage import Decoding
from sstclim.inputs.variables import Attribute, Refusal, Variable

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TYPE_CODES = dict(zip(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"), "bBhHiIqQfd"))
_FOREIGN_ORDER = ">" if sys.byteorder == "little" else "<"
_DEFAULT_FILL = {  # bytes have none: they have too few values to spare one
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


def find_decoding(variable: Variable) -> Decoding:
    """Gives the decoding into the variable's own units, without its valid range."""
    dtype = variable.dtype
    fill = attribute_numbers(variable, "_FillValue")
    if _is_unsigned(variable):
        # The signed type's default fill is an ordinary value halfway up the unsigned range.
        dtype = dtype.replace("i", "u")
    elif not fill and dtype[1:] in _DEFAULT_FILL:
        fill = [_DEFAULT_FILL[dtype[1:]]]
    marks = (
        _as_stored(mark, dtype) for mark in fill + attribute_numbers(variable, "missing_value")
    )
    missing = dict.fromkeys(float(mark) for mark in marks if _can_hold(dtype, mark))
    scale, offset = _packing(variable, "scale_factor", 1.0), _packing(variable, "add_offset", 0.0)
    if scale == 0:
        raise Refusal(f"gives {variable.name} a scale_factor of 0. Correct the attribute.")
    return Decoding(dtype, scale, offset, tuple(missing))


def find_full_decoding(variable: Variable) -> tuple[Decoding, tuple[str, ...]]:
    """Gives the decoding with its valid range, and any note on how that range was taken."""
    decoding, (least, greatest) = find_decoding(variable), _limits(variable)
    low, high = _valid_range(variable, decoding)
    if least > greatest:  # as old NEMO output has it
        return decoding, (
            f"The valid range of {variable.name} runs backward, from {least:g} to {greatest:g}, "
            "so it is taken to mean none.",
        )
    notes: tuple[str, ...] = ()
    if _has_unpacked_range(variable, decoding):
        notes = (f"The valid range of {variable.name} is taken to be in unpacked units.",)
    return dataclasses.replace(decoding, valid_min=low, valid_max=high), notes


def _valid_range(variable: Variable, decoding: Decoding) -> tuple[float, float]:
    """Gives the least and greatest valid value, in stored units."""
    limits = _limits(variable)
    if not _has_unpacked_range(variable, decoding):
        low, high = (float(_as_stored(limit, decoding.dtype)) for limit in limits)
    else:
        low, high = sorted((limit - decoding.offset) / decoding.scale for limit in limits)
        low, high = low - 0.01, high + 0.01  # the division must not cost a limit its own value
    return low, high


def _has_unpacked_range(variable: Variable, decoding: Decoding) -> bool:
    """Says whether packed integers have limits such as -3.0 and 45.0, against CF.

    Taken as packed, those would hide nearly every value.
    """
    types = [a.dtype for name, a in variable.attributes.items() if name.startswith("valid_")]
    limits = [limit for limit in _limits(variable) if math.isfinite(limit)]
    if decoding.dtype[1] == "f" or (decoding.scale, decoding.offset) == (1, 0) or not limits:
        return False
    if not all("f" in dtype for dtype in types):
        return False
    beyond_temperatures = 100 if decoding.dtype[2] == "1" else 1000
    return any(limit % 1 for limit in limits) or max(map(abs, limits)) < beyond_temperatures


def decode(decoding: Decoding, content: bytes) -> array[float]:
    """Turns stored bytes into float64 values, with NaN for the missing ones."""
    raw = unpack(decoding.dtype, content)
    scale, offset, missing = decoding.scale, decoding.offset, decoding.missing
    low, high = decoding.valid_min, decoding.valid_max
    return array(
        "d",
        [
            value * scale + offset if low <= value <= high and value not in missing else math.nan
            for value in map(float, raw)
        ],
    )


def decode_labels(decoding: Decoding, content: bytes) -> list[float]:
    """Does the same, but leaves whole numbers as they are, since float64 rounds the long ones."""
    values = decode(decoding, content)
    if not is_long_integer(decoding):
        return list(values)
    exact = unpack(decoding.dtype, content)
    return [value if math.isnan(value) else each for value, each in zip(values, exact)]


def is_long_integer(decoding: Decoding) -> bool:
    return decoding.dtype[1:] in ("i8", "u8") and (decoding.scale, decoding.offset) == (1, 0)


def valid_numbers(decoding: Decoding, stored: NDArray[Any]) -> NDArray[Any]:
    """Picks the stored numbers that stand for values."""
    valid: NDArray[Any] = stored[_is_valid(decoding, stored.astype("f8"))]
    return valid


def decode_array(decoding: Decoding, stored: NDArray[Any]) -> NDArray[Any]:
    """Does for an array what `decode` does for bytes."""
    import numpy as np

    wide = stored.astype(decoding.dtype).astype(np.float64)
    return np.where(_is_valid(decoding, wide), wide * decoding.scale + decoding.offset, np.nan)


def _is_valid(decoding: Decoding, wide: NDArray[Any]) -> NDArray[Any]:
    import numpy as np

    is_in_range = np.isfinite(wide) & (decoding.valid_min <= wide) & (wide <= decoding.valid_max)
    return np.asarray(is_in_range & ~np.isin(wide, decoding.missing))


def value_limits(decoding: Decoding) -> tuple[float, float]:
    """Gives the least and the greatest value that any stored number can stand for."""
    least, greatest = type_limits(decoding.dtype)
    limits = max(least, decoding.valid_min), min(greatest, decoding.valid_max)
    low, high = sorted(limit * decoding.scale + decoding.offset for limit in limits)
    return low, high


def type_limits(dtype: str) -> tuple[float, float]:
    if dtype[1] == "f":
        return -math.inf, math.inf
    count = 1 << 8 * item_bytes(dtype)
    return (-count // 2, count // 2 - 1) if dtype[1] == "i" else (0, count - 1)


def item_bytes(dtype: str) -> int:
    return int(dtype[2:])


def make_attributes(values: Mapping[str, Any]) -> dict[str, Attribute]:
    """Turns the attributes that netCDF4 or xarray give into those that a header holds."""
    import numpy as np

    attributes = {}
    for name, value in values.items():
        numbers = np.asarray(value)
        if is_number(numbers.dtype.str):
            attributes[name] = Attribute(numbers.dtype.str, numbers.tobytes())
        elif value is not None:
            text = value if isinstance(value, bytes) else str(value).encode()
            attributes[name] = Attribute("S", text)
    return attributes


def is_number(dtype: str) -> bool:
    return dtype[1:] in _TYPE_CODES


def unpack(dtype: str, content: bytes) -> array[float]:
    """Turns stored bytes into numbers, without the cost of importing NumPy."""
    values: array[float] = array(_TYPE_CODES[dtype[1:]], content)
    if dtype[0] == _FOREIGN_ORDER:
        values.byteswap()
    return values


def pack(dtype: str, value: float) -> bytes:
    values = array(_TYPE_CODES[dtype[1:]], [value if dtype[1] == "f" else int(value)])
    if dtype[0] == _FOREIGN_ORDER:
        values.byteswap()
    return values.tobytes()


def _limits(variable: Variable) -> tuple[float, float]:
    limits = attribute_numbers(variable, "valid_range")
    if len(limits) != 2:
        limits = [
            (attribute_numbers(variable, name) or [math.nan])[0]
            for name in ("valid_min", "valid_max")
        ]
    low, high = limits
    return -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high


def attribute_numbers(variable: Variable, name: str) -> list[float]:
    if name not in variable.attributes:
        return []
    dtype, content = variable.attributes[name]
    if dtype != "S":
        numbers = list(unpack(dtype, content))
        if dtype[1:] == f"i{variable.dtype[2]}" and _is_unsigned(variable):
            return [number % 256 ** item_bytes(dtype) for number in numbers]
        return numbers
    try:
        return [float(word.rstrip("f")) for word in variable.text(name).replace(",", " ").split()]
    except ValueError:
        return []


def _is_unsigned(variable: Variable) -> bool:
    return variable.dtype[1] == "i" and variable.text("_Unsigned").lower() == "true"


def _packing(variable: Variable, name: str, default: float) -> float:
    if name not in variable.attributes:
        return default
    dtype, content = variable.attributes[name]
    numbers = attribute_numbers(variable, name) if dtype == "S" else unpack(dtype, content)
    if len(numbers) != 1 or not math.isfinite(numbers[0]):
        raise Refusal(f"gives {variable.name} a {name} that is not one number. Correct it.")
    return _shortest_decimal(numbers[0]) if dtype[1:] == "f4" else float(numbers[0])


def _shortest_decimal(single: float) -> float:
    decimals = (float(f"{single:.{digits}g}") for digits in range(1, 10))
    return next(decimal for decimal in decimals if _as_stored(decimal, "<f4") == single)


def _as_stored(number: float, dtype: str) -> float:
    """A float64 attribute of -9.99 stands for the float32 nearest to it."""
    return array("f", [number])[0] if dtype[1:] == "f4" else number


def _can_hold(dtype: str, number: float) -> bool:
    if dtype[1] == "f":
        return not math.isnan(number)
    least, greatest = type_limits(dtype)
    return least <= number <= greatest and number % 1 == 0
