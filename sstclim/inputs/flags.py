"""Finds the quality flags that a file ties to a variable, and those that --keep-flags goes by."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from sstclim.core.storage import Decoding
from sstclim.inputs.decoding import attribute_numbers, find_decoding
from sstclim.inputs.variables import Refusal, Variable, may_be_temperature

_GHRSST_NAME = "quality_level"
_FLAG_STANDARD_NAME = re.compile(r"(status|quality)_flag$")
_SUMMARY = re.compile(r"aggregate|(^|_)agg($|_)|^quality_level")
_GOOD = re.compile(r"(good|best|pass|ok)(ed)?(_data|_quality|_value)?")
_MOST_LISTED = 12


class Flags(NamedTuple):
    """A value counts if each of `variables` gives it one of the flags to keep."""

    variables: tuple[Variable, ...] = ()
    notes: tuple[str, ...] = ()


def find_flags(field: Variable, variables: Mapping[str, Variable], keep: tuple[int, ...]) -> Flags:
    return choose_flags(field, _tied_to(field, variables), keep)


def choose_flags(field: Variable, tied: list[Variable], keep: tuple[int, ...]) -> Flags:
    if not tied:
        if keep:
            raise Refusal(f"has no quality flags for {field.name}. Leave out --keep-flags.")
        return Flags()
    deciding = _deciding(tied)
    others = ", ".join(each.name for each in tied if each not in deciding)
    names = " and ".join(each.name for each in deciding) + _listing(deciding[0])
    if not keep:
        also = f" It has more in {others}." if others else ""
        note = (
            f"{field.name} has quality flags in {names}, and its values are used whatever their "
            f"flag.{also} To keep only some, pass --keep-flags{_example(deciding[0])}."
        )
        return Flags((), (note,))
    if not deciding[0].dtype:
        raise Refusal(
            f"has its quality flags {deciding[0].name} as text, and --keep-flags needs numbers. "
            "Leave it out, and remove the bad values first."
        )
    declared = attribute_numbers(deciding[0], "flag_values")
    if declared and set(keep).isdisjoint(declared):
        raise Refusal(f"has none of these --keep-flags in {names}. Choose among those.")
    notes = (f"--keep-flags goes by {names}, and not by {others}.",) if others else ()
    return Flags(tuple(deciding), notes)


def flag_decoding(flags: Variable) -> Decoding:
    """Flags are taken as they are stored. Even their fill value may be one to keep."""
    return Decoding(find_decoding(flags).dtype)


def _tied_to(field: Variable, variables: Mapping[str, Variable]) -> list[Variable]:
    names = field.text("ancillary_variables").replace(",", " ").split()
    if may_be_temperature(field):
        names.append(_GHRSST_NAME)
    named = (variables[name] for name in dict.fromkeys(names) if name in variables)
    return [
        each
        for each in named
        if each.name != field.name
        and set(each.dimensions) <= set(field.dimensions)
        and (
            each.name == _GHRSST_NAME
            or not {"flag_meanings", "flag_values"}.isdisjoint(each.attributes)
            or _FLAG_STANDARD_NAME.search(each.text("standard_name"))
        )
    ]


def _deciding(tied: list[Variable]) -> list[Variable]:
    """Takes the summary of the others if there is one, and else all on the first one's scale."""
    for each in tied:
        if _SUMMARY.search(each.names):
            return [each]
    first = min(tied, key=lambda each: (not each.dtype, "flag_masks" in each.attributes))
    return [
        each
        for each in tied
        if _meanings(each) == _meanings(first) and (each.dtype or each is first)
    ]


def _meanings(flags: Variable) -> dict[float, str]:
    values = attribute_numbers(flags, "flag_values")
    words = flags.text("flag_meanings").replace(",", " ").split()
    return dict(zip(values, words if len(words) == len(values) else [""] * len(values)))


def _listing(flags: Variable) -> str:
    listed = [f"{value:g} {word[:40]}".strip() for value, word in _meanings(flags).items()]
    if len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED:] = ["..."]
    return f" ({', '.join(listed)})" if listed else ""


def _example(flags: Variable) -> str:
    good = [value for value, word in _meanings(flags).items() if _GOOD.fullmatch(word.lower())]
    return f" {good[0]:g}, for example" if good else " and their numbers"
