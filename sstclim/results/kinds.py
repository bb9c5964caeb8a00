"""Tells what a file or folder holds before it is opened: which kind of result, and which layers.

A NetCDF result names its kind. A table is known by its columns, and a folder by its first day.
"""

from __future__ import annotations

import os
import re

from sstclim.core.addresses import is_url
from sstclim.core.calendars import ANY_CALENDARS_DAYS, MonthDay
from sstclim.core.errors import InputError
from sstclim.core.files import is_csv
from sstclim.core.layer_axes import Layer, Layers, PathToLayer
from sstclim.results.labels import (
    ANOMALY,
    AREA,
    BASELINE,
    DATA,
    DHW,
    EVENTS,
    EXTRACT,
    OBJECTS,
    RMSE,
    TRACKS,
    TREND,
    YEARLY,
)
from sstclim.results.saved import SavedResult
from sstclim.results.saved_csv import ABOUT, headings_of, layers_in_table

# A table is of the first kind whose columns it has.
_TABLES = (
    (OBJECTS, {"date_peak", "cell_days"}),
    (EVENTS, {"date_peak"}),
    (TRACKS, {"id", "date", "cells", "area_km2"}),
    (AREA, {"share_moderate"}),
    (TREND, {"field", "trend", "error"}),
    (YEARLY, {"year", "dhw_max"}),
    (ANOMALY, {"date", "anomaly", "excess"}),
    (DHW, {"date", "mmm", "dhw"}),
    (BASELINE, {"seas"}),
    (BASELINE, {ABOUT}),
)
# With few `--fields`, only its whole heading tells a result from someone's series.
_HEADINGS = (
    (ANOMALY, rb"date(,anomaly|,excess|,category)+\r?\n"),
    (DHW, rb"date,sst,mmm(,hotspot|,alert|,alert_7day)+\r?\n"),
)

_DAY_FILE = re.compile(r"([0-9]{2})([0-9]{2})\.nc")


def kind_of(path: str) -> str:
    """Tells what a file or folder holds. The faults of DATA are left to the readers of inputs."""
    if is_url(path):
        return DATA
    if os.path.isdir(path):
        first = min(filter(day_named, os.listdir(path)), default=None)
        return BASELINE if first and kind_of(os.path.join(path, first)) == BASELINE else DATA
    if not os.path.isfile(path):
        if not any(mark in path for mark in "*?["):
            raise InputError(f"{path} does not exist. Check the path.")
        return DATA
    if re.search(r"RMSE_.*\.txt$", os.path.basename(path)):
        return RMSE
    if is_csv(path):
        return _kind_of_table(path)
    if not path.lower().endswith(".nc"):
        return DATA
    with SavedResult(path) as result:
        return DATA if result.kind == EXTRACT else result.kind


def _kind_of_table(path: str) -> str:
    headings = headings_of(path)
    with open(path, "rb") as file:
        first_line = file.readline(100)
    kinds = [kind for kind, columns in _TABLES if columns <= headings]
    kinds += [kind for kind, heading in _HEADINGS if re.fullmatch(heading, first_line)]
    return kinds[0] if kinds else DATA


def layers_of(path: str) -> Layers:
    """Gives the layers of a stacked NetCDF result, or of a baseline in CSV. Others have none."""
    if not os.path.isfile(path) or isinstance(path, PathToLayer):
        return Layers()
    if is_csv(path):
        return layers_in_table(path)
    with SavedResult(path) as result:
        return result.layers


def path_to_layer(path: str, layer: Layer, seeker: str = "the input") -> str:
    """Leads to the layer with the same coordinates, if the result has several."""
    layers = layers_of(path)
    return PathToLayer.of(path, layers, layers.find(layer, path, seeker)) if layers.sizes else path


def day_named(path: str) -> MonthDay | None:
    """Gives the day of a file named MMDD.nc."""
    match = _DAY_FILE.fullmatch(os.path.basename(path))
    day = MonthDay(int(match[1]), int(match[2])) if match else None
    return day if day in ANY_CALENDARS_DAYS else None
