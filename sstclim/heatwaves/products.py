"""Two of the products of `detect`: the table of events, and daily categories."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.heatwaves.events import CATEGORY_NAMES, FULL_EVENT, LAND, Events
from sstclim.heatwaves.search import Search
from sstclim.results import labels
from sstclim.results.product import LATITUDE, LONGITUDE, Product, Variable, on_grid
from sstclim.sweep.record import Record

DATES = ("date_start", "date_peak", "date_end")
_CATEGORY_NAMES = " ".join(CATEGORY_NAMES)
# marineHeatWaves' ending for the intensities of each quantity, with its field and its description.
_FURTHER = {"relThresh": ("excess", "excess over the threshold"), "abs": ("temp", "temperature")}
_HEADING = (
    rb"lat,lon,date_start,date_peak,date_end,duration,intensity_max,intensity_mean,"
    rb"intensity_cumulative,intensity_var,rate_onset,rate_decline,category"
    rb"(,missing_days,truncated)?"  # which the first release did not write
    rb"(,intensity_max_relThresh,[\w,]+,duration_extreme)?"
)
EVENTS = labels.result_kind("a table of events", labels.EVENTS, _HEADING)
CATEGORIES = labels.result_kind("daily categories", labels.CATEGORIES)


def _attributes(search: Search[Any], product: str, noun: str) -> dict[str, Any]:
    return search.attributes(
        product, f"{noun} of {search.kind}s in {search.record.archive.variable}"
    )


def event_table(search: Search[Any], count: int) -> Product:
    record, real = search.record, search.real_type
    grades = {
        "long_name": "highest category",
        "flag_values": np.arange(1, 5, dtype="i1"),
        "flag_meanings": _CATEGORY_NAMES,
    }
    if search.rule.is_fixed:
        grades.update(flag_values=np.zeros(1, "i1"), flag_meanings="none")
    cuts = {
        "long_name": "ends beside a day that has no value or was not searched",
        "flag_values": np.arange(4, dtype="i1"),
        "flag_meanings": "neither start end both",
    }
    columns: dict[str, tuple[str, dict[str, Any]]] = {
        "lat": ("f8", dict(LATITUDE)),
        "lon": ("f8", dict(LONGITUDE)),
        "date_start": ("i4", {**record.dated("first day"), "standard_name": "time"}),
        "date_peak": ("i4", record.dated("day of the largest anomaly")),
        "date_end": ("i4", record.dated("last day")),
        # xarray would decode "days" to nanoseconds.
        "duration": ("i4", {"long_name": "duration", "units": "day"}),
        "intensity_max": (real, record.measured("anomaly at the peak")),
        "intensity_mean": (real, record.measured("mean anomaly")),
        "intensity_cumulative": (real, record.measured("sum of the anomalies", "day")),
        "intensity_var": (real, record.measured("standard deviation of the anomalies")),
        "rate_onset": (real, record.measured("rate of onset", "day-1")),
        "rate_decline": (real, record.measured("rate of decline", "day-1")),
        "category": ("i1", grades),
        "missing_days": ("i4", {"long_name": "days without a value", "units": "day"}),
        "truncated": ("i1", cuts),
    }
    if search.settings.metrics == "all":
        columns.update(_further_columns(record, real))
    variables = {}
    for name, (dtype, described) in columns.items():
        beside = (
            {} if name in ("date_start", "lat", "lon") else {"coordinates": "date_start lat lon"}
        )
        variables[name] = Variable(("event",), dtype, {**described, **beside})
    described = {"long_name": "flat index in the grid"}
    variables["cell"] = Variable(("event",), "i4", described, is_stored=False)
    attributes = {**_attributes(search, labels.EVENTS, "Table"), "featureType": "point"}
    return Product(variables, attributes, {"event": count}, shard_dimension="event")


def _further_columns(record: Record, real: str) -> dict[str, tuple[str, dict[str, Any]]]:
    columns = {}
    for ending, (_, quantity) in _FURTHER.items():
        described = {
            "max": record.measured(f"{quantity} on the day of the largest anomaly"),
            "mean": record.measured(f"mean {quantity}"),
            "cumulative": record.measured(f"cumulative {quantity}", "day"),
            "var": record.measured(f"standard deviation of the {quantity}"),
        }
        for name, each in described.items():
            columns[f"intensity_{name}_{ending}"] = real, each
    for name in CATEGORY_NAMES:
        columns[f"duration_{name}"] = "i4", {"long_name": f"{name} days", "units": "day"}
    return columns


def event_columns(record: Record, cells: range, events: Events) -> dict[str, NDArray[Any]]:
    """Returns the table's columns for some events. Dates count from the input's first day."""
    lat, lon = record.places(cells).T
    at, duration = events["cell"] - cells.start, events["end"] - events["start"] + 1
    columns = {
        "lat": lat[at],
        "lon": lon[at],
        "date_start": events["start"] + record.unread_days,
        "date_peak": events["peak"] + record.unread_days,
        "date_end": events["end"] + record.unread_days,
        "duration": duration,
        "intensity_max": events["max"],
        "intensity_mean": events["cumulative"] / duration,
        "intensity_cumulative": events["cumulative"],
        "intensity_var": events["deviation"],
        "rate_onset": events["onset"],
        "rate_decline": events["decline"],
        "category": events["category"],
        "missing_days": events["missing_days"],
        "truncated": events["truncated"],
        "cell": events["cell"],
    }
    if events.dtype == FULL_EVENT:
        for ending, (field, _) in _FURTHER.items():
            intensities = events[field]
            columns[f"intensity_max_{ending}"] = intensities["max"]
            columns[f"intensity_mean_{ending}"] = intensities["cumulative"] / duration
            columns[f"intensity_cumulative_{ending}"] = intensities["cumulative"]
            columns[f"intensity_var_{ending}"] = intensities["deviation"]
        for name, days in zip(CATEGORY_NAMES, events["days_by_category"].T):
            columns[f"duration_{name}"] = days
    return columns


def category_field(search: Search[Any]) -> Variable:
    described = {
        "_FillValue": np.array([LAND], "i1"),
        "long_name": f"{search.kind} category",
        "flag_values": np.arange(5, dtype="i1"),
        "flag_meanings": f"none {_CATEGORY_NAMES}",
    }
    return Variable(("time",), "i1", described)


def daily_categories(search: Search[Any]) -> Product:
    maps = on_grid(
        search.record.grid,
        {"time": search.record.time_axis()},
        {"category": category_field(search)},
        _attributes(search, labels.CATEGORIES, "Daily categories"),
    )
    return maps.with_areas(search.record.grid, "category").compressed(search.settings.compress)
