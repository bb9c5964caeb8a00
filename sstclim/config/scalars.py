"""Numbers, words and lists as people type them or Python holds them.

Each reader takes text or a Python value, and raises ValueError with the cause and the way out.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

# Word processors turn a hyphen into one of these.
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
# Stricter than float(), which also takes "nan", "1_0" and other scripts' digits.
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_SWITCH_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_MOST_ITEMS = 1_000_000


def show(value: object) -> str:
    """A value for a message: short, on one line, and quoted unless it is a number."""
    bare = isinstance(value, str) and re.fullmatch(NUMBER, value)
    shown = str(value) if bare else " ".join(repr(value).split())
    return shown if len(shown) <= 60 else shown[:57] + "..."


def suggest(word: str, known: Iterable[str]) -> str:
    """`Did you mean ...?`, or nothing if no known word is close."""
    import difflib

    close = difflib.get_close_matches(word[:60], list(known), n=1)
    return f"Did you mean {close[0]}?" if close else ""


def plain(value: object) -> object:
    """The Python value of a NumPy scalar or array, or of an xarray or pandas one."""
    if hasattr(value, "dtype"):
        value = getattr(value, "values", value)
        if str(getattr(value, "dtype", "")) == "float32" and getattr(value, "ndim", 1) == 0:
            return float(str(value))  # 99.9, not 99.90000152587891
        if hasattr(value, "tolist"):
            return list(value) if getattr(value, "ndim", 0) == 1 else value.tolist()  # type: ignore[call-overload]
    return value


def text(value: object) -> str:
    """Lower case with plain dashes and no outer space; empty for what is not text."""
    return value.translate(_DASHES).strip().lower() if isinstance(value, str) else ""


def items(value: object) -> list[object]:
    """A list's members; any other value is a list of one."""
    if isinstance(value, (str, bytes, os.PathLike, Mapping)) or not isinstance(value, Iterable):
        return [value]
    members = [plain(member) for member in islice(value, _MOST_ITEMS + 1)]
    if len(members) > _MOST_ITEMS:
        raise ValueError(f"the list is too long. Give at most {_MOST_ITEMS:,} items.")
    return members


def number(value: object) -> float:
    if isinstance(value, str):
        if re.fullmatch(NUMBER, text(value)):
            value = float(text(value))
        elif re.fullmatch(r"-?\d+,\d+", text(value)):
            raise ValueError(f"{show(value)} is not a number. Write decimals with a point.")
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise ValueError(f"{show(value)} is not a number.")
    if abs(value) > 1e300 or math.isnan(value):
        raise ValueError("the value is not a finite number.")
    return value + 0.0  # without a negative zero


def numbers(value: object) -> list[float]:
    """A list of numbers, or text that separates them by spaces or commas."""
    found: list[object] = []
    for member in items(value):
        if not isinstance(member, str):
            found.append(member)
        elif len(words := member.split()) > 1:
            found += [word.rstrip(",") for word in words if word != ","]
        elif re.fullmatch(r"\d+,\d", member.strip()):
            one, two = (member.strip().replace(",", mark) for mark in ". ")
            raise ValueError(f"{show(member)} could be one number or two. Write {one} or {two}.")
        else:
            found += member.split(",")
    return [number(member) for member in found]


def whole(least: int, most: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        try:
            found = number(value)
        except ValueError:
            found = math.nan
        if not (least <= found <= most and found == int(found)):
            raise ValueError(f"{show(value)} is not a whole number from {least} to {most}.")
        return int(found)

    return read


def switch(value: object) -> bool:
    word = text(str(value)) if isinstance(value, (str, int)) else ""
    if word not in _SWITCH_WORDS:
        raise ValueError(f"{show(value)} is neither true nor false.")
    return _SWITCH_WORDS[word]


def is_switch_word(value: object) -> bool:
    return isinstance(value, bool) or text(value) in _SWITCH_WORDS


def choice(*names: str, aliases: Mapping[str, str] | None = None) -> Callable[[object], str]:
    known = {**{name: name for name in names}, **(aliases or {})}

    def read(value: object) -> str:
        word = text(str(value)).replace("-", "_")
        if word not in known:
            listed = f"{', '.join(names[:-1])} or {names[-1]}"
            raise ValueError(f"{show(value)} is not {listed}. {suggest(word, names)}".rstrip())
        return known[word]

    return read


def or_auto(read: Callable[[object], object]) -> Callable[[object], object]:
    """Also take `auto`, with which a flag returns a key of the file to its default."""
    return lambda value: None if text(value) == "auto" else read(value)
