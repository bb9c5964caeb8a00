"""The whole-year baseline as each peer's user would compute it, on all the cores.

    peer_jobs.py PEER FIRST_YEAR LAST_YEAR CORES FILE ...

Each FILE gets a process, and a result FILE_clim.nc in the current folder. This runs under the
peer's own Python, so it needs nothing but the peer. The results are not joined into one grid.
"""

from __future__ import annotations

import functools
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# xclim copies each series once for each day of the window. In pieces of this size a process stays
# under 1 GB, and is faster than with 128 or 1,024 cells.
XCLIM_CELLS = 256


def with_xclim(years: tuple[int, int], threads: int, source: Path) -> None:
    import xarray
    from xclim.core.calendar import percentile_doy  # type: ignore[import-not-found]

    def baseline(sst: xarray.DataArray) -> xarray.Dataset:
        thresh = percentile_doy(sst, window=11, per=90, alpha=1, beta=1)
        by_day = sst.groupby("time.dayofyear").mean()
        return xarray.Dataset({"seas": by_day, "thresh": thresh.squeeze("percentiles", drop=True)})

    def running_mean(daily: xarray.DataArray, days: int) -> xarray.DataArray:
        wrapped = daily.pad(dayofyear=days, mode="wrap").rolling(dayofyear=days, center=True).mean()
        return wrapped.isel(dayofyear=slice(days, -days))

    grid = xarray.load_dataset(source)["sst"]
    cells = grid.stack(cell=("lat", "lon"))
    is_sea = cells.notnull().any("time")
    sea = cells.isel(cell=is_sea) if is_sea.any() else cells
    pieces = range(0, sea.sizes["cell"], XCLIM_CELLS)
    daily = xarray.concat([baseline(sea[:, at : at + XCLIM_CELLS]) for at in pieces], "cell")
    daily["seas"] = running_mean(daily["seas"], 11)
    smooth = daily.map(running_mean, days=31).unstack("cell")
    smooth.reindex(lat=grid.lat, lon=grid.lon).to_netcdf(f"{source.stem}_clim.nc")


def with_heatwave3(years: tuple[int, int], threads: int, source: Path) -> None:
    from heatwave3 import ts2clm3  # type: ignore[import-not-found]

    period = (f"{years[0]}-01-01", f"{years[1]}-12-31")
    ts2clm3(source, source.stem, period, n_threads=threads, compression=0, quiet=True)


def with_cdo(years: tuple[int, int], threads: int, source: Path) -> None:
    """Without the 31-day smoothing, which would only add to its time."""
    stem = source.stem
    for arguments in (
        ["ydrunmin,11", source, f"{stem}_min.nc"],
        ["ydrunmax,11", source, f"{stem}_max.nc"],
        ["ydrunpctl,90,11", source, f"{stem}_min.nc", f"{stem}_max.nc", f"{stem}_clim.nc"],
        ["ydrunmean,11", source, f"{stem}_mean.nc"],
    ):
        subprocess.run(["cdo", "-s", "-P", str(threads), *map(str, arguments)], check=True)


def main() -> None:
    peer, first, last, cores, *files = sys.argv[1:]
    compute = {"xclim": with_xclim, "heatwave3": with_heatwave3, "cdo": with_cdo}[peer]
    job = functools.partial(compute, (int(first), int(last)), max(1, int(cores) // len(files)))
    # Unlike a Pool, an executor notices a process that the system has killed for its memory.
    with ProcessPoolExecutor(len(files)) as processes:
        list(processes.map(job, map(Path, files)))


if __name__ == "__main__":
    main()
