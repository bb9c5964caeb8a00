"""`sstclim.anomaly`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sstclim.api.baseline_in_memory import held_baseline
from sstclim.api.calling import Paths, is_xarray, public_errors
from sstclim.api.daily import daily_datasets, read_settings
from sstclim.api.keywords import AnomalyKeywords, help_of, with_keywords
from sstclim.api.layered import daily_layers
from sstclim.config.analyses import AnomalySettings
from sstclim.heatwaves.anomalies import Anomalies

if TYPE_CHECKING:
    import xarray
    from typing_extensions import Unpack

    from sstclim.api.calling import Table


@with_keywords(AnomalyKeywords, help_of(AnomalySettings))
def anomaly(
    source: Paths | Table | xarray.DataArray | xarray.Dataset | None = None,
    **settings: Unpack[AnomalyKeywords],
) -> xarray.Dataset:
    """Each day's `anomaly`, `excess` and `category`, with the coordinates of the input.

    `source` is a file, a folder or a glob, a list of those, an xarray object, or a pandas Series or
    DataFrame. The keywords are the flags of `sstclim anomaly`, with underscores:

        anomaly("oisst/", climatology="baseline.nc", period="last")
        sst.where(anomaly(sst, years=(1991, 2020)).category > 0)

    `climatology` is a path, or a result of `sstclim.climatology`. The result is in memory, unless
    `output` names a NetCDF file: that is streamed, and then opened lazily. Errors and warnings
    are those of `sstclim.climatology`.
    """
    with public_errors():
        array = None
        if is_xarray(source):
            from sstclim.inputs.data_arrays import choose_array

            array = choose_array(source, settings.get("variable"))  # type: ignore[arg-type]
        held = held_baseline(settings.get("climatology"), array)
        keywords = {**settings, "climatology": "the climatology"} if held else settings
        chosen = read_settings(Anomalies, AnomalySettings, source, keywords)
        if chosen.level == "all":
            return daily_layers(anomaly, source, settings, chosen, Anomalies.outputs)
        return daily_datasets(Anomalies, chosen, source, held=held)["output"]
