"""An xarray source, as the catalog would see a file."""

from __future__ import annotations

from typing import NamedTuple

import xarray

from sstclim.api import labels
from sstclim.api.meaning import Meaning, find_meaning
from sstclim.catalog.times import averaging
from sstclim.catalog.variables import is_sst
from sstclim.config import DetectSettings, Settings
from sstclim.errors import InputError


class Interpreted(NamedTuple):
    array: xarray.DataArray  # the chosen cells of the chosen variable
    name: str
    dates: labels.Dates
    meaning: Meaning
    notes: list[str]


def interpret(
    source: xarray.DataArray | xarray.Dataset, settings: Settings | DetectSettings
) -> Interpreted:
    array = choose_variable(source, settings.variable)
    name = "data" if array.name is None else str(array.name)
    subject = f"The array {name}"
    if array.dtype.kind not in "biuf":
        raise InputError(f"{subject} holds {array.dtype}, and no real numbers. Convert it first.")
    dates = labels.find_dates(array, subject)
    meaning = find_meaning(array, subject)
    array = labels.choose_cells(array, dates.dim, settings.level, settings.region, subject)
    averaged = averaging(subject, [len(steps) for steps in dates.steps.values()])
    notes = [*meaning.notes, averaged] if averaged else [*meaning.notes]
    return Interpreted(array, name, dates, meaning, notes)


def choose_variable(
    source: xarray.DataArray | xarray.Dataset, name: str | None
) -> xarray.DataArray:
    if isinstance(source, xarray.DataArray):
        if name not in (None, str(source.name)):
            raise InputError(f"variable is {name}, but the array is {source.name}. Leave it out.")
        return source
    arrays = {str(key): array for key, array in source.data_vars.items()}
    likely = [key for key, array in arrays.items() if is_sst(labels.as_variable(array))]
    choices = [name] if name else likely or list(arrays)
    if len(choices) != 1 or choices[0] not in arrays:
        raise InputError(
            f"Name one of the Dataset's variables with variable=: {', '.join(arrays)}."
        )
    return arrays[choices[0]]
