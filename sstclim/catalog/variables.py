"""Which variable of a file is the sea-surface temperature."""

from __future__ import annotations

import re
from collections.abc import Mapping

from sstclim.catalog.axes import is_coordinate
from sstclim.catalog.header import Refusal, Variable

CONTEST_NAME = "data"

_NAMES = ("sst", "analysed_sst", "sea_surface_temperature", "sosstsst", "sstk", "thetao", "tos")
_STANDARD_NAME = re.compile(
    r"sea_surface_(foundation_|skin_|subskin_)?temperature"
    r"|sea_water_(potential_|conservative_)?temperature"
)
_DIFFERENCE = re.compile(r"anom|err|bias|diff|std|deviation|uncert|ssta|(^|_)dt(_|$)")


def is_difference(variable: Variable) -> bool:
    """Whether its names suggest an anomaly or an error rather than a temperature."""
    return bool(_DIFFERENCE.search(f"{variable.name}_{variable.text('standard_name')}".lower()))


def is_sst(variable: Variable) -> bool:
    if variable.name.lower() in _NAMES:
        return True
    standard = _STANDARD_NAME.fullmatch(variable.text("standard_name"))
    return standard is not None and not is_difference(variable)


def choose_variable(variables: Mapping[str, Variable], wanted: str | None) -> Variable:
    """The variable named `wanted`, else the only one like SST, else the only one."""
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
    likely = likely or [field for field in fields if field.name == CONTEST_NAME] or fields
    if len(likely) > 1:
        raise Refusal(
            f"has no variable that is plainly SST; it has {_listed(fields)}. "
            "Choose one with --variable."
        )
    return likely[0]


def _fields(variables: Mapping[str, Variable]) -> list[Variable]:
    """The variables that hold data, as against describing other variables."""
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


def _listed(variables: list[Variable]) -> str:
    names = [variable.name for variable in variables]
    return ", ".join(names[:30]) + (f" and {len(names) - 30} more" if len(names) > 30 else "")
