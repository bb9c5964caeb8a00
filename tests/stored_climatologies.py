"""Small climatologies in both layouts, written with netCDF4 alone, as another program would."""

import datetime
from dataclasses import dataclass, replace

import netCDF4
import numpy as np


@dataclass(frozen=True)
class Fields:
    days: list  # of (month, day)
    lat: np.ndarray
    lon: np.ndarray
    seas: np.ndarray  # (day, row, column)
    thresh: dict  # percentile: like seas

    def take(self, days=slice(None), rows=slice(None), cols=slice(None)):
        def cut(values):
            return values[days][:, rows][:, :, cols].copy()

        flat = self.lat.ndim == 1
        return replace(
            self,
            days=[tuple(day) for day in np.array(self.days)[days].tolist()],
            lat=self.lat[rows] if flat else self.lat[rows][:, cols],
            lon=self.lon[cols] if flat else self.lon[rows][:, cols],
            seas=cut(self.seas),
            thresh={p: cut(values) for p, values in self.thresh.items()},
        )


def fields(days=((6, 1), (6, 2), (6, 3)), percentiles=(90,), rows=3, curvilinear=False):
    """`rows` × 4 cells, of which the first is land."""
    lat, lon = np.linspace(60.1, -60.1, rows), np.array([0.0, 90.1, 180.0, 270.1])
    if curvilinear:
        lat, lon = lat[:, None] + lon / 100, lon + lat[:, None] / 10
    seas = np.random.default_rng(0).uniform(0, 30, (len(days), rows, 4))
    seas[:, 0, 0] = np.nan
    return Fields(list(days), lat, lon, seas, {p: seas + p / 50 - 1 for p in percentiles})


def write_contest(folder, data, transposed=False, **attributes):
    folder.mkdir(exist_ok=True)
    plane = ("Lat", "Lon")
    for step, (month, day) in enumerate(data.days):
        with netCDF4.Dataset(folder / f"{month:02d}{day:02d}.nc", "w") as file:
            file.setncatts(attributes)
            for name, size in zip((*plane, "Day"), (*data.seas.shape[1:], 1)):
                file.createDimension(name, size)
            for name, values, long in zip(plane, (data.lat, data.lon), ("latitude", "longitude")):
                if values.ndim == 2:
                    file.createVariable(long, "f8", plane)[:] = values
                    values = np.arange(len(file.dimensions[name]))
                file.createVariable(name, "f8", (name,))[:] = values
            file.createVariable("dayofyear", "f8", ("Day",))[:] = _doy(month, day)
            maps = {f"P{p:g}_sst".replace(".", "p"): values for p, values in data.thresh.items()}
            for name, values in {"Climmean": data.seas, **maps}.items():
                variable = file.createVariable(name, "f8", plane[::-1] if transposed else plane)
                variable[:] = values[step].T if transposed else values[step]
    return folder


def write_cf(path, data, bare_doy=None, coordinate_type="f8", fill=np.nan, **attributes):
    """With `bare_doy`, those numbers are all that the file says of its days and percentile."""
    plane = ("y", "x") if data.lat.ndim == 2 else ("lat", "lon")
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(attributes)
        for name, size in zip(("doy", *plane), data.seas.shape):
            file.createDimension(name, size)
        for name, values in (("lat", data.lat), ("lon", data.lon)):
            dimensions = plane if values.ndim == 2 else (name,)
            file.createVariable(name, coordinate_type, dimensions)[:] = values
        doy = [_doy(*day) for day in data.days] if bare_doy is None else list(bare_doy)
        file.createVariable("doy", "i4", ("doy",))[:] = doy

        levels = ("percentile",) if len(data.thresh) > 1 else ()
        if levels:
            file.createDimension("percentile", len(data.thresh))
        if bare_doy is None:
            for name, values in zip(("month", "day"), zip(*data.days)):
                file.createVariable(name, "i4", ("doy",))[:] = values
            file.createVariable("percentile", "f4", levels)[...] = np.squeeze(list(data.thresh))
        thresh = np.stack(list(data.thresh.values()))
        for name, leading, values in (
            ("seas", (), data.seas),
            ("thresh", levels, thresh if levels else thresh[0]),
        ):
            dimensions = (*leading, "doy", *plane)
            variable = file.createVariable(name, "f8", dimensions, fill_value=fill, zlib=True)
            variable[:] = np.ma.masked_where(np.isnan(values), values)
    return path


def _doy(month, day):
    return datetime.date(2001, month, 1).timetuple().tm_yday + day - 1
