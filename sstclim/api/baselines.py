"""A result of `sstclim.climatology`, offered to `detect` as a saved one would be."""

from __future__ import annotations

import json
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from sstclim.api.result import Climatology
from sstclim.days import Calendar, MonthDay
from sstclim.errors import InputError
from sstclim.model import Grid
from sstclim.saved import ROUNDED, SavedClimatology, SavedDay
from sstclim.write.identity import attributes


class _Held(SavedClimatology):
    def __init__(
        self,
        grid: Grid,
        dates: tuple[Any, Any],
        seas: Any,
        thresh: Any,
        percentiles: tuple[float, ...] | None,
        units: str,
        described: dict[str, Any],
    ) -> None:
        """`seas` is [day][cells ...], and `thresh` has a percentile before that."""
        self.path, self.grid, self.percentiles, self.units = (
            "The climatology",
            grid,
            percentiles,
            units,
        )
        self.single = thresh.dtype.itemsize < 8
        self.settings = json.loads(described.get("sstclim_settings", "null"))
        self.rounded = bool(described[ROUNDED]) if ROUNDED in described else None
        calendar = described.get("sstclim_calendar")
        self.calendar = Calendar(calendar) if calendar else None
        self._steps = {MonthDay(int(m), int(d)): step for step, (m, d) in enumerate(zip(*dates))}
        self.days = tuple(sorted(self._steps))
        self._seas, self._thresh = seas, thresh

    def read(self, day: MonthDay) -> SavedDay:
        step = self._steps[day]
        thresh = np.asarray(self._thresh[:, step], np.float64)
        return SavedDay(
            np.ravel(self._seas[step]).astype(np.float64), thresh.reshape(len(thresh), -1)
        )


def held_baseline(given: Any, order: Sequence[Hashable]) -> SavedClimatology | None:
    """None for anything else, such as a path. Cells without places are numbered along the
    dimensions in `order`, as the input's are."""
    if isinstance(given, Climatology):
        job, thresh = given._job, given.thresh.reshape(-1, *given.seas.shape)
        dates = given.month, given.day
        return _Held(
            job.grid, dates, given.seas, thresh, given.percentile, given.units, attributes(job)
        )
    is_dataset = isinstance(given, getattr(sys.modules.get("xarray"), "Dataset", ()))
    return (
        _from_dataset(given.transpose(*order, ..., missing_dims="ignore")) if is_dataset else None
    )


def _from_dataset(given: Any) -> SavedClimatology:
    from sstclim.api.array_index import grid_of

    lacking = [name for name in ("seas", "thresh", "month", "day") if name not in given.variables]
    if lacking or "doy" not in given["seas"].dims:
        raise InputError(
            f"The climatology has no {lacking[0] if lacking else 'dimension doy'}. "
            "Give a result of sstclim.climatology, or the path of a file."
        )
    grid, dims = grid_of(given["seas"], "doy", "The climatology")
    thresh = given["thresh"]
    percentiles = None
    if "percentile" in given.variables:
        percentiles = tuple(np.ravel(given["percentile"].values).tolist())
    if "percentile" not in thresh.dims:
        thresh = thresh.drop_vars("percentile", errors="ignore").expand_dims("percentile")
    return _Held(
        grid,
        (given["month"].values, given["day"].values),
        given["seas"].transpose("doy", *dims).values,
        thresh.transpose("percentile", "doy", *dims).values,
        percentiles,
        str(thresh.attrs.get("units", "")),
        given.attrs,
    )
