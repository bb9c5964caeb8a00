"""One cell's baseline in a CSV file: sstclim's own, a copy saved by a spreadsheet, or another's."""

from __future__ import annotations

import contextlib
import json
import math
import re
from typing import Any, NamedTuple

from sstclim.core.calendars import ANY_CALENDARS_DAYS, Calendar, MonthDay, year_axis
from sstclim.core.errors import InputError
from sstclim.core.layer_axes import Labels, Layers, PathToLayer, Value
from sstclim.inputs.csv_table import Column, column, is_fill, read_numbers, read_rows
from sstclim.results.saved_layers import parse_labels

ABOUT = "sstclim"  # the column whose one filled cell says, in JSON, how the baseline was made

_THRESHOLD = re.compile(r"thresh_p([0-9]{1,3}(?:p[0-9]+)?)")
USUAL_PERCENTILE = 90.0  # taken for a threshold that does not name its own
_HEAD_BYTES = 1 << 18  # a table of events may have gigabytes


class BaselineTable(NamedTuple):
    values: dict[MonthDay, tuple[float, ...]]  # the mean, then each percentile
    percentiles: tuple[float, ...] | None  # None: one threshold, and the file does not say which
    assumptions: tuple[str, ...]
    settings: dict[str, Any] | None = None
    calendar: Calendar | None = None
    units: str = ""
    lat: float = math.nan
    lon: float = math.nan
    rounded: bool | None = None
    depth: float | None = None
    trend: float | None = None  # a year
    labels: tuple[tuple[str, Value], ...] = ()


def headings_of(path: str) -> set[str]:
    """Gives the cells of a table's first rows in lower case, since a title may come first."""
    return {cell.lower() for row in read_rows(path, _HEAD_BYTES)[:50] for cell in row.cells}


def threshold_heading(percentile: float) -> str:
    return "thresh_p" + f"{percentile:.12f}".rstrip("0").rstrip(".").replace(".", "p")


def read_baseline(path: str, newest_format: int) -> BaselineTable:
    columns = _of_layer(path, _columns(path))
    about = _about(columns[ABOUT], newest_format) if ABOUT in columns else {}
    if "seas" not in columns:  # only now: a later format may name it otherwise
        raise _malformed(path, "it has no column seas")
    stated = about.pop("percentiles", ())
    matches = filter(None, map(_THRESHOLD.fullmatch, columns))
    named = {float(match[1].replace("p", ".")): match[0] for match in matches}
    assumptions = []
    if "thresh" in columns and (named or len(stated) == 1):
        percentile = stated[0] if len(stated) == 1 else USUAL_PERCENTILE
        if percentile in named:
            raise _malformed(path, f"its thresh and {named[percentile]} may be one percentile")
        if len(stated) != 1:
            assumptions.append(f"{path} does not name the percentile of thresh. Taken as P90.")
        named = {percentile: "thresh", **named}
    elif not named and "thresh" not in columns:
        raise _malformed(path, "it has no column thresh")

    headings = ["seas", *(named.values() or ["thresh"])]
    fields = [_values(columns[heading]) for heading in headings]
    values: dict[MonthDay, tuple[float, ...]] = {}
    for at, (day, row) in enumerate(zip(_days(path, columns), zip(*fields))):
        # heatwaveR repeats the baseline for every year. As text, NaN equals NaN.
        if repr(values.setdefault(day, row)) != repr(row):
            raise columns["seas"].fault(at, f"is in a second, different row for {day}. Keep one.")
    ordered = dict(sorted(values.items()))
    if "trend" in columns:
        is_detrended = about.get("settings", {}).get("detrend")
        about["trend"] = _one_value(columns["trend"]) if is_detrended else math.nan
    return BaselineTable(ordered, tuple(named) or None, tuple(assumptions), **about)


def layers_in_table(path: str) -> Layers:
    """Lists the layers of a baseline along one dimension. Each has a cell that describes it."""
    columns = _columns(path) if ABOUT in headings_of(path) else {}
    abouts = _layers_about(columns[ABOUT]) if ABOUT in columns else []
    if len(abouts) < 2:
        return Layers()
    found = []
    try:
        for name in abouts[0]["layer"]["labels"]:
            found.append(Labels(name, "layer", tuple(a["layer"]["labels"][name] for a in abouts)))
        for name in "depth", "lat", "lon":
            values = tuple(float(each.get(name, math.nan)) for each in abouts)
            is_depth = name == "depth"
            if not all(map(math.isnan, values)):
                found.append(Labels(name, "layer", values, metres=float(is_depth)))
    except (ValueError, TypeError, KeyError):
        raise _malformed(path, f"its column {ABOUT} is damaged") from None
    return Layers((("layer", len(abouts)),), tuple(found))


def _layers_about(about: Column) -> list[dict[str, Any]]:
    found = []
    for cell in filter(lambda cell: '"layer"' in cell, about.cells):
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            given = json.loads(cell)
            if all(isinstance(given["layer"][key], dict) for key in ("labels", "cells")):
                found.append(given)
    return found


def _of_layer(path: str, columns: dict[str, Column]) -> dict[str, Column]:
    """Keeps the rows of one layer. They go by their cells, since a sheet may have been sorted."""
    abouts = _layers_about(columns[ABOUT]) if ABOUT in columns else []
    if len(abouts) < 2:
        return columns
    if not isinstance(path, PathToLayer):
        raise InputError(f"{path} has {layers_in_table(path)}. Choose one with --level or --depth.")
    rows = list(range(len(columns[ABOUT].cells)))
    for heading, text in abouts[path.number]["layer"]["cells"].items():
        held = columns[heading.lower()].cells if heading.lower() in columns else ()
        rows = [at for at in rows if held and held[at] == str(text).strip()]
    if not rows:
        raise _malformed(path, f"no row is marked as that of {path.layer}")
    return {name: each.only(rows) for name, each in columns.items()}


def _malformed(path: str, cause: str) -> InputError:
    return InputError(
        f"{path} is not a climatology: {cause}. It needs the columns doy, month, day, seas and "
        "thresh, as `sstclim SERIES.csv -o BASELINE.csv` writes them."
    )


def _columns(path: str) -> dict[str, Column]:
    rows = [row for row in read_rows(path) if not row.cells[0].startswith("#")]
    for at, header in enumerate(rows):
        names, body = [cell.lower() for cell in header.cells], rows[at + 1 :]
        if {"seas", ABOUT}.isdisjoint(names) or not body:
            continue
        named = [name for name in names if name]
        if len(set(named)) < len(named):
            raise _malformed(path, "two of its columns have one name")
        while not names[-1]:
            names.pop()
        fewest = len(names) - 1 if names[-1] == ABOUT else len(names)
        for row in body:
            if any(row.cells[len(names) :]) or len(row.cells) < fewest:
                raise _malformed(path, f"line {row.line} does not have {len(names)} columns")
        return {name: column(path, name, body, place) for place, name in enumerate(names)}
    raise _malformed(path, "it has no values under a heading seas")


def _about(about: Column, newest_format: int) -> dict[str, Any]:
    """Gives what the column `sstclim` says, under the names of a BaselineTable's fields."""
    at = next((at for at, cell in enumerate(about.cells) if cell not in ("", "NA")), None)
    if at is None:
        return {}
    try:
        given = json.loads(about.cells[at])
        if given["format"] <= newest_format:
            return {
                "percentiles": tuple(map(float, given["settings"]["percentile"])),
                "settings": given["settings"],
                "calendar": Calendar(given["calendar"]),
                "units": str(given["units"]),
                "rounded": bool(given["rounded"]) if "rounded" in given else None,
                "labels": parse_labels(given.get("labels", {})),
                **{name: float(given[name]) for name in ("lat", "lon", "depth") if name in given},
            }
    except (ValueError, TypeError, KeyError, RecursionError):
        raise about.fault(at, "is damaged. Compute the file again, or drop that column.") from None
    raise InputError(
        f"{about.path} is in format {given['format']}, and this sstclim reads formats up to "
        f"{newest_format}. Upgrade sstclim, or compute the file again."
    )


def _days(path: str, columns: dict[str, Column]) -> list[MonthDay]:
    if "month" in columns and "day" in columns:
        days = list(map(MonthDay, _counts(columns["month"], 12), _counts(columns["day"], 31)))
        for at, day in enumerate(days):
            if day not in ANY_CALENDARS_DAYS:
                raise columns["day"].fault(at, f"is no day of month {day.month}. Correct it.")
        return days
    if "doy" not in columns:
        raise _malformed(path, "it does not say which day a row is for")
    numbers = _counts(columns["doy"], 366)
    if max(numbers) < 366 and len(set(numbers)) < 365:
        raise _malformed(path, "its doy does not show whether 29 February is counted")
    axis = year_axis(max(numbers))
    return [axis[number - 1] for number in numbers]


def _values(of: Column) -> list[float]:
    values = read_numbers(of, small=True)
    for at, value in enumerate(values):
        if is_fill(value) and not 0 < value < 1e20:  # 99 may be a temperature in °F
            raise of.fault(at, "looks like a mark for a missing value. Write NA instead.")
    return values


def _one_value(of: Column) -> float:
    first, *others = _values(of)
    for at, value in enumerate(others, 1):
        if repr(value) != repr(first):
            raise of.fault(at, "differs from the first row's. Compute the file again.")
    return first


def _counts(of: Column, most: int) -> list[int]:
    values = read_numbers(of, small=True)
    for at, value in enumerate(values):
        if not (1 <= value <= most and value.is_integer()):
            raise of.fault(at, f"is not a whole number from 1 to {most}. Correct it.")
    return [int(value) for value in values]
