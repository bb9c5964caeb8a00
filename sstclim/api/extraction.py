"""`sstclim.extract`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sstclim.api.calling import Paths, public_errors
from sstclim.api.daily import daily_datasets, read_settings
from sstclim.api.keywords import ExtractKeywords, help_of, with_keywords
from sstclim.api.layered import daily_layers
from sstclim.config.analyses import ExtractSettings
from sstclim.sweep.extraction import Extraction

if TYPE_CHECKING:
    import xarray
    from typing_extensions import Unpack

    from sstclim.api.calling import Table


@with_keywords(ExtractKeywords, help_of(ExtractSettings))
def extract(
    source: Paths | Table | xarray.DataArray | xarray.Dataset | None = None,
    **settings: Unpack[ExtractKeywords],
) -> xarray.Dataset:
    """The chosen cells and days as `sst`, in °C, with the coordinates of the input.

    `source` is a file, a folder or a glob, a list of those, an xarray object, or a pandas Series or
    DataFrame. The keywords are the flags of `sstclim extract`, with underscores:

        extract("oisst/", mask="reef.geojson", mean=True).sst
        extract("oisst/", region=(147, 155, -45, -37), period="2016", output="tasman.nc")

    The result is valid input. It is in memory, unless `output` names a NetCDF file: that is
    streamed, and then opened lazily. Errors and warnings are those of `sstclim.climatology`.
    """
    with public_errors():
        chosen = read_settings(Extraction, ExtractSettings, source, settings)
        if chosen.level == "all":
            return daily_layers(extract, source, settings, chosen, Extraction.outputs)
        return daily_datasets(Extraction, chosen, source)["output"]
