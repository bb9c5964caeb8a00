"""Results as an xarray Dataset."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray

from sstclim.plan import Job
from sstclim.write.identity import attributes
from sstclim.write.layouts import described


def make_dataset(
    job: Job,
    seas: Any,
    thresh: Any,
    count: Any,
    space: Sequence[Hashable],
    coords: Mapping[Any, Any],
) -> xarray.Dataset:
    """The arrays are NumPy's or Dask's, over the days and then the dimensions `space`."""
    days, percentiles = sorted(job.days), job.settings.percentile
    dates = [job.axis.dates[day] for day in days]
    several, dims = len(percentiles) > 1, ("doy", *space)
    variables = {
        "seas": (dims, seas, described(job, "mean")),
        "thresh": (("percentile",) * several + dims, thresh, described(job, "percentile")),
    }
    if count is not None:
        variables["count"] = (dims, count, described(job, "count"))
    own = {
        "doy": (
            "doy",
            np.array(days, np.int32) + 1,
            {"long_name": f"day of a {len(job.axis)}-day year"},
        ),
        "month": ("doy", np.array([date.month for date in dates], np.int32)),
        "day": ("doy", np.array([date.day for date in dates], np.int32)),
        "percentile": list(percentiles) if several else percentiles[0],
    }
    return xarray.Dataset(variables, {**coords, **own}, attributes(job))
