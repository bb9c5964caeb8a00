"""A column as numbers. The decimal mark is decided for the column as a whole."""

from __future__ import annotations

import math
import re

from sstclim.tables.rows import Column, quoted

_MISSING = {
    *("", "-", "--", "–", "—", ".", "..", "?"),
    *("na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "-nan", "nd"),
    *("null", "\\n", "none", "nil", "missing"),
}
_NUMBER = re.compile(r"'?([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)(?: ?[°º]c)?", re.ASCII)
_FILL = re.compile(r"-?99+(\.9+)?|-32768|-?32767|-327\.68")
_THOUSANDS = re.compile(r"'?[+-]?[1-9]\d{0,2},\d{3}")


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    return _match(cell) is not None


def is_fill(value: float) -> bool:
    """Whether it is one of the numbers that customarily stand for a missing value."""
    return abs(value) >= 1e20 or (abs(value) >= 99 and bool(_FILL.fullmatch(f"{value:.10g}")))


def read_numbers(column: Column, *, small: bool) -> list[float]:
    """NaN where missing. `small` says that no value can reach 1000, so that 1,234 is 1.234."""
    values = []
    marked: dict[str, list[int]] = {",": [], ".": []}
    for at, cell in enumerate(column.cells):
        if is_missing(cell):
            values.append(math.nan)
            continue
        match = _match(cell)
        if match is None or math.isinf(value := float(match[1].replace(",", "."))):
            raise column.fault(
                at, "is not a number. Write one as in 20.94, or NA if the value is missing."
            )
        values.append(value)
        for mark, places in marked.items():
            if mark in cell:
                places.append(at)

    commas, points = marked[","], marked["."]
    if commas and points:
        rare, usual = sorted((commas, points), key=len)
        raise column.fault(
            rare[0],
            f"has another decimal mark than {quoted(column.cells[usual[0]])} on line "
            f"{column.lines[usual[0]]}. Use one mark throughout, and none between thousands.",
        )
    if commas and not small and all(_THOUSANDS.fullmatch(column.cells[at]) for at in commas):
        raise column.fault(
            commas[0],
            "is ambiguous: its comma may mark decimals or thousands. "
            "Save the file with decimal points, and no mark between thousands.",
        )
    return values


def _match(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(cell.lower().replace("−", "-"))
