"""How results look in a notebook. Names and units are the user's text, so all text is escaped."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sstclim.core.errors import counted
from sstclim.core.periods import show_dates

_ROWS = 5
_LEFT = ' style="text-align: left"'


class Found(Protocol):
    """The events or the objects of some days and cells."""

    time: NDArray[Any]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]

    def __len__(self) -> int: ...


def summary(heading: str, facts: Mapping[str, str], table: str = "") -> str:
    """A fact that is empty is left out. `table` is from `largest`."""
    rows = "".join(
        f"<tr><th{_LEFT}>{html.escape(name)}</th><td{_LEFT}>{html.escape(fact)}</td></tr>"
        for name, fact in facts.items()
        if fact
    )
    return f"<div><p><b>{html.escape(heading)}</b></p><table>{rows}</table>{table}</div>"


def found_line(result: Found, noun: str) -> str:
    days = show_dates(result.time[0], result.time[-1])
    return f"<{type(result).__name__} {days}: {counted(len(result), noun)}>"


def found_summary(result: Found, noun: str, facts: Mapping[str, str], table: str) -> str:
    """Says how many were found, when and where, before the other `facts`."""
    days, cells = show_dates(result.time[0], result.time[-1]), extent(result.lat, result.lon)
    return summary(counted(len(result), noun), {"days": days, "cells": cells, **facts}, table)


def largest(columns: Mapping[str, NDArray[Any]], by: str, shown: Sequence[str]) -> str:
    """Gives a table of the rows with the largest magnitudes in one column."""
    sizes = np.nan_to_num(np.abs(columns[by]))
    if not sizes.size:
        return ""
    rows = np.argpartition(-sizes, min(_ROWS, sizes.size) - 1)[:_ROWS]
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    cells = {name: [_text(each) for each in columns[name][rows]] for name in shown}
    cells = {name: column for name, column in cells.items() if any(column)}
    body = "".join(_row("td", each) for each in zip(*cells.values()))
    caption = f"The {len(rows)} largest by {by}" if sizes.size > _ROWS else f"By {by}"
    return (
        f"<p>{html.escape(caption)}; <code>to_pandas()</code> gives all rows and columns.</p>"
        f"<table><thead>{_row('th', cells)}</thead><tbody>{body}</tbody></table>"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(each)}</{tag}>' for each in cells)}</tr>"


def _text(value: Any) -> str:
    if not isinstance(value, (float, np.floating)):
        return str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{round(number, 3):g}"


def extent(lat: NDArray[np.float64], lon: NDArray[np.float64]) -> str:
    """Says where the cells are; or nothing, for a series without a place."""
    if np.isnan(lat).all() or np.isnan(lon).all():
        return ""

    def span(degrees: NDArray[np.float64]) -> str:
        ends = np.nanmin(degrees), np.nanmax(degrees)
        return " to ".join(dict.fromkeys(f"{each:g}" for each in ends))

    return f"latitude {span(lat)}, longitude {span(lon)}"


def shapes(result: object, *names: str) -> str:
    """Lists those attributes that a result holds, each array with its shape."""
    held = {name: each for name in names if (each := getattr(result, name)) is not None}
    return ", ".join(
        f"{name} ({' × '.join(map(str, each.shape))})" if isinstance(each, np.ndarray) else name
        for name, each in held.items()
    )
