"""The products of `dhw`: daily maps like the input's, and yearly maps. Both hold the mmm."""

from __future__ import annotations

from typing import Any

import numpy as np

from sstclim.corals.engines import NO_ALERT, Floats
from sstclim.core.storage import CELSIUS
from sstclim.results.labels import DHW, YEARLY, result_kind
from sstclim.results.product import Product, Variable, on_grid
from sstclim.sweep.aligned import aligned
from sstclim.sweep.consumer import Consumer

DAILY_STRESS = result_kind(
    "daily heat stress", DHW, rb"date,sst,mmm(,hotspot)?(,dhw)?(,alert)?(,alert_7day)?"
)
YEARLY_STRESS = result_kind("yearly maps", YEARLY, rb"year,mmm,dhw_max,alert_max,valid_days")
YEARLY_FIELDS = ("dhw_max", "alert_max", "valid_days")  # in the order of the engines' year

_DEGREE_WEEKS = f"{CELSIUS} week"
_ALERTS = "no_stress watch warning " + " ".join(f"alert_level_{level}" for level in range(1, 6))


def _mmm_map(mmm: Floats) -> Variable:
    described = {
        "_FillValue": np.array([np.nan]),
        "long_name": "maximum of the monthly means",
        "units": CELSIUS,
    }
    return Variable((), "f8", described, mmm)


def _alert(long_name: str) -> Variable:
    described = {
        "_FillValue": np.array([NO_ALERT], "i1"),
        "long_name": long_name,
        "flag_values": np.arange(8, dtype="i1"),
        "flag_meanings": _ALERTS,
    }
    return Variable((), "i1", described)


def daily_stress(consumer: Consumer[Any], mmm: Floats, with_sst: bool) -> Product:
    record, settings = consumer.record, consumer.settings
    known = {
        "hotspot": Variable((), "f4", record.measured("temperature above the mmm")),
        "dhw": Variable((), "f4", {"long_name": "degree heating weeks", "units": _DEGREE_WEEKS}),
        "alert": _alert("bleaching alert"),
        "alert_7day": _alert("highest bleaching alert of the last 7 days"),
    }
    fields = {"sst": Variable((), "f4", {}, is_stored=False)} if with_sst else {}
    fields.update(mmm=_mmm_map(mmm), **{name: known[name] for name in settings.fields})
    attributes = consumer.attributes(DHW, f"Coral heat stress in {record.archive.variable}")
    return aligned(record, fields, attributes).compressed(settings.compress)


def yearly_stress(consumer: Consumer[Any], mmm: Floats) -> Product:
    record = consumer.record
    kept = slice(record.reported_years.start, record.reported_years.stop)
    years, days = record.years[kept], record.days_of_reported_years
    described = (
        {"long_name": "largest degree heating weeks of the year", "units": _DEGREE_WEEKS},
        {"long_name": "highest bleaching alert of the year", "units": "1"},
        {"long_name": "days with degree heating weeks", "units": "day"},
    )
    fields = {name: Variable(("year",), "f4", each) for name, each in zip(YEARLY_FIELDS, described)}
    return on_grid(
        record.grid,
        {"year": record.year_axis()},
        {"mmm": _mmm_map(mmm), **fields},
        {
            **consumer.attributes(YEARLY, f"Yearly coral heat stress in {record.archive.variable}"),
            "time_coverage_start": str(record.archive.calendar.date(days[0])),
            "time_coverage_end": str(record.archive.calendar.date(days[-1])),
            "sstclim_searched_days": np.bincount(record.year_of_day)[kept].astype("i4"),
            "sstclim_year_days": np.array([len(record.whole_year(year)) for year in years], "i4"),
        },
    )
