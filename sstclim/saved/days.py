"""Which days of the year a CF file holds. Another program's may only number them."""

from __future__ import annotations

import netCDF4
import numpy as np

from sstclim.days import Calendar, MonthDay, year_axis
from sstclim.saved.netcdf import find_variable, floats, malformed


def stored_days(
    dataset: netCDF4.Dataset, path: str, calendar: Calendar | None
) -> tuple[list[MonthDay], tuple[str, ...]]:
    """The days in the file's order, and what had to be assumed to name them."""
    if "month" in dataset.variables and "day" in dataset.variables:
        months, days = (_whole_numbers(dataset, path, name) for name in ("month", "day"))
        return [MonthDay(month, day) for month, day in zip(months, days)], ()

    numbers = _whole_numbers(dataset, path, "doy")
    length, certain = _axis_length(numbers, calendar)
    if max(numbers) > length:
        raise malformed(path, f"its doy reaches {max(numbers)} in a year of {length} days")
    axis = year_axis(length)
    assumption = (
        f"{path} numbers its days without saying how long its year is. Taken as {length} days, "
        f"so that doy {max(numbers)} is {axis[max(numbers) - 1]}; if that is wrong, give it the "
        "variables month(doy) and day(doy)."
    )
    return [axis[number - 1] for number in numbers], () if certain else (assumption,)


def _axis_length(numbers: list[int], calendar: Calendar | None) -> tuple[int, bool]:
    """The length of the year that `numbers` count in, and whether the file settles it."""
    if calendar in (Calendar.DAY_360, Calendar.ALL_LEAP):
        return calendar.year_length, True
    if max(numbers) == 366:
        return 366, True
    if calendar is None and len(numbers) == max(numbers) == 360:
        return 360, False
    # The 365 and 366-day axes agree up to 28 February.
    return 365, len(numbers) == 365 or max(numbers) <= 59


def _whole_numbers(dataset: netCDF4.Dataset, path: str, name: str) -> list[int]:
    values = floats(find_variable(dataset, path, name)[...]).ravel()
    if not np.isin(values, np.arange(1, 367)).all():
        raise malformed(path, f"its {name} holds other than whole numbers from 1 to 366")
    return [int(value) for value in values]
