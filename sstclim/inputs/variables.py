"""Describes variables, and tells which is the SST and which are coordinates."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sstclim.config.settings import CommonSettings
from sstclim.config.values import OneOfAll
from sstclim.core.errors import InputError

CONTEST_NAME = "data"

# An extract is called `sst` whatever it holds, so this attribute says if that is no sea's.
NOT_MARINE = "sstclim_not_marine"
# No other attribute is read, so files that differ only in others count as having one header.
ATTRIBUTES = (
    "_FillValue",
    "_Unsigned",
    "add_offset",
    "ancillary_variables",
    "axis",
    "bounds",
    "calendar",
    "calendar_type",
    "cf_role",
    "coordinates",
    "flag_masks",
    "flag_meanings",
    "flag_values",
    "instance_dimension",
    "leap_month",
    "leap_year",
    "missing_value",
    "month_lengths",
    "positive",
    "sample_dimension",
    "scale_factor",
    "standard_name",
    "units",
    "valid_max",
    "valid_min",
    "valid_range",
    NOT_MARINE,
)

_NAMES = ("sst", "analysed_sst", "sea_surface_temperature", "sosstsst", "sstk", "thetao", "tos")
_STANDARD_NAME = re.compile(
    r"sea_surface_(foundation_|skin_|subskin_)?temperature"
    r"|sea_water_(potential_|conservative_)?temperature"
)
_TEMPERATURE = re.compile(r"sst|temp|theta|温|(^|_)(t|t2m|tas|tos|skt|tsm|wtmp)($|[_ ])")
_OTHER_QUANTITY = re.compile(
    r"salin|chlor|oxygen|direction|speed|velocity|pressure|precip|height|fraction|humid|flux"
    r"|(^|_)(so|sos|sss|psal|salt|chla?|o2|ph|wdir|wspd|uo|vo|ssh|sla|zos|ice|siconc)($|[_ ])"
)
_NOT_SEA = re.compile(
    r"air|atmos|dew|soil|land|lake|river|stream|气温|ice_(surface_)?temp"
    r"|^(2m_temperature|temperature_2m|skin_temperature|apparent_temperature)"
    r"|(^|[\W_])(t2m\w*|m[nx]2t|tas(max|min)?|t_?(max|min|mean|avg)|t[gnx]|skt|atmp|lsw?t)($|[\W_])"
)
# What programs call a variable or a column that nobody has named.
_PLACEHOLDER = re.compile(r"data|values?|(column|band|layer)\d*|__xarray_dataarray_variable__")
_DIFFERENCE = re.compile(r"anom|err|bias|diff|std|deviation|uncert|ssta|(^|_)(dt|sd)(_|$)")

_TIME_UNITS = re.compile(
    r"[\w.+*/() -]{1,40}\s(since\s|as\s+%Y)"
    # These words also follow other units, as in "degrees from north" and "K @ 273.15".
    r"|[\w.+*/() -]{1,40}(\s(after|from|ref)\s|@)\s*[+-]?(\d{1,4}-\d|\d{4})",
    re.IGNORECASE,
)
_VERTICAL_NAME = re.compile(
    r"(nominal_|sensor_|instrument_)?depth\w?|z?lev(el)?|z|z_t|altitude|st_ocean|s_rho|s_w|sigma"
)
# A variable with one of these attributes describes others.
_DESCRIBING = ("cf_role", "flag_meanings", "instance_dimension", "sample_dimension")

# A byte that is not UTF-8 stands for itself: older files write the degree sign in Latin-1.
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


class Refusal(Exception):
    """Why a sound file is of no use. The message reads on from the file's name."""


@contextlib.contextmanager
def refusals_about(subject: str) -> Iterator[None]:
    """Turns a Refusal into an InputError that begins with `subject`, such as a path."""
    try:
        yield
    except Refusal as refusal:
        raise InputError(f"{subject} {refusal}") from None


class Wanted(NamedTuple):
    """The settings that say which values of an input are meant."""

    variable: str | None = None
    level: int | None = None
    depth: float | None = None
    keep_flags: tuple[int, ...] = ()
    daily_stat: str = "mean"
    every_level: bool = False  # the others are read too, so all files must have the same

    @classmethod
    def of(cls, settings: CommonSettings) -> Wanted:
        level, flags = settings.level, settings.keep_flags or ()
        if level == "all":
            raise InputError("--level all: this command reads one level. Give its number, from 0.")
        is_of_all = isinstance(level, OneOfAll)
        return cls(settings.variable, level, settings.depth, flags, settings.daily_stat, is_of_all)

    @property
    def names_a_level(self) -> bool:
        return self.level is not None and not self.every_level


class Attribute(NamedTuple):
    dtype: str  # "S" for text
    content: bytes


class Variable(NamedTuple):
    name: str
    dtype: str  # empty unless it holds plain numbers
    shape: tuple[int, ...]
    dimensions: tuple[str, ...]
    attributes: Mapping[str, Attribute]

    def text(self, name: str) -> str:
        """Gives an attribute's text, which is empty if there is none."""
        dtype, content = self.attributes.get(name, ("S", b""))
        return as_text(content) if dtype == "S" else ""

    @property
    def names(self) -> str:
        """Its name and its standard name as one text in lower case, for a pattern to search."""
        return f"{self.name}_{self.text('standard_name')}".lower()


def as_text(content: bytes) -> str:
    """Decodes an attribute, which is too short for its encoding to be detected."""
    text = content.partition(b"\0")[0].decode(errors="surrogateescape")
    return text.translate(_AS_LATIN_1).strip()


def labelled(name: str, units: str = "") -> Variable:
    """Describes float64 values that have nothing but a name and units."""
    return Variable(name, "<f8", (), (), {"units": Attribute("S", units.encode())})


def is_difference(variable: Variable) -> bool:
    """Says whether its names suggest an anomaly or an error rather than a temperature."""
    return bool(_DIFFERENCE.search(variable.names))


def is_sst(variable: Variable) -> bool:
    if variable.name.lower() in _NAMES:
        return True
    standard = _STANDARD_NAME.fullmatch(variable.text("standard_name"))
    return standard is not None and not is_difference(variable)


def is_other_quantity(variable: Variable) -> bool:
    """Says whether its names plainly mean something else than a temperature."""
    return bool(_OTHER_QUANTITY.search(variable.names)) and not _TEMPERATURE.search(variable.names)


def may_be_temperature(variable: Variable) -> bool:
    """Says whether its names suggest a temperature, or else suggest nothing at all."""
    is_unnamed = _PLACEHOLDER.fullmatch(variable.name.lower())
    return bool(_TEMPERATURE.search(variable.names) or is_unnamed)


def is_marine(variable: Variable) -> bool:
    """Says whether it is a sea's temperature. One that is only called `temp` is taken to be."""
    name, standard_name = variable.name.lower(), variable.text("standard_name").lower()
    if NOT_MARINE in variable.attributes:
        return False
    if is_sst(variable) or "sst" in name:
        return True
    if _NOT_SEA.search(name) or (standard_name and not standard_name.startswith("sea_")):
        return False
    return may_be_temperature(variable)


def choose_variable(variables: Mapping[str, Variable], wanted: str | None) -> Variable:
    """Takes the variable named `wanted`, else the only one like SST, else the only one."""
    if wanted is not None and wanted in variables and variables[wanted].dtype:
        return variables[wanted]
    fields = _fields(variables)
    if not fields:
        raise Refusal("holds no numbers besides coordinates. Leave it out of the input.")
    if wanted is not None:
        raise Refusal(
            f"has no variable {wanted}; it has {_listed(fields)}. "
            "Check --variable, or leave the file out of the input."
        )
    likely = [field for field in fields if is_sst(field)]
    if len(likely) > 1:
        raise Refusal(
            f"has several variables like SST: {_listed(likely)}. Choose one with --variable."
        )
    likely = likely or [field for field in fields if field.name == CONTEST_NAME]
    likely = likely or [field for field in fields if not _describes(field)] or fields
    if len(likely) > 1:
        raise Refusal(
            f"has no variable that is plainly SST; it has {_listed(fields)}. "
            "Choose one with --variable."
        )
    return likely[0]


def _fields(variables: Mapping[str, Variable]) -> list[Variable]:
    """Gives the variables that hold data, as against those that describe others."""
    describing = {
        name
        for variable in variables.values()
        for name in f"{variable.text('coordinates')} {variable.text('bounds')}".split()
    }
    fields = [
        variable
        for name, variable in sorted(variables.items())
        if variable.dtype
        and name not in describing
        and not name.endswith(("_bnds", "_bounds"))
        and not is_coordinate(variable)
    ]
    return [field for field in fields if field.shape or is_sst(field)]


def _describes(variable: Variable) -> bool:
    return is_vertical(variable) or any(name in variable.attributes for name in _DESCRIBING)


def _listed(variables: list[Variable]) -> str:
    names = [variable.name for variable in variables]
    return ", ".join(names[:30]) + (f" and {len(names) - 30} more" if len(names) > 30 else "")


def is_coordinate(variable: Variable) -> bool:
    tests = (is_latitude, is_longitude, is_time)
    return variable.dimensions == (variable.name,) or any(test(variable) for test in tests)


def is_vertical(variable: Variable) -> bool:
    standard_name = variable.text("standard_name")
    if standard_name.startswith("sea_floor"):
        return False
    return (
        standard_name == "depth"
        or variable.text("axis") == "Z"
        or _VERTICAL_NAME.fullmatch(variable.name.lower()) is not None
        or (variable.dimensions == (variable.name,) and "positive" in variable.attributes)
    )


def is_latitude(variable: Variable) -> bool:
    return _is_angle(variable, "latitude", "n(orth)?")


def is_longitude(variable: Variable) -> bool:
    return _is_angle(variable, "longitude", "e(ast)?")


def _is_angle(variable: Variable, name: str, direction: str) -> bool:
    standard_name = variable.text("standard_name")
    if standard_name.startswith(("grid_", "projection_")):
        return False
    return (
        standard_name == name
        or variable.name.lower() in (name, name[:3], f"nav_{name[:3]}")
        or re.fullmatch(f"degrees?[_ ]?{direction}", variable.text("units").lower()) is not None
    )


def is_time(variable: Variable) -> bool:
    return has_time_units(variable.text("units"))


def has_time_units(units: str) -> bool:
    return _TIME_UNITS.match(units) is not None
